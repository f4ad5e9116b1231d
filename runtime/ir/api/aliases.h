// Ordering the uses of external buffers that share memory.
#pragma once

#include "runtime/ir/graph/graph.h"

// Gives a reference to a valid graph, or to a copy with more control edges. Release what it gives on failure too.
weft_status_t weft_graph_order_aliases(weft_graph_t *graph, weft_graph_t **out_graph);
