// Creating and counting blobs.
#include "runtime/ir/tensor/blob.h"

#include <stddef.h>

#include "runtime/base/memory.h"

weft_blob_t *weft_blob_create(const weft_context_t *context, size_t bytes) {
  size_t alignment = bytes >= WEFT_CACHE_LINE ? WEFT_CACHE_LINE : _Alignof(max_align_t);
  weft_blob_t *blob = weft_allocate(context, 1, sizeof *blob + alignment + bytes);
  if (!blob) return NULL;
  atomic_init(&blob->references, 1);
  blob->context = context;
  blob->data = (char *)(blob + 1) + -(uintptr_t)(blob + 1) % alignment;
  return blob;
}

weft_blob_t *weft_blob_adopt(const weft_context_t *context, void *data, void (*release)(void *), void *user) {
  weft_blob_t *blob = weft_blob_create(context, 0);
  if (!blob) {
    if (release) release(user);
    return NULL;
  }
  if (data) blob->data = data;
  blob->release = release;
  blob->user = user;
  return blob;
}

weft_blob_t *weft_blob_retain(weft_blob_t *blob) {
  atomic_fetch_add(&blob->references, 1);
  return blob;
}

void weft_blob_release(weft_blob_t *blob) {
  if (!blob || atomic_fetch_sub(&blob->references, 1) > 1) return;
  if (blob->release) blob->release(blob->user);
  weft_release(blob->context, blob);
}

static void release_contents(void *contents) {
  weft_blob_release(contents);
}

weft_blob_t *weft_handle_create(const weft_context_t *context, weft_keeper_t *keeper, weft_blob_t *contents) {
  weft_blob_t *handle = weft_blob_adopt(context, contents->data, release_contents, weft_blob_retain(contents));
  if (handle) handle->keeper = keeper;
  return handle;
}

weft_blob_t *weft_handle_exchange(weft_blob_t *handle, weft_blob_t *contents) {
  weft_blob_t *old = handle->user;
  handle->user = contents;
  handle->data = contents ? contents->data : NULL;
  return old;
}
