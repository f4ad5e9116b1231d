/**
 * A session is one request in flight: its inputs, outputs and arena, and a native graph for each shape it has met. One
 * thread at a time, any thread, may use it. Every call leaves the caller's current CUDA device as it was.
 */
#ifndef WEFT_SESSION_H
#define WEFT_SESSION_H

#include "weft/plan.h"

WEFT_BEGIN_DECLS

typedef struct weft_session weft_session_t;

/** These are cudaStream_t and cudaGraph_t, spelt so that no CUDA header is needed. */
typedef struct CUstream_st *weft_stream_t;
typedef struct CUgraph_st *weft_native_graph_t;

/** @param out_session  Free with weft_session_destroy(). NULL on failure. */
WEFT_API weft_status_t weft_session_create(weft_engine_t *engine, weft_session_t **out_session);

/** Waits for work in flight. Accepts NULL. If the session has joined a graph that still lives, its memory stays. */
WEFT_API void weft_session_destroy(weft_session_t *session);

/**
 * Frees the destroyed sessions whose joined graphs have since ended, as creating or destroying any session also does.
 * Gives how many are left. Those still use their contexts' callbacks. Any thread may call it.
 */
WEFT_API size_t weft_collect(void);

typedef struct weft_input {
  const char *name;
  weft_tensor_t tensor; /**< For weft_session_infer(), in host memory. */
} weft_input_t;

/**
 * Answers a whole request: copies its inputs to the device, and runs. Read the outputs with weft_session_output(). It
 * fails, naming them, if any of the model's inputs is missing, unknown or given twice. After a failure there are no
 * outputs, so no request is ever answered from an earlier one's data.
 */
WEFT_API weft_status_t weft_session_infer(weft_session_t *session, const weft_input_t *inputs, size_t count);

/** A whole request that is answered in place. */
typedef struct weft_request {
  uint32_t struct_size;       /**< Set by WEFT_REQUEST_INIT. */
  const weft_input_t *inputs; /**< In any memory that weft_session_bind_input() takes. */
  size_t input_count;
  weft_stream_t stream; /**< As for weft_session_launch(). */
  /**
   * Optional. Called for each output once its type is known, to say where it goes: weft_type_bytes() of any memory that
   * weft_session_bind_output() takes, or NULL for the session's own. A failure ends the request.
   */
  weft_status_t (*place_output)(void *user, size_t index, const weft_type_t *type, void **out_data);
  void *user;
  uint64_t
      only_prepares; /**< Not 0: nothing is launched, so that the caller can time, profile or record the request. */
} weft_request_t;

#define WEFT_REQUEST_INIT WEFT_OPTIONS_INIT(weft_request_t)

/**
 * Checks a request as weft_session_infer() does, binds its inputs, prepares, binds its outputs and launches. Follow it
 * with weft_session_wait(), until which the memory must last. It replaces all earlier bindings, and its own stay.
 * An input that must lie in host memory, but is on the GPU, is read back: the call then waits for the stream, and
 * fails if that is being captured.
 */
WEFT_API weft_status_t weft_session_submit(weft_session_t *session, const weft_request_t *request);

/**
 * Copies a host tensor to the device, where it stays the input's value until it is set again; so to answer requests,
 * use weft_session_infer(). Waits for work in flight. A scalar that kernels take by value is patched into them. Fails,
 * changing nothing, if the name, type or shape is not what the graph declares.
 */
WEFT_API weft_status_t weft_session_set_input(weft_session_t *session, const char *name, const weft_tensor_t *tensor);

/**
 * Makes later launches read an input from the caller's memory: on the engine's GPU, pinned or pageable, at any
 * alignment. A new pointer rebuilds nothing, and this does not wait for work in flight. The memory must hold the input
 * from each launch until that ends, and may also be bound to an output.
 *
 * An input that decides a shape, or a scalar in a graph with kernel nodes, is set at once if it is in host memory. It
 * must be, unless the graph runs in stages: then it must hold the input from each prepare too.
 */
WEFT_API weft_status_t weft_session_bind_input(weft_session_t *session, const char *name, const weft_tensor_t *tensor);

/**
 * Makes later launches write an output to the caller's memory, of the same kinds. Pageable memory gets it during the
 * next wait. A launch fails if the output needs more than `bytes`, or overlaps another.
 *
 * @param data  NULL selects the session's own memory again.
 */
WEFT_API weft_status_t weft_session_bind_output(weft_session_t *session, size_t index, void *data, size_t bytes);

