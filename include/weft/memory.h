/** Memory on an engine's device, for a program that calls no CUDA itself. On the CPU it is host memory. */
#ifndef WEFT_MEMORY_H
#define WEFT_MEMORY_H

#include "weft/session.h"

WEFT_BEGIN_DECLS

/**
 * Any thread may call it. The memory can be bound to any of the engine's sessions.
 *
 * @param out_memory  Free with weft_engine_release(), while the engine lives. NULL on failure.
 */
WEFT_API weft_status_t weft_engine_allocate(weft_engine_t *engine, size_t bytes, void **out_memory);

/** Accepts NULL. No launch that uses the memory may be in flight. */
WEFT_API void weft_engine_release(weft_engine_t *engine, void *memory);

/**
 * Waits for the session's launches, copies, and waits for the copy. Either side may be any memory that the session
 * could bind. The two must not overlap.
 */
WEFT_API weft_status_t weft_session_copy(weft_session_t *session, void *to, const void *from, size_t bytes);

WEFT_END_DECLS
#endif
