// Which values lead to a shape.
#pragma once

#include "runtime/ir/graph/graph.h"

// Marks, by id, the values whose elements decide a shape, however many nodes lie between. NULL when out of memory.
bool *weft_find_shape_deciders(const weft_graph_t *graph, weft_pool_t *pool);

// The same, for a caller that already knows, by id, which nodes are needed.
bool *weft_find_deciders_among(const weft_graph_t *graph, const bool *is_needed, weft_pool_t *pool);

// The same for the regions of a node. What decides whether an `unroll` goes on counts too.
bool *weft_find_region_deciders(const weft_ir_node_t *node, int region, weft_pool_t *pool);

// Those deciders that a plan may hold as literals. The others are only read by a stage that computes a size.
bool *weft_find_folded_deciders(const weft_graph_t *graph, weft_pool_t *pool);

// Marks, by id, the nodes that are pinned or lead to an output: all, in a graph that declares none.
bool *weft_find_needed_nodes(const weft_graph_t *graph, weft_pool_t *pool);

// Its result is no smaller than its inputs and tells them apart, so a plan may as well depend on those.
bool weft_node_is_transparent(const weft_ir_node_t *node);
