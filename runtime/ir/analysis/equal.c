// Comparing two graphs, and naming the first difference.
#include "runtime/ir/graph/op.h"
#include "weft/parameters.h"
#include "weft/queries.h"

// Leaves the calling comparison with a message unless `condition` holds.
#define SAME(condition, ...)                                     \
  do {                                                           \
    if (!(condition)) return weft_set_error(__VA_ARGS__), false; \
  } while (0)

static bool texts_equal(const char *a, const char *b) {
  return a && b ? strcmp(a, b) == 0 : a == b;
}

// Floats are compared as bytes too, so a NaN equals itself and the two zeros differ.
static bool bytes_equal(const void *a, const void *b, size_t count) {
  return !count || a == b || memcmp(a, b, count) == 0;
}

static bool text_arrays_equal(const char *const *a, const char *const *b, size_t count) {
  for (size_t i = 0; i < count; i++) {
    if (!texts_equal(a[i], b[i])) return false;
  }
  return true;
}

#define TEXT_LISTS_EQUAL(a, b) ((a).count == (b).count && text_arrays_equal((a).items, (b).items, (a).count))

static bool attributes_equal(const weft_attribute_t *a, const weft_attribute_t *b) {
  if (!texts_equal(a->name, b->name) || a->kind != b->kind || a->count != b->count) return false;
  switch (a->kind) {
    case WEFT_ATTRIBUTE_BOOL: return a->as.boolean == b->as.boolean;
    case WEFT_ATTRIBUTE_STRING: return texts_equal(a->as.string, b->as.string);
    case WEFT_ATTRIBUTE_STRINGS: return text_arrays_equal(a->as.strings, b->as.strings, a->count);
    case WEFT_ATTRIBUTE_INTS:
    case WEFT_ATTRIBUTE_FLOATS: return bytes_equal(a->as.integers, b->as.integers, a->count * sizeof(int64_t));
    default: return bytes_equal(&a->as, &b->as, sizeof(int64_t));
  }
}

static bool values_equal(const weft_graph_t *graph, const weft_ir_value_t *a, const weft_ir_value_t *b) {
  SAME(a->kind == b->kind && a->memory == b->memory, "the kinds differ");
  SAME(texts_equal(a->name, b->name), "the names differ");
  SAME(weft_types_equal(&a->type, &b->type), "the types are %s and %s", WEFT_SHOW(graph, &a->type),
       WEFT_SHOW(graph, &b->type));
  SAME(a->is_frozen == b->is_frozen, "only one is frozen");
  SAME(a->is_unset == b->is_unset, "only one has been initialised");
  SAME(!a->blob == !b->blob, "only one is given initial contents");
  if (a->blob && !(weft_blob_data(a->blob) && weft_blob_data(b->blob))) return false;
  SAME(!a->blob || bytes_equal(a->blob->data, b->blob->data, weft_type_bytes(&a->type)), "the contents differ");
  return true;
}

static bool operands_equal(const weft_ir_node_t *a, const weft_ir_node_t *b) {
  SAME(a->input_count == b->input_count && a->output_count == b->output_count,
       "the numbers of inputs or outputs differ");
  for (uint32_t i = 0; i < a->input_count; i++) {
    SAME(weft_node_input(a->graph, a->id, i) == weft_node_input(b->graph, b->id, i), "input %u differs", i);
    SAME(weft_use_of(a, i) == weft_use_of(b, i), "the uses of input %u differ", i);
  }
  SAME(!a->output_count || a->outputs[0]->id == b->outputs[0]->id, "the outputs differ");
  return true;
}

static bool notes_equal(const weft_notes_t *a, const weft_notes_t *b) {
  SAME(a->stream == b->stream, "the stream hints differ");
  SAME(a->cost == b->cost, "the cost hints differ");
  SAME(a->hints == b->hints, "the hints differ");
  SAME(TEXT_LISTS_EQUAL(a->custom_hints, b->custom_hints), "the custom hints differ");
  SAME(TEXT_LISTS_EQUAL(a->metadata_keys, b->metadata_keys) && TEXT_LISTS_EQUAL(a->metadata_values, b->metadata_values),
       "the metadata differ");
  SAME(a->after.count == b->after.count &&
           bytes_equal(a->after.items, b->after.items, a->after.count * sizeof(weft_node_t)),
       "the control edges differ");
  return true;
}

