// Saying all that keeps a model from being imported, and what its user can do. The import goes on past a refused node,
// whose outputs come from a stand-in that nothing can compile.
#pragma once

#include "runtime/formats/onnx/scope.h"

typedef struct weft_onnx_refusal {
  const char *subject;  // An operator, or "input", "initialiser" or "output".
  const char *story;    // Of the first.
  size_t count;
} weft_onnx_refusal_t;

typedef struct weft_onnx_refusals {
  WEFT_LIST(weft_onnx_refusal_t *) list;
  weft_table_t by_subject;
  size_t fault_count;  // Of refusals and errors together.
  // The first error of another kind. It is told only if nothing is refused, as it may follow from that.
  weft_status_t error_status;
  const char *error;
} weft_onnx_refusals_t;

// These fail with the reason, which for an operator that weft lacks may be no more than the node's name.
weft_status_t weft_onnx_check_opset(const weft_onnx_frame_t *frame, const weft_onnx_node_t *node);
weft_status_t weft_onnx_lacks_operator(const weft_onnx_node_t *node);

// Notes that a node failed with `status` and the thread's message, clears the graph's errors, and binds its outputs.
weft_status_t weft_onnx_refuse_node(const weft_onnx_scope_t *scope, const weft_onnx_vertex_t *vertex,
                                    weft_graph_t *graph, weft_status_t status);

// Likewise for an input, an initialiser or an output that is not supported. It is bound if it has no value yet.
weft_status_t weft_onnx_refuse_value(const weft_onnx_scope_t *scope, const char *subject, const char *name,
                                     weft_graph_t *graph);

// After a node is imported or refused: passes on what its inputs depend on. `has_failed` if it or one within it did.
void weft_onnx_trace_node(const weft_onnx_scope_t *scope, const weft_onnx_vertex_t *vertex, bool has_failed);

// Once the main scope is imported: WEFT_OK, or the whole story as the thread's message.
weft_status_t weft_onnx_report(const weft_onnx_scope_t *scope);
