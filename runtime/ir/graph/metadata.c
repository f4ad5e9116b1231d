// A graph's metadata: text by key, in the order of setting.
#include "runtime/ir/graph/metadata.h"

void weft_graph_set_metadata(weft_graph_t *graph, const char *key, const char *value) {
  if (!graph) return;
  if (!key || !value) {
    weft_graph_record(graph, weft_fail(WEFT_ERROR_ARGUMENT, "metadata needs a key and a value"), NULL);
    return;
  }
  bool is_new = !weft_graph_metadata(graph, key);
  const char *key_copy = weft_pool_string(&graph->pool, key);
  char *value_copy = weft_pool_string(&graph->pool, value);
  if (key_copy && value_copy && weft_table_put_string(&graph->metadata, key, value_copy) && is_new)
    WEFT_PUSH(&graph->pool, graph->metadata_keys, key_copy);
}

const char *weft_graph_metadata(const weft_graph_t *graph, const char *key) {
  return graph && key ? weft_table_get_string(&graph->metadata, key) : NULL;
}

const char *weft_graph_metadata_key(const weft_graph_t *graph, size_t index) {
  return graph && index < graph->metadata_keys.count ? graph->metadata_keys.items[index] : NULL;
}

void weft_graph_copy_metadata(weft_graph_t *graph, const weft_graph_t *from) {
  for (size_t i = 0; i < from->metadata_keys.count; i++) {
    const char *key = from->metadata_keys.items[i];
    weft_graph_set_metadata(graph, key, weft_graph_metadata(from, key));
  }
}