static bool code_equal(const weft_payload_t *a, const weft_payload_t *b) {
  if (!a->code || !b->code) return a->code == b->code;
  return a->code_bytes == b->code_bytes && bytes_equal(a->code->data, b->code->data, a->code_bytes);
}

static bool nodes_equal(const weft_ir_node_t *a, const weft_ir_node_t *b) {
  SAME(texts_equal(a->op->name, b->op->name), "the other's op is %s", b->op->name);
  SAME(texts_equal(a->name, b->name), "the names differ");
  size_t count = weft_attributes_count(a->attributes);
  SAME(count == weft_attributes_count(b->attributes), "the numbers of attributes differ");
  for (size_t i = 0; i < count; i++) {
    SAME(attributes_equal(&a->attributes[i], &b->attributes[i]), "attribute \"%s\" differs", a->attributes[i].name);
  }
  SAME(code_equal(&a->payload, &b->payload), "the code differs");
  for (int i = 0; i < WEFT_MAX_REGIONS; i++) {
    SAME(!a->regions[i] == !b->regions[i], "only one has inner graph %d", i);
    SAME(a->regions[i] == b->regions[i] || weft_graph_equal(a->regions[i], b->regions[i]), "inner graph %d: %s", i,
         weft_last_error());
  }
  return operands_equal(a, b) && notes_equal(weft_notes_read(a), weft_notes_read(b));
}

static bool ports_equal(const char *role, const weft_port_t *a, const weft_port_t *b, size_t count) {
  for (size_t i = 0; i < count; i++) {
    SAME(texts_equal(a[i].name, b[i].name) && a[i].value->id == b[i].value->id, "%s \"%s\" differs", role, a[i].name);
  }
  return true;
}

static bool counts_equal(const char *parts, size_t a, size_t b) {
  SAME(a == b, "the graphs have %zu and %zu %s", a, b, parts);
  return true;
}

bool weft_graph_equal(const weft_graph_t *a, const weft_graph_t *b) {
  if (weft_graph_report(a) != WEFT_OK || weft_graph_report(b) != WEFT_OK ||
      !counts_equal("nodes", a->nodes.count, b->nodes.count) ||
      !counts_equal("values", a->values.count, b->values.count) ||
      !counts_equal("inputs", a->inputs.count, b->inputs.count) ||
      !counts_equal("outputs", a->outputs.count, b->outputs.count)) {
    return false;
  }
  SAME(TEXT_LISTS_EQUAL(a->symbols, b->symbols), "the symbols differ");
  SAME(TEXT_LISTS_EQUAL(a->metadata_keys, b->metadata_keys), "the keys of the metadata differ");
  for (size_t i = 0; i < a->metadata_keys.count; i++) {
    const char *key = a->metadata_keys.items[i];
    SAME(texts_equal(weft_graph_metadata(a, key), weft_graph_metadata(b, key)), "metadata \"%s\" differs", key);
  }
  for (size_t i = 0; i < a->values.count; i++) {
    SAME(values_equal(a, a->values.items[i], b->values.items[i]), "value %s: %s",
         weft_value_label(a->values.items[i]).text, weft_last_error());
  }
  for (size_t i = 0; i < a->nodes.count; i++) {
    SAME(nodes_equal(a->nodes.items[i], b->nodes.items[i]), "%s: %s", weft_node_label(a->nodes.items[i]).text,
         weft_last_error());
  }
  return ports_equal("input", a->inputs.items, b->inputs.items, a->inputs.count) &&
         ports_equal("output", a->outputs.items, b->outputs.items, a->outputs.count);
}
