// A power whose exponent may have another type than its base. The result has the type of the base.
#include "runtime/ir/build/build.h"

static weft_status_t mixed_pow_infer(const weft_ir_node_t *node) {
  weft_type_t type = node->inputs[0]->type;
  WEFT_EXPECT(type.dtype != WEFT_BOOL && node->inputs[1]->type.dtype != WEFT_BOOL, "does not take bool");
  WEFT_EXPECT(weft_shape_broadcast(&type, &node->inputs[1]->type), "shapes do not broadcast: %s and %s",
              WEFT_SHOW_INPUT(node, 0), WEFT_SHOW_INPUT(node, 1));
  *weft_output_type(node) = type;
  return WEFT_OK;
}

static bool converts_exactly(const weft_ir_value_t *value, weft_dtype_t dtype) {
  if (value->type.dtype == dtype) return true;
  double number;
  if (!weft_literal_scalar(value, &number)) return false;
  weft_tensor_t converted = {{.dtype = dtype}, &(uint64_t){0}};
  weft_tensor_set(&converted, 0, number);
  return weft_tensor_get(&converted, 0) == number;
}

static weft_ir_value_t *power_in(weft_graph_t *graph, const weft_ir_node_t *node, weft_dtype_t dtype) {
  weft_ir_value_t *base = weft_build_cast(graph, node->inputs[0], dtype);
  weft_ir_value_t *power = WEFT_BUILD(graph, pow, base, weft_build_cast(graph, node->inputs[1], dtype));
  return weft_build_cast(graph, power, node->inputs[0]->type.dtype);
}

static weft_status_t mixed_pow_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  weft_dtype_t dtype = node->inputs[0]->type.dtype;
  weft_ir_value_t *exponent = node->inputs[1];
  if (converts_exactly(exponent, dtype)) {
    *out_values = power_in(graph, node, dtype);
  } else if (weft_dtype_is_float(dtype)) {
    *out_values = power_in(graph, node, WEFT_F64);
  } else if (!weft_dtype_is_float(exponent->type.dtype)) {
    *out_values = power_in(graph, node, WEFT_I64);
  } else {
    // A GPU's pow() may fall just short of a whole result, which truncation would turn into an error of 1.
    weft_ir_value_t *is_whole = WEFT_BUILD(graph, equal, exponent, WEFT_BUILD(graph, floor, exponent));
    weft_ir_value_t *exact = power_in(graph, node, WEFT_I64);
    *out_values = WEFT_BUILD(graph, where, is_whole, exact, power_in(graph, node, WEFT_F64));
  }
  return WEFT_OK;
}

const weft_op_def_t weft_op_mixed_pow = {
    .name = "mixed_pow",
    .traits = WEFT_OP_COMPOSITE,
    .required_inputs = 2,
    .infer = mixed_pow_infer,
    .expand = mixed_pow_expand,
};
