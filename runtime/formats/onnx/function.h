// A model's own functions, and the frames in which their nodes take the attributes of one call.
#pragma once

#include "runtime/formats/onnx/reader.h"

typedef struct weft_onnx_function {
  const WeftOnnx__Function *message;
  weft_onnx_graph_t body;  // Its nodes and inputs.
  weft_table_t opsets, defaults;
} weft_onnx_function_t;

typedef struct weft_onnx_library {
  weft_onnx_reader_t *reader;
  struct weft_onnx_refusals *refusals;
  weft_table_t opsets;  // The model's, from a domain to its version.
  weft_table_t functions;
  size_t inlined_nodes, inlined_bytes;  // Over all calls so far.
} weft_onnx_library_t;

// One call of a function. The main graph has a frame with nothing but the library.
typedef struct weft_onnx_frame {
  weft_onnx_library_t *library;
  const weft_onnx_function_t *function;
  const struct weft_onnx_frame *caller;
  const char *name;
  weft_table_t attributes;
} weft_onnx_frame_t;

// ONNX's own domain has two spellings; this gives "" for both.
const char *weft_onnx_domain(const char *spelling);

// Its own name, or else that of its first output.
const char *weft_onnx_node_name(const weft_onnx_node_t *node);

// Its operator's name, after its domain and a dot unless that is ONNX's own. NULL when out of memory.
const char *weft_onnx_full_name(weft_pool_t *pool, const weft_onnx_node_t *node);

// That name, if the context has a custom op of it. Otherwise NULL.
const char *weft_onnx_custom_op(weft_onnx_reader_t *reader, const weft_onnx_node_t *node);

weft_status_t weft_onnx_library_start(weft_onnx_reader_t *reader, const weft_onnx_model_t *model,
                                      weft_onnx_library_t *out_library);

// The function that a node calls, or NULL. A custom op of its name comes first.
const weft_onnx_function_t *weft_onnx_find_function(const weft_onnx_library_t *library, const weft_onnx_node_t *node);

// Starts the frame of a node that calls `function`. Refuses recursion.
weft_status_t weft_onnx_frame_enter(const weft_onnx_frame_t *caller, const weft_onnx_node_t *node,
                                    const weft_onnx_function_t *function, weft_onnx_frame_t **out_frame);

// The node as it is in this call: named after it, and with the attributes that it refers to.
weft_status_t weft_onnx_frame_resolve(const weft_onnx_frame_t *frame, const weft_onnx_node_t *node,
                                      const weft_onnx_node_t **out_node);

// A name within a function, after that of its call. Running out of memory shows in the reader's pool.
const char *weft_onnx_frame_name(const weft_onnx_frame_t *frame, const char *name);

// The version of a node's domain; 0 if neither the function nor the model names one.
int64_t weft_onnx_frame_opset(const weft_onnx_frame_t *frame, const weft_onnx_node_t *node);
