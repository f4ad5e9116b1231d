// The norms that only divide: by a vector's length, or by the response of neighbouring channels.
#include <inttypes.h>

#include "runtime/ir/build/build.h"

static weft_status_t lp_norm_infer(const weft_ir_node_t *node) {
  int32_t axis;
  int64_t p = weft_attribute_int(node->attributes, "p", 2);
  WEFT_EXPECT(p == 1 || p == 2, "p is %" PRId64 ", and must be 1 or 2", p);
  WEFT_TRY(weft_node_axis(node, -1, &axis));
  *weft_output_type(node) = node->inputs[0]->type;
  return weft_expect_float(node, 0);
}

// A vector of length 0 gives zeros.
static weft_status_t lp_norm_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  weft_dtype_t dtype = weft_output_type(node)->dtype;
  int32_t axis = 0;
  WEFT_TRY(weft_node_axis(node, -1, &axis));
  const weft_op_def_t *measure =
      weft_attribute_int(node->attributes, "p", 2) == 1 ? &weft_op_reduce_l1 : &weft_op_reduce_l2;
  weft_ir_value_t *x = weft_build_cast(graph, node->inputs[0], weft_dtype_widened(dtype));
  weft_ir_value_t *length = weft_build_reduce(graph, measure, x, WEFT_BIT(axis));
  weft_ir_value_t *is_zero = weft_build_with_number(graph, &weft_op_equal, length, 0);
  weft_ir_value_t *unit = WEFT_BUILD(graph, where, is_zero, length, WEFT_BUILD(graph, div, x, length));
  *out_values = weft_build_cast(graph, unit, dtype);
  return WEFT_OK;
}

const weft_op_def_t weft_op_lp_norm = {
    .name = "lp_norm",
    .traits = WEFT_OP_COMPOSITE,
    .required_inputs = 1,
    .attributes = "axis:int p:int",
    .infer = lp_norm_infer,
    .expand = lp_norm_expand,
};

static weft_status_t local_response_infer(const weft_ir_node_t *node) {
  WEFT_EXPECT(node->inputs[0]->type.rank >= 2, "%s has no axis of channels", WEFT_SHOW_INPUT(node, 0));
  WEFT_EXPECT(weft_attribute_int(node->attributes, "size", 0) > 0, "needs a positive attribute \"size\"");
  *weft_output_type(node) = node->inputs[0]->type;
  return weft_expect_float(node, 0);
}

// x / (bias + alpha / size * the sum of squares in a window of channels) ^ beta, with the sum from a pooling.
static weft_status_t local_response_expand(weft_graph_t *graph, const weft_ir_node_t *node,
                                           weft_ir_value_t **out_values) {
  const weft_type_t *type = weft_output_type(node);
  *out_values = node->inputs[0];
  if (!weft_type_count(type)) return WEFT_OK;
  int64_t size = weft_attribute_int(node->attributes, "size", 0);
  int64_t pads[] = {WEFT_MIN((size - 1) / 2, type->dims[1] - 1), 0, WEFT_MIN(size / 2, type->dims[1] - 1), 0};
  int64_t window[] = {pads[0] + 1 + pads[2], 1};
  double factor = weft_attribute_float(node->attributes, "alpha", 1e-4) / (double)size * (double)window[0];
  weft_type_t planes = WEFT_TYPE(weft_dtype_widened(type->dtype), type->dims[0], 1, type->dims[1],
                                 weft_shape_product(type, 2, type->rank));
  weft_ir_value_t *x = weft_build_cast(graph, weft_build_reshape(graph, node->inputs[0], &planes), planes.dtype);
  const weft_attribute_t *pooling = WEFT_ATTRIBUTES(WEFT_INTS("kernel_shape", window, 2), WEFT_INTS("pads", pads, 4),
                                                    WEFT_INT("count_include_pad", 1));
  weft_ir_value_t *response = WEFT_BUILD_WITH(graph, average_pool, pooling, WEFT_BUILD(graph, mul, x, x));
  response = weft_build_with_number(graph, &weft_op_mul, response, factor);
  response = weft_build_with_number(graph, &weft_op_add, response, weft_attribute_float(node->attributes, "bias", 1));
  response =
      weft_build_with_number(graph, &weft_op_pow, response, weft_attribute_float(node->attributes, "beta", 0.75));
  *out_values =
      weft_build_reshape(graph, weft_build_cast(graph, WEFT_BUILD(graph, div, x, response), type->dtype), type);
  return WEFT_OK;
}

const weft_op_def_t weft_op_local_response_norm = {
    .name = "local_response_norm",
    .traits = WEFT_OP_COMPOSITE,
    .required_inputs = 1,
    .attributes = "size:int alpha:float beta:float bias:float",
    .infer = local_response_infer,
    .expand = local_response_expand,
};
