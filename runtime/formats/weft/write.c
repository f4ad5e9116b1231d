// Writing a graph. A field that holds its default is left out.
#include "runtime/formats/weft/file.h"
#include "runtime/formats/weft/packer.h"
#include "runtime/formats/weft/words.h"
#include "runtime/ir/graph/op.h"
#include "weft/parameters.h"

typedef struct placed_graph {
  const weft_graph_t *graph;
  WEFT_LIST(size_t) regions;  // Where its nodes' inner graphs are in the file, in order.
} placed_graph_t;

typedef struct contents {
  weft_pool_t pool;
  WEFT_LIST(placed_graph_t) graphs;            // Each follows its inner graphs.
  WEFT_LIST(const weft_ir_value_t *) tensors;  // The first value to hold each blob.
  weft_table_t tensor_places;                  // From a blob to its place in `tensors`.
  bool has_metadata, has_frozen, has_unset;
} contents_t;

static size_t *place_of(const contents_t *contents, const weft_ir_value_t *value) {
  return weft_table_get(&contents->tensor_places, &value->blob, sizeof(weft_blob_t *));
}

static weft_status_t gather(contents_t *contents, const weft_graph_t *graph) {
  weft_pool_t *pool = &contents->pool;
  placed_graph_t placed = {.graph = graph};
  contents->has_metadata |= graph->metadata_keys.count > 0;
  for (size_t n = 0; n < graph->nodes.count; n++) {
    for (int i = 0; i < WEFT_MAX_REGIONS && graph->nodes.items[n]->regions[i]; i++) {
      WEFT_TRY(gather(contents, graph->nodes.items[n]->regions[i]));
      WEFT_CHECK_MEMORY(WEFT_PUSH(pool, placed.regions, contents->graphs.count - 1));
    }
  }
  for (size_t i = 0; i < graph->values.count; i++) {
    const weft_ir_value_t *value = graph->values.items[i];
    contents->has_frozen |= value->is_frozen;
    contents->has_unset |= value->is_unset;
    if (!value->blob || place_of(contents, value)) continue;
    size_t *place = weft_pool_copy(pool, &contents->tensors.count, 1, sizeof *place);
    WEFT_CHECK_MEMORY(place && weft_blob_data(value->blob) && WEFT_PUSH(pool, contents->tensors, value) &&
                      weft_table_put(&contents->tensor_places, &value->blob, sizeof(weft_blob_t *), place));
  }
  WEFT_CHECK_MEMORY(WEFT_PUSH(pool, contents->graphs, placed));
  return WEFT_OK;
}

static msgpack_packer *field(weft_packer_t *packer, const char *key) {
  return &weft_pack_key(packer, key)->out;
}

static void pack_text_field(weft_packer_t *packer, const char *key, const char *text) {
  if (text) weft_pack_text(weft_pack_key(packer, key), text);
}

static void pack_value(weft_packer_t *packer, const contents_t *contents, const weft_ir_value_t *value) {
  const char *dtype = weft_dtype_words.items[value->type.dtype];
  const char *memory = weft_memory_words.items[value->memory];
  bool is_ranked = value->type.rank != WEFT_RANK_UNKNOWN;
  msgpack_pack_map(&packer->out, 1 + !!value->name + !!dtype + is_ranked + !!memory + !!value->blob + value->is_frozen +
                                     value->is_unset);
  pack_text_field(packer, "kind", weft_value_kind_words.items[value->kind]);
  pack_text_field(packer, "name", value->name);
  pack_text_field(packer, "dtype", dtype);
  if (is_ranked) weft_pack_integers(weft_pack_key(packer, "dims"), value->type.dims, value->type.rank);
  pack_text_field(packer, "memory", memory);
  if (value->blob) msgpack_pack_uint64(field(packer, "tensor"), *place_of(contents, value));
  if (value->is_frozen) msgpack_pack_true(field(packer, "frozen"));
  if (value->is_unset) msgpack_pack_true(field(packer, "unset"));
}

static void pack_metadata(weft_packer_t *packer, const char *key, const char *value) {
  msgpack_pack_map(&packer->out, 2);
  pack_text_field(packer, "key", key);
  pack_text_field(packer, "value", value);
}

