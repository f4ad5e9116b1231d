// Naming each block and sending it to the CAR or the folder. Only the CIDs stay in memory.
#include "runtime/provenance/store/sink.h"

#include <errno.h>
#include <sys/stat.h>

#include "runtime/base/table.h"
#include "runtime/provenance/store/car.h"
#include "runtime/provenance/store/folder.h"

struct weft_sink {
  weft_pool_t pool;
  weft_table_t stored;  // By CID.
  const char *folder;
  bool is_writing;
  weft_writer_t writer;
};

static weft_status_t start(weft_sink_t *sink, const char *path, const char *folder) {
  path = weft_pool_string(&sink->pool, path);
  sink->folder = weft_pool_string(&sink->pool, folder);
  WEFT_CHECK_MEMORY(!sink->pool.failed);
  WEFT_REQUIRE(!folder || mkdir(folder, 0777) == 0 || errno == EEXIST, WEFT_ERROR_IO,
               "cannot make the block folder %s: %s", folder, strerror(errno));
  if (!path) return WEFT_OK;
  WEFT_TRY(weft_writer_open(path, &sink->writer));
  sink->is_writing = true;
  weft_cid_t stand_in;  // The root is known only at the end.
  WEFT_TRY(weft_cid_of_block(WEFT_CODEC_RAW, "", 0, &stand_in));
  return weft_car_write_header(&sink->writer, &stand_in, &sink->pool);
}

weft_status_t weft_sink_open(const weft_context_t *context, const char *path, const char *folder,
                             weft_sink_t **out_sink) {
  *out_sink = NULL;
  weft_sink_t *sink = weft_allocate(context, 1, sizeof *sink);
  WEFT_CHECK_MEMORY(sink);
  sink->pool.context = context;
  sink->stored.pool = &sink->pool;
  weft_status_t status = start(sink, path, folder);
  if (status != WEFT_OK) {
    weft_sink_close(sink);
    return status;
  }
  *out_sink = sink;
  return WEFT_OK;
}

static weft_status_t stop_writing(weft_sink_t *sink, weft_status_t status) {
  sink->is_writing = false;
  return weft_writer_close(&sink->writer, status);
}

void weft_sink_close(weft_sink_t *sink) {
  if (!sink) return;
  if (sink->is_writing) (void)stop_writing(sink, WEFT_ERROR_IO);
  weft_pool_clear(&sink->pool);
  weft_release(sink->pool.context, sink);
}

const weft_context_t *weft_sink_context(const weft_sink_t *sink) {
  return sink->pool.context;
}

weft_status_t weft_sink_put(weft_sink_t *sink, int codec, const void *data, size_t bytes, weft_cid_t *out_cid) {
  WEFT_REQUIRE(bytes <= WEFT_BLOCK_BYTES, WEFT_ERROR_UNSUPPORTED, "a block of %zu bytes is past the limit of 1 MiB",
               bytes);
  WEFT_TRY(weft_cid_of_block(codec, data, bytes, out_cid));
  if (weft_table_get(&sink->stored, out_cid, sizeof *out_cid)) return WEFT_OK;
  if (sink->folder) {
    WEFT_TRY(weft_folder_put(sink->folder, out_cid, data, bytes));
  } else if (sink->is_writing) {
    weft_car_write_section(&sink->writer, out_cid, data, bytes);
    WEFT_REQUIRE(!sink->writer.error, WEFT_ERROR_IO, "cannot write %s: %s", sink->writer.path,
                 strerror(sink->writer.error));
  }
  WEFT_CHECK_MEMORY(weft_table_put(&sink->stored, out_cid, sizeof *out_cid, sink));
  return WEFT_OK;
}

weft_status_t weft_sink_put_dag(weft_sink_t *sink, const weft_dag_t *dag, weft_pool_t *pool, weft_cid_t *out_cid) {
  const void *data;
  size_t bytes;
  WEFT_TRY(weft_dag_encode(dag, pool, &data, &bytes));
  return weft_sink_put(sink, WEFT_CODEC_DAG_CBOR, data, bytes, out_cid);
}

weft_status_t weft_sink_finish(weft_sink_t *sink, const void *root, size_t bytes, weft_cid_t *out_root) {
  WEFT_TRY(weft_sink_put(sink, WEFT_CODEC_DAG_CBOR, root, bytes, out_root));
  if (!sink->is_writing) return WEFT_OK;
  if (sink->folder) weft_car_write_section(&sink->writer, out_root, root, bytes);
  return stop_writing(sink, weft_car_write_header(&sink->writer, out_root, &sink->pool));
}
