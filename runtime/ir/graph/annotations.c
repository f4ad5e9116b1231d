// The notes that a user's node carries: making, reading and copying them.
#include "runtime/ir/graph/graph.h"

static const weft_notes_t no_notes = {.stream = WEFT_NO_HINT, .cost = WEFT_NO_HINT};

weft_notes_t *weft_notes_of(weft_graph_t *graph, weft_ir_node_t *node) {
  if (!node->notes) node->notes = weft_pool_copy(&graph->pool, &no_notes, 1, sizeof no_notes);
  return node->notes;
}

const weft_notes_t *weft_notes_read(const weft_ir_node_t *node) {
  return node && node->notes ? node->notes : &no_notes;
}

void weft_notes_copy(weft_graph_t *graph, weft_ir_node_t *node, const weft_notes_t *notes) {
  weft_notes_t *copy = notes ? weft_notes_of(graph, node) : NULL;
  if (!copy) return;
  copy->stream = notes->stream;
  copy->hints = notes->hints;
  copy->cost = notes->cost;
  weft_pool_t *pool = &graph->pool;
  for (size_t i = 0; i < notes->custom_hints.count; i++) {
    const char *word = weft_pool_string(pool, notes->custom_hints.items[i]);
    if (word) WEFT_PUSH(pool, copy->custom_hints, word);
  }
  for (size_t i = 0; i < notes->metadata_keys.count; i++) {
    const char *key = weft_pool_string(pool, notes->metadata_keys.items[i]);
    const char *value = weft_pool_string(pool, notes->metadata_values.items[i]);
    if (key && value && WEFT_PUSH(pool, copy->metadata_values, value)) WEFT_PUSH(pool, copy->metadata_keys, key);
  }
}
