// The padding masks of ONNX Runtime's attention operators: a list of bounds, or flags of the shape [B, T], [B, S, T] or
// [B, 1, longest, longest].
#pragma once

#include "runtime/ir/build/build.h"

// The input may be left out.
weft_status_t weft_padding_check(const weft_ir_node_t *node, uint32_t input, int64_t batch, int64_t keys);

// The mask and the bias as one additive mask, for a node whose result is [B, S, ...]. NULL if both are.
weft_ir_value_t *weft_padding_mask(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t *mask,
                                   weft_ir_value_t *bias, int64_t keys);
