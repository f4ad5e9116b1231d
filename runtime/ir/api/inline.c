// Adding the nodes of one user's graph to another.
#include "runtime/ir/api/edit.h"
#include "runtime/ir/api/seal.h"
#include "runtime/ir/graph/signature.h"
#include "weft/gradient.h"
#include "weft/nodes.h"

typedef struct inlining {
  weft_graph_t *graph;
  const weft_graph_t *other;
  const char *prefix;
  weft_pool_t pool;
  weft_value_t *values;  // By the other's ids.
  weft_node_t *nodes;
  int64_t *dims;  // What each of the other's symbols is here.
} inlining_t;

static const char *prefixed(inlining_t *self, const char *name) {
  return name && self->prefix ? weft_pool_format(&self->pool, "%s%s", self->prefix, name) : name;
}

// A symbol takes the dimension that is wired to it. One that meets none keeps its name.
static weft_status_t wire_inputs(inlining_t *self, const weft_value_t *inputs) {
  const weft_graph_t *other = self->other;
  for (size_t i = 0; i < other->symbols.count; i++) self->dims[i] = WEFT_DIM_UNKNOWN;
  for (size_t i = 0; i < other->inputs.count; i++) {
    const weft_ir_value_t *port = other->inputs.items[i].value;
    const weft_ir_value_t *given = weft_graph_value(self->graph, inputs[i]);
    self->values[port->id] = inputs[i];
    if (weft_edit_follows_failure(self->graph, inputs[i])) continue;
    WEFT_EXPECT(given, "input %zu is %u, which is no value of this graph", i, inputs[i]);
    WEFT_TRY(weft_signature_check_open(other, i, self->graph, &given->type));
    for (int32_t d = 0; d < WEFT_MIN(port->type.rank, given->type.rank); d++) {
      if (port->type.dims[d] < WEFT_DIM_UNKNOWN && given->type.dims[d] != WEFT_DIM_UNKNOWN)
        self->dims[-2 - port->type.dims[d]] = given->type.dims[d];
    }
  }
  for (size_t i = 0; i < other->symbols.count; i++) {
    if (self->dims[i] == WEFT_DIM_UNKNOWN) self->dims[i] = weft_graph_symbol(self->graph, other->symbols.items[i]);
  }
  return WEFT_OK;
}

static weft_value_t value_here(inlining_t *self, const weft_ir_value_t *value) {
  if (!value) return WEFT_NONE;
  if (self->values[value->id]) return self->values[value->id];
  weft_ir_value_t moved = *value;
  weft_dims_resolve(self->dims, moved.type.dims, WEFT_MAX(moved.type.rank, 0));
  if (value->kind == WEFT_VALUE_STATE) moved.name = prefixed(self, value->name);
  weft_value_t id = self->values[value->id] = weft_build_shared(self->graph, &moved)->id;
  weft_value_set_frozen(self->graph, id, value->is_frozen);
  if (value->is_unset && weft_graph_value(self->graph, id)) weft_graph_value(self->graph, id)->is_unset = true;
  // An external buffer is bound by its name.
  if (value->kind != WEFT_VALUE_EXTERNAL) weft_value_set_name(self->graph, id, prefixed(self, value->name));
  return id;
}

static weft_status_t inline_node(inlining_t *self, const weft_ir_node_t *node) {
  weft_value_t *inputs = WEFT_NEW(&self->pool, weft_value_t, node->input_count);
  WEFT_CHECK_MEMORY(inputs);
  for (uint32_t i = 0; i < node->input_count; i++) inputs[i] = value_here(self, node->inputs[i]);
  weft_ir_node_t model = *node;
  // An input takes what is wired to it, so its `init` must not reach that value. Only its notes remain.
  if (node->op == &weft_op_init && node->inputs[0]->kind == WEFT_VALUE_INPUT) {
    if (!node->notes) return WEFT_OK;
    model = (weft_ir_node_t){.op = &weft_op_barrier};
  }
  model.name = prefixed(self, node->name);
  WEFT_CHECK_MEMORY(model.attributes = weft_attributes_resolve(node, self->dims, &self->pool));
  weft_value_t *outputs = &self->values[node->output_count ? node->outputs[0]->id : 0];
  weft_ir_node_t *added = weft_edit_add(self->graph, model, inputs, outputs);
  self->nodes[node->id] = added ? added->id : WEFT_INVALID;
  if (added) weft_notes_copy(self->graph, added, node->notes);
  for (uint32_t i = 0; i < node->output_count; i++) {
    weft_value_set_name(self->graph, outputs[i], prefixed(self, node->outputs[i]->name));
    weft_value_set_frozen(self->graph, outputs[i], node->outputs[i]->is_frozen);
  }
  return WEFT_OK;
}

static weft_status_t inline_graph(inlining_t *self, const weft_value_t *inputs, size_t input_count,
                                  weft_value_t *out_values, size_t output_count) {
  const weft_graph_t *other = self->other;
  WEFT_REQUIRE((inputs || !input_count) && (out_values || !output_count), WEFT_ERROR_ARGUMENT,
               "the inputs or outputs are NULL");
  WEFT_EXPECT(input_count == other->inputs.count && output_count == other->outputs.count,
              "it has %zu inputs and %zu outputs, not %zu and %zu", other->inputs.count, other->outputs.count,
              input_count, output_count);
  self->values = WEFT_NEW(&self->pool, weft_value_t, other->values.count + 1);
  self->nodes = WEFT_NEW(&self->pool, weft_node_t, other->nodes.count + 1);
  self->dims = WEFT_NEW(&self->pool, int64_t, other->symbols.count);
  WEFT_CHECK_MEMORY(self->values && self->nodes && self->dims);
  WEFT_TRY(wire_inputs(self, inputs));
  for (size_t n = 0; n < other->nodes.count; n++) WEFT_TRY(inline_node(self, other->nodes.items[n]));
  for (weft_node_t id = 1; id <= other->nodes.count; id++) {
    weft_node_t before;
    for (size_t i = 0; (before = weft_node_control_edge(other, id, i)); i++)
      weft_graph_add_edge(self->graph, self->nodes[before], self->nodes[id]);
  }
  for (size_t i = 0; i < output_count; i++) out_values[i] = value_here(self, other->outputs.items[i].value);
  return self->pool.failed ? WEFT_ERROR_MEMORY : WEFT_OK;
}

void weft_graph_inline(weft_graph_t *graph, const weft_graph_t *other, const char *prefix, const weft_value_t *inputs,
                       size_t input_count, weft_value_t *out_values, size_t output_count) {
  if (!graph) {
    weft_edit_invalidate(out_values, output_count);
    return;
  }
  weft_graph_t *sealed;
  weft_status_t status = weft_graph_seal(other, &sealed);
  inlining_t self = {.graph = graph, .other = sealed, .prefix = prefix, .pool.context = graph->pool.context};
  if (status == WEFT_OK) status = inline_graph(&self, inputs, input_count, out_values, output_count);
  if (status != WEFT_OK) {
    weft_set_error("inlined graph \"%s\": %s", prefix ? prefix : "", weft_last_error());
    weft_graph_record(graph, status, NULL);
    weft_edit_invalidate(out_values, output_count);
  }
  weft_pool_clear(&self.pool);
  weft_graph_destroy(sealed);
}
