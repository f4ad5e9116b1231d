// Creating a context, and sending messages to its log sink.
#include "runtime/base/context.h"

#include <stdarg.h>
#include <stdio.h>

#include "runtime/base/memory.h"

weft_status_t weft_context_create(const weft_context_options_t *options, weft_context_t **out_context) {
  WEFT_REQUIRE(out_context, WEFT_ERROR_ARGUMENT, "out_context is NULL");
  *out_context = NULL;
  weft_context_t context = {0};
  WEFT_TRY(weft_read_options(options, sizeof context.options, &context.options));
  WEFT_REQUIRE(!context.options.allocate == !context.options.release, WEFT_ERROR_ARGUMENT,
               "a context needs both allocate and release, or neither");
  WEFT_REQUIRE(!context.options.device.allocate == !context.options.device.release, WEFT_ERROR_ARGUMENT,
               "a device allocator needs both allocate and release, or neither");
  WEFT_REQUIRE(!context.options.pinned.allocate == !context.options.pinned.release, WEFT_ERROR_ARGUMENT,
               "a pinned allocator needs both allocate and release, or neither");
  WEFT_CHECK_MEMORY(*out_context = weft_allocate(&context, 1, sizeof context));
  (*out_context)->options = context.options;
  atomic_init(&(*out_context)->references, 1);
  (*out_context)->pool.context = *out_context;
  (*out_context)->bindings.pool = (*out_context)->ops.pool = &(*out_context)->pool;
  return WEFT_OK;
}

void weft_context_retain(const weft_context_t *context) {
  if (context) atomic_fetch_add(&((weft_context_t *)context)->references, 1);
}

void weft_context_destroy(weft_context_t *context) {
  if (!context || atomic_fetch_sub(&context->references, 1) > 1) return;
  weft_pool_clear(&context->pool);
  weft_release(context, context);
}

#undef weft_context_bind
weft_status_t weft_context_bind(weft_context_t *context, const char *name, weft_binding_t binding) {
  WEFT_REQUIRE(context && name, WEFT_ERROR_ARGUMENT, "binding needs a context and a name");
  WEFT_REQUIRE(binding.kind >= WEFT_BINDING_HOST_BUFFER && binding.kind <= WEFT_BINDING_CALLBACK, WEFT_ERROR_ARGUMENT,
               "the binding of \"%s\" has no kind", name);
  weft_binding_t *copy = weft_pool_copy(&context->pool, &binding, 1, sizeof binding);
  WEFT_CHECK_MEMORY(copy && weft_table_put_string(&context->bindings, name, copy));
  return WEFT_OK;
}

weft_binding_t weft_context_resolve(const weft_context_t *context, const char *name, weft_binding_t given) {
  if (given.address || given.callback || !context || !name) return given;
  const weft_binding_t *bound = weft_table_get_string(&context->bindings, name);
  return bound && bound->kind == given.kind && bound->bytes >= given.bytes ? *bound : given;
}

void weft_log(const weft_context_t *context, weft_log_level_t level, const char *format, ...) {
  if (!context || !context->options.log) return;
  char text[WEFT_MESSAGE_BYTES];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  context->options.log(context->options.user, level, text);
}
