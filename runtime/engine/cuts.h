// Where a graph cannot be one plan, because a size in it follows from what a launch computes.
#pragma once

#include "runtime/ir/graph/op.h"

typedef struct weft_cuts {
  // By value id.
  bool *is_data;                      // Binding cannot fold it from shapes and constants.
  const weft_ir_node_t **sized_node;  // A node that needs it as a literal, directly or through values that fold.

  // By node id.
  const bool *is_needed;
  bool *is_driven;       // The host picks its branch or counts its turns, and runs its regions as stages.
  bool **static_inputs;  // For a node with regions: which of its inputs they need as literals.

  bool has_any;  // Some node is driven, or some value is read back.
} weft_cuts_t;

// `driven` is WEFT_NONE, or a node to drive whatever it holds.
weft_status_t weft_cuts_find(const weft_graph_t *graph, weft_node_t driven, weft_pool_t *pool, weft_cuts_t *out_cuts);

static inline bool weft_cuts_input_is_static(const weft_cuts_t *cuts, const weft_ir_node_t *node, uint32_t index) {
  return node->regions[0] ? cuts->static_inputs[node->id][index] : weft_input_is_static(node, index);
}

// Binding can fold the value once it has the producer's inputs as literals.
bool weft_cuts_value_folds(const weft_cuts_t *cuts, const weft_ir_value_t *value);

// How many of a loop's inputs, after its condition, each turn hands to the next. 0 for any other node.
uint32_t weft_carried_count(const weft_ir_node_t *node);

// Given the status of compiling a graph: the conditional that the error is about, if the host could drive it
// instead. Else WEFT_NONE.
weft_node_t weft_graph_find_misfit(const weft_graph_t *graph, weft_status_t status);
