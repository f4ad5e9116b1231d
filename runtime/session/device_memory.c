// Device memory that the application holds.
#include "runtime/session/session.h"
#include "weft/memory.h"

weft_status_t weft_engine_allocate(weft_engine_t *engine, size_t bytes, void **out_memory) {
  WEFT_REQUIRE(out_memory, WEFT_ERROR_ARGUMENT, "out_memory is NULL");
  *out_memory = NULL;
  WEFT_REQUIRE(engine, WEFT_ERROR_ARGUMENT, "the engine is NULL");
  WEFT_REQUIRE(bytes < PTRDIFF_MAX, WEFT_ERROR_MEMORY, "out of memory: %zu bytes were needed", bytes);
  return engine->backend->allocate(engine->device, bytes, out_memory);
}

void weft_engine_release(weft_engine_t *engine, void *memory) {
  if (engine && memory) engine->backend->release(engine->device, memory);
}

weft_status_t weft_session_copy(weft_session_t *session, void *to, const void *from, size_t bytes) {
  WEFT_REQUIRE_SESSION(session);
  WEFT_REQUIRE((to && from) || !bytes, WEFT_ERROR_ARGUMENT, "the memory is NULL");
  WEFT_TRY(weft_session_settle(session));
  return bytes ? session->engine->backend->copy(session->queue, to, from, bytes) : WEFT_OK;
}
