// The public calls that set and read a node's name, hints, metadata and control edges.
#include <stdio.h>

#include "runtime/ir/api/edit.h"

// NULL, with the fault recorded, if there is no such node or `problem` says what is wrong with the call.
static weft_ir_node_t *node_to_edit(weft_graph_t *graph, weft_node_t id, const char *problem) {
  if (weft_edit_follows_failure(graph, id)) return NULL;
  weft_ir_node_t *node = weft_graph_node(graph, id);
  if (!node) weft_graph_record(graph, weft_fail(WEFT_ERROR_GRAPH, "the graph has no node %u", id), NULL);
  if (node && problem) weft_graph_record(graph, weft_fail(WEFT_ERROR_ARGUMENT, "%s", problem), node);
  return problem ? NULL : node;
}

static weft_notes_t *notes_to_edit(weft_graph_t *graph, weft_node_t id, const char *problem) {
  weft_ir_node_t *node = node_to_edit(graph, id, problem);
  return node ? weft_notes_of(graph, node) : NULL;
}

static const weft_notes_t *notes_to_read(const weft_graph_t *graph, weft_node_t id) {
  return weft_notes_read(weft_graph_node(graph, id));
}

void weft_node_set_name(weft_graph_t *graph, weft_node_t node, const char *name) {
  weft_ir_node_t *found = node_to_edit(graph, node, NULL);
  if (found) found->name = weft_pool_string(&graph->pool, name);
}

weft_label_t weft_node_display_name(const weft_graph_t *graph, weft_node_t node) {
  weft_label_t label;
  const char *name = weft_node_name(graph, node);
  if (!name) {
    snprintf(label.text, sizeof label.text, "#%u", node);
    return label;
  }
  size_t length = strnlen(name, sizeof label.text - 1);
  while (length && (name[length] & 0xc0) == 0x80) length--;  // A long name is cut between characters.
  snprintf(label.text, sizeof label.text, "%.*s", (int)length, name);
  return label;
}

static weft_status_t set_attribute(weft_graph_t *graph, weft_ir_node_t *node, const weft_attribute_t *attribute) {
  WEFT_TRY(weft_attributes_check(attribute, 1));
  WEFT_REQUIRE(!weft_attribute_is_declared(node->op->attributes, attribute->name), WEFT_ERROR_ARGUMENT,
               "the op reads attribute \"%s\", so it is fixed", attribute->name);
  const weft_attribute_t *merged =
      weft_attributes_merge(&graph->pool, node->attributes, weft_attributes_copy(&graph->pool, attribute, 1));
  WEFT_CHECK_MEMORY(merged && !graph->pool.failed);
  WEFT_TRY(weft_attributes_check(merged, weft_attributes_count(merged)));
  node->attributes = merged;
  return WEFT_OK;
}

void weft_node_set_attribute(weft_graph_t *graph, weft_node_t node, const weft_attribute_t *attribute) {
  weft_ir_node_t *found = node_to_edit(graph, node, NULL);
  weft_status_t status = found ? set_attribute(graph, found, attribute) : WEFT_OK;
  if (status != WEFT_OK) weft_graph_record(graph, status, found);
}

void weft_node_set_stream(weft_graph_t *graph, weft_node_t node, int32_t stream) {
  weft_notes_t *notes = notes_to_edit(graph, node, stream >= WEFT_NO_HINT ? NULL : "a stream hint cannot be negative");
  if (notes) notes->stream = stream;
}

int32_t weft_node_stream(const weft_graph_t *graph, weft_node_t node) {
  return notes_to_read(graph, node)->stream;
}

void weft_node_set_cost(weft_graph_t *graph, weft_node_t node, double cost) {
  bool is_valid = cost == WEFT_NO_HINT || (cost >= 0 && cost <= 1e15);
  weft_notes_t *notes = notes_to_edit(graph, node, is_valid ? NULL : "a cost hint must be from 0 to 1e15");
  if (notes) notes->cost = cost;
}

double weft_node_cost(const weft_graph_t *graph, weft_node_t node) {
  return notes_to_read(graph, node)->cost;
}

