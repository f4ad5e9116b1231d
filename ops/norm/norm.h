// The fused norm over the last axis: y = normalise(x + residual) * scale + bias, and optionally the sum itself. With
// "center" it is a layer norm, without it an RMS norm. Its operands may differ in their float types.
//
// With "split", x has one more axis in front, of 2 to WEFT_NORM_MOST_PARTS partial sums. Their total, plus the input
// `shift`, stands for x.
//
// With "planes", a row is the last two axes, so that a scale or bias can hold one value for each channel of a group.
#pragma once

#include "runtime/backend/lowering.h"
#include "runtime/ir/graph/builtin.h"

// One block can hold the widest row in registers. Wider ones are read twice.
enum { WEFT_NORM_WIDEST = 8192, WEFT_NORM_MOST_PARTS = 8 };

static inline bool weft_norm_is_split(const weft_ir_node_t *node) {
  return weft_attribute_int(node->attributes, "split", 0);
}

static inline bool weft_norm_cpu_decomposes(const weft_ir_node_t *node) {
  return weft_norm_is_split(node) || weft_norm_row_rank(node) > 1;
}
