// Each size is read back as early as it can be, so that all those of one depth share a cut. Any other node runs in the
// first stage that needs it. What follows from shapes and constants is repeated in each that does.
#include "runtime/engine/schedule.h"

#include "runtime/ir/build/region.h"
#include "runtime/ir/graph/builtin.h"

// Each stage holds a copy of the graph's nodes.
enum { MOST_STAGED_NODES = 1 << 22 };

#define NO_STAGE UINT32_MAX

// What a stage needs of a value. Each includes those before it.
typedef enum want { WANTS_NOTHING, WANTS_TYPE, WANTS_DATA, WANTS_LITERAL } want_t;

bool weft_cutter_is_read_back(const weft_cutter_t *self, const weft_ir_value_t *value) {
  return self->cuts.sized_node[value->id] && !self->is_input[value->id] && !weft_cuts_value_folds(&self->cuts, value) &&
         !(value->producer && self->cuts.is_driven[value->producer->id]);
}

static void find_earliest(weft_cutter_t *self, const weft_ir_node_t *node) {
  uint32_t stage = 0;
  uint32_t folded = 0;
  for (uint32_t i = 0; i < node->input_count; i++) {
    if (!node->inputs[i]) continue;
    weft_value_t id = node->inputs[i]->id;
    stage = WEFT_MAX(stage, weft_cuts_input_is_static(&self->cuts, node, i) ? self->literal[id] : self->earliest[id]);
    if (weft_input_is_read(node, i) && !(node->regions[0] && self->cuts.is_data[id]))
      folded = WEFT_MAX(folded, self->literal[id]);
  }
  bool is_driven = self->cuts.is_driven[node->id];
  self->homes[node->id] = is_driven ? stage : NO_STAGE;
  for (uint32_t i = 0; i < node->output_count; i++) {
    const weft_ir_value_t *output = node->outputs[i];
    self->earliest[output->id] = stage + is_driven;
    self->literal[output->id] = weft_cuts_value_folds(&self->cuts, output) ? WEFT_MAX(stage, folded) : stage + 1;
  }
  self->last = WEFT_MAX(self->last, stage + is_driven);
}

static bool runs_last(const weft_ir_node_t *node) {
  return weft_node_is_pinned(node) || node->op == &weft_op_init;
}

static void find_home(weft_cutter_t *self, const weft_ir_node_t *node) {
  uint32_t *home = &self->homes[node->id];
  if (runs_last(node)) *home = WEFT_MIN(*home, self->last);
  for (uint32_t i = 0; i < node->output_count; i++) *home = WEFT_MIN(*home, self->needed[node->outputs[i]->id]);
  for (uint32_t i = 0; i < node->input_count; i++) {
    if (!weft_input(node, i) || (!node->regions[0] && !weft_input_is_read(node, i))) continue;
    if (!weft_cuts_input_is_static(&self->cuts, node, i))
      self->needed[node->inputs[i]->id] = WEFT_MIN(self->needed[node->inputs[i]->id], *home);
  }
}

// Every stage but the last may run more than once for a launch, so it can change nothing.
static weft_status_t check_early(const weft_cutter_t *self, const weft_ir_node_t *node) {
  bool has_effect = (node->op->traits & WEFT_OP_EFFECT) && !(node->op->traits & WEFT_OP_COMPOSITE);
  for (int i = 0; i < WEFT_MAX_REGIONS && node->regions[i]; i++)
    has_effect |= node->regions[i]->contents.does_more_than_compute;
  for (uint32_t i = 0; i < node->input_count; i++) {
    const weft_ir_value_t *input = node->inputs[i];
    has_effect |= input && input->kind == WEFT_VALUE_BUFFER && !self->is_input[input->id];
  }
  WEFT_REQUIRE(!has_effect, WEFT_ERROR_UNSUPPORTED,
               "%s: a size depends on it, but only nodes with no buffer and no effect can run before the last stage",
               weft_node_label(node).text);
  WEFT_REQUIRE(!self->recomputes || !self->cuts.is_driven[node->id], WEFT_ERROR_UNSUPPORTED,
               "%s: its sizes depend on the data, so its graph can have no gradient", weft_node_label(node).text);
  return WEFT_OK;
}

static weft_status_t allocate(weft_cutter_t *self, weft_node_t driven) {
  weft_pool_t *scratch = &self->scratch;
  size_t values = self->graph->values.count + 1;
  size_t nodes = self->graph->nodes.count + 1;
  WEFT_TRY(weft_cuts_find(self->graph, driven, scratch, &self->cuts));
  self->is_input = WEFT_NEW(scratch, bool, values);
  self->earliest = WEFT_NEW(scratch, uint32_t, values);
  self->literal = WEFT_NEW(scratch, uint32_t, values);
  self->needed = WEFT_NEW(scratch, uint32_t, values);
  self->is_taken = WEFT_NEW(scratch, bool, values);
  self->wants = WEFT_NEW(scratch, uint8_t, values);
  self->is_given = WEFT_NEW(scratch, bool, values);
  self->homes = WEFT_NEW(scratch, uint32_t, nodes);
  self->is_member = WEFT_NEW(scratch, bool, nodes);
  WEFT_CHECK_MEMORY(!scratch->failed);
  return WEFT_OK;
}

