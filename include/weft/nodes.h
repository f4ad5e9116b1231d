/**
 * The node kinds of a CUDA graph, which mix freely with tensor ops. Each becomes its native node type, and none is ever
 * pruned or fused. These calls fail as weft/graph.h describes.
 *
 * A callback, function or event has a name, which a saved graph keeps in its place. Where the pointer itself is NULL,
 * it is what weft_context_bind() has under that name.
 */
#ifndef WEFT_NODES_H
#define WEFT_NODES_H

#include "weft/buffers.h"
#include "weft/function_address.h"

WEFT_BEGIN_DECLS

/** The product of the factors, which are sizes or symbols, over the divisor, rounded up. A 0 in either counts as 1. */
typedef struct weft_extent {
  int64_t factors[4];
  int64_t divisor;
} weft_extent_t;

typedef enum weft_argument_kind {
  WEFT_ARGUMENT_READ = 1,   /**< A pointer to `value`. */
  WEFT_ARGUMENT_WRITE = 2,  /**< A pointer to `buffer`, whose old contents the node does not read. */
  WEFT_ARGUMENT_UPDATE = 3, /**< A pointer to `buffer`, which the node reads and writes. */
  WEFT_ARGUMENT_SCALAR = 4, /**< `value` itself, of rank 0: a literal, or an input to change at any launch. */
  WEFT_ARGUMENT_INT = 5,    /**< `extent` as an int. */
  WEFT_ARGUMENT_LONG = 6,   /**< `extent` as a long long. */
} weft_argument_kind_t;

/** A pointer is to dense row-major elements of the declared type, whatever the engine's precision. */
typedef struct weft_argument {
  weft_argument_kind_t kind;
  weft_value_t value;
  weft_buffer_t buffer;
  weft_extent_t extent;
} weft_argument_t;

typedef enum weft_code {
  WEFT_CODE_SOURCE = 0, /**< CUDA C++ for NVRTC, in which the entry is extern "C". */
  WEFT_CODE_PTX = 1,
  WEFT_CODE_CUBIN = 2,
  WEFT_CODE_FUNCTION = 3, /**< The address of a __global__ function, or a cudaKernel_t. */
} weft_code_t;

typedef struct weft_kernel_spec {
  uint32_t struct_size; /**< Set by WEFT_KERNEL_SPEC_INIT. */
  weft_code_t form;
  const char *entry; /**< The kernel's name. */
  const void *code;  /**< Copied, unless it is a function. */
  size_t code_bytes; /**< 0: `code` is a string. */
  weft_extent_t grid[3];
  uint32_t block[3]; /**< A 0 counts as 1. */
  uint32_t shared_bytes;
  const weft_argument_t *arguments;
  size_t argument_count;
} weft_kernel_spec_t;

#define WEFT_KERNEL_SPEC_INIT WEFT_OPTIONS_INIT(weft_kernel_spec_t)

/** The application's own kernel. The CPU refuses it. A grid with an empty dimension launches nothing. */
WEFT_API weft_node_t weft_kernel(weft_graph_t *graph, const weft_kernel_spec_t *spec);

/* A call goes through this, for the reason that weft/function_address.h gives. */
static inline weft_node_t weft_kernel_in_caller(weft_graph_t *graph, const weft_kernel_spec_t *spec) {
  struct CUkern_st *kernel;
  weft_kernel_spec_t resolved;
  if (!spec || spec->struct_size != sizeof *spec || spec->form != WEFT_CODE_FUNCTION ||
      !weft_caller_find_kernel(spec->code, &kernel))
    return weft_kernel(graph, spec);
  resolved = *spec;
  resolved.code = kernel;
  return weft_kernel(graph, &resolved);
}
#define weft_kernel(...) weft_kernel_in_caller(__VA_ARGS__)

/** Copies a whole value over a buffer of as many bytes. Where the two lie decides the direction. */
WEFT_API weft_node_t weft_memcpy(weft_graph_t *graph, weft_buffer_t to, weft_value_t from);

/** Copies some bytes, and keeps the rest of the buffer. */
WEFT_API weft_node_t weft_memcpy_range(weft_graph_t *graph, weft_buffer_t to, size_t to_offset, weft_value_t from,
                                       size_t from_offset, size_t bytes);

