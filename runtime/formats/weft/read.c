// Reading a file's outer map: its version, checksum, tensors, list of graphs, tuning results and compiled kernels.
#include <inttypes.h>
#include <openssl/evp.h>

#include "runtime/formats/weft/loader.h"

static bool holds(weft_bytes_t bytes, size_t at, const char *text) {
  return at + strlen(text) <= bytes.size && memcmp(bytes.data + at, text, strlen(text)) == 0;
}

// The first field, "format": "weft", follows a map's header of 1, 3 or 5 bytes. Either half will do.
bool weft_file_matches(weft_bytes_t bytes) {
  for (size_t at = 1; at <= 5; at += 2) {
    if (holds(bytes, at, "\246format") || holds(bytes, at + 7, "\244weft")) return true;
  }
  return false;
}

static weft_status_t verify_checksum(weft_loader_t *loader) {
  weft_bytes_t rest = loader->source->bytes;
  WEFT_REQUIRE(rest.size > WEFT_FILE_CHECKSUM_BYTES, WEFT_ERROR_FORMAT, "the file is damaged or cut short");
  rest.size -= WEFT_FILE_CHECKSUM_BYTES;
  unsigned char checksum[WEFT_FILE_CHECKSUM_BYTES];
  EVP_MD_CTX *state = EVP_MD_CTX_new();
  bool is_hashed = state && EVP_DigestInit_ex(state, EVP_sha256(), NULL);
  for (size_t done = 0; is_hashed && done < rest.size; done += WEFT_MAPPING_STRIDE) {
    is_hashed = EVP_DigestUpdate(state, rest.data + done, WEFT_MIN(rest.size - done, WEFT_MAPPING_STRIDE));
    weft_mapping_evict(loader->source->file);
  }
  is_hashed = is_hashed && EVP_DigestFinal_ex(state, checksum, NULL);
  EVP_MD_CTX_free(state);
  WEFT_REQUIRE(is_hashed, WEFT_ERROR_INTERNAL, "SHA-256 failed");
  WEFT_REQUIRE(memcmp(checksum, rest.data + rest.size, sizeof checksum) == 0, WEFT_ERROR_FORMAT,
               "the file is damaged or cut short: its checksum does not match");
  return WEFT_OK;
}

// From the first two fields, which every version keeps. 0 if they are not there.
static int64_t read_major_version(weft_loader_t *loader) {
  static const char *const start[] = {"format", "weft", "version"};
  weft_record_t *record = &loader->record;
  weft_cursor_t fields;
  if (weft_cursor_enter((weft_cursor_t){loader->source->bytes, 1}, MSGPACK_OBJECT_MAP, &fields) != WEFT_OK) return 0;
  for (size_t i = 0; i < WEFT_COUNT(start); i++) {
    if (strcmp(weft_item_text(weft_record_next(record, &fields, start[i])), start[i]) != 0) return 0;
  }
  return weft_item_integer(weft_item_at(weft_record_next(record, &fields, "version"), 0), 0, INT64_MAX);
}

// A later version may have another checksum, so its number is reported even if this one does not match.
static weft_status_t check_file(weft_loader_t *loader) {
  int64_t major = read_major_version(loader);
  if (loader->record.status == WEFT_ERROR_MEMORY) return WEFT_ERROR_MEMORY;
  weft_status_t status = verify_checksum(loader);
  WEFT_REQUIRE(major <= WEFT_FILE_MAJOR, WEFT_ERROR_UNSUPPORTED,
               "the file is %sversion %" PRId64 " of the .weft format, but weft %s reads version %d: use a newer weft",
               status == WEFT_OK ? "" : "damaged, or is ", major, weft_version(), WEFT_FILE_MAJOR);
  WEFT_TRY(status);
  WEFT_REQUIRE(major, WEFT_ERROR_FORMAT, "the file does not start with its format and version");
  return WEFT_OK;
}

static weft_blob_t *join_chunks(weft_loader_t *loader, weft_item_t chunks, size_t bytes) {
  weft_blob_t *blob = weft_blob_create(loader->pool.context, bytes);
  for (size_t i = 0, at = 0; blob && i < weft_item_count(chunks); i++) {
    weft_bytes_t chunk = weft_item_bytes(weft_item_at(chunks, i));
    weft_mapping_copy(loader->source->file, (char *)blob->data + at, chunk);
    at += chunk.size;
  }
  return blob;
}

static weft_status_t read_tensor(weft_loader_t *loader, weft_cursor_t *cursor) {
  weft_item_t chunks = weft_item_field(weft_record_next(&loader->record, cursor, "tensors"), "chunks");
  weft_stored_tensor_t tensor = {0};
  for (size_t i = 0; i < weft_item_count(chunks); i++) tensor.bytes += weft_item_bytes(weft_item_at(chunks, i)).size;
  WEFT_TRY(loader->record.status);
  WEFT_CHECK_MEMORY(WEFT_PUSH(&loader->pool, loader->tensors, tensor));
  WEFT_CHECK_MEMORY(loader->tensors.items[loader->tensors.count - 1].blob = join_chunks(loader, chunks, tensor.bytes));
  return WEFT_OK;
}

