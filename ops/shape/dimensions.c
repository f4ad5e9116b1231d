// Ops that let a model speak of its dimensions before they are bound: a check on them, and the positions along one.
#include "runtime/ir/build/build.h"

// The condition is a static input, so this sees it as soon as it is known.
static weft_status_t assert_infer(const weft_ir_node_t *node) {
  double condition;
  WEFT_EXPECT(weft_literal_scalar(node->inputs[0], &condition), "%s is not a scalar", WEFT_SHOW_INPUT(node, 0));
  WEFT_EXPECT(condition != 0, "%s", weft_attribute_string(node->attributes, "message", "the condition is false"));
  if (node->output_count) *weft_output_type(node) = node->inputs[0]->type;
  return WEFT_OK;
}

static weft_status_t assert_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  if (node->output_count) *out_values = WEFT_BUILD(graph, identity, node->inputs[0]);
  return WEFT_OK;
}

// An effect, so that it is checked though nothing uses it. Binding leaves nothing of it to run.
const weft_op_def_t weft_op_assert = {
    .name = "assert",
    .traits = WEFT_OP_COMPOSITE | WEFT_OP_EFFECT,
    .required_inputs = 1,
    .extra_outputs = 1,
    .static_inputs = WEFT_BIT(0),
    .attributes = "message:string",
    .infer = assert_infer,
    .expand = assert_expand,
    .gradient = weft_gradient_is_zero,
};

static weft_status_t positions_infer(const weft_ir_node_t *node) {
  int32_t axis;
  WEFT_TRY(weft_node_axis(node, 0, &axis));
  *weft_output_type(node) = WEFT_TYPE(WEFT_I64, node->inputs[0]->type.dims[axis]);
  return WEFT_OK;
}

static weft_status_t positions_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  weft_ir_value_t *start = weft_build_scalar(graph, WEFT_I64, 0);
  weft_ir_value_t *end = weft_build_scalar(graph, WEFT_I64, (double)weft_output_type(node)->dims[0]);
  *out_values = WEFT_BUILD(graph, range, start, end, weft_build_scalar(graph, WEFT_I64, 1));
  return WEFT_OK;
}

// Counts from 0 along one axis of its input. Unlike that of a `range`, its type keeps a symbolic size.
const weft_op_def_t weft_op_positions = {
    .name = "positions",
    .traits = WEFT_OP_COMPOSITE | WEFT_OP_TYPES_ONLY,
    .required_inputs = 1,
    .attributes = "axis:int",
    .infer = positions_infer,
    .expand = positions_expand,
    .gradient = weft_gradient_is_zero,
};
