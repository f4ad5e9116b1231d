// Hashing tensors and graphs.
#include "train/fingerprint.h"

#include <string.h>

uint64_t stir(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) + 0x9e3779b97f4a7c15U;
  for (int round = 0; round < 2; round++) hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93U;
  return hash ^ hash >> 32;
}

static uint64_t stir_bytes(uint64_t hash, const void *bytes, size_t count) {
  const char *next = bytes;
  uint64_t word;
  for (; count >= sizeof word; count -= sizeof word, next += sizeof word) {
    memcpy(&word, next, sizeof word);
    hash = stir(hash, word);
  }
  while (count--) hash = stir(hash, (unsigned char)*next++);
  return hash;
}

static uint64_t stir_text(uint64_t hash, const char *text) {
  return stir_bytes(hash, text, strlen(text) + 1);
}

uint64_t stir_tensor(uint64_t hash, const weft_tensor_t *tensor) {
  hash = stir_text(hash, weft_type_label(NULL, &tensor->type).text);
  return tensor->data ? stir_bytes(hash, tensor->data, weft_type_bytes(&tensor->type)) : hash;
}

static uint64_t stir_attribute(uint64_t hash, const weft_attribute_t *attribute) {
  hash = stir_text(hash, attribute->name);
  switch (attribute->kind) {
    case WEFT_ATTRIBUTE_BOOL: return stir(hash, attribute->as.boolean);
    case WEFT_ATTRIBUTE_STRING: return stir_text(hash, attribute->as.string);
    case WEFT_ATTRIBUTE_INTS:
    case WEFT_ATTRIBUTE_FLOATS: return stir_bytes(hash, attribute->as.integers, attribute->count * sizeof(int64_t));
    case WEFT_ATTRIBUTE_STRINGS:
      for (size_t i = 0; i < attribute->count; i++) hash = stir_text(hash, attribute->as.strings[i]);
      return hash;
    default: return stir_bytes(hash, &attribute->as, sizeof(int64_t));
  }
}

uint64_t stir_graph(uint64_t hash, const weft_graph_t *graph) {
  for (weft_value_t value = 1; value <= weft_graph_value_count(graph); value++) {
    hash = stir_tensor(hash, &(weft_tensor_t){weft_value_type(graph, value), (void *)weft_value_data(graph, value)});
    hash = stir(hash, weft_value_is_frozen(graph, value));
  }
  for (weft_node_t node = 1; node <= weft_graph_node_count(graph); node++) {
    hash = stir(stir_text(hash, weft_node_op(graph, node)), weft_node_has_hint(graph, node, WEFT_HINT_NO_GRAD));
    for (size_t i = 0; i < weft_node_input_count(graph, node); i++) hash = stir(hash, weft_node_input(graph, node, i));
    for (size_t i = 0; i < weft_node_attribute_count(graph, node); i++)
      hash = stir_attribute(hash, weft_node_attribute(graph, node, i));
  }
  for (size_t i = 0; i < weft_graph_output_count(graph); i++) hash = stir(hash, weft_graph_output_at(graph, i));
  return hash;
}
