// A table of reference-counted items that are known by a digest, such as what the steps of several plans share.
#pragma once

#include <pthread.h>

#include "runtime/base/digest.h"

enum { WEFT_SHARED_BUCKETS = 1024 };

// Frees what an item owns. It accepts an item that is still zeroed, and is called with no lock held.
typedef void weft_shared_clear_t(void *user, void *item);

// Any thread may acquire and release. The table does not guard an item's contents: its users agree on who fills one in.
typedef struct weft_shared_table {
  const weft_context_t *context;
  size_t item_bytes;
  weft_shared_clear_t *clear;
  void *user;

  pthread_mutex_t lock;  // Guards the rest, and the counts of references.
  size_t count;
  struct weft_shared_entry *buckets[WEFT_SHARED_BUCKETS];
} weft_shared_table_t;

void weft_shared_table_open(weft_shared_table_t *table, const weft_context_t *context, size_t item_bytes,
                            weft_shared_clear_t *clear, void *user);

// Frees the items that are left, whatever their references.
void weft_shared_table_close(weft_shared_table_t *table);

// Gives a reference to the item for a key, which is zeroed if it is new and never moves. NULL when out of memory.
void *weft_shared_table_acquire(weft_shared_table_t *table, const weft_digest_t *key);

// The last reference frees the item. Accepts NULL.
void weft_shared_table_release(weft_shared_table_t *table, const void *item);
