// The entry points of weft/formats.h. A file's contents choose its reader, whatever its name.
#include "weft/formats.h"

#include "runtime/base/atomic_file.h"
#include "runtime/base/memory.h"
#include "runtime/formats/keep.h"
#include "runtime/formats/npy.h"
#include "runtime/formats/onnx/onnx.h"
#include "runtime/formats/sw/sw.h"
#include "runtime/formats/weft/file.h"

// A message that points into a text file names it already.
static weft_status_t blame_file(weft_status_t status, const char *path) {
  const char *message = weft_last_error();
  size_t length = strlen(path);
  if (status == WEFT_OK || (strncmp(message, path, length) == 0 && message[length] == ':')) return status;
  return weft_fail(status, "%s: %s", path, message);
}

// After success, release the blob of the source's file.
static weft_status_t open_source(weft_source_t *source) {
  weft_mapping_t *file;
  WEFT_TRY(blame_file(weft_mapping_open(source->options.context, source->path, &file), source->path));
  source->file = file;
  source->bytes = file->bytes;
  return WEFT_OK;
}

static weft_status_t read_load_options(const weft_load_options_t *given, weft_load_options_t *out_options) {
  WEFT_TRY(weft_read_options(given, sizeof *out_options, out_options));
  for (size_t i = 0; i < out_options->keep_count; i++) {
    WEFT_REQUIRE(out_options->keep && out_options->keep[i], WEFT_ERROR_ARGUMENT, "keep[%zu] is NULL", i);
  }
  return WEFT_OK;
}

static weft_status_t read_onnx_or_sw(const weft_source_t *source, weft_graph_t **out_graph) {
  weft_graph_t *graph;
  WEFT_TRY(weft_graph_create(source->options.context, &graph));
  weft_status_t status = weft_sw_matches(source) ? weft_sw_read(source, WEFT_SW_MOST_PARAMETER_BYTES, graph)
                                                 : weft_onnx_read_model(source, graph);
  if (status != WEFT_OK) {
    weft_graph_destroy(graph);
    return status;
  }
  *out_graph = graph;
  return WEFT_OK;
}

// The ONNX reader cuts as it goes, because what follows a kept value may be what weft cannot import.
static weft_status_t read_model(const weft_source_t *source, weft_graph_t **out_graph) {
  bool is_weft = weft_file_matches(source->bytes);
  bool is_cut_later = source->options.keep_count && (is_weft || weft_sw_matches(source));
  weft_graph_t *whole = NULL;
  weft_graph_t **graph = is_cut_later ? &whole : out_graph;
  WEFT_TRY(is_weft ? weft_file_read(source, graph) : read_onnx_or_sw(source, graph));
  if (!is_cut_later) return WEFT_OK;
  weft_status_t status = weft_graph_keep(whole, source->options.keep, source->options.keep_count, out_graph);
  weft_graph_destroy(whole);
  return status;
}

weft_status_t weft_graph_load(const char *path, const weft_load_options_t *options, weft_graph_t **out_graph) {
  WEFT_REQUIRE(out_graph, WEFT_ERROR_ARGUMENT, "out_graph is NULL");
  *out_graph = NULL;
  WEFT_REQUIRE(path, WEFT_ERROR_ARGUMENT, "path is NULL");
  weft_source_t source = {.path = path};
  WEFT_TRY(read_load_options(options, &source.options));
  WEFT_TRY(open_source(&source));
  weft_status_t status = read_model(&source, out_graph);
  weft_blob_release(source.file->blob);
  return blame_file(status, path);
}

weft_status_t weft_graph_load_memory(const void *data, size_t bytes, const weft_load_options_t *options,
                                     weft_graph_t **out_graph) {
  WEFT_REQUIRE(out_graph, WEFT_ERROR_ARGUMENT, "out_graph is NULL");
  *out_graph = NULL;
  WEFT_REQUIRE(data, WEFT_ERROR_ARGUMENT, "data is NULL");
  weft_source_t source = {.bytes = {data, bytes}};
  WEFT_TRY(read_load_options(options, &source.options));
  return read_model(&source, out_graph);
}

weft_status_t weft_graph_save(const weft_graph_t *graph, const char *path) {
  WEFT_REQUIRE(path, WEFT_ERROR_ARGUMENT, "path is NULL");
  WEFT_TRY(weft_graph_report(graph));
  return weft_file_write(path, graph, &graph->tuning, WEFT_FILE_CHUNK_BYTES);
}

