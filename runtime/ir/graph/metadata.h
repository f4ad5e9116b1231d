// A graph's metadata, beyond the calls of weft/parameters.h.
#pragma once

#include "runtime/ir/graph/graph.h"
#include "weft/parameters.h"

// Sets each of the entries of `from` in `graph`.
void weft_graph_copy_metadata(weft_graph_t *graph, const weft_graph_t *from);
