// What the parts of the reader share. It rebuilds a graph through the calls that a user would make, so a file meets the
// same checks.
#pragma once

#include "runtime/formats/weft/file.h"
#include "runtime/formats/weft/record.h"

typedef struct weft_stored_tensor {
  weft_blob_t *blob;
  size_t bytes;
} weft_stored_tensor_t;

// A trainer gives a dropout its seed, a state, after the fact. So the node is added without that or its mode, which
// needs it, and gets them once its graph has every value.
typedef struct weft_late_seed {
  weft_ir_node_t *node;
  weft_value_t mode, seed;
} weft_late_seed_t;

typedef struct weft_loader {
  const weft_source_t *source;
  weft_pool_t pool;
  weft_record_t record, value_record;  // A node's outputs are read while its own record is in use.
  WEFT_LIST(weft_stored_tensor_t) tensors;
  WEFT_LIST(weft_graph_t *) graphs;        // Those read so far; NULL once a node has taken one.
  WEFT_LIST(weft_late_seed_t) late_seeds;  // Of the graph that is being read.
} weft_loader_t;

// Builds the cursor's next item into an empty graph.
weft_status_t weft_loader_read_graph(weft_loader_t *loader, weft_cursor_t *cursor, weft_graph_t *graph);

// Adds a node with its hints and metadata, but not yet its control edges.
weft_status_t weft_loader_read_node(weft_loader_t *loader, weft_item_t record, weft_graph_t *graph);

weft_status_t weft_loader_give_late_seeds(weft_loader_t *loader, const weft_graph_t *graph);

// The record's first fault, else the graph's.
static inline weft_status_t weft_loader_check(const weft_record_t *record, const weft_graph_t *graph) {
  if (record->status != WEFT_OK) return record->status;
  weft_status_t status = weft_graph_status(graph);
  return status == WEFT_OK ? WEFT_OK : weft_fail(status, "%s", weft_graph_error(graph, 0));
}

// Says which of the file's records a failure is about.
static inline weft_status_t weft_loader_blame(weft_status_t status, const char *role, size_t number) {
  return status == WEFT_OK ? WEFT_OK : weft_fail(status, "%s %zu: %s", role, number, weft_last_error());
}
