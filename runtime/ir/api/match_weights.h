// Matching a caller's tensors to a graph's weights by name.
#pragma once

#include "runtime/base/text.h"
#include "runtime/ir/api/weights.h"

// All that one name stands for in a graph and its regions.
typedef struct weft_namesakes {
  WEFT_LIST(const weft_ir_value_t *) weights, literals;
  bool decides_shape;
  bool is_given;
  weft_blob_t *contents;  // The new ones, in the weights' own type. NULL if they stay.
} weft_namesakes_t;

// The caller fills in the first three fields, and zeroes the rest.
typedef struct weft_new_weights {
  const weft_weight_t *given;
  size_t count;
  const char *const *lacks;  // May be NULL. For each tensor, what it has that weft lacks, or NULL.

  weft_pool_t pool;
  weft_table_t by_name;
  WEFT_LIST(weft_namesakes_t *) changed;
  WEFT_LIST(const char *) misfits;  // A phrase on each.
} weft_new_weights_t;

// Checks every tensor, and copies them if all fit. It changes nothing in the graph.
weft_status_t weft_new_weights_match(weft_new_weights_t *replacement, const weft_graph_t *graph);

// Frees it, and passes `status` on. Any misfits become the thread's message, and `out_misfits` unless that is NULL.
weft_status_t weft_new_weights_finish(weft_new_weights_t *replacement, weft_status_t status, char **out_misfits);

// Matches, and then applies.
weft_status_t weft_graph_replace(weft_graph_t *graph, weft_new_weights_t *replacement);

// Releases the converted contents ahead of that.
void weft_new_weights_drop(weft_new_weights_t *replacement);

// Once they are applied: the weights that it names are no longer unset.
void weft_new_weights_note(const weft_new_weights_t *replacement, weft_graph_t *graph);
