// The graph of a step: a copy of the model whose trained weights are states, then its loss, gradients and update.
#include "runtime/training/step.h"

#include "runtime/ir/api/weights.h"
#include "runtime/ir/build/shape_inputs.h"
#include "weft/gradient.h"

// What is computed from a new state is no longer constant.
static void revise_constants(const weft_graph_t *graph) {
  for (size_t n = 0; n < graph->nodes.count; n++) {
    const weft_ir_node_t *node = graph->nodes.items[n];
    bool is_constant = true;
    for (uint32_t i = 0; i < node->input_count; i++) is_constant &= !node->inputs[i] || node->inputs[i]->constant;
    for (uint32_t i = 0; i < node->output_count; i++) node->outputs[i]->constant &= is_constant;
  }
}

static bool is_trainable(const weft_ir_value_t *value) {
  return value->kind == WEFT_VALUE_WEIGHT && weft_dtype_is_float(value->type.dtype) && !value->is_frozen;
}

// An inner graph can have no state, and a weight there must not stay as it is unnoticed.
static weft_status_t refuse_inner_weights(void *outermost, const weft_graph_t *graph) {
  if (graph == outermost) return WEFT_OK;
  weft_pool_t pool = {.context = graph->pool.context};
  const bool *decides_shape = weft_find_folded_deciders(graph, &pool);
  weft_status_t status = decides_shape ? WEFT_OK : WEFT_ERROR_MEMORY;
  for (size_t i = 0; status == WEFT_OK && i < graph->values.count; i++) {
    const weft_ir_value_t *value = graph->values.items[i];
    if (!is_trainable(value) || decides_shape[value->id]) continue;
    status = weft_fail(WEFT_ERROR_UNSUPPORTED,
                       "weight %s is in an inner graph, where it cannot be trained: freeze it, or pass it in",
                       weft_value_label(value).text);
  }
  weft_pool_clear(&pool);
  return status;
}

static weft_status_t find_parameters(weft_training_step_t *step, const weft_objective_t *objective) {
  weft_graph_t *graph = step->graph;
  const bool *decides_shape = weft_find_folded_deciders(graph, &step->pool);
  weft_value_t *weights = WEFT_NEW(&step->pool, weft_value_t, graph->values.count);
  weft_value_t *gradients = WEFT_NEW(&step->pool, weft_value_t, graph->values.count);
  WEFT_CHECK_MEMORY(decides_shape && weights && gradients);
  size_t count = 0;
  for (weft_value_t id = 1; id <= graph->values.count; id++) {
    if (is_trainable(weft_graph_value(graph, id)) && !decides_shape[id]) weights[count++] = id;
  }
  WEFT_REQUIRE(count, WEFT_ERROR_GRAPH, "there is nothing to train: the model has no float weight that is not frozen");
  weft_gradients(graph, objective->y, objective->seed, weights, count, gradients);
  WEFT_TRY(weft_graph_report(graph));
  for (size_t i = 0; i < count; i++) {
    if (!gradients[i]) continue;
    weft_training_make_state(step, weft_graph_value(graph, weights[i]));
    WEFT_CHECK_MEMORY(WEFT_PUSH(&step->pool, step->parameters, ((weft_parameter_t){weights[i], gradients[i]})));
  }
  WEFT_REQUIRE(step->parameters.count, WEFT_ERROR_GRAPH,
               "there is nothing to train: no gradient of output \"%s\" reaches a weight that is not frozen",
               step->options->output);
  return weft_graph_report(graph);
}

static weft_status_t guard_updates(weft_graph_t *graph) {
  for (size_t n = 0; n < graph->nodes.count; n++) {
    weft_ir_node_t *node = graph->nodes.items[n];
    if (node->op != &weft_op_update_state) continue;
    WEFT_CHECK_MEMORY(node->attributes = weft_attributes_merge(&graph->pool, node->attributes,
                                                               WEFT_ATTRIBUTES(WEFT_INT("guarded", 1))));
  }
  return WEFT_OK;
}

static weft_status_t build(weft_training_step_t *step) {
  weft_graph_t *graph = step->graph;
  const weft_ir_value_t *output = weft_table_get_string(&graph->output_names, step->options->output);
  WEFT_REQUIRE(output, WEFT_ERROR_ARGUMENT, "the model has no output \"%s\"", step->options->output);
  WEFT_TRY(weft_graph_visit(graph, refuse_inner_weights, graph));
  graph->outputs.count = 0;
  graph->output_names = (weft_table_t){.pool = &graph->pool};
  graph->tuning = (weft_tuning_list_t){.targets.pool = &graph->pool};

  weft_objective_t objective;
  WEFT_TRY(weft_training_switch_layers(step));
  WEFT_TRY(weft_training_add_loss(step, output->id, &objective));
  weft_graph_output(graph, "loss", weft_cast(graph, objective.loss, WEFT_F32));
  WEFT_TRY(find_parameters(step, &objective));
  revise_constants(graph);
  weft_training_add_update(step);
  WEFT_TRY(guard_updates(graph));
  WEFT_CHECK_MEMORY(!step->pool.failed);
  return weft_graph_report(graph);
}

weft_status_t weft_training_step_create(const weft_graph_t *model, const weft_training_options_t *options,
                                        weft_graph_t **out_graph) {
  *out_graph = NULL;
  weft_training_step_t step = {.options = options, .pool.context = model->pool.context};
  WEFT_TRY(weft_graph_copy(model, &step.graph));
  weft_status_t status = build(&step);
  weft_pool_clear(&step.pool);
  if (status == WEFT_OK) {
    *out_graph = step.graph;
  } else {
    weft_graph_destroy(step.graph);
  }
  return status;
}
