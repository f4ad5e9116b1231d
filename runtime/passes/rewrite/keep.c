// Moving untouched nodes from one graph to the next, so that a pass that changes little costs little.
#include "runtime/passes/rewrite/keep.h"

// Edges and pins are translated as a node is built, and regions and code belong to the graph that lists the node.
static bool is_plain(const weft_ir_node_t *node) {
  return node->lineage.blame && !weft_node_is_pinned(node) && !node->lineage.after_count && !node->regions[0] &&
         !node->payload.code;
}

weft_ir_value_t *weft_keep_value(weft_rewrite_t *rewrite, const weft_ir_value_t *value) {
  rewrite->is_kept[value->id] = true;
  return rewrite->replacements[value->id] = (weft_ir_value_t *)value;
}

bool weft_keep_node(weft_rewrite_t *rewrite) {
  const weft_ir_node_t *node = rewrite->node;
  const weft_pass_t *pass = rewrite->pass;
  weft_graph_t *graph = rewrite->graph;
  if (pass->copies || !is_plain(node) || !weft_node_is_settled(graph, node) || (pass->follows && pass->follows(node)))
    return false;
  size_t first_patch = rewrite->patches.count;
  bool keeps = true;
  for (uint32_t i = 0; keeps && i < node->input_count; i++) {
    weft_ir_value_t *input = weft_replacement_of(rewrite, node->inputs[i]);
    keeps = input == node->inputs[i] ||
            (weft_values_look_alike(input, node->inputs[i]) &&
             WEFT_PUSH(&rewrite->pool, rewrite->patches, ((weft_patch_t){&node->inputs[i], input})));
  }
  if (!keeps || !WEFT_PUSH(&graph->pool, graph->nodes, (weft_ir_node_t *)node)) {
    rewrite->patches.count = first_patch;
    return false;
  }
  for (uint32_t i = 0; i < node->output_count; i++) weft_keep_value(rewrite, node->outputs[i]);
  return true;
}

static bool is_left_behind(const weft_rewrite_t *rewrite, const weft_ir_value_t *value) {
  return value && weft_graph_value(rewrite->source, value->id) == value && !rewrite->is_kept[value->id];
}

// A rule that follows a kept node, which its pass has not declared, comes upon such a value.
static bool uses_what_is_left_behind(const weft_rewrite_t *rewrite) {
  const weft_graph_t *graph = rewrite->graph;
  bool does = false;
  for (size_t n = 0; n < graph->nodes.count; n++) {
    const weft_ir_node_t *node = graph->nodes.items[n];
    for (uint32_t i = 0; node->graph == graph && i < node->input_count; i++)
      does |= is_left_behind(rewrite, node->inputs[i]);
  }
  for (size_t i = 0; i < rewrite->patches.count; i++) does |= is_left_behind(rewrite, rewrite->patches.items[i].value);
  for (size_t i = 0; i < graph->outputs.count; i++) does |= is_left_behind(rewrite, graph->outputs.items[i].value);
  return does;
}

static void move_nodes(weft_graph_t *source, weft_graph_t *graph) {
  for (size_t i = 0; i < graph->nodes.count; i++) {
    graph->nodes.items[i]->id = (weft_node_t)i + 1;
    graph->nodes.items[i]->graph = graph;
  }
  size_t left = 0;
  for (size_t i = 0; i < source->nodes.count; i++) {
    if (source->nodes.items[i]->graph == source) source->nodes.items[left++] = source->nodes.items[i];
  }
  source->nodes.count = left;
}

// `values` has room for those of both graphs.
static void move_values(weft_graph_t *source, const bool *is_kept, weft_graph_t *graph, weft_ir_value_t **values) {
  size_t count = graph->values.count;
  size_t left = 0;
  if (count) memcpy(values, graph->values.items, count * sizeof(weft_ir_value_t *));
  for (size_t i = 0; i < source->values.count; i++) {
    weft_ir_value_t *value = source->values.items[i];
    if (is_kept[i + 1]) {
      values[count++] = value;
      value->id = (weft_value_t)count;
    } else {
      source->values.items[left++] = value;
    }
  }
  source->values.count = left;
  graph->values.items = values;
  graph->values.count = graph->values.capacity = count;
}

weft_status_t weft_keep_finish(weft_rewrite_t *rewrite, weft_graph_t *source) {
  weft_graph_t *graph = rewrite->graph;
  if (rewrite->pass->copies) return WEFT_OK;
  WEFT_REQUIRE(!uses_what_is_left_behind(rewrite), WEFT_ERROR_INTERNAL, "a pass used a value that it had replaced");
  weft_ir_value_t **values = WEFT_NEW(&graph->pool, weft_ir_value_t *, graph->values.count + source->values.count);
  // What was kept still lies in the source's pool.
  WEFT_CHECK_MEMORY(values && weft_pool_hold_graph(&graph->pool, weft_graph_retain(source)));
  for (size_t i = 0; i < rewrite->patches.count; i++)
    *rewrite->patches.items[i].input = rewrite->patches.items[i].value;
  move_nodes(source, graph);
  move_values(source, rewrite->is_kept, graph, values);
  return WEFT_OK;
}
