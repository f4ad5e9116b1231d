// Which values must be known on the host before a graph can be planned.
#pragma once

#include "runtime/ir/graph/graph.h"

// Marks, by id, the values whose elements decide a shape. NULL when out of memory.
bool *weft_find_shape_deciders(const weft_graph_t *graph, weft_pool_t *pool);

// Where the inputs' elements decide a shape, a plan depends only on the last values on the way, such as a length. All
// that leads to those is computed by each launch, if a launch needs it.
typedef struct weft_shape_cut {
  bool *is_known;                       // By id: a plan holds it as a literal.
  WEFT_LIST(weft_ir_value_t *) values;  // Those of them that follow from the inputs' elements.
  bool is_computed;                     // One of these is no input.
} weft_shape_cut_t;

weft_status_t weft_find_shape_cut(const weft_graph_t *graph, weft_pool_t *pool, weft_shape_cut_t *out_cut);
