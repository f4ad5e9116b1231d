// Building a graph again: cut down to what some of its values need, or with other values for some of its leaves.
#include "runtime/formats/keep.h"

#include "runtime/ir/api/edit.h"
#include "runtime/ir/graph/metadata.h"
#include "weft/gradient.h"

weft_status_t weft_graph_declare_outputs(weft_graph_t *graph, const char *const *names, const weft_value_t *values,
                                         size_t count) {
  WEFT_TRY(weft_graph_report(graph));
  bool *is_output = weft_allocate(graph->pool.context, graph->values.count + 1, sizeof *is_output);
  WEFT_CHECK_MEMORY(is_output);
  for (size_t i = 0; i < count; i++) {
    weft_value_t value = values[i];
    if (is_output[value]) {
      weft_edit_add(graph, (weft_ir_node_t){.op = &weft_op_identity, .input_count = 1, .output_count = 1}, &values[i],
                    &value);
    }
    is_output[values[i]] = true;
    weft_graph_output(graph, names[i], value);
  }
  weft_release(graph->pool.context, is_output);
  return weft_graph_report(graph);
}

typedef struct cut {
  const weft_graph_t *whole;
  weft_graph_t *part;
  weft_pool_t pool;
  bool *is_node_needed, *is_value_needed;  // These four are by the ids of the whole.
  weft_node_t *nodes;
  weft_value_t *values;
  WEFT_LIST(weft_node_t) unvisited;
  const char *const *names;  // Of the values to keep. NULL: all is kept, and so are the outputs.
  size_t name_count;
  weft_substitute_t *substitute;  // Optional.
  void *user;
} cut_t;

// A port's name comes before a value's. A buffer's name stands for its last contents.
static weft_status_t find_value(const weft_graph_t *graph, const char *name, weft_value_t *out_value) {
  const weft_ir_value_t *found = weft_table_get_string(&graph->output_names, name);
  if (!found) found = weft_table_get_string(&graph->input_names, name);
  for (size_t i = 0, count = found ? 0 : graph->values.count; i < count; i++) {
    const weft_ir_value_t *value = graph->values.items[i];
    if (!value->name || strcmp(value->name, name) != 0) continue;
    WEFT_REQUIRE(!found, WEFT_ERROR_GRAPH, "the model has more than one value \"%s\"", name);
    bool is_buffer = value->kind == WEFT_VALUE_BUFFER || value->kind == WEFT_VALUE_EXTERNAL;
    found = is_buffer && value->last_version ? weft_graph_value(graph, value->last_version) : value;
  }
  WEFT_REQUIRE(found, WEFT_ERROR_GRAPH, "the model has no value \"%s\" to give as an output", name);
  *out_value = found->id;
  return WEFT_OK;
}

static void need_node(cut_t *self, weft_node_t id) {
  if (!self->is_node_needed[id]) WEFT_PUSH(&self->pool, self->unvisited, id);
  self->is_node_needed[id] = true;
}

static void need_value(cut_t *self, const weft_ir_value_t *value) {
  if (!value) return;
  self->is_value_needed[value->id] = true;
  if (value->producer) need_node(self, value->producer->id);
}

// A node needs its inputs and the nodes that it waits for, a buffer needs its `init`, and a state its update.
static void spread_need(cut_t *self) {
  const weft_graph_t *whole = self->whole;
  do {
    while (self->unvisited.count) {
      const weft_ir_node_t *node = weft_graph_node(whole, self->unvisited.items[--self->unvisited.count]);
      for (uint32_t i = 0; i < node->input_count; i++) need_value(self, node->inputs[i]);
      for (size_t i = 0; node->notes && i < node->notes->after.count; i++) need_node(self, node->notes->after.items[i]);
    }
    for (size_t n = 0; n < whole->nodes.count; n++) {
      const weft_ir_node_t *node = whole->nodes.items[n];
      bool serves_input = node->op == &weft_op_init || node->op == &weft_op_update_state;
      if (serves_input && self->is_value_needed[node->inputs[0]->id]) need_node(self, node->id);
    }
  } while (self->unvisited.count);
}

static void copy_leaves(cut_t *self) {
  const weft_graph_t *whole = self->whole;
  for (size_t i = 0; i < whole->symbols.count; i++) weft_graph_symbol(self->part, whole->symbols.items[i]);
  for (size_t i = 0; i < whole->inputs.count; i++) {
    const weft_port_t *port = &whole->inputs.items[i];
    self->values[port->value->id] = weft_graph_input(self->part, port->name, port->value->type);
  }
  for (weft_value_t id = 1; id <= whole->values.count; id++) {
    const weft_ir_value_t *value = weft_graph_value(whole, id);
    if (!self->is_value_needed[id] || value->producer || self->values[id]) continue;
    if (self->substitute) self->values[id] = self->substitute(self->user, self->part, value);
    if (!self->values[id]) self->values[id] = weft_build_shared(self->part, value)->id;
  }
}

