// A graph's lifetime, its list of errors, its symbols, and the labels of its parts.
#include "runtime/ir/graph/graph.h"

#include <stdio.h>
#include <stdlib.h>

#include "runtime/ir/graph/op.h"

weft_status_t weft_graph_create(const weft_context_t *context, weft_graph_t **out_graph) {
  WEFT_REQUIRE(out_graph, WEFT_ERROR_ARGUMENT, "out_graph is NULL");
  weft_graph_t *graph = *out_graph = weft_allocate(context, 1, sizeof *graph);
  WEFT_CHECK_MEMORY(graph);
  atomic_init(&graph->references, 1);
  graph->pool.context = context;
  graph->input_names.pool = graph->output_names.pool = graph->symbol_names.pool = graph->metadata.pool = &graph->pool;
  graph->state_names.pool = graph->event_records.pool = graph->tuning.targets.pool = &graph->pool;
  graph->invalid.id = WEFT_INVALID;
  return WEFT_OK;
}

weft_graph_t *weft_graph_retain(weft_graph_t *graph) {
  if (graph) atomic_fetch_add(&graph->references, 1);
  return graph;
}

void weft_graph_destroy(weft_graph_t *graph) {
  if (!graph || atomic_fetch_sub(&graph->references, 1) > 1) return;
  for (size_t i = 0; i < graph->values.count; i++) weft_blob_release(graph->values.items[i]->blob);
  for (size_t i = 0; i < graph->nodes.count; i++) {
    weft_blob_release(graph->nodes.items[i]->payload.code);
    for (int region = 0; region < WEFT_MAX_REGIONS; region++) {
      weft_graph_destroy(graph->nodes.items[i]->regions[region]);
    }
  }
  weft_pool_clear(&graph->pool);
  weft_release(graph->pool.context, graph);
}

static void release_graph(void *graph) {
  weft_graph_destroy(graph);
}

bool weft_pool_hold_graph(weft_pool_t *pool, weft_graph_t *graph) {
  return weft_pool_defer(pool, release_graph, graph);
}

weft_status_t weft_graph_status(const weft_graph_t *graph) {
  if (!graph) return WEFT_ERROR_ARGUMENT;
  return graph->status == WEFT_OK && graph->pool.failed ? WEFT_ERROR_MEMORY : graph->status;
}

size_t weft_graph_error_count(const weft_graph_t *graph) {
  if (weft_graph_status(graph) == WEFT_OK) return 0;
  return graph ? WEFT_MAX(graph->errors.count, 1) : 1;
}

const char *weft_graph_error(const weft_graph_t *graph, size_t index) {
  if (index >= weft_graph_error_count(graph)) return NULL;
  if (!graph) return "the graph is NULL";
  return graph->errors.count ? graph->errors.items[index] : "out of host memory while building the graph";
}

weft_status_t weft_graph_report(const weft_graph_t *graph) {
  size_t count = weft_graph_error_count(graph);
  if (count) weft_set_error("%s", weft_graph_error(graph, 0));
  for (size_t i = 1; i < WEFT_MIN(count, 64); i++) {
    weft_set_error("%s; %s", weft_last_error(), weft_graph_error(graph, i));
  }
  return weft_graph_status(graph);
}

weft_ir_value_t *weft_graph_record(weft_graph_t *graph, weft_status_t status, const weft_ir_node_t *node) {
  // Once memory has run out, a call may fail for want of what was lost, which is no fault of its own.
  if (graph->pool.failed || graph->status == WEFT_ERROR_MEMORY) return &graph->invalid;
  if (node) weft_set_error("%s: %s", weft_node_label(node).text, weft_last_error());
  if (graph->status == WEFT_OK) graph->status = status;
  const char *message = weft_pool_string(&graph->pool, weft_last_error());
  if (message) WEFT_PUSH(&graph->pool, graph->errors, message);
  return &graph->invalid;
}

weft_label_t weft_node_label(const weft_ir_node_t *node) {
  if (node->lineage.blame) node = node->lineage.blame;
  weft_label_t label;
  if (node->name) {
    snprintf(label.text, sizeof label.text, "%s \"%.200s\"", node->op->name, node->name);
  } else {
    snprintf(label.text, sizeof label.text, "%s #%u", node->op->name, node->id);
  }
  return label;
}

weft_label_t weft_value_label(const weft_ir_value_t *value) {
  weft_label_t label;
  if (value->name) {
    snprintf(label.text, sizeof label.text, "\"%.200s\"", value->name);
  } else {
    snprintf(label.text, sizeof label.text, "#%u", value->id);
  }
  return label;
}

int64_t weft_written_input(const weft_ir_node_t *node, uint32_t index) {
  for (uint32_t i = 0; node->uses && i < node->input_count; i++) {
    if (weft_use_writes(node->uses[i]) && !index--) return i;
  }
  return -1;
}

bool weft_graph_list_state(weft_graph_t *graph, weft_ir_value_t *state) {
  return state->name && WEFT_PUSH(&graph->pool, graph->states, state) &&
         weft_table_put_string(&graph->state_names, state->name, state);
}

weft_ir_value_t *weft_graph_value(const weft_graph_t *graph, weft_value_t id) {
  return graph && id && id <= graph->values.count ? graph->values.items[id - 1] : NULL;
}

weft_ir_node_t *weft_graph_node(const weft_graph_t *graph, weft_node_t id) {
  return graph && id && id <= graph->nodes.count ? graph->nodes.items[id - 1] : NULL;
}

static int by_id(const void *a, const void *b) {
  return (*(const weft_ir_node_t *const *)a)->id < (*(const weft_ir_node_t *const *)b)->id ? -1 : 1;
}

void weft_nodes_sort(const weft_ir_node_t **nodes, size_t count) {
  if (count) qsort(nodes, count, sizeof(const weft_ir_node_t *), by_id);
}

// Symbol i is the dimension -2 - i.
int64_t weft_graph_symbol(weft_graph_t *graph, const char *name) {
  if (!graph || !name) return WEFT_DIM_UNKNOWN;
  int64_t *dim = weft_table_get_string(&graph->symbol_names, name);
  if (dim) return *dim;
  const char *copy = weft_pool_string(&graph->pool, name);
  dim = WEFT_NEW(&graph->pool, int64_t, 1);
  if (!copy || !dim || !WEFT_PUSH(&graph->pool, graph->symbols, copy)) return WEFT_DIM_UNKNOWN;
  *dim = -1 - (int64_t)graph->symbols.count;
  weft_table_put_string(&graph->symbol_names, name, dim);
  return *dim;
}

const char *weft_graph_symbol_name(const weft_graph_t *graph, int64_t dim) {
  if (!graph || dim >= WEFT_DIM_UNKNOWN || dim < -1 - (int64_t)graph->symbols.count) return NULL;
  return graph->symbols.items[-2 - dim];
}

weft_label_t weft_type_label(const weft_graph_t *graph, const weft_type_t *type) {
  const char *symbols[WEFT_MAX_RANK] = {0};
  for (int32_t i = 0; i < WEFT_MIN(type->rank, WEFT_MAX_RANK); i++)
    symbols[i] = weft_graph_symbol_name(graph, type->dims[i]);
  return weft_type_spell(type, symbols);
}
