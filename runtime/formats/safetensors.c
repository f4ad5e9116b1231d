// The safetensors format: a little-endian 64-bit length, a JSON header of that length, and the tensors end to end.
#include "runtime/formats/safetensors.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>

#include "runtime/formats/signature.h"
#include "runtime/ir/tensor/type.h"

#define REQUIRE_FORMAT(condition, ...) WEFT_REQUIRE(condition, WEFT_ERROR_FORMAT, __VA_ARGS__)

enum { MOST_HEADER_BYTES = 16 << 20 };

static const char *const dtype_words[] = {
    [WEFT_F16] = "F16", [WEFT_BF16] = "BF16", [WEFT_F32] = "F32",   [WEFT_F64] = "F64", [WEFT_I8] = "I8",
    [WEFT_I16] = "I16", [WEFT_I32] = "I32",   [WEFT_I64] = "I64",   [WEFT_U8] = "U8",   [WEFT_U16] = "U16",
    [WEFT_U32] = "U32", [WEFT_U64] = "U64",   [WEFT_BOOL] = "BOOL",
};

typedef struct entry {
  const char *name;
  const char *lack;     // What it has and weft lacks, or NULL.
  uint64_t begin, end;  // From the end of the header.
  weft_tensor_t tensor;
  weft_blob_t *copy;  // Holds the data, unless that is the mapping's.
} entry_t;

struct weft_safetensors {
  weft_pool_t pool;
  weft_blob_t *mapping;  // Only kept for a moment, by a replacement.
  entry_t *entries;
  size_t count;
  weft_table_t by_name;
};

// The header

static bool lists_sizes(const json_t *list) {
  for (size_t i = 0; i < json_array_size(list); i++) {
    const json_t *item = json_array_get(list, i);
    if (!json_is_integer(item) || json_integer_value(item) < 0) return false;
  }
  return json_is_array(list);
}

static int64_t size_at(const json_t *list, size_t index) {
  return json_integer_value(json_array_get(list, index));
}

static weft_dtype_t dtype_of(const char *word) {
  for (size_t i = WEFT_F16; i < WEFT_COUNT(dtype_words); i++) {
    if (strcmp(dtype_words[i], word) == 0) return (weft_dtype_t)i;
  }
  return WEFT_DTYPE_UNKNOWN;
}

static weft_status_t read_type(weft_pool_t *pool, const json_t *record, entry_t *entry) {
  const char *word = json_string_value(json_object_get(record, "dtype"));
  const json_t *shape = json_object_get(record, "shape");
  REQUIRE_FORMAT(word, "its dtype is not a string");
  REQUIRE_FORMAT(lists_sizes(shape), "its shape is not a list of sizes");
  weft_type_t *type = &entry->tensor.type;
  *type = (weft_type_t){.dtype = dtype_of(word), .rank = (int32_t)json_array_size(shape)};
  if (!type->dtype || type->rank > WEFT_MAX_RANK) {
    WEFT_CHECK_MEMORY(entry->lack = type->dtype ? weft_pool_format(pool, "rank %d", type->rank)
                                                : weft_pool_format(pool, "the element type %.32s", word));
    return WEFT_OK;
  }
  for (int32_t i = 0; i < type->rank; i++) type->dims[i] = size_at(shape, i);
  REQUIRE_FORMAT(weft_type_count(type) >= 0, "%s has over 2^48 elements", WEFT_SHOW(NULL, type));
  REQUIRE_FORMAT(weft_type_bytes(type) == entry->end - entry->begin,
                 "%s needs %zu bytes, and its offsets give %" PRIu64, WEFT_SHOW(NULL, type), weft_type_bytes(type),
                 entry->end - entry->begin);
  return WEFT_OK;
}

static weft_status_t read_entry(weft_pool_t *pool, const json_t *record, size_t data_bytes, entry_t *entry) {
  const json_t *offsets = json_object_get(record, "data_offsets");
  REQUIRE_FORMAT(lists_sizes(offsets) && json_array_size(offsets) == 2 && size_at(offsets, 0) <= size_at(offsets, 1),
                 "its data_offsets are not a start and an end");
  entry->begin = size_at(offsets, 0);
  entry->end = size_at(offsets, 1);
  REQUIRE_FORMAT(entry->end <= data_bytes, "it ends at byte %" PRIu64 " of the data, and the file has %zu", entry->end,
                 data_bytes);
  return read_type(pool, record, entry);
}

