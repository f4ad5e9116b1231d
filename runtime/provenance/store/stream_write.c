// Cutting a tensor or a byte string into raw blocks, and writing their manifest.
#include <string.h>

#include "runtime/provenance/store/stream.h"

struct weft_stream_writer {
  weft_sink_t *sink;
  weft_pool_t pool;
  weft_dag_t *manifest, *blocks;
  bool is_tensor;
  size_t bytes;  // Appended so far.
  size_t most;   // A tensor's size, or else the limit.
  char *buffer;  // For a block that comes in pieces. Made when one does.
  size_t held;
};

static const size_t stream_bytes = (size_t)WEFT_STREAM_BLOCKS * WEFT_BLOCK_BYTES;

static void describe_tensor(weft_pool_t *pool, const weft_type_t *type, weft_dag_t *manifest) {
  weft_dag_t *shape = weft_dag_list(pool);
  for (int axis = 0; axis < type->rank; axis++) weft_dag_push(pool, shape, weft_dag_int(pool, type->dims[axis]));
  weft_dag_put(pool, manifest, "shape", shape);
  weft_dag_put(pool, manifest, "dtype", weft_dag_text(pool, weft_dtype_name(type->dtype)));
}

static weft_status_t check_type(const weft_type_t *type) {
  WEFT_REQUIRE(
      weft_dtype_size(type->dtype) && type->rank >= 0 && type->rank <= WEFT_MAX_RANK && weft_type_count(type) >= 0,
      WEFT_ERROR_ARGUMENT, "a tensor has a CID only if its element type and shape are known");
  WEFT_REQUIRE(weft_type_bytes(type) <= stream_bytes, WEFT_ERROR_UNSUPPORTED,
               "a tensor of %zu bytes is past a manifest's limit of %d MiB", weft_type_bytes(type), WEFT_STREAM_BLOCKS);
  return WEFT_OK;
}

weft_status_t weft_stream_begin(weft_sink_t *sink, const weft_type_t *type, weft_stream_writer_t **out_writer) {
  *out_writer = NULL;
  if (type) WEFT_TRY(check_type(type));
  weft_stream_writer_t *writer = weft_allocate(weft_sink_context(sink), 1, sizeof *writer);
  WEFT_CHECK_MEMORY(writer);
  *writer = (weft_stream_writer_t){.sink = sink,
                                   .pool = {.context = weft_sink_context(sink)},
                                   .is_tensor = type != NULL,
                                   .most = type ? weft_type_bytes(type) : stream_bytes};
  // If the pool fails, encoding the manifest says so.
  writer->manifest = weft_dag_map(&writer->pool);
  writer->blocks = weft_dag_list(&writer->pool);
  weft_dag_put(&writer->pool, writer->manifest, "blocks", writer->blocks);
  if (type) describe_tensor(&writer->pool, type, writer->manifest);
  *out_writer = writer;
  return WEFT_OK;
}

static weft_status_t put_block(weft_stream_writer_t *writer, const void *data, size_t bytes) {
  weft_cid_t cid;
  WEFT_TRY(weft_sink_put(writer->sink, WEFT_CODEC_RAW, data, bytes, &cid));
  weft_dag_push(&writer->pool, writer->blocks, weft_dag_link(&writer->pool, &cid));
  writer->held = 0;
  return WEFT_OK;
}

// The piece does not cross the end of a block.
static weft_status_t append_piece(weft_stream_writer_t *writer, const char *data, size_t bytes) {
  writer->bytes += bytes;
  bool ends_block = writer->bytes % WEFT_BLOCK_BYTES == 0 || writer->bytes == writer->most;
  if (ends_block && !writer->held) return put_block(writer, data, bytes);
  if (!writer->buffer)
    writer->buffer = weft_allocate(writer->pool.context, WEFT_MIN(writer->most, WEFT_BLOCK_BYTES), 1);
  WEFT_CHECK_MEMORY(writer->buffer);
  memcpy(writer->buffer + writer->held, data, bytes);
  writer->held += bytes;
  return ends_block ? put_block(writer, writer->buffer, writer->held) : WEFT_OK;
}

weft_status_t weft_stream_append(weft_stream_writer_t *writer, const void *data, size_t bytes) {
  WEFT_REQUIRE(bytes <= writer->most - writer->bytes, WEFT_ERROR_ARGUMENT, "the manifest has room for only %zu bytes",
               writer->most);
  for (size_t done = 0, piece; done < bytes; done += piece) {
    piece = WEFT_MIN(bytes - done, WEFT_BLOCK_BYTES - writer->bytes % WEFT_BLOCK_BYTES);
    WEFT_TRY(append_piece(writer, (const char *)data + done, piece));
  }
  return WEFT_OK;
}

static weft_status_t put_manifest(weft_stream_writer_t *writer, weft_cid_t *out_cid) {
  WEFT_REQUIRE(!writer->is_tensor || writer->bytes == writer->most, WEFT_ERROR_ARGUMENT,
               "a tensor of %zu bytes was given only %zu", writer->most, writer->bytes);
  if (writer->held) WEFT_TRY(put_block(writer, writer->buffer, writer->held));
  if (!writer->is_tensor)
    weft_dag_put(&writer->pool, writer->manifest, "size", weft_dag_int(&writer->pool, (int64_t)writer->bytes));
  return weft_sink_put_dag(writer->sink, writer->manifest, &writer->pool, out_cid);
}

weft_status_t weft_stream_end(weft_stream_writer_t *writer, weft_cid_t *out_cid) {
  if (!writer) return WEFT_OK;
  weft_status_t status = out_cid ? put_manifest(writer, out_cid) : WEFT_OK;
  weft_release(writer->pool.context, writer->buffer);
  weft_pool_clear(&writer->pool);
  weft_release(writer->pool.context, writer);
  return status;
}

weft_status_t weft_sink_put_tensor(weft_sink_t *sink, const weft_tensor_t *tensor, weft_cid_t *out_cid) {
  weft_stream_writer_t *writer;
  WEFT_TRY(weft_stream_begin(sink, &tensor->type, &writer));
  weft_status_t status = tensor->data || !writer->most ? weft_stream_append(writer, tensor->data, writer->most)
                                                       : weft_fail(WEFT_ERROR_ARGUMENT, "the tensor has no data");
  weft_status_t ended = weft_stream_end(writer, status == WEFT_OK ? out_cid : NULL);
  return status == WEFT_OK ? ended : status;
}

weft_status_t weft_tensor_cid(const weft_tensor_t *tensor, weft_cid_t *out_cid) {
  WEFT_REQUIRE(tensor && out_cid, WEFT_ERROR_ARGUMENT, "weft_tensor_cid needs a tensor and a place for the CID");
  weft_sink_t *sink;
  WEFT_TRY(weft_sink_open(NULL, NULL, NULL, &sink));
  weft_status_t status = weft_sink_put_tensor(sink, tensor, out_cid);
  weft_sink_close(sink);
  return status;
}
