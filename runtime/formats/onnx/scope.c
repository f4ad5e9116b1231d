// Indexing a graph's names, and walking back from its outputs. Only nesting recurses, and that is bounded.
#include "runtime/formats/onnx/scope.h"

#include "runtime/ir/build/region.h"

enum { MARKING = 1, ORDERING = 2 };

const char *weft_onnx_vertex_read(const weft_onnx_vertex_t *vertex, size_t index) {
  if (index < vertex->node->n_input) return vertex->node->input[index];
  index -= vertex->node->n_input;
  return index < vertex->captures.count ? vertex->captures.items[index] : NULL;
}

// Short, so that the cause still fits in the message at any depth.
static weft_status_t blame(weft_status_t status, const weft_onnx_node_t *node) {
  if (status == WEFT_OK) return WEFT_OK;
  return weft_fail(status, "%.16s \"%.36s\": %s", node->op_type, weft_onnx_node_name(node), weft_last_error());
}

// Names

static weft_status_t define(weft_onnx_scope_t *scope, const char *name, weft_onnx_binding_t binding) {
  if (!*name) return WEFT_OK;
  WEFT_REQUIRE(!weft_onnx_lookup(scope, name), WEFT_ERROR_FORMAT, "the value \"%s\" is defined twice", name);
  weft_onnx_binding_t *copy = weft_pool_copy(scope->pool, &binding, 1, sizeof binding);
  return copy && weft_table_put_string(&scope->bindings, name, copy) ? WEFT_OK : WEFT_ERROR_MEMORY;
}

static weft_status_t define_leaves(weft_onnx_scope_t *scope) {
  const weft_onnx_graph_t *graph = scope->graph;
  for (size_t i = 0; i < graph->n_initializer; i++) {
    const weft_onnx_tensor_t *tensor = graph->initializer[i];
    WEFT_TRY(define(scope, tensor->name, (weft_onnx_binding_t){.initializer = tensor}));
  }
  for (size_t i = 0; i < graph->n_sparse_initializer; i++) {
    const weft_onnx_tensor_t *values = graph->sparse_initializer[i]->values;
    if (values) WEFT_TRY(define(scope, values->name, (weft_onnx_binding_t){.initializer = values, .is_sparse = true}));
  }
  for (size_t i = 0; i < graph->n_input; i++) {
    const char *name = graph->input[i]->name;
    WEFT_REQUIRE(*name, WEFT_ERROR_FORMAT, "input %zu has no name", i);
    const weft_onnx_binding_t *known = weft_onnx_lookup(scope, name);
    if (!known || !known->initializer) WEFT_TRY(define(scope, name, (weft_onnx_binding_t){0}));
  }
  return WEFT_OK;
}

static weft_status_t define_nodes(weft_onnx_scope_t *scope) {
  WEFT_CHECK_MEMORY(scope->vertices = WEFT_NEW(scope->pool, weft_onnx_vertex_t, scope->graph->n_node));
  for (size_t i = 0; i < scope->graph->n_node; i++) {
    weft_onnx_vertex_t *vertex = &scope->vertices[i];
    WEFT_TRY(weft_onnx_frame_resolve(scope->frame, scope->graph->node[i], &vertex->node));
    for (size_t j = 0; j < vertex->node->n_output; j++)
      WEFT_TRY(define(scope, vertex->node->output[j], (weft_onnx_binding_t){.producer = vertex}));
  }
  return WEFT_OK;
}

// A subgraph captures a name that it does not define. Any other scope gives NULL for it.
static weft_status_t need(weft_onnx_scope_t *scope, const char *name, weft_onnx_binding_t **out_binding) {
  if (scope->attribute && *name && !weft_onnx_lookup(scope, name)) {
    WEFT_TRY(define(scope, name, (weft_onnx_binding_t){0}));
    WEFT_CHECK_MEMORY(WEFT_PUSH(scope->pool, scope->captures, name));
  }
  weft_onnx_binding_t *binding = *out_binding = weft_onnx_lookup(scope, name);
  if (!binding) return WEFT_OK;
  WEFT_REQUIRE(!binding->is_sparse, WEFT_ERROR_UNSUPPORTED, "initialiser \"%s\" is sparse; store it as a dense tensor",
               name);
  binding->needed = true;
  return WEFT_OK;
}

// Inner scopes

static weft_status_t open_inner(const weft_onnx_scope_t *scope, weft_onnx_vertex_t *vertex,
                                const weft_onnx_scope_t *start, const weft_onnx_names_t *outputs) {
  weft_onnx_scope_t *inner = weft_pool_copy(scope->pool, start, 1, sizeof *start);
  WEFT_CHECK_MEMORY(inner && WEFT_PUSH(scope->pool, vertex->inner, inner));
  WEFT_TRY(weft_onnx_scope_open(inner, outputs->items, outputs->count));
  for (size_t i = 0; i < inner->captures.count; i++)
    WEFT_CHECK_MEMORY(WEFT_PUSH(scope->pool, vertex->captures, inner->captures.items[i]));
  return WEFT_OK;
}

