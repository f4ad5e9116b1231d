// The names of one ONNX graph, subgraph or function call, and the order in which to import the nodes behind some of
// them.
#pragma once

#include "runtime/formats/onnx/function.h"

typedef struct weft_onnx_scope weft_onnx_scope_t;
typedef WEFT_LIST(const char *) weft_onnx_names_t;

typedef struct weft_onnx_vertex {
  const weft_onnx_node_t *node;
  const weft_onnx_function_t *function;  // What it calls, if that is the model's own.
  WEFT_LIST(weft_onnx_scope_t *) inner;  // The body of that, or else its subgraphs.
  weft_onnx_names_t captures;            // What its subgraphs read from this scope.
  bool is_reached;                       // The import has come to it.
  size_t pass;                           // The last walk that reached it.
  size_t next_read;                      // How far that walk has come; past the last read once it is done.
} weft_onnx_vertex_t;

// A value's form has a bit for each of these that it is.
enum { WEFT_ONNX_TENSOR = 0, WEFT_ONNX_SEQUENCE = 1, WEFT_ONNX_OPTIONAL = 2 };

// What a name stands for: a node's output, an initialiser, or else an input or a value of an outer scope.
typedef struct weft_onnx_binding {
  weft_onnx_vertex_t *producer;
  const weft_onnx_tensor_t *initializer;
  bool is_sparse, needed;
  uint8_t form;
  bool is_data, is_refused;  // It is computed from an input; it depends on what weft cannot import.
  weft_value_t value;        // WEFT_NONE until imported.
} weft_onnx_binding_t;

struct weft_onnx_scope {
  const weft_onnx_frame_t *frame;
  const weft_onnx_graph_t *graph;
  const char *attribute;  // What holds it, if it is a subgraph. Only a subgraph sees outer names.
  int depth;              // How many subgraphs it lies in.

  weft_pool_t *pool;
  weft_table_t bindings;
  weft_onnx_vertex_t *vertices;  // One for each node.
  WEFT_LIST(weft_onnx_vertex_t *) order;
  weft_onnx_names_t outputs, captures;
};

// Indexes the scope, whose first four fields the caller has filled, and all that lie in it. Marks what the named values
// need, and lists those nodes in `order`: the file's, as far as that is legal. With no names, they are the graph's
// outputs.
weft_status_t weft_onnx_scope_open(weft_onnx_scope_t *scope, const char *const *names, size_t count);

// NULL for an unknown name, and for the empty one that stands for an input or output left out.
static inline weft_onnx_binding_t *weft_onnx_lookup(const weft_onnx_scope_t *scope, const char *name) {
  return weft_table_get_string(&scope->bindings, name);
}

// A node reads its inputs and then its captures. NULL past the last.
const char *weft_onnx_vertex_read(const weft_onnx_vertex_t *vertex, size_t index);
