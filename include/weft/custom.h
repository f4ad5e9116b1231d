/** The application's own ops, added to a graph by name like any other. */
#ifndef WEFT_CUSTOM_H
#define WEFT_CUSTOM_H

#include "weft/session.h"

WEFT_BEGIN_DECLS

/** One node's operands: dense, row-major, and in the types that the graph declares. */
typedef struct weft_custom_call {
  void *user;
  const weft_attribute_t *attributes;
  size_t attribute_count;
  const weft_tensor_t *inputs;
  size_t input_count;
  weft_tensor_t *outputs;
  size_t output_count;
} weft_custom_call_t;

/**
 * The op must be a function of its inputs and attributes, as unused or repeated nodes are removed.
 * Each callback returns NULL, or a message that says what is wrong. Any thread may call them, and they must not call an
 * engine or a session.
 */
typedef struct weft_custom_op {
  uint32_t struct_size; /**< Set by WEFT_CUSTOM_OP_INIT. */
  const char *name;
  void *user;

  /** Sets the outputs' types from the inputs', which have no unknown part. There is no data. */
  const char *(*infer)(const weft_custom_call_t *call);

  /** Computes on the host. NULL: the CPU refuses the op. */
  const char *(*reference)(const weft_custom_call_t *call);

  /**
   * Enqueues work on device memory. The stream is being captured, so this runs once for each native graph, and must
   * neither synchronise nor allocate. Inside a conditional it may enqueue only kernels, copies and memsets. NULL: a GPU
   * engine refuses the op.
   */
  const char *(*enqueue)(const weft_custom_call_t *call, weft_stream_t stream);
} weft_custom_op_t;

#define WEFT_CUSTOM_OP_INIT WEFT_OPTIONS_INIT(weft_custom_op_t)

/** Copies the description. Fails if the name is taken. Part of setting a context up, so not thread-safe. */
WEFT_API weft_status_t weft_context_register_op(weft_context_t *context, const weft_custom_op_t *op);

WEFT_END_DECLS
#endif
