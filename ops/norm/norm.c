// The fused norm, which its expansion defines.
#include "ops/norm/norm.h"

#include "runtime/ir/build/build.h"

static weft_status_t norm_infer(const weft_ir_node_t *node) {
  for (uint32_t i = 0; i < node->input_count; i++) WEFT_TRY(weft_expect_float(node, i));
  weft_type_t type = node->inputs[WEFT_NORM_X]->type;
  if (weft_norm_is_split(node)) {
    WEFT_EXPECT(type.rank >= 2 && type.dims[0] >= 2 && type.dims[0] <= WEFT_NORM_MOST_PARTS,
                "%s is not 2 to %d partial sums", WEFT_SHOW_INPUT(node, WEFT_NORM_X), WEFT_NORM_MOST_PARTS);
    memmove(type.dims, type.dims + 1, --type.rank * sizeof *type.dims);
  }
  WEFT_EXPECT(weft_norm_is_split(node) || !weft_input(node, WEFT_NORM_SHIFT), "only partial sums take a shift");
  WEFT_EXPECT(weft_norm_row_rank(node) == 1 || type.rank >= 2, "%s holds no planes",
              WEFT_SHOW_INPUT(node, WEFT_NORM_X));
  for (uint32_t i = 0; i < node->output_count; i++) {
    node->outputs[i]->type = type;
    WEFT_TRY(weft_converted_dtype(node, i ? "sum_to" : "to", &node->outputs[i]->type.dtype));
  }
  return WEFT_OK;
}

static weft_ir_value_t *normalize_rows(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t *x) {
  uint32_t last = WEFT_BIT(weft_output_type(node)->rank - 1);
  if (weft_attribute_int(node->attributes, "center", 0)) {
    x = WEFT_BUILD(graph, sub, x, weft_build_reduce(graph, &weft_op_reduce_mean, x, last));
  }
  weft_ir_value_t *spread = weft_build_reduce(graph, &weft_op_reduce_mean, WEFT_BUILD(graph, mul, x, x), last);
  spread = weft_build_with_number(graph, &weft_op_add, spread, weft_attribute_float(node->attributes, "epsilon", 0));
  return WEFT_BUILD(graph, div, x, WEFT_BUILD(graph, sqrt, spread));
}

// Flattens each plane to a row of a plainer norm.
static weft_ir_value_t *normalize_planes(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t *x) {
  weft_type_t rows = *weft_output_type(node);
  rows.rank--;
  rows.dims[rows.rank - 1] *= rows.dims[rows.rank];
  const weft_attribute_t *attributes =
      WEFT_ATTRIBUTES(WEFT_FLOAT("epsilon", weft_attribute_float(node->attributes, "epsilon", 0)),
                      WEFT_INT("center", weft_attribute_int(node->attributes, "center", 0)));
  x = WEFT_BUILD_WITH(graph, norm, attributes, weft_build_reshape(graph, x, &rows));
  return weft_build_reshape(graph, x, weft_output_type(node));
}

static weft_status_t norm_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  weft_dtype_t dtype = weft_dtype_widened(node->inputs[0]->type.dtype);
  weft_ir_value_t *inputs[WEFT_NORM_INPUTS];
  for (uint32_t i = 0; i < WEFT_NORM_INPUTS; i++) inputs[i] = weft_build_cast(graph, weft_input(node, i), dtype);
  weft_ir_value_t *x = inputs[WEFT_NORM_X];
  if (weft_norm_is_split(node))
    x = weft_build_reshape(graph, weft_build_reduce(graph, &weft_op_reduce_sum, x, WEFT_BIT(0)),
                           weft_output_type(node));
  if (inputs[WEFT_NORM_SHIFT]) x = WEFT_BUILD(graph, add, x, inputs[WEFT_NORM_SHIFT]);
  if (inputs[WEFT_NORM_RESIDUAL]) x = WEFT_BUILD(graph, add, x, inputs[WEFT_NORM_RESIDUAL]);
  if (node->output_count > 1) out_values[1] = weft_build_cast(graph, x, node->outputs[1]->type.dtype);
  x = (weft_norm_row_rank(node) > 1 ? normalize_planes : normalize_rows)(graph, node, x);
  if (inputs[WEFT_NORM_SCALE]) x = WEFT_BUILD(graph, mul, x, inputs[WEFT_NORM_SCALE]);
  if (inputs[WEFT_NORM_BIAS]) x = WEFT_BUILD(graph, add, x, inputs[WEFT_NORM_BIAS]);
  out_values[0] = weft_build_cast(graph, x, weft_output_type(node)->dtype);
  return WEFT_OK;
}

const weft_op_def_t weft_op_norm = {
    .name = "norm",
    .traits = WEFT_OP_INTERNAL | WEFT_OP_CONVERTS,
    .required_inputs = 1,
    .optional_inputs = 4,
    .extra_outputs = 1,
    .attributes = "epsilon:float center:int to:int sum_to:int split:int planes:int",
    .infer = norm_infer,
    .expand = norm_expand,
};