static weft_status_t copy_node(cut_t *self, const weft_ir_node_t *node) {
  weft_value_t *inputs = WEFT_NEW(&self->pool, weft_value_t, node->input_count);
  WEFT_CHECK_MEMORY(inputs);
  for (uint32_t i = 0; i < node->input_count; i++)
    inputs[i] = node->inputs[i] ? self->values[node->inputs[i]->id] : WEFT_NONE;
  weft_ir_node_t *copy =
      weft_edit_add(self->part, *node, inputs, node->output_count ? &self->values[node->outputs[0]->id] : NULL);
  if (!copy) return weft_graph_report(self->part);
  self->nodes[node->id] = copy->id;
  weft_notes_copy(self->part, copy, node->notes);
  return WEFT_OK;
}

static weft_status_t copy_needed(cut_t *self) {
  const weft_graph_t *whole = self->whole;
  copy_leaves(self);
  for (weft_node_t id = 1; id <= whole->nodes.count; id++) {
    if (self->is_node_needed[id]) WEFT_TRY(copy_node(self, weft_graph_node(whole, id)));
  }
  for (weft_node_t id = 1; id <= whole->nodes.count; id++) {
    for (size_t i = 0; self->nodes[id] && weft_node_control_edge(whole, id, i); i++)
      weft_graph_add_edge(self->part, self->nodes[weft_node_control_edge(whole, id, i)], self->nodes[id]);
  }
  for (weft_value_t id = 1; id <= whole->values.count; id++) {
    weft_value_set_name(self->part, self->values[id], weft_value_name(whole, id));
    weft_value_set_frozen(self->part, self->values[id], weft_value_is_frozen(whole, id));
    weft_ir_value_t *kept = weft_graph_value(self->part, self->values[id]);
    if (kept) kept->is_unset = weft_graph_value(whole, id)->is_unset;
  }
  weft_graph_copy_metadata(self->part, whole);
  return weft_tuning_merge(&self->part->tuning, &whole->tuning);
}

static weft_status_t copy_kept(cut_t *self) {
  weft_value_t *kept = WEFT_NEW(&self->pool, weft_value_t, self->name_count);
  WEFT_CHECK_MEMORY(kept);
  for (size_t i = 0; i < self->name_count; i++) {
    WEFT_TRY(find_value(self->whole, self->names[i], &kept[i]));
    need_value(self, weft_graph_value(self->whole, kept[i]));
  }
  spread_need(self);
  WEFT_CHECK_MEMORY(!self->pool.failed);
  WEFT_TRY(copy_needed(self));
  for (size_t i = 0; i < self->name_count; i++) kept[i] = self->values[kept[i]];
  return weft_graph_declare_outputs(self->part, self->names, kept, self->name_count);
}

static weft_status_t copy_all(cut_t *self) {
  const weft_graph_t *whole = self->whole;
  memset(self->is_node_needed, true, whole->nodes.count + 1);
  memset(self->is_value_needed, true, whole->values.count + 1);
  WEFT_TRY(copy_needed(self));
  for (size_t i = 0; i < whole->outputs.count; i++)
    weft_graph_output(self->part, whole->outputs.items[i].name, self->values[whole->outputs.items[i].value->id]);
  return weft_graph_report(self->part);
}

static weft_status_t rebuild(cut_t self, weft_graph_t **out_graph) {
  const weft_graph_t *whole = self.whole;
  self.pool.context = whole->pool.context;
  WEFT_TRY(weft_graph_create(whole->pool.context, &self.part));
  self.is_node_needed = WEFT_NEW(&self.pool, bool, whole->nodes.count + 1);
  self.is_value_needed = WEFT_NEW(&self.pool, bool, whole->values.count + 1);
  self.nodes = WEFT_NEW(&self.pool, weft_node_t, whole->nodes.count + 1);
  self.values = WEFT_NEW(&self.pool, weft_value_t, whole->values.count + 1);
  weft_status_t status = WEFT_ERROR_MEMORY;
  if (!self.pool.failed) status = self.names ? copy_kept(&self) : copy_all(&self);
  weft_pool_clear(&self.pool);
  if (status == WEFT_OK) *out_graph = weft_graph_retain(self.part);
  weft_graph_destroy(self.part);
  return status;
}

weft_status_t weft_graph_keep(const weft_graph_t *graph, const char *const *names, size_t count,
                              weft_graph_t **out_graph) {
  return rebuild((cut_t){.whole = graph, .names = names, .name_count = count}, out_graph);
}

weft_status_t weft_graph_substitute(const weft_graph_t *graph, weft_substitute_t *substitute, void *user,
                                    weft_graph_t **out_graph) {
  return rebuild((cut_t){.whole = graph, .substitute = substitute, .user = user}, out_graph);
}
