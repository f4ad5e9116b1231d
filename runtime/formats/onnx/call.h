// Translating one ONNX node into ops. The importer refuses a node if its translation leaves an attribute unread or a
// needed output unset, so no translation has to list what it cannot do.
#pragma once

#include "runtime/formats/onnx/scope.h"
#include "weft/ops.h"

typedef struct weft_onnx_call weft_onnx_call_t;

// The lists of attributes are names with spaces between them.
typedef struct weft_onnx_operator {
  const char *name;
  const char *op;       // The op that does the work.
  const char *passed;   // Attributes that the op takes as they are.
  const char *lifted;   // Lists of integers that newer opsets give as the second input, the third, and so on.
  const char *ignored;  // Attributes that cannot change the result.
  // Sets the outputs. NULL: weft_onnx_forward(). A failure of the builder need not be checked.
  weft_status_t (*translate)(weft_onnx_call_t *call);
} weft_onnx_operator_t;

struct weft_onnx_call {
  weft_onnx_reader_t *reader;
  weft_onnx_scope_t *scope;
  weft_graph_t *graph;
  const weft_onnx_vertex_t *vertex;
  const weft_onnx_node_t *node;
  const weft_onnx_operator_t *entry;
  int64_t opset;  // The version of the operator's domain.
  bool *read;     // For each of the node's attributes.

  // What weft_onnx_forward() builds from. A translation may change them first.
  const char *op;
  WEFT_LIST(weft_value_t) inputs;
  WEFT_LIST(weft_attribute_t) attributes;
  size_t forwarded_outputs;  // Starts as 1.

  weft_value_t *outputs;  // One for each of the node's, of which there is at least one.
};

// Imports a node whose inputs are imported, and binds its outputs. The caller fills the fields up to `opset`.
weft_status_t weft_onnx_translate(weft_onnx_call_t *call);

// Reading the node. An attribute of another kind counts as absent, and so stays unread.

const weft_onnx_attribute_t *weft_onnx_attribute(weft_onnx_call_t *call, const char *name, int kind);
int64_t weft_onnx_integer(weft_onnx_call_t *call, const char *name, int64_t fallback);
double weft_onnx_real(weft_onnx_call_t *call, const char *name, double fallback);
const char *weft_onnx_string(weft_onnx_call_t *call, const char *name, const char *fallback);

// WEFT_NONE for an input that is left out.
weft_value_t weft_onnx_input(const weft_onnx_call_t *call, size_t index);
bool weft_onnx_needs_output(const weft_onnx_call_t *call, size_t index);

// Building. Every node gets the ONNX node's name. Running out of memory shows in the reader's pool.

void weft_onnx_set_input(weft_onnx_call_t *call, size_t index, weft_value_t value);
void weft_onnx_set_attribute(weft_onnx_call_t *call, weft_attribute_t attribute);

// Sets one of the node's as it is. False for a tensor, a graph or a type.
bool weft_onnx_pass_attribute(weft_onnx_call_t *call, const weft_onnx_attribute_t *given);

static inline weft_attribute_t weft_onnx_integer_attribute(const char *name, int64_t value) {
  return (weft_attribute_t){.name = name, .kind = WEFT_ATTRIBUTE_INT, .as.integer = value};
}

// Adds one node of the call's op, inputs and attributes.
weft_status_t weft_onnx_forward(weft_onnx_call_t *call);

// Adds a node of one output, as a part of a composition. `attribute` may be NULL.
weft_value_t weft_onnx_apply(weft_onnx_call_t *call, const char *op, const weft_attribute_t *attribute,
                             const weft_value_t *inputs, size_t input_count);

#define WEFT_ONNX_APPLY(call, op, ...) \
  weft_onnx_apply(call, op, NULL, (weft_value_t[]){__VA_ARGS__}, WEFT_COUNT(((weft_value_t[]){__VA_ARGS__})))

// A scalar of the type that `like` turns out to have.
weft_value_t weft_onnx_number(weft_onnx_call_t *call, double value, weft_value_t like);
