// The node that stands for an op's gradient rule until the dimensions are bound. runtime/ir/build/backward.h describes
// it.
#include "runtime/ir/build/backward.h"

static const weft_op_def_t *forward_op(const weft_ir_node_t *node) {
  return weft_op_find(weft_attribute_string(node->attributes, "gradient_of", ""));
}

static int64_t given_count(const weft_ir_node_t *node) {
  return weft_attribute_int(node->attributes, "gradient_given", 0);
}

static const int64_t *wanted_inputs(const weft_ir_node_t *node) {
  return weft_attributes_find(node->attributes, "gradient_for")->as.integers;
}

static uint32_t gradient_static_inputs(const weft_ir_node_t *node) {
  const weft_op_def_t *op = forward_op(node);
  int64_t count = node->input_count - WEFT_MAX(given_count(node), 0);
  if (!op || count <= 0) return 0;
  return count < 32 ? op->static_inputs & (WEFT_BIT(count) - 1) : op->static_inputs;
}

static weft_status_t gradient_check(const weft_ir_node_t *node) {
  const weft_op_def_t *op = forward_op(node);
  WEFT_EXPECT(op && weft_op_is_differentiable(op), "\"gradient_of\" names no op that has a gradient");
  WEFT_EXPECT(given_count(node) >= 1 && given_count(node) < node->input_count,
              "\"gradient_given\" does not fit its %u inputs", node->input_count);
  const weft_attribute_t *wanted = weft_attributes_find(node->attributes, "gradient_for");
  bool is_list = wanted && wanted->count == node->output_count;
  for (uint32_t i = 0; is_list && i < node->output_count; i++) {
    int64_t input = wanted->as.integers[i];
    is_list = input > (i ? wanted->as.integers[i - 1] : -1) && input < node->input_count - given_count(node) &&
              weft_input_is_read(node, (uint32_t)input);
  }
  WEFT_EXPECT(is_list, "\"gradient_for\" does not list, in order, an input that %s reads for each output", op->name);
  return WEFT_OK;
}

static weft_status_t gradient_infer(const weft_ir_node_t *node) {
  for (uint32_t i = 0; i < node->output_count; i++) node->outputs[i]->type = node->inputs[wanted_inputs(node)[i]]->type;
  return WEFT_OK;
}

// Whether a value is a float may not have been known when the node was added.
static weft_status_t read_given(const weft_ir_node_t *node, const weft_ir_node_t *forward, weft_ir_value_t **out_given,
                                bool *out_has_any) {
  for (uint32_t i = 0; i < forward->output_count; i++) {
    weft_ir_value_t *given = node->inputs[forward->input_count + i];
    const weft_type_t *type = &forward->outputs[i]->type;
    if (!given || !weft_dtype_is_float(type->dtype)) continue;
    WEFT_EXPECT(weft_types_equal(&given->type, type), "the gradient %s is not like the output %s",
                WEFT_SHOW_INPUT(node, forward->input_count + i), WEFT_SHOW(NULL, type));
    out_given[i] = given;
    *out_has_any = true;
  }
  return WEFT_OK;
}

static weft_status_t gradient_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  weft_pool_t *pool = &graph->pool;
  weft_ir_node_t forward = *node;
  forward.op = forward_op(node);
  forward.output_count = (uint32_t)given_count(node);
  forward.input_count -= forward.output_count;
  forward.outputs = WEFT_NEW(pool, weft_ir_value_t *, forward.output_count);
  forward.attributes = weft_attributes_without(pool, node->attributes, WEFT_GRADIENT_ATTRIBUTES);
  weft_ir_value_t **given = WEFT_NEW(pool, weft_ir_value_t *, forward.output_count);
  weft_ir_value_t **found = WEFT_NEW(pool, weft_ir_value_t *, forward.input_count);
  bool *is_wanted = WEFT_NEW(pool, bool, forward.input_count);
  WEFT_CHECK_MEMORY(!pool->failed);
  weft_build_node(graph, &forward, forward.outputs);
  WEFT_TRY(weft_graph_report(graph));

  bool has_given = false;
  WEFT_TRY(read_given(node, &forward, given, &has_given));
  for (uint32_t i = 0; i < node->output_count; i++) {
    const weft_ir_value_t *input = node->inputs[wanted_inputs(node)[i]];
    bool has_elements = weft_dtype_is_float(input->type.dtype) && weft_type_count(&input->type);
    is_wanted[wanted_inputs(node)[i]] = has_elements;
    // An expansion's nodes would be folded with a literal, and leave no way back to it.
    WEFT_REQUIRE(input->kind != WEFT_VALUE_LITERAL || !has_elements || forward.op->gradient, WEFT_ERROR_UNSUPPORTED,
                 "input %d is folded before launch, so it has no gradient", (int)wanted_inputs(node)[i]);
  }
  if (has_given) WEFT_TRY(weft_backward_run(&(weft_backward_t){graph, &forward, given, is_wanted, found}));
  for (uint32_t i = 0; i < node->output_count; i++) {
    weft_ir_value_t *gradient = found[wanted_inputs(node)[i]];
    out_values[i] = gradient ? gradient : weft_build_zeros(graph, &node->outputs[i]->type);
  }
  return WEFT_OK;
}

const weft_op_def_t weft_op_gradient = {
    .name = "gradient",
    .traits = WEFT_OP_COMPOSITE | WEFT_OP_NO_GRADIENT,
    .optional_inputs = WEFT_MANY - 1,  // Any may be left out.
    .extra_outputs = WEFT_MANY,
    .attributes = WEFT_GRADIENT_ATTRIBUTES,
    .static_inputs_of = gradient_static_inputs,
    .check = gradient_check,
    .infer = gradient_infer,
    .expand = gradient_expand,
};