/** Sets every byte of a buffer, or some. */
WEFT_API weft_node_t weft_memset(weft_graph_t *graph, weft_buffer_t buffer, uint8_t byte);
WEFT_API weft_node_t weft_memset_range(weft_graph_t *graph, weft_buffer_t buffer, size_t offset, size_t bytes,
                                       uint8_t byte);

/** This is cudaEvent_t, spelt so that no CUDA header is needed. */
typedef struct CUevent_st *weft_event_t;

/**
 * Records an event, or waits for one; weft_graph_add_edge() says when. A wait follows the graph's last record of the
 * same name by itself, and such a pair needs no event from the application.
 */
WEFT_API weft_node_t weft_event_record(weft_graph_t *graph, const char *name, weft_event_t event);
WEFT_API weft_node_t weft_event_wait(weft_graph_t *graph, const char *name, weft_event_t event);

/**
 * Calls a function on the host, which must not call CUDA or weft.
 *
 * @param arguments  What it reads, writes and updates. They order the node; the callback gets only `user`.
 */
WEFT_API weft_node_t weft_host_call(weft_graph_t *graph, const char *name, weft_callback_t *callback, void *user,
                                    const weft_argument_t *arguments, size_t argument_count);

/** An empty node that waits for the given ones, so that others can wait for it alone. */
WEFT_API weft_node_t weft_barrier(weft_graph_t *graph, const weft_node_t *nodes, size_t count);

/*
 * Graphs within graphs. The inner graph is copied. `inputs` has a value for each of its inputs, and `out_values`
 * receives one for each of its outputs; pass their lengths, which are checked.
 */

/** Adds the nodes of `other` themselves, so they fuse and share lanes with the rest. Names get `prefix`, if any. */
WEFT_API void weft_graph_inline(weft_graph_t *graph, const weft_graph_t *other, const char *prefix,
                                const weft_value_t *inputs, size_t input_count, weft_value_t *out_values,
                                size_t output_count);

/** A child graph node. CUDA allows no conditional inside it. */
WEFT_API weft_node_t weft_child(weft_graph_t *graph, const weft_graph_t *child, const weft_value_t *inputs,
                                size_t input_count, weft_value_t *out_values, size_t output_count);

/**
 * Runs one of two graphs, as one bool on the device decides. Both take all the inputs and give the same types. Neither
 * may hold a host call or an event.
 *
 * @param otherwise  May be NULL if there are no outputs.
 */
WEFT_API weft_node_t weft_if(weft_graph_t *graph, weft_value_t condition, const weft_graph_t *then,
                             const weft_graph_t *otherwise, const weft_value_t *inputs, size_t input_count,
                             weft_value_t *out_values, size_t output_count);

/**
 * Runs a graph for as long as one bool on the device holds. The body takes all the inputs. It gives the next condition,
 * then the next of the first `output_count` inputs, whose last values are the results. It may hold no host call or
 * event.
 */
WEFT_API weft_node_t weft_while(weft_graph_t *graph, weft_value_t condition, const weft_graph_t *body,
                                const weft_value_t *inputs, size_t input_count, weft_value_t *out_values,
                                size_t output_count);

/**
 * A loop whose turns are each compiled, so that what it carries may decide shapes. Every condition must be known once
 * the dimensions are bound. The body gives the next condition, then the next of the first `carried_count` inputs, then
 * any further results, which are stacked along a new first axis. It may hold only nodes that compute values.
 */
WEFT_API weft_node_t weft_unroll(weft_graph_t *graph, weft_value_t condition, const weft_graph_t *body,
                                 const weft_value_t *inputs, size_t input_count, size_t carried_count,
                                 weft_value_t *out_values, size_t output_count);

/** An inner graph of a child, if, while or unroll node; NULL past the last. */
WEFT_API const weft_graph_t *weft_node_region(const weft_graph_t *graph, weft_node_t node, size_t index);

/** A kernel node's source, PTX or cubin; NULL for any other node. */
WEFT_API const void *weft_node_code(const weft_graph_t *graph, weft_node_t node, size_t *out_bytes);

WEFT_END_DECLS
#endif
