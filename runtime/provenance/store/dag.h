// DAG-CBOR as a tree in a pool. The builders accept and pass on NULL, which stands for a failed allocation.
#pragma once

#include "runtime/base/memory.h"
#include "runtime/provenance/store/cid.h"

enum { WEFT_DAG_DEPTH = 32, WEFT_DAG_ITEMS = 1 << 17 };  // At most, in one block.
enum { WEFT_DAG_LINK_TAG = 42, WEFT_CBOR_HEAD_BYTES = 9 };

typedef struct weft_dag {
  enum { WEFT_DAG_NULL, WEFT_DAG_BOOL, WEFT_DAG_INT, WEFT_DAG_TEXT, WEFT_DAG_LINK, WEFT_DAG_LIST, WEFT_DAG_MAP } kind;
  weft_cid_t link;
  int64_t integer;  // Or the bool.
  const char *text;
  WEFT_LIST(struct weft_dag *) items;
  WEFT_LIST(const char *) keys;  // Of a map, one for each item.
} weft_dag_t;

weft_dag_t *weft_dag_null(weft_pool_t *pool);
weft_dag_t *weft_dag_bool(weft_pool_t *pool, bool value);
weft_dag_t *weft_dag_int(weft_pool_t *pool, int64_t value);
weft_dag_t *weft_dag_list(weft_pool_t *pool);
weft_dag_t *weft_dag_map(weft_pool_t *pool);

// Copies the text. As in a key, a byte that is part of no UTF-8 character becomes "?".
weft_dag_t *weft_dag_text(weft_pool_t *pool, const char *text);

// A null CID gives null.
weft_dag_t *weft_dag_link(weft_pool_t *pool, const weft_cid_t *cid);

void weft_dag_push(weft_pool_t *pool, weft_dag_t *list, weft_dag_t *item);

// Adds or replaces. Copies the key.
void weft_dag_put(weft_pool_t *pool, weft_dag_t *map, const char *key, weft_dag_t *item);

// NULL if the key is absent, or if `map` is NULL or no map.
const weft_dag_t *weft_dag_get(const weft_dag_t *map, const char *key);

// The canonical order: shorter keys first, then by their bytes.
int weft_dag_compare_keys(const char *a, const char *b);

// Fails if `pool` has, as the tree may then lack a part.
weft_status_t weft_dag_encode(const weft_dag_t *dag, weft_pool_t *pool, const void **out_data, size_t *out_bytes);

// Accepts only what weft_dag_encode() would have written. The tree does not refer to `data`.
weft_status_t weft_dag_decode(const void *data, size_t bytes, weft_pool_t *pool, const weft_dag_t **out_dag);
