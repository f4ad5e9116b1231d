// Files mapped for reading. Nothing that is loaded points into one, since the file may be written over at any time.
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "runtime/base/error.h"
#include "runtime/ir/tensor/blob.h"
#include "weft/graph.h"

typedef struct weft_bytes {
  const uint8_t *data;
  size_t size;
} weft_bytes_t;

typedef struct weft_mapping {
  weft_bytes_t bytes;
  weft_blob_t *blob;  // The mapping lasts until the last reference to this goes.
  const weft_context_t *context;
} weft_mapping_t;

// Maps a regular file, and gives one reference to its blob. The message of a failure leaves the path to the caller.
weft_status_t weft_mapping_open(const weft_context_t *context, const char *path, weft_mapping_t **out_mapping);

// Takes the pages out of the process's resident memory; they come back when read. Accepts NULL.
void weft_mapping_evict(const weft_mapping_t *mapping);

// How much of a file is resident at a time.
enum { WEFT_MAPPING_STRIDE = 4 << 20 };

// Copies some of its bytes, and evicts them on the way. With NULL, they lie in ordinary memory.
void weft_mapping_copy(const weft_mapping_t *mapping, void *to, weft_bytes_t from);

// A thread that keeps evicting, for while a library reads the mapping in one long call. It must not move.
typedef struct weft_sweeper {
  const weft_mapping_t *mapping;
  pthread_t thread;
  atomic_bool is_running;
} weft_sweeper_t;

// Does nothing with a NULL mapping, or if no thread can be had.
void weft_sweeper_start(const weft_mapping_t *mapping, weft_sweeper_t *out_sweeper);
void weft_sweeper_stop(weft_sweeper_t *sweeper);

// Adds a weight by reference to `blob`, which holds its data, or with no blob by copy.
weft_value_t weft_graph_share_weight(weft_graph_t *graph, const char *name, const weft_tensor_t *tensor,
                                     weft_blob_t *blob);
