// Chained buckets, chosen by a digest's first bytes. An item lies at the end of its entry.
#include "runtime/base/shared_table.h"

#include <stddef.h>
#include <string.h>

typedef struct weft_shared_entry {
  struct weft_shared_entry *next;
  weft_digest_t key;
  size_t references;
  max_align_t item[];
} entry_t;

// The link that leads to the key's entry, or ends its bucket.
static entry_t **link_to(weft_shared_table_t *table, const weft_digest_t *key) {
  entry_t **link = &table->buckets[(key->bytes[0] << 8 | key->bytes[1]) % WEFT_SHARED_BUCKETS];
  while (*link && memcmp(&(*link)->key, key, sizeof *key) != 0) link = &(*link)->next;
  return link;
}

static void destroy(const weft_shared_table_t *table, entry_t *entry) {
  table->clear(table->user, entry->item);
  weft_release(table->context, entry);
}

void weft_shared_table_open(weft_shared_table_t *table, const weft_context_t *context, size_t item_bytes,
                            weft_shared_clear_t *clear, void *user) {
  *table = (weft_shared_table_t){.context = context, .item_bytes = item_bytes, .clear = clear, .user = user};
  pthread_mutex_init(&table->lock, NULL);
}

void weft_shared_table_close(weft_shared_table_t *table) {
  for (size_t i = 0; i < WEFT_SHARED_BUCKETS; i++) {
    while (table->buckets[i]) {
      entry_t *entry = table->buckets[i];
      table->buckets[i] = entry->next;
      destroy(table, entry);
    }
  }
  pthread_mutex_destroy(&table->lock);
}

void *weft_shared_table_acquire(weft_shared_table_t *table, const weft_digest_t *key) {
  pthread_mutex_lock(&table->lock);
  entry_t **link = link_to(table, key);
  if (!*link) *link = weft_allocate(table->context, 1, sizeof **link + table->item_bytes);
  entry_t *entry = *link;
  if (entry && !entry->references++) {
    entry->key = *key;
    table->count++;
  }
  pthread_mutex_unlock(&table->lock);
  return entry ? entry->item : NULL;
}

void weft_shared_table_release(weft_shared_table_t *table, const void *item) {
  if (!item) return;
  entry_t *entry = (entry_t *)((char *)item - offsetof(entry_t, item));
  pthread_mutex_lock(&table->lock);
  bool is_last = --entry->references == 0;
  if (is_last) {
    *link_to(table, &entry->key) = entry->next;
    table->count--;
  }
  pthread_mutex_unlock(&table->lock);
  if (is_last) destroy(table, entry);
}