static void pack_attribute(weft_packer_t *packer, const weft_attribute_t *attribute) {
  msgpack_pack_map(&packer->out, 3);
  pack_text_field(packer, "name", attribute->name);
  pack_text_field(packer, "kind", weft_attribute_kind_words.items[attribute->kind]);
  msgpack_packer *out = field(packer, "value");
  switch (attribute->kind) {
    case WEFT_ATTRIBUTE_INT: msgpack_pack_int64(out, attribute->as.integer); break;
    case WEFT_ATTRIBUTE_FLOAT: msgpack_pack_double(out, attribute->as.real); break;
    case WEFT_ATTRIBUTE_BOOL: (attribute->as.boolean ? msgpack_pack_true : msgpack_pack_false)(out); break;
    case WEFT_ATTRIBUTE_STRING: weft_pack_text(packer, attribute->as.string); break;
    case WEFT_ATTRIBUTE_INTS: weft_pack_integers(packer, attribute->as.integers, attribute->count); break;
    case WEFT_ATTRIBUTE_STRINGS: weft_pack_texts(packer, attribute->as.strings, attribute->count); break;
    case WEFT_ATTRIBUTE_FLOATS:
      weft_pack_array(packer, attribute->count);
      for (size_t i = 0; i < attribute->count; i++) msgpack_pack_double(out, attribute->as.reals[i]);
  }
}

static size_t count_note_fields(const weft_notes_t *notes) {
  return (notes->stream != WEFT_NO_HINT) + (notes->cost != WEFT_NO_HINT) + !!notes->hints +
         !!notes->custom_hints.count + !!notes->metadata_keys.count + !!notes->after.count;
}

static void pack_notes(weft_packer_t *packer, const weft_notes_t *notes) {
  if (notes->stream != WEFT_NO_HINT) msgpack_pack_int32(field(packer, "stream"), notes->stream);
  if (notes->cost != WEFT_NO_HINT) msgpack_pack_double(field(packer, "cost"), notes->cost);
  if (notes->hints) weft_pack_array(weft_pack_key(packer, "hints"), __builtin_popcount(notes->hints));
  for (size_t i = 0; i < weft_hint_words.count; i++) {
    if (notes->hints & WEFT_BIT(i)) weft_pack_text(packer, weft_hint_words.items[i]);
  }
  if (notes->custom_hints.count)
    weft_pack_texts(weft_pack_key(packer, "custom_hints"), notes->custom_hints.items, notes->custom_hints.count);
  if (notes->metadata_keys.count) weft_pack_array(weft_pack_key(packer, "metadata"), notes->metadata_keys.count);
  for (size_t i = 0; i < notes->metadata_keys.count; i++)
    pack_metadata(packer, notes->metadata_keys.items[i], notes->metadata_values.items[i]);
  if (notes->after.count) weft_pack_array(weft_pack_key(packer, "after"), notes->after.count);
  for (size_t i = 0; i < notes->after.count; i++) msgpack_pack_uint32(&packer->out, notes->after.items[i]);
}

static void pack_ids(weft_packer_t *packer, weft_ir_value_t *const *values, uint32_t count) {
  weft_pack_array(packer, count);
  for (uint32_t i = 0; i < count; i++) msgpack_pack_uint32(&packer->out, values[i] ? values[i]->id : WEFT_NONE);
}

