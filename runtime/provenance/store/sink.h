// Writing blocks to a CARv1 file, or to a folder that many runs share. Equal blocks are stored once.
#pragma once

#include "runtime/provenance/store/dag.h"

typedef struct weft_sink weft_sink_t;

// With a folder, which is made if need be, blocks go there and the CAR at `path` holds the root block alone. With
// neither, blocks are only named.
weft_status_t weft_sink_open(const weft_context_t *context, const char *path, const char *folder,
                             weft_sink_t **out_sink);

// Accepts NULL. Unfinished, it leaves no file at `path`.
void weft_sink_close(weft_sink_t *sink);

const weft_context_t *weft_sink_context(const weft_sink_t *sink);

weft_status_t weft_sink_put(weft_sink_t *sink, int codec, const void *data, size_t bytes, weft_cid_t *out_cid);

weft_status_t weft_sink_put_dag(weft_sink_t *sink, const weft_dag_t *dag, weft_pool_t *pool, weft_cid_t *out_cid);

// Puts the root, which is DAG-CBOR; the file then appears. Only weft_sink_close() may follow.
weft_status_t weft_sink_finish(weft_sink_t *sink, const void *root, size_t bytes, weft_cid_t *out_root);
