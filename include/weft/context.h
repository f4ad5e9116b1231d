/** What an application shares between its graphs: allocators, a log sink, custom ops and named
 * pointers. NULL is a valid context.
 */
#ifndef WEFT_CONTEXT_H
#define WEFT_CONTEXT_H

#include "weft/function_address.h"
#include "weft/status.h"

WEFT_BEGIN_DECLS

/**
 * Shared between threads once set up. It must outlive everything made with it. Its callbacks may run under a lock or
 * inside a stream capture, so they must call neither an engine, a session nor CUDA.
 */
typedef struct weft_context weft_context_t;

typedef enum weft_log_level {
  WEFT_LOG_NOTICE = 0,   /**< Something the user should know, such as a fall back to the CPU. */
  WEFT_LOG_PROGRESS = 1, /**< Where long work stands. Each message replaces the last. */
  WEFT_LOG_DEBUG = 2,    /**< Tuning times and rejected candidates. */
} weft_log_level_t;

enum { WEFT_GPU_ALIGNMENT = 256 };

/**
 * A source of memory for engines on a GPU. Any thread may call it, with that GPU current. Unlike the context's other
 * callbacks these may call CUDA, though no engine or session.
 */
typedef struct weft_gpu_allocator {
  void *user;
  /** Gives memory that is aligned to WEFT_GPU_ALIGNMENT and ready for use on any stream, or NULL if there is none. */
  void *(*allocate)(void *user, uint32_t device_index, size_t bytes);
  /** Need not wait: no work that uses the memory is in flight. */
  void (*release)(void *user, uint32_t device_index, void *memory);
} weft_gpu_allocator_t;

typedef struct weft_context_options {
  uint32_t struct_size; /**< Set by WEFT_CONTEXT_OPTIONS_INIT. */
  void *user;           /**< Passed to the callbacks, which any thread may call. */
  void (*log)(void *user, weft_log_level_t level, const char *message); /**< NULL: silence. */
  void *(*allocate)(void *user, size_t bytes); /**< Aligned as malloc's result is. NULL: malloc. */
  void (*release)(void *user, void *memory);   /**< Given with `allocate`. */
  weft_gpu_allocator_t device;                 /**< Zero: cudaMalloc. */
  weft_gpu_allocator_t pinned;                 /**< Mapped at the same address on the GPU. Zero: cudaHostAlloc. */
} weft_context_options_t;

#ifdef __cplusplus
#define WEFT_OPTIONS_INIT(type) \
  ([] {                         \
    type o{};                   \
    o.struct_size = sizeof o;   \
    return o;                   \
  }())
#else
#define WEFT_OPTIONS_INIT(type) \
  { .struct_size = sizeof(type) }
#endif

#define WEFT_CONTEXT_OPTIONS_INIT WEFT_OPTIONS_INIT(weft_context_options_t)

/**
 * @param options      NULL selects the defaults.
 * @param out_context  Free with weft_context_destroy(). NULL on failure.
 */
WEFT_API weft_status_t weft_context_create(const weft_context_options_t *options, weft_context_t **out_context);

/** Accepts NULL. */
WEFT_API void weft_context_destroy(weft_context_t *context);

/** Frees a string that a call gave its caller to free. Accepts NULL. */
WEFT_API void weft_string_free(char *string);

typedef void weft_callback_t(void *user);

typedef enum weft_binding_kind {
  WEFT_BINDING_HOST_BUFFER = 1,
  WEFT_BINDING_DEVICE_BUFFER = 2,
  WEFT_BINDING_PEER_BUFFER = 3,
  WEFT_BINDING_FUNCTION = 4,
  WEFT_BINDING_EVENT = 5,
  WEFT_BINDING_CALLBACK = 6,
} weft_binding_kind_t;

/** What a name in a graph stands for in this process. A use of another kind, or of more bytes, stays unbound.
 */
typedef struct weft_binding {
  weft_binding_kind_t kind;
  void *address;             /**< The buffer, function or event; or a callback's `user`. */
  size_t bytes;              /**< Of a buffer. */
  weft_callback_t *callback; /**< For a host call. */
} weft_binding_t;

/**
 * Binds a name for the graphs that are built or loaded afterwards. Part of setting a context up, so not thread-safe. A
 * graph with an unbound name can be read, planned and saved, but no engine takes it.
 */
WEFT_API weft_status_t weft_context_bind(weft_context_t *context, const char *name, weft_binding_t binding);

/* A call goes through this, for the reason that weft/function_address.h gives. */
static inline weft_status_t weft_context_bind_in_caller(weft_context_t *context, const char *name,
                                                        weft_binding_t binding) {
  struct CUkern_st *kernel;
  if (binding.kind == WEFT_BINDING_FUNCTION && weft_caller_find_kernel(binding.address, &kernel))
    binding.address = kernel;
  return weft_context_bind(context, name, binding);
}
#define weft_context_bind(...) weft_context_bind_in_caller(__VA_ARGS__)

WEFT_END_DECLS
#endif
