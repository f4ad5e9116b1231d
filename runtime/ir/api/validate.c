// Finding every fault of a user's graph at once.
#include "runtime/ir/api/boundary.h"
#include "runtime/ir/graph/builtin.h"
#include "runtime/ir/graph/dependencies.h"

typedef struct validation {
  const weft_graph_t *graph;
  weft_pool_t pool;
  void (*report)(void *user, const char *fault);
  void *user;
  weft_text_t summary;
  size_t fault_count;
} validation_t;

// Reports the thread's message.
static void add_fault(validation_t *self) {
  if (self->summary.length < WEFT_MESSAGE_BYTES) {
    weft_text_append(&self->summary, "%s%s", self->fault_count ? "; " : "", weft_last_error());
  }
  self->fault_count++;
  if (self->report) self->report(self->user, weft_last_error());
}

#define FAULT(self, ...) (weft_set_error(__VA_ARGS__), add_fault(self))

// Every node that the order lacks has a predecessor that it lacks too, so walking back finds a cycle, either a new one
// or one that an earlier walk has met.
static weft_status_t check_cycles(validation_t *self) {
  const weft_graph_t *graph = self->graph;
  weft_dependencies_t dependencies;
  WEFT_TRY(weft_dependencies_find(graph, &self->pool, &dependencies));
  if (dependencies.order_count == graph->nodes.count) return WEFT_OK;
  weft_node_t *walks = WEFT_NEW(&self->pool, weft_node_t, graph->nodes.count + 1);  // Which walk met each node.
  weft_node_t *next = WEFT_NEW(&self->pool, weft_node_t, graph->nodes.count + 1);
  WEFT_CHECK_MEMORY(walks && next);
  for (size_t i = 0; i < dependencies.order_count; i++) walks[dependencies.order[i]] = WEFT_INVALID;
  for (weft_node_t start = 1; start <= graph->nodes.count; start++) {
    weft_node_t id = start;
    while (!walks[id]) {
      walks[id] = start;
      const weft_node_t *predecessor = weft_adjacent(&dependencies.predecessors, id);
      while (walks[*predecessor] == WEFT_INVALID) predecessor++;
      next[*predecessor] = id;
      id = *predecessor;
    }
    if (walks[id] != start) continue;
    weft_text_t cycle = {.pool = &self->pool};
    for (weft_node_t member = next[id]; member != id; member = next[member]) {
      weft_text_append(&cycle, " -> %s", weft_node_label(weft_graph_node(graph, member)).text);
    }
    weft_label_t first = weft_node_label(weft_graph_node(graph, id));
    FAULT(self, "a cycle: %s%s -> %s", first.text, weft_text_string(&cycle), first.text);
  }
  return WEFT_OK;
}

bool *weft_find_uninitialized(const weft_graph_t *graph, weft_pool_t *pool) {
  bool *is_uninitialized = WEFT_NEW(pool, bool, graph->values.count + 1);
  bool *is_initialized = WEFT_NEW(pool, bool, graph->values.count + 1);
  if (!is_uninitialized || !is_initialized) return NULL;
  for (size_t n = 0; n < graph->nodes.count; n++) {
    const weft_ir_node_t *node = graph->nodes.items[n];
    for (uint32_t i = 0; i < node->input_count; i++) {
      const weft_ir_value_t *input = node->inputs[i];
      if (!input || input->kind != WEFT_VALUE_BUFFER || weft_use_of(node, i) == WEFT_USE_WRITE) continue;
      is_initialized[input->id] |= node->op == &weft_op_init;
      is_uninitialized[input->id] |= !is_initialized[input->id];
    }
  }
  for (size_t i = 0; i < graph->outputs.count; i++) {
    const weft_ir_value_t *output = graph->outputs.items[i].value;
    is_uninitialized[output->id] |= output->kind == WEFT_VALUE_BUFFER && !is_initialized[output->id];
  }
  return is_uninitialized;
}

