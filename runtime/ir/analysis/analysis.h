// What an analysis holds. Its arrays are indexed by id, and each is filled by the file that answers from it.
#pragma once

#include "runtime/ir/graph/dependencies.h"
#include "weft/queries.h"

struct weft_analysis {
  weft_pool_t pool;
  size_t node_count, value_count;
  weft_dependencies_t dependencies;
  struct weft_dominator_link *dominators;
  weft_lifetime_t *lifetimes;
  weft_peak_t peak;
  weft_timing_t *timings;
  weft_node_list_t critical_path;
  double critical_cost;
};

// Each needs only the dependencies, which have no cycle.
weft_status_t weft_analysis_find_dominators(weft_analysis_t *analysis);
weft_status_t weft_analysis_find_lifetimes(weft_analysis_t *analysis, const weft_graph_t *graph);
weft_status_t weft_analysis_find_timings(weft_analysis_t *analysis, const weft_graph_t *graph);

static inline bool weft_analysis_has_node(const weft_analysis_t *analysis, weft_node_t node) {
  return analysis && node && node <= analysis->node_count;
}
