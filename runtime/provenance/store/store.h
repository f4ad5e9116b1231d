// Reading blocks from a CARv1 file and a block folder. Each read checks the block's hash, and an error names the CID
// and where the block lies. For one thread at a time.
#pragma once

#include "runtime/provenance/store/dag.h"

typedef struct weft_store weft_store_t;

// `folder` may be NULL. A block is sought in the CAR first.
weft_status_t weft_store_open(const weft_context_t *context, const char *path, const char *folder,
                              weft_store_t **out_store);

// Accepts NULL.
void weft_store_close(weft_store_t *store);

const weft_context_t *weft_store_context(const weft_store_t *store);

const weft_cid_t *weft_store_root(const weft_store_t *store);

// The data is valid until the next call.
weft_status_t weft_store_get(weft_store_t *store, const weft_cid_t *cid, const void **out_data, size_t *out_bytes);

weft_status_t weft_store_get_dag(weft_store_t *store, const weft_cid_t *cid, weft_pool_t *pool,
                                 const weft_dag_t **out_dag);

// Finds the block without reading it.
weft_status_t weft_store_block_size(weft_store_t *store, const weft_cid_t *cid, size_t *out_bytes);

// Checks every block that `cid` reaches, bar those that an earlier call found whole.
weft_status_t weft_store_check_links(weft_store_t *store, const weft_cid_t *cid);

// Checks the hash of every block of the CAR, reached or not.
weft_status_t weft_store_check_all(weft_store_t *store);
