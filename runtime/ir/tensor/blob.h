// The bytes of a weight or literal, shared between graphs by an atomic count.
#pragma once

#include <stdatomic.h>

#include "weft/context.h"

typedef struct weft_blob weft_blob_t;

// The owner of some handles, who may let go of their contents while it holds the same elements in another form.
typedef struct weft_keeper {
  // Gives the handle its contents back, for as long as it has those. False when out of memory.
  bool (*recall)(struct weft_keeper *keeper, weft_blob_t *handle);
} weft_keeper_t;

struct weft_blob {
  atomic_size_t references;
  const weft_context_t *context;
  void *data;  // Read a handle's through weft_blob_data().
  void (*release)(void *user);
  void *user;
  weft_keeper_t *keeper;  // Only a handle has one.
  atomic_bool is_lent;    // A handle has shown these contents to code that may keep the pointer.
};

// Both give one reference, or NULL when out of memory. A new blob is zeroed, and starts on a cache line if it fills
// one.
weft_blob_t *weft_blob_create(const weft_context_t *context, size_t bytes);

// Calls `release`, which may be NULL, when the last reference goes or this call fails.
weft_blob_t *weft_blob_adopt(const weft_context_t *context, void *data, void (*release)(void *), void *user);

weft_blob_t *weft_blob_retain(weft_blob_t *blob);

// Accepts NULL.
void weft_blob_release(weft_blob_t *blob);

// A handle is a blob that stands for another, and can be pointed at a third. It gives an engine's weight one identity
// whatever its contents. Creating one retains `contents`, and gives NULL when out of memory.
weft_blob_t *weft_handle_create(const weft_context_t *context, weft_keeper_t *keeper, weft_blob_t *contents);

// Accepts any blob. NULL when out of memory.
static inline void *weft_blob_data(weft_blob_t *blob) {
  return !blob->keeper || blob->keeper->recall(blob->keeper, blob) ? blob->data : NULL;
}

// Lends them. NULL while the keeper has let go of them.
static inline weft_blob_t *weft_handle_contents(const weft_blob_t *handle) {
  return handle->user;
}

// Takes over a reference to `contents`, and gives one to the old contents. Either may be NULL.
weft_blob_t *weft_handle_exchange(weft_blob_t *handle, weft_blob_t *contents);
