// A graph's named weights, at any depth: finding them, and giving them other contents.
#pragma once

#include "runtime/ir/graph/graph.h"
#include "weft/weights.h"

static inline bool weft_value_is_named_weight(const weft_ir_value_t *value) {
  return value->kind == WEFT_VALUE_WEIGHT && value->name;
}

// Calls `visit` on a graph, and then once on each distinct graph within it.
typedef weft_status_t weft_graph_visitor_t(void *user, const weft_graph_t *graph);
weft_status_t weft_graph_visit(const weft_graph_t *graph, weft_graph_visitor_t *visit, void *user);

// Lends the blob that a named weight is to hold, which may be the one that it does.
typedef weft_blob_t *weft_blob_chooser_t(void *user, const weft_ir_value_t *weight);

// Changes every named weight or none. Other graphs share its regions, so those that would change are copied.
weft_status_t weft_graph_exchange_weights(weft_graph_t *graph, weft_blob_chooser_t *choose, void *user);

// Puts each named weight behind a handle, which all that is compiled from this graph shares and no other graph does.
// Weights share a handle just if they shared both name and blob.
weft_status_t weft_graph_add_handles(weft_graph_t *graph, weft_keeper_t *keeper);

// Gives a float weight new contents, as weft_graph_parameter() would with Xavier's uniform rule.
weft_status_t weft_weight_draw(const weft_context_t *context, weft_ir_value_t *weight, uint64_t seed);
