// The queries that need no analysis: finding a graph's parts, and asking what a node touches.
#include "runtime/ir/graph/graph.h"
#include "weft/queries.h"

bool weft_graph_is_empty(const weft_graph_t *graph) {
  return !weft_graph_node_count(graph);
}

static bool is_named(const char *own, const char *name) {
  return own && name && strcmp(own, name) == 0;
}

weft_node_t weft_graph_find_node(const weft_graph_t *graph, const char *name) {
  for (weft_node_t id = 1; id <= weft_graph_node_count(graph); id++) {
    if (is_named(weft_node_name(graph, id), name)) return id;
  }
  return WEFT_NONE;
}

weft_value_t weft_graph_find_value(const weft_graph_t *graph, const char *name) {
  if (!graph || !name) return WEFT_NONE;
  for (weft_value_t id = 1; id <= graph->values.count; id++) {
    if (is_named(weft_value_name(graph, id), name)) return id;
  }
  const weft_ir_value_t *port = weft_table_get_string(&graph->input_names, name);
  if (!port) port = weft_table_get_string(&graph->output_names, name);
  return port && port != &graph->invalid ? port->id : WEFT_NONE;
}

static bool uses(const weft_ir_node_t *node, const weft_ir_value_t *value) {
  for (uint32_t i = 0; i < node->input_count; i++) {
    if (node->inputs[i] == value) return true;
  }
  return false;
}

size_t weft_value_consumers(const weft_graph_t *graph, weft_value_t value, weft_node_t *out_nodes, size_t capacity) {
  const weft_ir_value_t *found = weft_graph_value(graph, value);
  size_t count = 0;
  for (size_t n = 0; found && n < graph->nodes.count; n++) {
    if (!uses(graph->nodes.items[n], found)) continue;
    if (out_nodes && count < capacity) out_nodes[count] = graph->nodes.items[n]->id;
    count++;
  }
  return count;
}

bool weft_node_is_source(const weft_graph_t *graph, weft_node_t node) {
  const weft_ir_node_t *found = weft_graph_node(graph, node);
  for (uint32_t i = 0; found && i < found->input_count; i++) {
    if (found->inputs[i] && weft_use_of(found, i) != WEFT_USE_WRITE) return false;
  }
  return found != NULL;
}

bool weft_node_is_sink(const weft_graph_t *graph, weft_node_t node) {
  const weft_ir_node_t *found = weft_graph_node(graph, node);
  return found && !found->output_count;
}
