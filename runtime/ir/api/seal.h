// A user's graph made ready for compiling: valid, with its whole boundary declared, and no longer the caller's.
#pragma once

#include "runtime/ir/graph/graph.h"

// Validates the graph, and gives a copy that declares the inputs and outputs that it leaves to be classified.
weft_status_t weft_graph_seal(const weft_graph_t *graph, weft_graph_t **out_graph);

// As weft_graph_seal(), and fills in the contents.
weft_status_t weft_region_seal(const weft_graph_t *graph, weft_graph_t **out_region);
