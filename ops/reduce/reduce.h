// Reductions, each of which folds axes with one element-wise op.
#pragma once

#include "runtime/backend/lowering.h"
#include "runtime/ir/graph/builtin.h"

typedef struct weft_reduction {
  const weft_op_def_t *combine;
  double start;         // An infinite one stands for the end of an integer type's range.
  bool averages;        // The result is divided by the count.
  bool gives_position;  // Of the extreme, along the axis in the attribute "axis".
} weft_reduction_t;

// What is left of input 0, by the axes in input 1 and the attributes "keepdims" and "noop_with_empty_axes".
weft_status_t weft_reduce_type(const weft_ir_node_t *node, weft_dtype_t dtype, weft_type_t *out_type);

// The value that the fold starts from, in the class of `dtype`.
weft_number_t weft_reduction_start(const weft_reduction_t *reduction, weft_dtype_t dtype);

// `out_kept` runs over the input and the output together, and `out_folded` over the input's reduced axes.
void weft_reduce_loops(const weft_ir_node_t *node, const weft_layout_t *input, const weft_layout_t *output,
                       weft_loop_t *out_kept, weft_loop_t *out_folded);

// Orders a loop's axes as its first operand lies in memory, and merges those that then continue each other.
void weft_reduce_sort_axes(weft_loop_t *loop);

// These two are for arg_max and arg_min.
static inline bool weft_extreme_is_largest(const weft_ir_node_t *node) {
  return node->op == &weft_op_arg_max;
}

static inline bool weft_extreme_takes_last(const weft_ir_node_t *node) {
  return weft_attribute_int(node->attributes, "select_last_index", 0) != 0;
}
