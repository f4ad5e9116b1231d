// Adding the nodes of a region to a bound graph, once or many times.
#pragma once

#include "runtime/ir/build/build.h"

typedef struct weft_splice {
  weft_graph_t *graph;
  const weft_graph_t *region;
  const bool *decides;      // Which of the region's values decide a shape.
  weft_ir_value_t **twins;  // What each is in the graph. All copies share the constants.
} weft_splice_t;

// The region must only compute values. The splice lasts as long as the graph.
weft_status_t weft_splice_start(weft_graph_t *graph, const weft_graph_t *region, weft_splice_t *out_splice);

// Adds one copy, with the given values as its inputs.
weft_status_t weft_splice_add(weft_splice_t *splice, weft_ir_value_t *const *inputs, weft_ir_value_t **out_values);

// Counts nodes against the limit on what loops may unroll to, in a graph and all its regions together.
weft_status_t weft_count_unrolled(weft_graph_t *graph, size_t nodes);
