// What the public building calls share.
#pragma once

#include "runtime/ir/build/build.h"

// Adds `model` to a user's graph, which may be NULL, with the inputs given by id. NULL on failure.
// It binds the attribute "binding" if the payload is empty. `out_values` may be NULL.
weft_ir_node_t *weft_edit_add(weft_graph_t *graph, weft_ir_node_t model, const weft_value_t *inputs,
                              weft_value_t *out_values);

// Adds a node of one output, by the name of its op. `attributes` is NULL or comes from WEFT_ATTRIBUTES.
weft_value_t weft_edit_apply(weft_graph_t *graph, const char *op, const weft_attribute_t *attributes,
                             const weft_value_t *inputs, size_t input_count);

// Remembers a node if it records an event, for the waits that follow.
void weft_edit_note_event(weft_graph_t *graph, weft_ir_node_t *node);

// Records a failed call that was to add a node of `op`, unless `graph` is NULL. Yields WEFT_INVALID.
weft_node_t weft_edit_refuse(weft_graph_t *graph, weft_status_t status, const weft_op_def_t *op);

// The id is what a failed call gave, so the graph already has an error for it.
static inline bool weft_edit_follows_failure(const weft_graph_t *graph, uint32_t id) {
  return !graph || (id == WEFT_INVALID && weft_graph_status(graph) != WEFT_OK);
}

// Fills a failed call's results. That must wait until its inputs are read, as the two arrays may be one.
static inline void weft_edit_invalidate(weft_value_t *out_values, size_t count) {
  for (size_t i = 0; out_values && i < count; i++) out_values[i] = WEFT_INVALID;
}