static weft_status_t read_entries(weft_safetensors_t *file, json_t *header, size_t data_bytes) {
  WEFT_CHECK_MEMORY(file->entries = WEFT_NEW(&file->pool, entry_t, json_object_size(header)));
  for (void *member = json_object_iter(header); member; member = json_object_iter_next(header, member)) {
    const char *name = json_object_iter_key(member);
    if (strcmp(name, "__metadata__") == 0) continue;
    entry_t *entry = &file->entries[file->count++];
    entry->name = weft_pool_string(&file->pool, name);
    WEFT_CHECK_MEMORY(entry->name && weft_table_put_string(&file->by_name, name, entry));
    weft_status_t status = read_entry(&file->pool, json_object_iter_value(member), data_bytes, entry);
    WEFT_REQUIRE(status == WEFT_OK, status, "tensor \"%.200s\": %s", name, weft_last_error());
  }
  return WEFT_OK;
}

// Leaves in `bytes` what follows the header. Jansson bounds the nesting.
static weft_status_t read_header(weft_safetensors_t *file, weft_bytes_t *bytes) {
  uint64_t length;
  if (bytes->size <= sizeof length || bytes->data[sizeof length] != '{')
    return weft_refuse_file(*bytes, "this is not a safetensors file");
  memcpy(&length, bytes->data, sizeof length);
  const uint8_t *text = bytes->data + sizeof length;
  size_t left = bytes->size - sizeof length;
  REQUIRE_FORMAT(length <= left, "the header claims %" PRIu64 " bytes, and the file has %zu", length, left);
  WEFT_REQUIRE(length <= MOST_HEADER_BYTES, WEFT_ERROR_UNSUPPORTED, "the header is over %d MiB",
               MOST_HEADER_BYTES >> 20);
  *bytes = (weft_bytes_t){text + length, left - length};
  json_error_t error;
  json_t *header = json_loadb((const char *)text, length, JSON_REJECT_DUPLICATES, &error);
  REQUIRE_FORMAT(header, "the header cannot be read: %s", error.text);
  weft_status_t status = read_entries(file, header, bytes->size);
  json_decref(header);
  return status;
}

// The data

static int by_place(const void *a, const void *b) {
  const entry_t *left = a;
  const entry_t *right = b;
  if (left->begin != right->begin) return left->begin < right->begin ? -1 : 1;
  return (left->end > right->end) - (left->end < right->end);
}

// The format gives each byte to just one tensor.
static weft_status_t check_coverage(weft_safetensors_t *file, size_t data_bytes) {
  entry_t *sorted = weft_pool_copy(&file->pool, file->entries, file->count, sizeof *sorted);
  WEFT_CHECK_MEMORY(sorted);
  qsort(sorted, file->count, sizeof *sorted, by_place);
  uint64_t end = 0;
  for (size_t i = 0; i < file->count && sorted[i].begin <= end; i++) {
    REQUIRE_FORMAT(sorted[i].begin == end, "tensors \"%.200s\" and \"%.200s\" overlap", sorted[i - 1].name,
                   sorted[i].name);
    end = sorted[i].end;
  }
  REQUIRE_FORMAT(end == data_bytes, "byte %" PRIu64 " of the data belongs to no tensor", end);
  return WEFT_OK;
}

// Early writers did not pad the header, and their files are still in wide use.
static weft_status_t place(weft_safetensors_t *file, const weft_mapping_t *mapping, const uint8_t *data,
                           entry_t *entry) {
  weft_dtype_t dtype = entry->tensor.type.dtype;
  weft_bytes_t from = {data + entry->begin, entry->end - entry->begin};
  entry->tensor.data = (void *)from.data;
  if (entry->lack || (file->mapping && dtype != WEFT_BOOL && (uintptr_t)from.data % weft_dtype_size(dtype) == 0))
    return WEFT_OK;
  WEFT_CHECK_MEMORY(entry->copy = weft_blob_create(file->pool.context, from.size));
  uint8_t *to = entry->tensor.data = entry->copy->data;
  weft_mapping_copy(mapping, to, from);
  for (size_t i = 0; dtype == WEFT_BOOL && i < from.size; i++) to[i] = to[i] != 0;
  return WEFT_OK;
}

static weft_status_t read_file(weft_safetensors_t *file, const weft_mapping_t *mapping, weft_bytes_t bytes) {
  WEFT_TRY(read_header(file, &bytes));
  WEFT_TRY(check_coverage(file, bytes.size));
  for (size_t i = 0; i < file->count; i++) WEFT_TRY(place(file, mapping, bytes.data, &file->entries[i]));
  return WEFT_OK;
}

// The file

// With `lends`, tensors point into the mapping where they can.
static weft_status_t create(const weft_context_t *context, const weft_mapping_t *mapping, weft_bytes_t bytes,
                            bool lends, weft_safetensors_t **out_file) {
  weft_safetensors_t *file = weft_allocate(context, 1, sizeof *file);
  WEFT_CHECK_MEMORY(file);
  file->pool.context = context;
  file->by_name.pool = &file->pool;
  file->mapping = lends ? weft_blob_retain(mapping->blob) : NULL;
  weft_status_t status = read_file(file, mapping, bytes);
  if (status != WEFT_OK) {
    weft_safetensors_close(file);
    return status;
  }
  *out_file = file;
  return WEFT_OK;
}

