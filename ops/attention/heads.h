// What the layers around attention share: cutting hidden states into heads, and masks from positions.
#pragma once

#include "runtime/ir/build/build.h"

// Sees a float input as [B, H, S, D]. It is that already, or [B, S, H * D] with `heads` giving H.
weft_status_t weft_heads_type(const weft_ir_node_t *node, uint32_t input, int64_t heads, weft_type_t *out_type);

// Between either form and [B, H, S, D], which is `type`.
weft_ir_value_t *weft_heads_split(weft_graph_t *graph, weft_ir_value_t *x, const weft_type_t *type);
weft_ir_value_t *weft_heads_merge(weft_graph_t *graph, weft_ir_value_t *x, const weft_type_t *form);

// The 64-bit integers from `start` on.
weft_ir_value_t *weft_positions(weft_graph_t *graph, int64_t start, int64_t count);

// Integers [B] as i64[B, 1, 1, 1], which broadcasts to the scores.
weft_ir_value_t *weft_by_sequence(weft_graph_t *graph, weft_ir_value_t *list);

// bool[B, 1, 1, keys]: whether each key comes before the bound of its sequence, for integer bounds[B].
weft_ir_value_t *weft_keys_before(weft_graph_t *graph, weft_ir_value_t *bounds, int64_t keys);
