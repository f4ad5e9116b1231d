// Building a DAG-CBOR tree, and looking into one.
#include "runtime/provenance/store/dag.h"

#include <string.h>

#include "runtime/base/utf8.h"

static weft_dag_t *make(weft_pool_t *pool, weft_dag_t dag) {
  return weft_pool_copy(pool, &dag, 1, sizeof dag);
}

static const char *mended_copy(weft_pool_t *pool, const char *text) {
  char *copy = weft_pool_string(pool, text);
  for (char *next = copy; next && *next;) {
    size_t length = weft_utf8_read((const unsigned char *)next, &(uint32_t){0});
    if (!length) *next = '?';
    next += WEFT_MAX(length, 1);
  }
  return copy;
}

weft_dag_t *weft_dag_null(weft_pool_t *pool) {
  return make(pool, (weft_dag_t){.kind = WEFT_DAG_NULL});
}

weft_dag_t *weft_dag_bool(weft_pool_t *pool, bool value) {
  return make(pool, (weft_dag_t){.kind = WEFT_DAG_BOOL, .integer = value});
}

weft_dag_t *weft_dag_int(weft_pool_t *pool, int64_t value) {
  return make(pool, (weft_dag_t){.kind = WEFT_DAG_INT, .integer = value});
}

weft_dag_t *weft_dag_list(weft_pool_t *pool) {
  return make(pool, (weft_dag_t){.kind = WEFT_DAG_LIST});
}

weft_dag_t *weft_dag_map(weft_pool_t *pool) {
  return make(pool, (weft_dag_t){.kind = WEFT_DAG_MAP});
}

weft_dag_t *weft_dag_text(weft_pool_t *pool, const char *text) {
  const char *copy = mended_copy(pool, text);
  return copy ? make(pool, (weft_dag_t){.kind = WEFT_DAG_TEXT, .text = copy}) : NULL;
}

weft_dag_t *weft_dag_link(weft_pool_t *pool, const weft_cid_t *cid) {
  return weft_cid_is_null(cid) ? weft_dag_null(pool) : make(pool, (weft_dag_t){.kind = WEFT_DAG_LINK, .link = *cid});
}

void weft_dag_push(weft_pool_t *pool, weft_dag_t *list, weft_dag_t *item) {
  if (list && item) (void)WEFT_PUSH(pool, list->items, item);
}

static weft_dag_t **find(const weft_dag_t *map, const char *key) {
  for (size_t i = 0; i < map->keys.count; i++) {
    if (strcmp(map->keys.items[i], key) == 0) return &map->items.items[i];
  }
  return NULL;
}

void weft_dag_put(weft_pool_t *pool, weft_dag_t *map, const char *key, weft_dag_t *item) {
  key = mended_copy(pool, key);
  if (!map || !key || !item) return;
  weft_dag_t **place = find(map, key);
  if (place) {
    *place = item;
  } else if (WEFT_PUSH(pool, map->items, item) && !WEFT_PUSH(pool, map->keys, key)) {
    map->items.count--;
  }
}

const weft_dag_t *weft_dag_get(const weft_dag_t *map, const char *key) {
  weft_dag_t **place = map ? find(map, key) : NULL;
  return place ? *place : NULL;
}

int weft_dag_compare_keys(const char *a, const char *b) {
  if (strlen(a) != strlen(b)) return strlen(a) < strlen(b) ? -1 : 1;
  return strcmp(a, b);
}