static weft_status_t read_tuning(weft_loader_t *loader, weft_cursor_t *cursor, weft_graph_t *graph) {
  weft_item_t record = weft_record_next(&loader->record, cursor, "tuning");
  weft_bytes_t key = weft_item_bytes(weft_item_field(record, "key"));
  weft_tuning_t entry = {.key = key.data, .key_bytes = key.size};
  entry.target = weft_item_text(weft_item_field(record, "target"));
  entry.variant = weft_item_id(weft_item_field(record, "variant"));
  entry.nanoseconds = weft_item_real(weft_item_field(record, "nanoseconds"));
  entry.name = weft_item_optional_text(weft_item_field(record, "name"));
  entry.family = weft_item_optional_text(weft_item_field(record, "family"));
  if (entry.family) entry.size = weft_item_real(weft_item_field(record, "size"));
  WEFT_TRY(loader->record.status);
  return weft_tuning_put(&graph->tuning, &entry);
}

static weft_status_t read_image(weft_loader_t *loader, weft_cursor_t *cursor, weft_graph_t *graph) {
  weft_item_t record = weft_record_next(&loader->record, cursor, "images");
  weft_bytes_t digests = weft_item_bytes(weft_item_field(record, "digests"));
  weft_bytes_t code = weft_item_bytes(weft_item_field(record, "code"));
  WEFT_TRY(loader->record.status);
  weft_code_image_t image = {digests.data, digests.size, code.data, code.size,
                             !loader->source->options.allow_device_code};
  return weft_tuning_put_image(&graph->tuning, &image);
}

// A graph can hold only earlier ones, each once, so they form a tree and need no recursion.
static weft_status_t read_graphs(weft_loader_t *loader, weft_cursor_t cursor) {
  WEFT_REQUIRE(cursor.count, WEFT_ERROR_FORMAT, "the file holds no graph");
  while (cursor.count) {
    weft_graph_t *graph;
    WEFT_TRY(weft_graph_create(loader->pool.context, &graph));
    weft_status_t status = weft_loader_read_graph(loader, &cursor, graph);
    if (status == WEFT_OK && WEFT_PUSH(&loader->pool, loader->graphs, graph)) continue;
    weft_graph_destroy(graph);
    if (status == WEFT_OK) return WEFT_ERROR_MEMORY;
    return cursor.count ? weft_loader_blame(status, "inner graph", loader->graphs.count) : status;
  }
  for (size_t i = 0; i + 1 < loader->graphs.count; i++)
    WEFT_REQUIRE(!loader->graphs.items[i], WEFT_ERROR_FORMAT, "inner graph %zu belongs to no node", i);
  return WEFT_OK;
}

static weft_status_t read_file(weft_loader_t *loader, weft_graph_t **out_graph) {
  enum { TENSORS, GRAPHS, TUNING, IMAGES, FIELDS };
  weft_cursor_t file = {loader->source->bytes, 1};
  weft_cursor_t arrays[FIELDS];
  WEFT_TRY(check_file(loader));
  WEFT_TRY(weft_cursor_arrays(&file, (const char *[]){"tensors", "graphs", "tuning", "images"}, FIELDS, arrays));
  WEFT_REQUIRE(!file.rest.size, WEFT_ERROR_FORMAT, "%zu bytes follow the file's one value", file.rest.size);
  for (size_t i = 0; arrays[TENSORS].count; i++)
    WEFT_TRY(weft_loader_blame(read_tensor(loader, &arrays[TENSORS]), "tensor", i));
  WEFT_TRY(read_graphs(loader, arrays[GRAPHS]));
  weft_graph_t *graph = loader->graphs.items[loader->graphs.count - 1];
  for (size_t i = 0; arrays[TUNING].count; i++)
    WEFT_TRY(weft_loader_blame(read_tuning(loader, &arrays[TUNING], graph), "tuning result", i));
  for (size_t i = 0; arrays[IMAGES].count; i++)
    WEFT_TRY(weft_loader_blame(read_image(loader, &arrays[IMAGES], graph), "image", i));
  *out_graph = weft_graph_retain(graph);
  return WEFT_OK;
}

weft_status_t weft_file_read(const weft_source_t *source, weft_graph_t **out_graph) {
  weft_pool_t pool = {.context = source->options.context};
  weft_loader_t loader = {.source = source, .pool = pool, .record.pool = pool, .value_record.pool = pool};
  weft_status_t status = read_file(&loader, out_graph);
  for (size_t i = 0; i < loader.tensors.count; i++) weft_blob_release(loader.tensors.items[i].blob);
  for (size_t i = 0; i < loader.graphs.count; i++) weft_graph_destroy(loader.graphs.items[i]);
  weft_record_clear(&loader.record);
  weft_record_clear(&loader.value_record);
  weft_pool_clear(&loader.pool);
  return status;
}
