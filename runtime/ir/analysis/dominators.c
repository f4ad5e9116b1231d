// The tree of dominators. With no cycles, a node's parent is the common ancestor of its predecessors.
#include "runtime/ir/analysis/analysis.h"

// The root is WEFT_NONE. `jump` is an ancestor at a depth that follows from this one's, so spaced that any climb takes
// a logarithmic number of moves (Myers, "An applicative random-access stack").
typedef struct weft_dominator_link {
  weft_node_t parent, jump;
  uint32_t depth;
} link_t;

static link_t link_below(const link_t *links, weft_node_t parent) {
  const link_t *above = &links[parent];
  const link_t *landing = &links[above->jump];
  bool spans_match = above->depth - landing->depth == landing->depth - links[landing->jump].depth;
  return (link_t){parent, spans_match ? landing->jump : parent, above->depth + 1};
}

static weft_node_t climb_to(const link_t *links, weft_node_t node, uint32_t depth) {
  while (links[node].depth > depth) {
    node = links[links[node].jump].depth >= depth ? links[node].jump : links[node].parent;
  }
  return node;
}

static weft_node_t common_ancestor(const link_t *links, weft_node_t a, weft_node_t b) {
  a = climb_to(links, a, links[b].depth);
  b = climb_to(links, b, links[a].depth);
  while (a != b) {
    bool can_jump = links[a].jump != links[b].jump;
    a = can_jump ? links[a].jump : links[a].parent;
    b = can_jump ? links[b].jump : links[b].parent;
  }
  return a;
}

weft_status_t weft_analysis_find_dominators(weft_analysis_t *analysis) {
  link_t *links = analysis->dominators = WEFT_NEW(&analysis->pool, link_t, analysis->node_count + 1);
  WEFT_CHECK_MEMORY(links);
  for (size_t place = 0; place < analysis->node_count; place++) {
    weft_node_t node = analysis->dependencies.order[place];
    weft_node_list_t before = weft_analysis_predecessors(analysis, node);
    weft_node_t parent = before.count ? before.ids[0] : WEFT_NONE;
    for (size_t i = 1; i < before.count; i++) parent = common_ancestor(links, parent, before.ids[i]);
    links[node] = link_below(links, parent);
  }
  return WEFT_OK;
}

bool weft_analysis_dominates(const weft_analysis_t *analysis, weft_node_t dominator, weft_node_t node) {
  return weft_analysis_has_node(analysis, dominator) && weft_analysis_has_node(analysis, node) &&
         climb_to(analysis->dominators, node, analysis->dominators[dominator].depth) == dominator;
}

weft_node_t weft_analysis_dominator(const weft_analysis_t *analysis, weft_node_t node) {
  return weft_analysis_has_node(analysis, node) ? analysis->dominators[node].parent : WEFT_NONE;
}
