// Applying an op's gradient rule, or differentiating its expansion.
#include "runtime/ir/build/backward.h"

weft_status_t weft_gradient_is_zero(const weft_backward_t *backward) {
  (void)backward;
  return WEFT_OK;
}

weft_ir_value_t *weft_build_zeros(weft_graph_t *graph, const weft_type_t *type) {
  return weft_build_broadcast(graph, weft_build_scalar(graph, type->dtype, 0), type);
}

// Sums over the axes that the input was broadcast along.
static weft_ir_value_t *fit_to(weft_graph_t *graph, weft_ir_value_t *gradient, const weft_type_t *type) {
  int32_t added = gradient->type.rank - type->rank;
  uint32_t axes = 0;
  for (int32_t i = 0; i < gradient->type.rank; i++) {
    if (gradient->type.dims[i] != (i < added ? 1 : type->dims[i - added])) axes |= WEFT_BIT(i);
  }
  gradient = weft_build_reduce(graph, &weft_op_reduce_sum, gradient, axes);
  return weft_build_cast(graph, weft_build_reshape(graph, gradient, type), type->dtype);
}

// The values of one expansion, which have consecutive ids.
typedef struct sweep {
  weft_graph_t *graph;
  weft_pool_t pool;
  weft_value_t first;
  bool *is_active;  // It depends on a wanted input.
  weft_ir_value_t **gradients;
} sweep_t;

static bool is_active(const sweep_t *sweep, const weft_ir_value_t *value) {
  return value && value->id >= sweep->first && sweep->is_active[value->id - sweep->first];
}

static void accumulate(sweep_t *sweep, const weft_ir_value_t *value, weft_ir_value_t *term) {
  if (!term || !is_active(sweep, value)) return;
  weft_ir_value_t **sum = &sweep->gradients[value->id - sweep->first];
  *sum = *sum ? WEFT_BUILD(sweep->graph, add, *sum, term) : term;
}

static void spread_activity(sweep_t *sweep, const weft_ir_node_t *node) {
  bool depends = false;
  for (uint32_t i = 0; i < node->input_count; i++)
    depends |= weft_input_is_read(node, i) && is_active(sweep, node->inputs[i]);
  for (uint32_t i = 0; depends && node->op->gradient != weft_gradient_is_zero && i < node->output_count; i++)
    sweep->is_active[node->outputs[i]->id - sweep->first] = weft_dtype_is_float(node->outputs[i]->type.dtype);
}

static weft_status_t step_back(sweep_t *sweep, const weft_ir_node_t *node) {
  weft_ir_value_t **given = &sweep->gradients[node->outputs[0]->id - sweep->first];
  bool has_gradient = false;
  for (uint32_t i = 0; i < node->output_count; i++) has_gradient |= given[i] != NULL;
  if (!has_gradient) return WEFT_OK;
  bool *is_wanted = WEFT_NEW(&sweep->pool, bool, node->input_count);
  weft_ir_value_t **found = WEFT_NEW(&sweep->pool, weft_ir_value_t *, node->input_count);
  WEFT_CHECK_MEMORY(is_wanted && found);
  for (uint32_t i = 0; i < node->input_count; i++)
    is_wanted[i] = weft_input_is_read(node, i) && is_active(sweep, node->inputs[i]);
  WEFT_TRY(weft_backward_run(&(weft_backward_t){sweep->graph, node, given, is_wanted, found}));
  for (uint32_t i = 0; i < node->input_count; i++) accumulate(sweep, node->inputs[i], found[i]);
  return WEFT_OK;
}

// Each wanted input enters through a node of its own, so two that are one value still get a gradient each.
static weft_status_t sweep_expansion(sweep_t *sweep, const weft_backward_t *backward) {
  weft_graph_t *graph = sweep->graph;
  weft_ir_node_t model = *backward->node;
  model.inputs = weft_pool_copy(&sweep->pool, model.inputs, model.input_count, sizeof(weft_ir_value_t *));
  weft_ir_value_t **results = WEFT_NEW(&sweep->pool, weft_ir_value_t *, model.output_count);
  WEFT_CHECK_MEMORY(model.inputs && results);
  for (uint32_t i = 0; i < model.input_count; i++) {
    if (backward->is_wanted[i]) model.inputs[i] = WEFT_BUILD(graph, identity, model.inputs[i]);
  }
  WEFT_TRY(weft_graph_report(graph));
  size_t begin = graph->nodes.count;
  weft_build_expansion(graph, &model, results);
  size_t end = graph->nodes.count;
  WEFT_TRY(weft_graph_report(graph));

  size_t count = graph->values.count + 1 - sweep->first;
  WEFT_CHECK_MEMORY(sweep->is_active = WEFT_NEW(&sweep->pool, bool, count));
  WEFT_CHECK_MEMORY(sweep->gradients = WEFT_NEW(&sweep->pool, weft_ir_value_t *, count));
  for (uint32_t i = 0; i < model.input_count; i++) {
    if (backward->is_wanted[i]) sweep->is_active[model.inputs[i]->id - sweep->first] = true;
  }
  for (size_t n = begin; n < end; n++) spread_activity(sweep, graph->nodes.items[n]);
  for (uint32_t i = 0; i < model.output_count; i++) accumulate(sweep, results[i], backward->given[i]);
  for (size_t n = end; n-- > begin;) WEFT_TRY(step_back(sweep, graph->nodes.items[n]));
  for (uint32_t i = 0; i < model.input_count; i++) {
    if (backward->is_wanted[i]) backward->found[i] = sweep->gradients[model.inputs[i]->id - sweep->first];
  }
  return WEFT_OK;
}

static weft_status_t through_expansion(const weft_backward_t *backward) {
  weft_graph_t *graph = backward->graph;
  sweep_t sweep = {.graph = graph, .pool.context = graph->pool.context, .first = (weft_value_t)graph->values.count + 1};
  weft_status_t status = sweep_expansion(&sweep, backward);
  weft_pool_clear(&sweep.pool);
  return status;
}

weft_status_t weft_backward_run(const weft_backward_t *backward) {
  const weft_ir_node_t *node = backward->node;
  WEFT_REQUIRE(weft_op_is_differentiable(node->op), WEFT_ERROR_UNSUPPORTED, "%s has no gradient", node->op->name);
  WEFT_TRY(node->op->gradient ? node->op->gradient(backward) : through_expansion(backward));
  WEFT_TRY(weft_graph_report(backward->graph));
  for (uint32_t i = 0; i < node->input_count; i++) {
    weft_ir_value_t **found = &backward->found[i];
    *found = *found && backward->is_wanted[i] ? fit_to(backward->graph, *found, &node->inputs[i]->type) : NULL;
  }
  return weft_graph_report(backward->graph);
}

weft_status_t weft_gradient_is_given(const weft_backward_t *backward) {
  backward->found[0] = backward->given[0];
  return WEFT_OK;
}
