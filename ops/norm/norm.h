// The fused norm over the last axis: y = normalise(x + residual) * scale + bias, and optionally the sum itself. With
// "center" it is a layer norm, without it an RMS norm. Its operands may differ in their float types.
//
// With "split", x has one more axis in front, of 2 to WEFT_NORM_MOST_PARTS partial sums. Their total, plus the input
// `shift`, stands for x.
#pragma once

#include "runtime/backend/lowering.h"
#include "runtime/ir/graph/builtin.h"

// One block holds a row in registers, so wider rows run decomposed.
enum { WEFT_NORM_WIDEST = 16384, WEFT_NORM_MOST_PARTS = 8 };

static inline bool weft_norm_is_split(const weft_ir_node_t *node) {
  return weft_attribute_int(node->attributes, "split", 0);
}
