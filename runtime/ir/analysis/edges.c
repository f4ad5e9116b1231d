// The answers that follow from an analysis's edges alone.
#include "runtime/ir/analysis/analysis.h"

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