weft_status_t weft_safetensors_read(const weft_context_t *context, weft_bytes_t bytes, weft_safetensors_t **out_file) {
  return create(context, NULL, bytes, false, out_file);
}

static weft_status_t open_path(const weft_context_t *context, const char *path, bool lends,
                               weft_safetensors_t **out_file) {
  *out_file = NULL;
  WEFT_REQUIRE(path, WEFT_ERROR_ARGUMENT, "path is NULL");
  weft_mapping_t *mapping;
  weft_status_t status = weft_mapping_open(context, path, &mapping);
  if (status == WEFT_OK) {
    status = create(context, mapping, mapping->bytes, lends, out_file);
    weft_blob_release(mapping->blob);
  }
  return status == WEFT_OK ? WEFT_OK : weft_fail(status, "%s: %s", path, weft_last_error());
}

weft_status_t weft_safetensors_open(const weft_context_t *context, const char *path, weft_safetensors_t **out_file) {
  WEFT_REQUIRE(out_file, WEFT_ERROR_ARGUMENT, "out_file is NULL");
  return open_path(context, path, false, out_file);
}

void weft_safetensors_close(weft_safetensors_t *file) {
  if (!file) return;
  for (size_t i = 0; i < file->count; i++) weft_blob_release(file->entries[i].copy);
  weft_blob_release(file->mapping);
  weft_pool_clear(&file->pool);
  weft_release(file->pool.context, file);
}

size_t weft_safetensors_count(const weft_safetensors_t *file) {
  return file ? file->count : 0;
}

const char *weft_safetensors_name(const weft_safetensors_t *file, size_t index) {
  return index < weft_safetensors_count(file) ? file->entries[index].name : NULL;
}

static weft_status_t find_entry(const weft_safetensors_t *file, const char *name, const entry_t **out_entry) {
  WEFT_REQUIRE(file && name, WEFT_ERROR_ARGUMENT, "the file or the name is NULL");
  const entry_t *entry = *out_entry = weft_table_get_string(&file->by_name, name);
  WEFT_REQUIRE(entry, WEFT_ERROR_ARGUMENT, "the file has no tensor \"%s\"", name);
  WEFT_REQUIRE(!entry->lack, WEFT_ERROR_UNSUPPORTED, "tensor \"%s\" has %s, which weft lacks", name, entry->lack);
  return WEFT_OK;
}

weft_status_t weft_safetensors_find(const weft_safetensors_t *file, const char *name, weft_tensor_t *out_tensor) {
  WEFT_REQUIRE(out_tensor, WEFT_ERROR_ARGUMENT, "out_tensor is NULL");
  *out_tensor = (weft_tensor_t){0};
  const entry_t *entry;
  WEFT_TRY(find_entry(file, name, &entry));
  *out_tensor = entry->tensor;
  return WEFT_OK;
}

weft_value_t weft_graph_map_weight(weft_graph_t *graph, const weft_safetensors_t *file, const char *name) {
  if (!graph) return WEFT_INVALID;
  const entry_t *entry;
  weft_status_t status = find_entry(file, name, &entry);
  if (status != WEFT_OK) return weft_graph_record(graph, status, NULL)->id;
  return weft_graph_share_weight(graph, name, &entry->tensor, entry->copy);
}

// Replacing weights

weft_status_t weft_safetensors_offer(const weft_context_t *context, const char *path, weft_safetensors_t **out_file,
                                     weft_new_weights_t *replacement) {
  WEFT_TRY(open_path(context, path, true, out_file));
  weft_safetensors_t *file = *out_file;
  weft_weight_t *weights = WEFT_NEW(&file->pool, weft_weight_t, file->count);
  const char **lacks = WEFT_NEW(&file->pool, const char *, file->count);
  WEFT_CHECK_MEMORY(weights && lacks);
  for (size_t i = 0; i < file->count; i++) {
    weights[i] = (weft_weight_t){file->entries[i].name, file->entries[i].tensor};
    lacks[i] = file->entries[i].lack;
  }
  *replacement = (weft_new_weights_t){.given = weights, .count = file->count, .lacks = lacks};
  return WEFT_OK;
}

weft_status_t weft_graph_load_weights(weft_graph_t *graph, const char *path, char **out_misfits) {
  weft_safetensors_t *file;
  weft_new_weights_t replacement = {0};
  weft_status_t status = weft_safetensors_offer(graph ? graph->pool.context : NULL, path, &file, &replacement);
  if (status == WEFT_OK) status = weft_graph_replace(graph, &replacement);
  weft_safetensors_close(file);
  return weft_new_weights_finish(&replacement, status, out_misfits);
}
