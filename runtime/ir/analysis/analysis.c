// Making an analysis, and the answers that follow from its edges alone.
#include "runtime/ir/analysis/analysis.h"

#include "weft/boundary.h"

static weft_status_t analyze(weft_analysis_t *analysis, const weft_graph_t *graph) {
  WEFT_TRY(weft_dependencies_find(graph, &analysis->pool, &analysis->dependencies));
  // Validation lists the nodes of each cycle.
  if (analysis->dependencies.order_count < graph->nodes.count) return weft_graph_validate(graph, NULL, NULL);
  WEFT_TRY(weft_analysis_find_dominators(analysis));
  WEFT_TRY(weft_analysis_find_lifetimes(analysis, graph));
  return weft_analysis_find_timings(analysis, graph);
}

weft_status_t weft_analysis_create(const weft_graph_t *graph, weft_analysis_t **out_analysis) {
  WEFT_REQUIRE(out_analysis, WEFT_ERROR_ARGUMENT, "out_analysis is NULL");
  *out_analysis = NULL;
  WEFT_TRY(weft_graph_report(graph));
  weft_analysis_t *analysis = weft_allocate(graph->pool.context, 1, sizeof *analysis);
  WEFT_CHECK_MEMORY(analysis);
  analysis->pool.context = graph->pool.context;
  analysis->node_count = graph->nodes.count;
  analysis->value_count = graph->values.count;
  weft_status_t status = analyze(analysis, graph);
  if (status != WEFT_OK) {
    weft_analysis_destroy(analysis);
    return status;
  }
  *out_analysis = analysis;
  return WEFT_OK;
}

void weft_analysis_destroy(weft_analysis_t *analysis) {
  if (!analysis) return;
  weft_pool_clear(&analysis->pool);
  weft_release(analysis->pool.context, analysis);
}

static weft_node_list_t list_of(const weft_adjacency_t *adjacency, weft_node_t node) {
  return (weft_node_list_t){weft_adjacent_count(adjacency, node), weft_adjacent(adjacency, node)};
}

weft_node_list_t weft_analysis_predecessors(const weft_analysis_t *analysis, weft_node_t node) {
  if (!weft_analysis_has_node(analysis, node)) return (weft_node_list_t){0};
  return list_of(&analysis->dependencies.predecessors, node);
}

weft_node_list_t weft_analysis_successors(const weft_analysis_t *analysis, weft_node_t node) {
  if (!weft_analysis_has_node(analysis, node)) return (weft_node_list_t){0};
  return list_of(&analysis->dependencies.successors, node);
}

weft_node_list_t weft_analysis_order(const weft_analysis_t *analysis) {
  if (!analysis) return (weft_node_list_t){0};
  return (weft_node_list_t){analysis->node_count, analysis->dependencies.order};
}

void weft_analysis_reach(const weft_analysis_t *analysis, weft_node_t node, bool *out_is_reached) {
  if (!analysis || !out_is_reached) return;
  out_is_reached[WEFT_NONE] = false;
  for (size_t place = 0; place < analysis->node_count; place++) {
    weft_node_t id = analysis->dependencies.order[place];
    weft_node_list_t before = weft_analysis_predecessors(analysis, id);
    out_is_reached[id] = id == node;
    for (size_t i = 0; i < before.count; i++) out_is_reached[id] |= out_is_reached[before.ids[i]];
  }
}