static weft_status_t read_tensor(const weft_source_t *source, weft_text_t *name, weft_tensor_t *out_tensor) {
  return weft_npy_matches(source->bytes) ? weft_npy_read(source->bytes, out_tensor)
                                         : weft_onnx_read_tensor(source, name, out_tensor);
}

static weft_status_t load_tensor(const char *path, weft_text_t *name, weft_tensor_t *out_tensor) {
  WEFT_REQUIRE(out_tensor, WEFT_ERROR_ARGUMENT, "out_tensor is NULL");
  *out_tensor = (weft_tensor_t){0};
  WEFT_REQUIRE(path, WEFT_ERROR_ARGUMENT, "path is NULL");
  weft_source_t source = {.path = path};
  WEFT_TRY(open_source(&source));
  weft_status_t status = read_tensor(&source, name, out_tensor);
  weft_blob_release(source.file->blob);
  return blame_file(status, path);
}

weft_status_t weft_tensor_load(const char *path, weft_tensor_t *out_tensor) {
  return load_tensor(path, NULL, out_tensor);
}

weft_status_t weft_tensor_load_named(const char *path, weft_tensor_t *out_tensor, char **out_name) {
  if (out_tensor) *out_tensor = (weft_tensor_t){0};
  WEFT_REQUIRE(out_name, WEFT_ERROR_ARGUMENT, "out_name is NULL");
  *out_name = NULL;
  weft_pool_t pool = {0};
  weft_text_t name = {.pool = &pool};
  weft_status_t status = load_tensor(path, &name, out_tensor);
  if (status == WEFT_OK) status = weft_text_hand_over(&name, out_name);
  if (status != WEFT_OK) weft_tensor_free(out_tensor);
  weft_pool_clear(&pool);
  return status;
}

weft_status_t weft_tensor_load_memory(const void *data, size_t bytes, weft_tensor_t *out_tensor) {
  WEFT_REQUIRE(out_tensor, WEFT_ERROR_ARGUMENT, "out_tensor is NULL");
  *out_tensor = (weft_tensor_t){0};
  WEFT_REQUIRE(data, WEFT_ERROR_ARGUMENT, "data is NULL");
  return read_tensor(&(weft_source_t){.bytes = {data, bytes}}, NULL, out_tensor);
}

void weft_tensor_free(weft_tensor_t *tensor) {
  if (!tensor) return;
  weft_release(NULL, tensor->data);
  *tensor = (weft_tensor_t){0};
}

static weft_status_t check_writable(const weft_tensor_t *tensor, const char *place) {
  int64_t count = weft_type_count(&tensor->type);
  WEFT_REQUIRE(count >= 0 && weft_dtype_size(tensor->type.dtype), WEFT_ERROR_ARGUMENT,
               "cannot write %s: the tensor's type is not fully known", place);
  WEFT_REQUIRE(tensor->data || !count, WEFT_ERROR_ARGUMENT, "cannot write %s: the tensor has no data", place);
  return WEFT_OK;
}

weft_status_t weft_tensor_save(const char *path, const weft_tensor_t *tensor) {
  WEFT_REQUIRE(path && tensor, WEFT_ERROR_ARGUMENT, "path or tensor is NULL");
  WEFT_TRY(check_writable(tensor, path));
  return weft_npy_write(path, tensor);
}

weft_status_t weft_tensor_save_memory(const weft_tensor_t *tensor, size_t capacity, void *out_data, size_t *out_bytes) {
  WEFT_REQUIRE(tensor && out_bytes, WEFT_ERROR_ARGUMENT, "tensor or out_bytes is NULL");
  WEFT_TRY(check_writable(tensor, "to memory"));
  *out_bytes = weft_npy_encode(tensor, NULL);
  if (!out_data) return WEFT_OK;
  WEFT_REQUIRE(capacity >= *out_bytes, WEFT_ERROR_ARGUMENT, "the tensor takes %zu bytes, and there is room for %zu",
               *out_bytes, capacity);
  weft_npy_encode(tensor, out_data);
  return WEFT_OK;
}

weft_status_t weft_bytes_save(const char *path, const void *data, size_t bytes) {
  WEFT_REQUIRE(path && (data || !bytes), WEFT_ERROR_ARGUMENT, "path or data is NULL");
  weft_writer_t writer;
  WEFT_TRY(weft_writer_open(path, &writer));
  weft_writer_write(&writer, data, bytes);
  return weft_writer_close(&writer, WEFT_OK);
}
