// Making an analysis, and freeing it.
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