// Moves `regions` past the places of this node's.
static void pack_node(weft_packer_t *packer, const weft_ir_node_t *node, const size_t **regions) {
  size_t attribute_count = weft_attributes_count(node->attributes);
  size_t region_count = !!node->regions[0] + !!node->regions[1];
  const weft_payload_t *payload = &node->payload;
  msgpack_pack_map(&packer->out, 3 + !!node->name + !!node->uses + !!attribute_count + !!payload->code +
                                     !!region_count + (node->notes ? count_note_fields(node->notes) : 0));
  pack_text_field(packer, "op", node->op->name);
  pack_text_field(packer, "name", node->name);
  pack_ids(weft_pack_key(packer, "inputs"), node->inputs, node->input_count);
  pack_ids(weft_pack_key(packer, "outputs"), node->outputs, node->output_count);
  if (node->uses) weft_pack_array(weft_pack_key(packer, "uses"), node->input_count);
  for (uint32_t i = 0; node->uses && i < node->input_count; i++)
    weft_pack_text(packer, weft_use_words.items[node->uses[i]]);
  if (attribute_count) weft_pack_array(weft_pack_key(packer, "attributes"), attribute_count);
  for (size_t i = 0; i < attribute_count; i++) pack_attribute(packer, &node->attributes[i]);
  if (payload->code) weft_pack_bytes(weft_pack_key(packer, "code"), payload->code->data, payload->code_bytes);
  if (region_count) weft_pack_array(weft_pack_key(packer, "regions"), region_count);
  for (size_t i = 0; i < region_count; i++) msgpack_pack_uint64(&packer->out, *(*regions)++);
  if (node->notes) pack_notes(packer, node->notes);
}

static void pack_ports(weft_packer_t *packer, const weft_port_t *ports, size_t count) {
  weft_pack_array(packer, count);
  for (size_t i = 0; i < count; i++) {
    msgpack_pack_map(&packer->out, 2);
    pack_text_field(packer, "name", ports[i].name);
    msgpack_pack_uint32(field(packer, "value"), ports[i].value->id);
  }
}

static void pack_graph(weft_packer_t *packer, const contents_t *contents, const placed_graph_t *placed) {
  const weft_graph_t *graph = placed->graph;
  const size_t *regions = placed->regions.items;
  msgpack_pack_map(&packer->out, 5 + !!graph->metadata_keys.count);
  weft_pack_texts(weft_pack_key(packer, "symbols"), graph->symbols.items, graph->symbols.count);
  pack_ports(weft_pack_key(packer, "inputs"), graph->inputs.items, graph->inputs.count);
  pack_ports(weft_pack_key(packer, "outputs"), graph->outputs.items, graph->outputs.count);
  weft_pack_array(weft_pack_key(packer, "values"), graph->values.count);
  for (size_t i = 0; i < graph->values.count; i++) pack_value(packer, contents, graph->values.items[i]);
  weft_pack_array(weft_pack_key(packer, "nodes"), graph->nodes.count);
  for (size_t i = 0; i < graph->nodes.count; i++) pack_node(packer, graph->nodes.items[i], &regions);
  if (graph->metadata_keys.count) weft_pack_array(weft_pack_key(packer, "metadata"), graph->metadata_keys.count);
  for (size_t i = 0; i < graph->metadata_keys.count; i++)
    pack_metadata(packer, graph->metadata_keys.items[i], weft_graph_metadata(graph, graph->metadata_keys.items[i]));
}

static void pack_tuning(weft_packer_t *packer, const weft_tuning_t *entry) {
  msgpack_pack_map(&packer->out, 5 + (entry->name ? 1 : 0) + (entry->family ? 2 : 0));
  pack_text_field(packer, "target", entry->target);
  weft_pack_bytes(weft_pack_key(packer, "key"), entry->key, entry->key_bytes);
  msgpack_pack_uint32(field(packer, "lowering"), 0);  // Released readers require the field.
  msgpack_pack_uint32(field(packer, "variant"), entry->variant);
  msgpack_pack_double(field(packer, "nanoseconds"), entry->nanoseconds);
  if (entry->name) pack_text_field(packer, "name", entry->name);
  if (!entry->family) return;
  pack_text_field(packer, "family", entry->family);
  msgpack_pack_double(field(packer, "size"), entry->size);
}

static void pack_image(weft_packer_t *packer, const weft_code_image_t *image) {
  msgpack_pack_map(&packer->out, 2);
  weft_pack_bytes(weft_pack_key(packer, "digests"), image->digests, image->digest_bytes);
  weft_pack_bytes(weft_pack_key(packer, "code"), image->code, image->code_bytes);
}