// With no input declared, the uninitialised values are the inputs, but an output alone does not make one.
static weft_status_t check_dependencies(validation_t *self) {
  const weft_graph_t *graph = self->graph;
  bool *is_uninitialized = weft_find_uninitialized(graph, &self->pool);
  WEFT_CHECK_MEMORY(is_uninitialized);
  for (size_t n = 0; n < graph->nodes.count; n++) {
    const weft_ir_node_t *node = graph->nodes.items[n];
    for (uint32_t i = 0; i < node->input_count; i++) {
      if (!node->inputs[i] || !is_uninitialized[node->inputs[i]->id]) continue;
      is_uninitialized[node->inputs[i]->id] = false;
      if (!graph->inputs.count) continue;
      FAULT(self, "%s: uses %s, which is neither a declared input nor initialised", weft_node_label(node).text,
            weft_value_label(node->inputs[i]).text);
    }
  }
  for (const weft_port_t *port = graph->outputs.items;
       graph->outputs.count && port < graph->outputs.items + graph->outputs.count; port++) {
    if (is_uninitialized[port->value->id]) FAULT(self, "output \"%s\": is neither written nor initialised", port->name);
  }
  return WEFT_OK;
}

static weft_status_t check_outputs(validation_t *self) {
  const weft_graph_t *graph = self->graph;
  const char **names = WEFT_NEW(&self->pool, const char *, graph->values.count + 1);
  WEFT_CHECK_MEMORY(names);
  for (size_t i = 0; i < graph->outputs.count; i++) {
    const char *name = graph->outputs.items[i].name;
    const weft_ir_value_t *value = graph->outputs.items[i].value;
    if (names[value->id])
      FAULT(self, "output \"%s\": %s is output \"%s\" already", name, weft_value_label(value).text, names[value->id]);
    names[value->id] = name;
    if (value->consumer) {
      FAULT(self, "output \"%s\": %s is consumed by %s", name, weft_value_label(value).text,
            weft_node_label(weft_graph_node(graph, value->consumer)).text);
    }
    if (value->memory == WEFT_MEMORY_HOST || value->memory == WEFT_MEMORY_PEER) {
      FAULT(self, "output \"%s\": is not on the engine's device", name);
    }
  }
  return WEFT_OK;
}

static weft_status_t check_updates(validation_t *self) {
  const weft_graph_t *graph = self->graph;
  if (!graph->states.count) return WEFT_OK;
  const weft_ir_node_t **updates = WEFT_NEW(&self->pool, const weft_ir_node_t *, graph->values.count + 1);
  WEFT_CHECK_MEMORY(updates);
  for (size_t n = 0; n < graph->nodes.count; n++) {
    const weft_ir_node_t *node = graph->nodes.items[n];
    if (node->op != &weft_op_update_state) continue;
    const weft_ir_value_t *state = node->inputs[WEFT_UPDATE_STATE];
    if (updates[state->id]) {
      FAULT(self, "%s: state %s is updated by %s already", weft_node_label(node).text, weft_value_label(state).text,
            weft_node_label(updates[state->id]).text);
    }
    updates[state->id] = node;
  }
  return WEFT_OK;
}

static weft_status_t validate(validation_t *self) {
  for (size_t i = 0; i < weft_graph_error_count(self->graph); i++) FAULT(self, "%s", weft_graph_error(self->graph, i));
  WEFT_CHECK_MEMORY(weft_graph_status(self->graph) != WEFT_ERROR_MEMORY && !self->graph->pool.failed);
  if (weft_has_backward_edge(self->graph)) WEFT_TRY(check_cycles(self));
  WEFT_TRY(check_dependencies(self));
  WEFT_TRY(check_outputs(self));
  WEFT_TRY(check_updates(self));
  WEFT_CHECK_MEMORY(!self->pool.failed);
  if (!self->fault_count) return WEFT_OK;
  weft_status_t status = weft_graph_status(self->graph);
  return weft_fail(status == WEFT_OK ? WEFT_ERROR_GRAPH : status, "%s", weft_text_string(&self->summary));
}

weft_status_t weft_graph_validate(const weft_graph_t *graph, void (*report)(void *user, const char *fault),
                                  void *user) {
  if (!graph) return weft_graph_report(graph);
  validation_t self = {.graph = graph, .pool.context = graph->pool.context, .report = report, .user = user};
  self.summary.pool = &self.pool;
  weft_status_t status = validate(&self);
  weft_pool_clear(&self.pool);
  return status;
}
