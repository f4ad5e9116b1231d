// Open addressing with linear probing, at most half full.
#include "runtime/base/table.h"

#include "runtime/base/random.h"

struct weft_table_entry {
  const void *key;
  size_t length;
  uint64_t hash;
  void *value;
};

uint64_t weft_hash(const void *bytes, size_t length) {
  uint64_t hash = length;
  uint64_t word = 0;
  size_t at = 0;
  for (; at + sizeof word <= length; at += sizeof word) {
    memcpy(&word, (const char *)bytes + at, sizeof word);
    hash = weft_mix(hash ^ word);
  }
  if (at == length) return hash;
  word = 0;
  for (size_t i = at; i < length; i++) word |= (uint64_t)((const uint8_t *)bytes)[i] << 8 * (i - at);
  return weft_mix(hash ^ word);
}

static struct weft_table_entry *probe(const weft_table_t *table, const void *key, size_t length, uint64_t hash) {
  for (size_t at = hash;; at++) {
    struct weft_table_entry *entry = &table->entries[at & (table->capacity - 1)];
    if (!entry->key) return entry;
    if (entry->hash == hash && entry->length == length && memcmp(entry->key, key, length) == 0) return entry;
  }
}

static bool grow(weft_table_t *table) {
  weft_table_t old = *table;
  size_t capacity = WEFT_MAX(old.capacity * 2, 8);
  struct weft_table_entry *entries = WEFT_NEW(table->pool, struct weft_table_entry, capacity);
  if (!entries) return false;
  table->entries = entries;
  table->capacity = capacity;
  for (size_t i = 0; i < old.capacity; i++) {
    const struct weft_table_entry *entry = &old.entries[i];
    if (entry->key) *probe(table, entry->key, entry->length, entry->hash) = *entry;
  }
  return true;
}

void *weft_table_get(const weft_table_t *table, const void *key, size_t length) {
  return table->count ? probe(table, key, length, weft_hash(key, length))->value : NULL;
}

// Adds the key if it is absent. NULL when out of memory.
static struct weft_table_entry *entry_for(weft_table_t *table, const void *key, size_t length) {
  if (table->count * 2 >= table->capacity && !grow(table)) return NULL;
  uint64_t hash = weft_hash(key, length);
  struct weft_table_entry *entry = probe(table, key, length, hash);
  if (!entry->key) {
    const void *copy = weft_pool_copy(table->pool, key, length, 1);
    if (!copy) return NULL;
    *entry = (struct weft_table_entry){copy, length, hash, NULL};
    table->count++;
  }
  return entry;
}

bool weft_table_put(weft_table_t *table, const void *key, size_t length, void *value) {
  struct weft_table_entry *entry = entry_for(table, key, length);
  if (entry) entry->value = value;
  return entry;
}

void *weft_table_get_or_put(weft_table_t *table, const void *key, size_t length, void *value) {
  struct weft_table_entry *entry = entry_for(table, key, length);
  if (entry && !entry->value) entry->value = value;
  return entry ? entry->value : NULL;
}