// A file says the oldest version that has all its fields.
static int64_t minor_version(const contents_t *contents, const weft_tuning_list_t *tuning) {
  if (contents->has_unset) return WEFT_FILE_MINOR;
  if (contents->has_metadata || contents->has_frozen) return 3;
  if (contents->graphs.items[contents->graphs.count - 1].graph->states.count) return 2;
  bool is_newer = tuning->images.count;
  for (size_t i = 0; i < tuning->entries.count; i++) is_newer |= tuning->entries.items[i]->name != NULL;
  return is_newer ? 1 : 0;
}

// The padding aligns the data of a tensor of one chunk.
static void pack_tensor(weft_packer_t *packer, const weft_ir_value_t *value, size_t chunk_bytes) {
  static const char zeros[WEFT_FILE_ALIGNMENT];
  size_t bytes = weft_type_bytes(&value->type);
  msgpack_pack_map(&packer->out, 2);
  weft_pack_key(packer, "padding");
  size_t headers = weft_bytes_header_size(0) + sizeof "chunks" + 1 + weft_bytes_header_size(bytes);
  weft_pack_bytes(packer, zeros, -(packer->offset + headers) % WEFT_FILE_ALIGNMENT);
  weft_pack_array(weft_pack_key(packer, "chunks"), (bytes + chunk_bytes - 1) / chunk_bytes);
  for (size_t at = 0; at < bytes; at += chunk_bytes)
    weft_pack_bytes(packer, (const char *)value->blob->data + at, WEFT_MIN(chunk_bytes, bytes - at));
}

static weft_status_t pack_file(weft_packer_t *packer, const contents_t *contents, const weft_tuning_list_t *tuning,
                               size_t chunk_bytes) {
  msgpack_pack_map(&packer->out, 5 + !!tuning->entries.count + !!tuning->images.count);
  pack_text_field(packer, "format", "weft");
  weft_pack_integers(weft_pack_key(packer, "version"), (int64_t[]){WEFT_FILE_MAJOR, minor_version(contents, tuning)},
                     2);
  weft_pack_array(weft_pack_key(packer, "graphs"), contents->graphs.count);
  for (size_t i = 0; i < contents->graphs.count; i++) pack_graph(packer, contents, &contents->graphs.items[i]);
  if (tuning->entries.count) weft_pack_array(weft_pack_key(packer, "tuning"), tuning->entries.count);
  for (size_t i = 0; i < tuning->entries.count; i++) pack_tuning(packer, tuning->entries.items[i]);
  if (tuning->images.count) weft_pack_array(weft_pack_key(packer, "images"), tuning->images.count);
  for (size_t i = 0; i < tuning->images.count; i++) pack_image(packer, tuning->images.items[i]);
  weft_pack_array(weft_pack_key(packer, "tensors"), contents->tensors.count);
  for (size_t i = 0; i < contents->tensors.count; i++) pack_tensor(packer, contents->tensors.items[i], chunk_bytes);
  return weft_packer_close(weft_pack_key(packer, "sha256"));
}

weft_status_t weft_file_write(const char *path, const weft_graph_t *graph, const weft_tuning_list_t *tuning,
                              size_t chunk_bytes) {
  contents_t contents = {.pool.context = graph->pool.context, .tensor_places.pool = &contents.pool};
  weft_status_t status = gather(&contents, graph);
  weft_packer_t packer;
  if (status == WEFT_OK) status = weft_packer_open(path, &packer);
  if (status == WEFT_OK) status = pack_file(&packer, &contents, tuning, chunk_bytes);
  weft_pool_clear(&contents.pool);
  return status;
}

weft_status_t weft_file_stream(const weft_graph_t *graph, weft_byte_taker_t *take, void *user) {
  contents_t contents = {.pool.context = graph->pool.context, .tensor_places.pool = &contents.pool};
  weft_status_t status = gather(&contents, graph);
  if (status == WEFT_OK) {
    weft_packer_t packer;
    weft_packer_open_stream(take, user, &packer);
    status = pack_file(&packer, &contents, &(weft_tuning_list_t){0}, WEFT_FILE_CHUNK_BYTES);
  }
  weft_pool_clear(&contents.pool);
  return status;
}
