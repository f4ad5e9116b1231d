// Tensors and byte strings of any size: raw blocks of WEFT_BLOCK_BYTES, the last one shorter, under a manifest.
#pragma once

#include "runtime/provenance/store/sink.h"
#include "runtime/provenance/store/store.h"

// As many links as fit in a manifest, at 41 bytes each.
enum { WEFT_STREAM_BLOCKS = 25000 };

typedef struct weft_stream_writer weft_stream_writer_t;

// A NULL `type` begins a byte string.
weft_status_t weft_stream_begin(weft_sink_t *sink, const weft_type_t *type, weft_stream_writer_t **out_writer);

// Pieces may have any size. Those that are multiples of WEFT_BLOCK_BYTES, and a tensor's last, are not copied.
weft_status_t weft_stream_append(weft_stream_writer_t *writer, const void *data, size_t bytes);

// Frees the writer, on failure too. A NULL `out_cid` abandons the stream.
weft_status_t weft_stream_end(weft_stream_writer_t *writer, weft_cid_t *out_cid);

weft_status_t weft_sink_put_tensor(weft_sink_t *sink, const weft_tensor_t *tensor, weft_cid_t *out_cid);

weft_status_t weft_store_tensor_type(weft_store_t *store, const weft_cid_t *cid, weft_type_t *out_type);

weft_status_t weft_store_get_tensor(weft_store_t *store, const weft_cid_t *cid, weft_pool_t *pool,
                                    weft_tensor_t *out_tensor);

weft_status_t weft_store_get_bytes(weft_store_t *store, const weft_cid_t *cid, weft_pool_t *pool, const void **out_data,
                                   size_t *out_bytes);
