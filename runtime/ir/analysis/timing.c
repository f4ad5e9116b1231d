// Earliest and latest starts, slack and the critical path, from cost hints.
#include "runtime/ir/analysis/analysis.h"

// Gives the last node of those that finish latest, which therefore has no successor.
static weft_node_t find_earliest(weft_analysis_t *analysis, const weft_graph_t *graph, double *finishes) {
  weft_node_t last = WEFT_NONE;
  for (size_t place = 0; place < analysis->node_count; place++) {
    weft_node_t node = analysis->dependencies.order[place];
    weft_node_list_t before = weft_analysis_predecessors(analysis, node);
    double start = 0;
    for (size_t i = 0; i < before.count; i++) start = WEFT_MAX(start, finishes[before.ids[i]]);
    double cost = weft_node_cost(graph, node);
    analysis->timings[node].earliest_start = start;
    finishes[node] = start + (cost == WEFT_NO_HINT ? 1 : cost);
    if (finishes[node] >= finishes[last]) last = node;
  }
  return last;
}

// Slack is summed from the waits along a path, each exactly 0 on a critical one, so rounding cannot blur it.
static void find_latest(weft_analysis_t *analysis, const double *finishes) {
  for (size_t place = analysis->node_count; place--;) {
    weft_node_t node = analysis->dependencies.order[place];
    weft_node_list_t after = weft_analysis_successors(analysis, node);
    weft_timing_t *timing = &analysis->timings[node];
    timing->slack = analysis->critical_cost - finishes[node];
    for (size_t i = 0; i < after.count; i++) {
      const weft_timing_t *next = &analysis->timings[after.ids[i]];
      timing->slack = WEFT_MIN(timing->slack, next->slack + (next->earliest_start - finishes[node]));
    }
    timing->latest_start = timing->earliest_start + timing->slack;
  }
}

static weft_node_t last_to_finish(weft_node_list_t nodes, const double *finishes) {
  weft_node_t last = WEFT_NONE;
  for (size_t i = 0; i < nodes.count; i++) {
    if (!last || finishes[nodes.ids[i]] > finishes[last]) last = nodes.ids[i];
  }
  return last;
}

weft_status_t weft_analysis_find_timings(weft_analysis_t *analysis, const weft_graph_t *graph) {
  analysis->timings = WEFT_NEW(&analysis->pool, weft_timing_t, analysis->node_count + 1);
  double *finishes = WEFT_NEW(&analysis->pool, double, analysis->node_count + 1);
  weft_node_t *path = WEFT_NEW(&analysis->pool, weft_node_t, analysis->node_count);
  WEFT_CHECK_MEMORY(analysis->timings && finishes && path);
  weft_node_t node = find_earliest(analysis, graph, finishes);
  analysis->critical_cost = finishes[node];
  find_latest(analysis, finishes);
  size_t first = analysis->node_count;
  for (; node; node = last_to_finish(weft_analysis_predecessors(analysis, node), finishes)) path[--first] = node;
  analysis->critical_path = (weft_node_list_t){analysis->node_count - first, path + first};
  return WEFT_OK;
}

weft_timing_t weft_analysis_timing(const weft_analysis_t *analysis, weft_node_t node) {
  return weft_analysis_has_node(analysis, node) ? analysis->timings[node] : (weft_timing_t){0};
}

weft_node_list_t weft_analysis_critical_path(const weft_analysis_t *analysis) {
  return analysis ? analysis->critical_path : (weft_node_list_t){0};
}

double weft_analysis_critical_cost(const weft_analysis_t *analysis) {
  return analysis ? analysis->critical_cost : 0;
}
