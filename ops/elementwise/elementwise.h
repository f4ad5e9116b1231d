// An element-wise op is one row: an expression in a, b and c that the host and the device both compile.
#pragma once

#include "runtime/backend/lowering.h"
#include "runtime/ir/graph/builtin.h"

typedef struct weft_kernel weft_kernel_t;

// Computes `count` results from three runs of numbers, of which it reads as many as it has inputs.
typedef void weft_row_function_t(int64_t count, const weft_number_t *as, const weft_number_t *bs,
                                 const weft_number_t *cs, weft_number_t *out_results);

typedef struct weft_row {
  uint32_t signature;                 // Which types it takes and gives.
  const char *expressions[2];         // For floats, and for the other types. T is the type of a, b and c.
  weft_row_function_t *functions[3];  // By weft_class_t.
} weft_row_t;

// Every input is converted to the type of the last one, and the result from it.
static inline weft_dtype_t weft_row_dtype(const weft_ir_node_t *node) {
  return node->inputs[node->input_count - 1]->type.dtype;
}

// The op is a row that takes floats and gives their type.
bool weft_row_keeps_floats(const weft_op_def_t *op);

// An element-wise op of two inputs, on one pair of numbers of `dtype`.
static inline weft_number_t weft_row_apply(const weft_op_def_t *op, weft_dtype_t dtype, weft_number_t a,
                                           weft_number_t b) {
  weft_number_t result;
  ((const weft_row_t *)op->row)->functions[weft_dtype_class(dtype)](1, &a, &b, &b, &result);
  return result;
}

// Adds to a kernel's source a function object `name` that applies an element-wise op to values of `dtype`.
void weft_row_define(weft_kernel_t *kernel, const char *name, const weft_op_def_t *op, weft_dtype_t dtype);
