// A user's graph made ready for compiling: valid, with its whole boundary declared, and no longer the caller's.
#pragma once

#include "runtime/ir/graph/graph.h"
#include "weft/boundary.h"

// Validates the graph, and gives a copy that declares the inputs and outputs that it leaves to be classified.
weft_status_t weft_graph_seal(const weft_graph_t *graph, weft_graph_t **out_graph);

// Marks, by id, each first value of an owned buffer that a node reads before any `init`. NULL when out of memory.
bool *weft_find_uninitialized(const weft_graph_t *graph, weft_pool_t *pool);

// Otherwise its outputs are inferred. A graph with states may well want none.
static inline bool weft_graph_declares_outputs(const weft_graph_t *graph) {
  return graph->outputs.count || graph->states.count;
}
