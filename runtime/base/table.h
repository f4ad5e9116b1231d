// A hash table from byte strings to pointers, inside a pool.
#pragma once

#include <string.h>

#include "runtime/base/memory.h"

// Starts as {.pool = ...}. Keys are copied.
typedef struct weft_table {
  weft_pool_t *pool;
  struct weft_table_entry *entries;
  size_t count, capacity;
} weft_table_t;

// NULL if the key is absent.
void *weft_table_get(const weft_table_t *table, const void *key, size_t length);

// Adds or replaces. False when out of memory.
bool weft_table_put(weft_table_t *table, const void *key, size_t length, void *value);

// Gives the key's value, which becomes `value` if it had none. NULL when out of memory.
void *weft_table_get_or_put(weft_table_t *table, const void *key, size_t length, void *value);

static inline void *weft_table_get_string(const weft_table_t *table, const char *key) {
  return weft_table_get(table, key, strlen(key));
}

static inline bool weft_table_put_string(weft_table_t *table, const char *key, void *value) {
  return weft_table_put(table, key, strlen(key), value);
}

static inline void *weft_table_get_pointer(const weft_table_t *table, const void *key) {
  return weft_table_get(table, (const void *)&key, sizeof key);
}

static inline bool weft_table_put_pointer(weft_table_t *table, const void *key, void *value) {
  return weft_table_put(table, (const void *)&key, sizeof key, value);
}

// Not cryptographic.
uint64_t weft_hash(const void *bytes, size_t length);