/**
 * Makes the session ready to launch with its inputs' shapes. A new shape is compiled and tuned here, which holds up
 * only the sessions that need to compile too. It captures a stream, during which CUDA lets no thread call
 * cudaDeviceSynchronize.
 *
 * Where sizes depend on the data, the graph runs in stages. This then runs all but the last, and prepares that one.
 */
WEFT_API weft_status_t weft_session_prepare(weft_session_t *session);

/**
 * Prepares a set of shapes ahead, and keeps it for the session's life. It is quickest with the kinds of memory that are
 * bound now. For a graph in stages, this sets the inputs and prepares, and keeps each plan that they take.
 *
 * @param inputs  One for each input, in order. Only an input that decides a shape needs its data.
 */
WEFT_API weft_status_t weft_session_add_bucket(weft_session_t *session, const weft_tensor_t *inputs);

/**
 * Finds the smallest bucket that is at least as large as these inputs in every dimension, for the caller to pad them
 * to.
 *
 * @param out_bucket  Its inputs, which belong to the session. NULL, with WEFT_ERROR_NO_BUCKET, if there is none.
 */
WEFT_API weft_status_t weft_session_find_bucket(const weft_session_t *session, const weft_tensor_t *inputs,
                                                const weft_tensor_t **out_bucket);

/** Belongs to the session. Grows only at the end. */
typedef struct {   // A tag would clash in C++ with the function weft_session_counters().
  uint64_t hits;   /**< Prepares that found their shapes ready, */
  uint64_t misses; /**< and those that did not. */
  uint64_t builds; /**< Of native graphs, for misses and for buckets. */
  uint64_t evictions;
} weft_session_counters_t;

WEFT_API const weft_session_counters_t *weft_session_counters(const weft_session_t *session);

/**
 * Starts a prepared session with one cudaGraphLaunch, after patching in any new pointers: no allocation or
 * compilation, and only a replacement of weights holds it up. With pageable memory bound, it first waits for the launch
 * before. On the CPU the work is done before this returns.
 *
 * A graph in stages first runs its earlier ones again, as a prepare does, unless one has just done so and no input is
 * bound. It cannot be captured.
 *
 * On a stream that is being captured, the launch joins that graph, with the pointers that are bound now. The session's
 * memory then lasts as long as the graph. A plan with a conditional, or pageable memory, is refused.
 *
 * @param stream  NULL selects the session's own; CUDA's default stream is cudaStreamLegacy. It must live until the next
 *                wait.
 */
WEFT_API weft_status_t weft_session_launch(weft_session_t *session, weft_stream_t stream);

/**
 * Blocks until the launches so far are done, and reports a fault that one of them met. If a value that weft narrowed
 * to fp16 was not finite, it first repeats the last launch on the CPU, to name the node for WEFT_ERROR_OVERFLOW.
 */
WEFT_API weft_status_t weft_session_wait(weft_session_t *session);

/** Prepares, launches and waits. */
WEFT_API weft_status_t weft_session_run(weft_session_t *session);

/** Launches a prepared session and waits. The time is that between two CUDA events, or the CPU's wall time.
 */
WEFT_API weft_status_t weft_session_time(weft_session_t *session, double *out_microseconds);

/**
 * Waits, then copies an output of the last launch to the host.
 *
 * @param out_tensor  Its data belongs to the session, and lasts until this output is read again.
 */
WEFT_API weft_status_t weft_session_output(weft_session_t *session, size_t index, weft_tensor_t *out_tensor);

/** Lasts as long as the session. NULL for NULL. */
WEFT_API weft_engine_t *weft_session_engine(const weft_session_t *session);

/** The prepared plan, which lasts until the next prepare. NULL if the session is not prepared. */
WEFT_API const weft_plan_t *weft_session_plan(const weft_session_t *session);

/**
 * The prepared native graph, which lasts until the next prepare, or until a scalar that a kernel in a region takes by
 * value changes. NULL on the CPU, or if not prepared.
 */
WEFT_API weft_native_graph_t weft_session_native_graph(const weft_session_t *session);

/**
 * How many stages the prepared session has: 1 unless sizes depend on the data, and 0 if it is not prepared. One in a
 * loop counts once. The plan, the native graph and a profile are those of the last.
 */
WEFT_API size_t weft_session_stage_count(const weft_session_t *session);

/** How many kernels the prepared native graphs of all stages hold. On the CPU, their plans' steps. */
WEFT_API size_t weft_session_kernel_count(const weft_session_t *session);

/** The device memory that the prepared plan uses: constants, arena, inputs and outputs. */
WEFT_API uint64_t weft_session_device_bytes(const weft_session_t *session);

WEFT_END_DECLS
#endif