static weft_status_t open_subgraphs(const weft_onnx_scope_t *scope, weft_onnx_vertex_t *vertex) {
  for (size_t i = 0; i < vertex->node->n_attribute; i++) {
    const weft_onnx_attribute_t *attribute = vertex->node->attribute[i];
    if (attribute->type != WEFT_ONNX_KIND(GRAPH)) continue;
    WEFT_REQUIRE(scope->depth < WEFT_MAX_NESTING, WEFT_ERROR_UNSUPPORTED, "graphs nest more than %d deep",
                 WEFT_MAX_NESTING);
    ProtobufCMessage *graph;
    WEFT_TRY(weft_onnx_unpack(scope->frame->library->reader, &weft_onnx__graph__descriptor,
                              (weft_bytes_t){attribute->g.data, attribute->g.len}, &graph));
    WEFT_REQUIRE(graph, WEFT_ERROR_FORMAT, "its attribute \"%s\" is damaged", attribute->name);
    weft_onnx_scope_t start = {.frame = scope->frame,
                               .graph = (const weft_onnx_graph_t *)graph,
                               .attribute = attribute->name,
                               .depth = scope->depth + 1};
    WEFT_TRY(open_inner(scope, vertex, &start, &(weft_onnx_names_t){0}));
  }
  return WEFT_OK;
}

// Comes once it is known which of the call's outputs are needed.
static weft_status_t open_function(const weft_onnx_scope_t *scope, weft_onnx_vertex_t *vertex) {
  weft_onnx_frame_t *frame;
  WEFT_TRY(weft_onnx_frame_enter(scope->frame, vertex->node, vertex->function, &frame));
  weft_onnx_names_t outputs = {0};
  for (size_t i = 0; i < vertex->node->n_output; i++) {
    const weft_onnx_binding_t *binding = weft_onnx_lookup(scope, vertex->node->output[i]);
    if (binding && binding->needed)
      WEFT_CHECK_MEMORY(WEFT_PUSH(scope->pool, outputs, vertex->function->message->output[i]));
  }
  weft_onnx_scope_t start = {.frame = frame, .graph = &vertex->function->body, .depth = scope->depth};
  return open_inner(scope, vertex, &start, &outputs);
}

// The walk

typedef struct walk {
  weft_onnx_scope_t *scope;
  size_t pass;
  WEFT_LIST(weft_onnx_vertex_t *) stack;
} walk_t;

static weft_status_t enter(walk_t *walk, weft_onnx_vertex_t *vertex) {
  if (!vertex) return WEFT_OK;
  const weft_onnx_node_t *node = vertex->node;
  if (vertex->pass == walk->pass) {
    WEFT_REQUIRE(vertex->next_read > node->n_input + vertex->captures.count, WEFT_ERROR_GRAPH,
                 "%s \"%s\" depends on its own output", node->op_type, weft_onnx_node_name(node));
    return WEFT_OK;
  }
  vertex->pass = walk->pass;
  vertex->next_read = 0;
  WEFT_CHECK_MEMORY(WEFT_PUSH(walk->scope->pool, walk->stack, vertex));
  if (walk->pass == ORDERING) return vertex->function ? blame(open_function(walk->scope, vertex), node) : WEFT_OK;
  vertex->function = weft_onnx_find_function(walk->scope->frame->library, node);
  return vertex->function ? WEFT_OK : blame(open_subgraphs(walk->scope, vertex), node);
}

// Depth first, so that a node is left after all that it reads.
static weft_status_t visit(walk_t *walk, weft_onnx_vertex_t *start) {
  weft_onnx_scope_t *scope = walk->scope;
  WEFT_TRY(enter(walk, start));
  while (walk->stack.count) {
    weft_onnx_vertex_t *vertex = walk->stack.items[walk->stack.count - 1];
    const char *name = weft_onnx_vertex_read(vertex, vertex->next_read++);
    if (!name) {
      walk->stack.count--;
      if (walk->pass == ORDERING) WEFT_CHECK_MEMORY(WEFT_PUSH(scope->pool, scope->order, vertex));
    } else if (*name) {
      weft_onnx_binding_t *binding;
      WEFT_TRY(need(scope, name, &binding));
      WEFT_REQUIRE(binding, WEFT_ERROR_GRAPH, "%s \"%s\": nothing defines its input \"%s\"", vertex->node->op_type,
                   weft_onnx_node_name(vertex->node), name);
      WEFT_TRY(enter(walk, binding->producer));
    }
  }
  return WEFT_OK;
}

weft_status_t weft_onnx_scope_open(weft_onnx_scope_t *scope, const char *const *names, size_t count) {
  scope->pool = scope->bindings.pool = &scope->frame->library->reader->pool;
  WEFT_TRY(define_leaves(scope));
  WEFT_TRY(define_nodes(scope));
  walk_t walk = {.scope = scope, .pass = MARKING};
  for (size_t i = 0; i < (count ? count : scope->graph->n_output); i++) {
    const char *name = count ? names[i] : scope->graph->output[i]->name;
    weft_onnx_binding_t *binding;
    WEFT_TRY(need(scope, name, &binding));
    WEFT_REQUIRE(binding, WEFT_ERROR_GRAPH, "the model has no value \"%s\" to give as an output", name);
    WEFT_CHECK_MEMORY(WEFT_PUSH(scope->pool, scope->outputs, name));
    WEFT_TRY(visit(&walk, binding->producer));
  }
  walk.pass = ORDERING;
  for (size_t i = 0; i < scope->graph->n_node; i++) {
    if (scope->vertices[i].pass == MARKING) WEFT_TRY(visit(&walk, &scope->vertices[i]));
  }
  return scope->pool->failed ? WEFT_ERROR_MEMORY : WEFT_OK;
}
