// The layers that behave otherwise in training. Each is changed where it stands, so every id stays as it is.
#include "runtime/ir/api/edit.h"
#include "runtime/training/step.h"

enum { DROPOUT_RATIO = 1, DROPOUT_SEED = 3, DROPOUT_INPUTS };
enum { NORM_MEAN = 3, NORM_VARIANCE, NORM_INPUTS };

void weft_training_make_state(weft_training_step_t *step, weft_ir_value_t *weight) {
  weft_graph_t *graph = step->graph;
  const char *name = weight->name ? weight->name : "";
  while (name && (!*name || weft_graph_find_state(graph, name)))
    name = weft_pool_format(&graph->pool, "%s#%u", name, weight->id);
  weight->name = name;
  weight->kind = WEFT_VALUE_STATE;
  weight->constant = false;
  weft_graph_list_state(graph, weight);
}

static weft_status_t set_attribute(weft_graph_t *graph, weft_ir_node_t *node, const char *name, int64_t value) {
  const weft_attribute_t *attributes =
      weft_attributes_merge(&graph->pool, node->attributes, WEFT_ATTRIBUTES(WEFT_INT(name, value)));
  WEFT_CHECK_MEMORY(attributes);
  node->attributes = attributes;
  return weft_graph_report(graph);
}

// It advances by a large odd number, so that runs whose seeds are near each other never meet.
static weft_ir_value_t *random_state(weft_training_step_t *step) {
  static const char name[] = WEFT_TRAINING_PREFIX "random";
  static const uint64_t stride = 0x9e3779b97f4a7c15;
  weft_graph_t *graph = step->graph;
  weft_value_t state = weft_graph_find_state(graph, name);
  if (!state) {
    const weft_type_t type = {.dtype = WEFT_U64};
    state = weft_graph_state(graph, name, &(weft_tensor_t){type, (void *)&step->options->seed});
    weft_update_state(graph, state, weft_add(graph, state, weft_build_literal(graph, &type, &stride)->id));
  }
  return weft_graph_value(graph, state);
}

static weft_status_t switch_dropout(weft_training_step_t *step, weft_ir_node_t *node) {
  // An imported node has the model's seed, which the trainer's replaces.
  bool obeys_mode = weft_attribute_int(node->attributes, "obeys_mode", 0) != 0;
  if (!weft_input(node, DROPOUT_RATIO) || (weft_input(node, DROPOUT_SEED) && !obeys_mode)) return WEFT_OK;
  weft_graph_t *graph = step->graph;
  weft_ir_value_t **inputs = WEFT_NEW(&graph->pool, weft_ir_value_t *, DROPOUT_INPUTS);
  WEFT_CHECK_MEMORY(inputs);
  for (uint32_t i = 0; i < DROPOUT_SEED; i++) inputs[i] = weft_input(node, i);
  inputs[DROPOUT_SEED] = random_state(step);
  node->inputs = inputs;
  node->input_count = DROPOUT_INPUTS;
  node->uses = NULL;
  if (obeys_mode) WEFT_TRY(set_attribute(graph, node, "obeys_mode", 0));
  return set_attribute(graph, node, "draw", node->id);
}

// A twin of the node gives the running statistics, and shares its work once compiled. `latest` has, by the id of each
// statistic, its value after the nodes so far, as several may share it.
static weft_status_t switch_batch_norm(weft_training_step_t *step, weft_ir_node_t *node, weft_value_t *latest) {
  weft_graph_t *graph = step->graph;
  weft_value_t inputs[NORM_INPUTS];
  for (uint32_t i = 0; i < NORM_INPUTS; i++) {
    const weft_ir_value_t *input = node->inputs[i];
    inputs[i] = i >= NORM_MEAN && latest[input->id] ? latest[input->id] : input->id;
    if (i < NORM_MEAN || input->kind == WEFT_VALUE_WEIGHT || latest[input->id]) continue;
    if (weft_attribute_int(node->attributes, "training_mode", 0)) return WEFT_OK;
    return weft_fail(WEFT_ERROR_UNSUPPORTED, "%s: its running statistic %s is no weight, so it cannot be learnt",
                     weft_node_label(node).text, weft_value_label(input).text);
  }
  WEFT_REQUIRE(inputs[NORM_MEAN] != inputs[NORM_VARIANCE], WEFT_ERROR_UNSUPPORTED,
               "%s: its running mean and variance are one weight", weft_node_label(node).text);
  WEFT_TRY(set_attribute(graph, node, "training_mode", 1));
  weft_ir_node_t twin = {.op = node->op, .input_count = NORM_INPUTS, .output_count = 3};
  twin.attributes = weft_attributes_merge(&step->pool, node->attributes, WEFT_ATTRIBUTES(WEFT_INT("correction", 1)));
  WEFT_CHECK_MEMORY(twin.attributes);
  weft_value_t outputs[3];
  weft_edit_add(graph, twin, inputs, outputs);
  latest[node->inputs[NORM_MEAN]->id] = outputs[1];
  latest[node->inputs[NORM_VARIANCE]->id] = outputs[2];
  return weft_graph_report(graph);
}

weft_status_t weft_training_switch_layers(weft_training_step_t *step) {
  weft_graph_t *graph = step->graph;
  size_t value_count = graph->values.count;
  weft_value_t *latest = WEFT_NEW(&step->pool, weft_value_t, value_count + 1);
  WEFT_CHECK_MEMORY(latest);
  for (size_t n = 0, count = graph->nodes.count; n < count; n++) {
    weft_ir_node_t *node = graph->nodes.items[n];
    if (node->op == &weft_op_dropout) WEFT_TRY(switch_dropout(step, node));
    if (node->op == &weft_op_batch_norm) WEFT_TRY(switch_batch_norm(step, node, latest));
  }
  for (weft_value_t id = 1; id <= value_count; id++) {
    if (!latest[id]) continue;
    weft_training_make_state(step, weft_graph_value(graph, id));
    weft_update_state(graph, id, latest[id]);
  }
  return weft_graph_report(graph);
}
