// The element-wise ops.
#include <math.h>

#include "ops/elementwise/functions.cuh"
#include "ops/elementwise/row.h"
#include "runtime/ir/build/coded.h"

bool weft_row_keeps_floats(const weft_op_def_t *op) {
  if (!(op->traits & WEFT_OP_ELEMENTWISE)) return false;
  return (((const weft_row_t *)op->row)->signature & (FLOATS | GIVES_BOOL | SELECTS | CASTS)) == FLOATS;
}

static weft_status_t row_dtype(const weft_ir_node_t *node, weft_dtype_t *out_dtype) {
  uint32_t signature = ((const weft_row_t *)node->op->row)->signature;
  weft_dtype_t dtype = weft_row_dtype(node);
  WEFT_TRY(weft_expect_same_dtype(node, signature & SELECTS ? 1 : 0));
  WEFT_EXPECT(!(signature & SELECTS) || node->inputs[0]->type.dtype == WEFT_BOOL, "the condition is %s, not bool",
              WEFT_SHOW_INPUT(node, 0));
  uint32_t others = dtype == WEFT_BOOL ? BOOLS : INTEGERS;
  WEFT_EXPECT(signature & (weft_dtype_is_float(dtype) ? FLOATS : others), "does not take %s", weft_dtype_name(dtype));
  *out_dtype = signature & GIVES_BOOL ? WEFT_BOOL : dtype;
  if (!(signature & CASTS)) return WEFT_OK;
  WEFT_EXPECT(weft_dtype_from_integer(weft_attribute_int(node->attributes, "to", 0), out_dtype),
              "attribute \"to\" is not an element type");
  return WEFT_OK;
}

weft_status_t weft_row_infer(const weft_ir_node_t *node) {
  weft_type_t type = {0};
  WEFT_TRY(row_dtype(node, &type.dtype));
  for (uint32_t i = 0; i < node->input_count; i++) {
    weft_type_t so_far = type;
    so_far.dtype = node->inputs[0]->type.dtype;
    WEFT_EXPECT(weft_shape_broadcast(&type, &node->inputs[i]->type), "shapes do not broadcast: %s and %s",
                WEFT_SHOW(node->graph, &so_far), WEFT_SHOW_INPUT(node, i));
  }
  *weft_output_type(node) = type;
  return WEFT_OK;
}

weft_status_t weft_row_reference(const weft_ir_node_t *node, const weft_array_t *inputs, const weft_array_t *outputs) {
  if (node->op == &weft_op_cast || node->op == &weft_op_copy) {
    weft_array_copy(inputs, outputs);
    return WEFT_OK;
  }
  weft_dtype_t dtype = weft_row_dtype(node);
  weft_row_function_t *function = ((const weft_row_t *)node->op->row)->functions[weft_dtype_class(dtype)];
  weft_layout_t layouts[4] = {outputs->layout};
  for (uint32_t i = 0; i < node->input_count; i++) {
    layouts[i + 1] = weft_layout_broadcast(&inputs[i].layout, &outputs->layout.type);
  }
  weft_loop_t loop = weft_loop_over(layouts, (int32_t)node->input_count + 1);
  weft_number_t numbers[4][WEFT_MAX_RUN] = {0};
  for (weft_run_t run = {0}; weft_loop_next(&loop, &run);) {
    for (uint32_t i = 0; i < node->input_count; i++) {
      weft_array_load(&inputs[i], run.offsets[i + 1], run.strides[i + 1], run.length, numbers[i]);
      weft_numbers_convert(inputs[i].layout.type.dtype, dtype, run.length, numbers[i]);
    }
    function(run.length, numbers[0], numbers[1], numbers[2], numbers[3]);
    weft_numbers_convert(dtype, outputs->layout.type.dtype, run.length, numbers[3]);
    weft_array_store(outputs, run.offsets[0], run.strides[0], run.length, numbers[3]);
  }
  return WEFT_OK;
}

#define SPLIT_ROW(op, arity, signature, real, integer)                                                           \
  ROW_FUNCTIONS(op, real, integer)                                                                               \
  const weft_op_def_t weft_op_##op = {                                                                           \
      ROW_FIELDS(op, arity, signature, real, integer),                                                           \
      .traits = WEFT_OP_ELEMENTWISE,                                                                             \
      .attributes = (signature)&CASTS ? "to:int " WEFT_ENCODING_ATTRIBUTES : NULL,                               \
      .gradient =                                                                                                \
          ((signature) & (FLOATS | GIVES_BOOL | IS_FLAT)) == FLOATS ? weft_row_gradient : weft_gradient_is_zero, \
  };

#include "ops/elementwise/rows_table.h"

static weft_status_t cast_like_infer(const weft_ir_node_t *node) {
  *weft_output_type(node) = node->inputs[0]->type;
  weft_output_type(node)->dtype = node->inputs[1]->type.dtype;
  return WEFT_OK;
}

static weft_status_t cast_like_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  *out_values = weft_build_cast_with(graph, node->inputs[0], node->inputs[1]->type.dtype, node->attributes);
  return WEFT_OK;
}

const weft_op_def_t weft_op_cast_like = {
    .name = "cast_like",
    .traits = WEFT_OP_COMPOSITE | WEFT_OP_TYPES_ONLY,
    .required_inputs = 2,
    .attributes = WEFT_ENCODING_ATTRIBUTES,
    .infer = cast_like_infer,
    .expand = cast_like_expand,
};
