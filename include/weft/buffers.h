/**
 * Buffers: memory that nodes write, seen as a series of values.
 *
 * Values never change. A write consumes a buffer's current value and yields the next, in the same storage. So a read
 * follows the write before it, and a write follows the write and the reads before it, with no edge given by hand.
 */
#ifndef WEFT_BUFFERS_H
#define WEFT_BUFFERS_H

#include "weft/graph.h"

WEFT_BEGIN_DECLS

/** Known by any one of its values, so (weft_buffer_t){value} is a buffer that starts out as `value`. */
typedef struct weft_buffer {
  weft_value_t value;
} weft_buffer_t;

typedef enum weft_memory {
  WEFT_MEMORY_OWNED = 0,  /**< weft's own, on the engine's device. */
  WEFT_MEMORY_HOST = 1,   /**< The application's, on the host; best pinned. Only copies and host calls take it. */
  WEFT_MEMORY_DEVICE = 2, /**< The application's, on the engine's GPU. */
  WEFT_MEMORY_PEER = 3,   /**< The application's, on another GPU. Only copies take it. */
} weft_memory_t;

/**
 * A buffer in weft's own memory, which lasts for one launch. Its dimensions may be symbols. Before it is read it must
 * be written, initialised with weft_init(), or declared an input.
 */
WEFT_API weft_buffer_t weft_graph_buffer(weft_graph_t *graph, const char *name, weft_type_t type);

/** The same with no type but its size: u8[bytes]. */
WEFT_API weft_buffer_t weft_graph_raw_buffer(weft_graph_t *graph, const char *name, size_t bytes);

/**
 * A buffer in the application's memory, which every session of an engine shares. Raw bytes have the type u8[bytes].
 * Buffers whose memory overlaps are ordered as one.
 *
 * @param name     Required. A saved graph keeps it in place of the address.
 * @param address  Must outlive the launches; on the engine's GPU it must be 256-byte aligned, as cudaMalloc's
 * result is. NULL: what weft_context_bind() has under `name`.
 */
WEFT_API weft_buffer_t weft_graph_external_buffer(weft_graph_t *graph, const char *name, weft_type_t type,
                                                  weft_memory_t memory, void *address);

/** The buffer's contents after the writes so far. Any op can read it until the next write is added. */
WEFT_API weft_value_t weft_buffer_read(const weft_graph_t *graph, weft_buffer_t buffer);

/** Where a value lies, and the first value of its buffer: itself, unless a write gave it. */
WEFT_API weft_memory_t weft_value_memory(const weft_graph_t *graph, weft_value_t value);
WEFT_API weft_value_t weft_value_first_version(const weft_graph_t *graph, weft_value_t value);

WEFT_END_DECLS
#endif
