// Ops whose results follow from shapes and literals alone, so that no launch computes them.
#include <math.h>

#include "runtime/ir/build/build.h"

static int32_t shape_bound(const weft_ir_node_t *node, const char *name, int64_t otherwise) {
  int32_t rank = node->inputs[0]->type.rank;
  int64_t bound = weft_attribute_int(node->attributes, name, otherwise);
  return (int32_t)(bound < 0 ? WEFT_MAX(bound + rank, 0) : WEFT_MIN(bound, rank));
}

static weft_status_t shape_infer(const weft_ir_node_t *node) {
  int32_t count = shape_bound(node, "end", WEFT_MAX_RANK) - shape_bound(node, "start", 0);
  *weft_output_type(node) = WEFT_TYPE(WEFT_I64, WEFT_MAX(count, 0));
  return WEFT_OK;
}

static weft_status_t shape_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  const int64_t *dims = node->inputs[0]->type.dims + shape_bound(node, "start", 0);
  *out_values = weft_build_literal(graph, weft_output_type(node), dims);
  return WEFT_OK;
}

const weft_op_def_t weft_op_shape = {
    .name = "shape",
    .traits = WEFT_OP_COMPOSITE | WEFT_OP_TYPES_ONLY,
    .required_inputs = 1,
    .attributes = "start:int end:int",
    .infer = shape_infer,
    .expand = shape_expand,
    .gradient = weft_gradient_is_zero,
};

static weft_status_t size_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  *out_values = weft_build_scalar(graph, WEFT_I64, (double)weft_type_count(&node->inputs[0]->type));
  return WEFT_OK;
}

const weft_op_def_t weft_op_size = {
    .name = "size",
    .traits = WEFT_OP_COMPOSITE | WEFT_OP_TYPES_ONLY,
    .required_inputs = 1,
    .expand = size_expand,
    .gradient = weft_gradient_is_zero,
};

enum { START, LIMIT, DELTA };

static weft_number_t range_operand(const weft_ir_node_t *node, uint32_t index) {
  weft_dtype_t dtype = node->inputs[index]->type.dtype;
  return weft_number_at(dtype, node->inputs[index]->blob->data, 0, dtype);
}

// Exact, where a double would round the bounds. The step is not 0.
static uint64_t integer_range_count(const weft_ir_node_t *node) {
  weft_number_t start = range_operand(node, START);
  weft_number_t limit = range_operand(node, LIMIT);
  weft_number_t delta = range_operand(node, DELTA);
  bool is_signed = weft_dtype_class(node->inputs[START]->type.dtype) == WEFT_CLASS_SIGNED;
  bool falls = is_signed && delta.integer < 0;
  weft_number_t low = falls ? limit : start;
  weft_number_t high = falls ? start : limit;
  if (is_signed ? high.integer <= low.integer : high.natural <= low.natural) return 0;
  return (high.natural - low.natural - 1) / (falls ? -delta.natural : delta.natural) + 1;
}

static weft_status_t range_infer(const weft_ir_node_t *node) {
  WEFT_TRY(weft_expect_same_dtype(node, 0));
  double operands[3];
  for (uint32_t i = START; i <= DELTA; i++) {
    WEFT_EXPECT(weft_literal_scalar(node->inputs[i], &operands[i]), "%s is not a scalar", WEFT_SHOW_INPUT(node, i));
  }
  double count = ceil((operands[LIMIT] - operands[START]) / operands[DELTA]);
  if (operands[DELTA] != 0 && !weft_dtype_is_float(node->inputs[START]->type.dtype))
    count = (double)integer_range_count(node);
  WEFT_EXPECT(operands[DELTA] != 0 && count <= (double)WEFT_MAX_COUNT, "from %g to %g by %g has no end in reach",
              operands[START], operands[LIMIT], operands[DELTA]);
  *weft_output_type(node) = WEFT_TYPE(node->inputs[0]->type.dtype, count > 0 ? (int64_t)count : 0);
  return WEFT_OK;
}

static weft_status_t range_reference(const weft_ir_node_t *node, const weft_array_t *inputs,
                                     const weft_array_t *outputs) {
  (void)inputs;
  weft_number_t start = range_operand(node, START);
  weft_number_t delta = range_operand(node, DELTA);
  for (int64_t i = 0; i < outputs->layout.type.dims[0]; i++) {
    weft_number_t number = {.natural = start.natural + (uint64_t)i * delta.natural};
    if (weft_dtype_is_float(outputs->layout.type.dtype)) number.real = start.real + (double)i * delta.real;
    weft_array_store(outputs, i * outputs->layout.strides[0], 0, 1, &number);
  }
  return WEFT_OK;
}

const weft_op_def_t weft_op_range = {
    .name = "range",
    .required_inputs = 3,
    .static_inputs = WEFT_BIT(START) | WEFT_BIT(LIMIT) | WEFT_BIT(DELTA),
    .infer = range_infer,
    .reference = range_reference,
    .gradient = weft_gradient_is_zero,
};

static weft_status_t constant_of_shape_infer(const weft_ir_node_t *node) {
  const weft_type_t *value = &node->inputs[1]->type;
  WEFT_EXPECT(weft_dims_agree(weft_type_count(value), 1), "the value %s is not a scalar", WEFT_SHOW_INPUT(node, 1));
  return weft_static_shape(node, 0, value->dtype, weft_output_type(node));
}

static weft_status_t constant_of_shape_expand(weft_graph_t *graph, const weft_ir_node_t *node,
                                              weft_ir_value_t **out_values) {
  weft_ir_value_t *scalar = weft_build_reshape(graph, node->inputs[1], &(weft_type_t){0});
  *out_values = weft_build_broadcast(graph, scalar, weft_output_type(node));
  return WEFT_OK;
}

const weft_op_def_t weft_op_constant_of_shape = {
    .name = "constant_of_shape",
    .traits = WEFT_OP_COMPOSITE,
    .required_inputs = 2,
    .static_inputs = WEFT_BIT(0),
    .infer = constant_of_shape_infer,
    .expand = constant_of_shape_expand,
};