weft_status_t weft_cutter_schedule(weft_cutter_t *self, weft_node_t driven) {
  WEFT_TRY(allocate(self, driven));
  const weft_graph_t *graph = self->graph;
  for (size_t i = 0; i < graph->inputs.count; i++) self->is_input[graph->inputs.items[i].value->id] = true;
  for (weft_value_t id = 1; id <= graph->values.count; id++)
    self->literal[id] = self->cuts.is_data[id] && !self->is_input[id];
  for (weft_node_t id = 1; id <= graph->nodes.count; id++) {
    if (!self->cuts.is_needed[id]) continue;
    find_earliest(self, weft_graph_node(graph, id));
    self->recomputes |= weft_graph_node(graph, id)->op == &weft_op_gradient;
  }
  for (weft_value_t id = 1; id <= graph->values.count; id++)
    self->needed[id] = weft_cutter_is_read_back(self, weft_graph_value(graph, id)) ? self->earliest[id] : NO_STAGE;
  for (size_t i = 0; i < graph->outputs.count; i++) {
    weft_value_t id = graph->outputs.items[i].value->id;
    self->needed[id] = WEFT_MIN(self->needed[id], self->last);
  }
  for (size_t n = graph->nodes.count; n--;) {
    const weft_ir_node_t *node = graph->nodes.items[n];
    if (!self->cuts.is_needed[node->id]) continue;
    find_home(self, node);
    if (self->homes[node->id] < self->last) WEFT_TRY(check_early(self, node));
  }
  WEFT_REQUIRE((uint64_t)self->last * graph->nodes.count <= MOST_STAGED_NODES, WEFT_ERROR_UNSUPPORTED,
               "sizes that depend on the data would cut its %zu nodes %u times, which is too often", graph->nodes.count,
               self->last);
  return WEFT_OK;
}

// One stage's nodes

// A state or an external buffer is read back by the first stage.
static uint32_t home_of(const weft_cutter_t *self, const weft_ir_value_t *value) {
  if (value->producer) return self->homes[value->producer->id];
  return weft_cutter_is_read_back(self, value) ? 0 : NO_STAGE;
}

// A sequence costs nothing to make again, and its elements may be too unlike to pass as one tensor.
static bool is_sequence(const weft_ir_value_t *value) {
  const weft_op_def_t *op = value->producer->op;
  return op == &weft_op_sequence_construct || op == &weft_op_split_to_sequence || op == &weft_op_sequence_insert ||
         op == &weft_op_sequence_erase;
}

bool weft_cutter_is_passed(const weft_cutter_t *self, const weft_ir_value_t *value, uint32_t stage) {
  if (!self->cuts.is_data[value->id] || home_of(self, value) >= stage) return false;
  if (self->wants[value->id] == WANTS_LITERAL) return !weft_cuts_value_folds(&self->cuts, value);
  return value->producer && !self->recomputes && !is_sequence(value);
}

static void want(weft_cutter_t *self, const weft_ir_value_t *value, want_t wanted) {
  self->wants[value->id] = WEFT_MAX(self->wants[value->id], (uint8_t)wanted);
}

static void want_inputs(weft_cutter_t *self, const weft_ir_node_t *node, want_t wanted) {
  for (uint32_t i = 0; i < node->input_count; i++) {
    const weft_ir_value_t *input = node->inputs[i];
    if (!input) continue;
    bool is_read =
        weft_input_is_read(node, i) && !(wanted == WANTS_LITERAL && node->regions[0] && self->cuts.is_data[input->id]);
    want(self, input, is_read ? wanted : WANTS_TYPE);
    if (weft_cuts_input_is_static(&self->cuts, node, i)) want(self, input, WANTS_LITERAL);
  }
}

// What later parts take from this stage.
static void want_outputs(weft_cutter_t *self, uint32_t stage) {
  const weft_graph_t *graph = self->graph;
  for (weft_node_t id = 1; id <= graph->nodes.count; id++) {
    const weft_ir_node_t *node = weft_graph_node(graph, id);
    for (uint32_t i = 0; self->cuts.is_driven[id] && self->homes[id] == stage && i < node->input_count; i++) {
      const weft_ir_value_t *input = node->inputs[i];
      bool *mark = weft_cutter_is_passed(self, input, stage) ? self->is_taken : self->is_given;
      mark[input->id] |= !self->is_input[input->id];
    }
  }
  for (weft_value_t id = 1; id <= graph->values.count; id++) {
    const weft_ir_value_t *value = weft_graph_value(graph, id);
    bool is_driven = value->producer && self->cuts.is_driven[value->producer->id];
    self->is_given[id] |= self->is_taken[id] && !is_driven && home_of(self, value) == stage;
    if (self->is_given[id]) want(self, value, WANTS_DATA);
  }
  for (size_t i = 0; stage == self->last && i < graph->outputs.count; i++)
    want(self, graph->outputs.items[i].value, WANTS_DATA);
}

void weft_cutter_find_members(weft_cutter_t *self, uint32_t stage) {
  const weft_graph_t *graph = self->graph;
  memset(self->wants, 0, graph->values.count + 1);
  memset(self->is_given, 0, graph->values.count + 1);
  want_outputs(self, stage);
  for (size_t n = graph->nodes.count; n--;) {
    const weft_ir_node_t *node = graph->nodes.items[n];
    bool is_own = self->cuts.is_needed[node->id] && runs_last(node) && self->homes[node->id] == stage;
    want_t wanted = is_own ? WANTS_DATA : WANTS_NOTHING;
    for (uint32_t i = 0; i < node->output_count; i++) {
      if (!weft_cutter_is_passed(self, node->outputs[i], stage))
        wanted = WEFT_MAX(wanted, (want_t)self->wants[node->outputs[i]->id]);
    }
    self->is_member[node->id] = wanted != WANTS_NOTHING;
    if (wanted != WANTS_NOTHING) want_inputs(self, node, wanted);
    // A kernel's extents and a buffer's sizes may be the symbols of any input.
    bool has_symbols = is_own && (node->op->traits & WEFT_OP_STRUCTURED) && node->op != &weft_op_update_state;
    for (size_t i = 0; has_symbols && i < graph->inputs.count; i++)
      want(self, graph->inputs.items[i].value, WANTS_TYPE);
  }
}