const char *weft_hint_name(weft_hint_t hint) {
  static const char *const names[] = {[WEFT_HINT_MUST_PRESERVE] = "must-preserve",
                                      [WEFT_HINT_IN_PLACE] = "in-place",
                                      [WEFT_HINT_NO_GRAD] = "no-grad",
                                      [WEFT_HINT_RECOMPUTE] = "recompute"};
  return (size_t)hint < WEFT_COUNT(names) ? names[hint] : NULL;
}

void weft_node_set_hint(weft_graph_t *graph, weft_node_t node, weft_hint_t hint, bool is_set) {
  weft_notes_t *notes =
      notes_to_edit(graph, node, (uint32_t)hint < 2 * WEFT_HINT_RECOMPUTE ? NULL : "there is no such hint");
  if (notes) notes->hints = is_set ? notes->hints | hint : notes->hints & ~(uint32_t)hint;
}

bool weft_node_has_hint(const weft_graph_t *graph, weft_node_t node, weft_hint_t hint) {
  return notes_to_read(graph, node)->hints & hint;
}

// The position of `text`, or `count`.
static size_t find_text(const char *const *texts, size_t count, const char *text) {
  size_t i = 0;
  while (i < count && strcmp(texts[i], text) != 0) i++;
  return i;
}

// Each new entry is compared with the others, so their number is bounded.
enum { MOST_ENTRIES = 1024 };

void weft_node_add_custom_hint(weft_graph_t *graph, weft_node_t node, const char *word) {
  const char *problem =
      notes_to_read(graph, node)->custom_hints.count < MOST_ENTRIES ? NULL : "has too many custom hints";
  weft_notes_t *notes = notes_to_edit(graph, node, word ? problem : "the custom hint is NULL");
  if (!notes || find_text(notes->custom_hints.items, notes->custom_hints.count, word) < notes->custom_hints.count)
    return;
  const char *copy = weft_pool_string(&graph->pool, word);
  if (copy) WEFT_PUSH(&graph->pool, notes->custom_hints, copy);
}

const char *weft_node_custom_hint(const weft_graph_t *graph, weft_node_t node, size_t index) {
  const weft_notes_t *notes = notes_to_read(graph, node);
  return index < notes->custom_hints.count ? notes->custom_hints.items[index] : NULL;
}

void weft_node_set_metadata(weft_graph_t *graph, weft_node_t node, const char *key, const char *value) {
  const char *problem = notes_to_read(graph, node)->metadata_keys.count < MOST_ENTRIES ? NULL : "has too much metadata";
  weft_notes_t *notes = notes_to_edit(graph, node, key && value ? problem : "metadata needs a key and a value");
  if (!notes) return;
  size_t index = find_text(notes->metadata_keys.items, notes->metadata_keys.count, key);
  const char *key_copy = weft_pool_string(&graph->pool, key);
  const char *value_copy = weft_pool_string(&graph->pool, value);
  if (graph->pool.failed) return;
  if (index < notes->metadata_keys.count) {
    notes->metadata_values.items[index] = value_copy;
  } else if (WEFT_PUSH(&graph->pool, notes->metadata_values, value_copy)) {
    WEFT_PUSH(&graph->pool, notes->metadata_keys, key_copy);
  }
}

const char *weft_node_metadata(const weft_graph_t *graph, weft_node_t node, const char *key) {
  const weft_notes_t *notes = notes_to_read(graph, node);
  size_t count = key ? notes->metadata_keys.count : 0;
  size_t index = find_text(notes->metadata_keys.items, count, key);
  return index < count ? notes->metadata_values.items[index] : NULL;
}

const char *weft_node_metadata_key(const weft_graph_t *graph, weft_node_t node, size_t index) {
  const weft_notes_t *notes = notes_to_read(graph, node);
  return index < notes->metadata_keys.count ? notes->metadata_keys.items[index] : NULL;
}

void weft_graph_add_edge(weft_graph_t *graph, weft_node_t before, weft_node_t after) {
  weft_notes_t *from = notes_to_edit(graph, before, NULL);
  weft_notes_t *to = notes_to_edit(graph, after, NULL);
  if (from && to && WEFT_PUSH(&graph->pool, to->after, before)) from->is_awaited = true;
}

weft_node_t weft_node_control_edge(const weft_graph_t *graph, weft_node_t node, size_t index) {
  const weft_notes_t *notes = notes_to_read(graph, node);
  return index < notes->after.count ? notes->after.items[index] : WEFT_NONE;
}
