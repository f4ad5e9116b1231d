// The edges of a user's graph: read after write, write after read, write after write, and control edges.
#pragma once

#include "runtime/ir/graph/graph.h"

// Lists of node ids, in increasing order and with no repeats, for each node.
typedef struct weft_adjacency {
  const size_t *starts;  // Node `id`'s list runs from starts[id] up to starts[id + 1].
  const weft_node_t *ids;
} weft_adjacency_t;

typedef struct weft_dependencies {
  weft_adjacency_t predecessors, successors;
  // Of the nodes that are ready, always the lowest id. It is short of the nodes on or behind a cycle.
  const weft_node_t *order;
  size_t order_count;
} weft_dependencies_t;

weft_status_t weft_dependencies_find(const weft_graph_t *graph, weft_pool_t *pool,
                                     weft_dependencies_t *out_dependencies);

// Some control edge leads to its own node or an earlier one. Without that, the nodes are in order as they stand.
bool weft_has_backward_edge(const weft_graph_t *graph);

static inline size_t weft_adjacent_count(const weft_adjacency_t *adjacency, weft_node_t id) {
  return adjacency->starts[id + 1] - adjacency->starts[id];
}

static inline const weft_node_t *weft_adjacent(const weft_adjacency_t *adjacency, weft_node_t id) {
  return adjacency->ids + adjacency->starts[id];
}
