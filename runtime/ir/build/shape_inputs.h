// Which values must be known on the host before a graph can be planned.
#pragma once

#include "runtime/ir/graph/graph.h"

// Marks, by id, the values whose elements decide a shape. NULL when out of memory.
bool *weft_find_shape_deciders(const weft_graph_t *graph, weft_pool_t *pool);
