// Which of a user's values are a graph's inputs and outputs.
#pragma once

#include "runtime/ir/graph/graph.h"
#include "weft/boundary.h"

// As weft_graph_classify(), with the lists in `pool`.
weft_status_t weft_boundary_find(const weft_graph_t *graph, weft_pool_t *pool, weft_boundary_t *out_boundary);

// Marks, by id, each first value of an owned buffer that a node reads before any `init`. NULL when out of memory.
bool *weft_find_uninitialized(const weft_graph_t *graph, weft_pool_t *pool);

// Otherwise its outputs are inferred. A graph with states may well want none.
static inline bool weft_graph_declares_outputs(const weft_graph_t *graph) {
  return graph->outputs.count || graph->states.count;
}
