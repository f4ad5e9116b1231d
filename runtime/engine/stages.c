// Cutting a graph. Each size is read back as early as it can be, so that all those of one depth share a cut. Any other
// node runs in the first stage that needs it. What follows from shapes and constants is repeated in each that does.
#include "runtime/engine/stages.h"

#include "runtime/engine/cuts.h"
#include "runtime/ir/build/build.h"
#include "runtime/ir/build/region.h"
#include "runtime/ir/build/shape_inputs.h"
#include "weft/precision.h"

// Each stage holds a copy of the graph's nodes.
enum { MOST_STAGED_NODES = 1 << 22 };

#define NO_STAGE UINT32_MAX

// What a stage needs of a value. Each includes those before it.
typedef enum want { WANTS_NOTHING, WANTS_TYPE, WANTS_DATA, WANTS_LITERAL } want_t;

typedef struct cutter {
  weft_pool_t scratch, *pool;
  const weft_stage_t *whole;
  const weft_graph_t *graph;
  weft_cuts_t cuts;
  uint32_t last;    // The number of the last stage.
  bool recomputes;  // A gradient follows the nodes behind its inputs, so only sizes may pass between stages.

  // By value id.
  bool *is_input;
  uint32_t *earliest;  // The first stage that can compute it,
  uint32_t *literal;   // the first that can have it as a literal,
  uint32_t *needed;    // and the first that needs its elements.
  bool *is_taken;      // From an earlier stage, by a later one.
  uint8_t *wants;      // Of the stage in hand.
  bool *is_given;      // By the stage in hand, to a driven node.

  // By node id.
  uint32_t *homes;  // The stage that runs it, or after which the host does.
  bool *is_member;  // Of the stage in hand.
} cutter_t;

static weft_status_t cut(const weft_stage_t *whole, weft_node_t driven, weft_pool_t *pool,
                         weft_program_t **out_program);

static bool is_read_back(const cutter_t *self, const weft_ir_value_t *value) {
  return self->cuts.sized_node[value->id] && !self->is_input[value->id] && !weft_cuts_value_folds(&self->cuts, value) &&
         !(value->producer && self->cuts.is_driven[value->producer->id]);
}

static void find_earliest(cutter_t *self, const weft_ir_node_t *node) {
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

static void find_home(cutter_t *self, const weft_ir_node_t *node) {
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
static weft_status_t check_early(const cutter_t *self, const weft_ir_node_t *node) {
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

static weft_status_t schedule(cutter_t *self) {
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
    self->needed[id] = is_read_back(self, weft_graph_value(graph, id)) ? self->earliest[id] : NO_STAGE;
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

// One stage's nodes and ports

// A state or an external buffer is read back by the first stage.
static uint32_t home_of(const cutter_t *self, const weft_ir_value_t *value) {
  if (value->producer) return self->homes[value->producer->id];
  return is_read_back(self, value) ? 0 : NO_STAGE;
}

// A sequence costs nothing to make again, and its elements may be too unlike to pass as one tensor.
static bool is_sequence(const weft_ir_value_t *value) {
  const weft_op_def_t *op = value->producer->op;
  return op == &weft_op_sequence_construct || op == &weft_op_split_to_sequence || op == &weft_op_sequence_insert ||
         op == &weft_op_sequence_erase;
}

// A stage that wants the value gets it from an earlier part.
static bool is_passed(const cutter_t *self, const weft_ir_value_t *value, uint32_t stage) {
  if (!self->cuts.is_data[value->id] || home_of(self, value) >= stage) return false;
  if (self->wants[value->id] == WANTS_LITERAL) return !weft_cuts_value_folds(&self->cuts, value);
  return value->producer && !self->recomputes && !is_sequence(value);
}

static void want(cutter_t *self, const weft_ir_value_t *value, want_t wanted) {
  self->wants[value->id] = WEFT_MAX(self->wants[value->id], (uint8_t)wanted);
}

static void want_inputs(cutter_t *self, const weft_ir_node_t *node, want_t wanted) {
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
static void want_outputs(cutter_t *self, uint32_t stage) {
  const weft_graph_t *graph = self->graph;
  for (weft_node_t id = 1; id <= graph->nodes.count; id++) {
    const weft_ir_node_t *node = weft_graph_node(graph, id);
    for (uint32_t i = 0; self->cuts.is_driven[id] && self->homes[id] == stage && i < node->input_count; i++) {
      const weft_ir_value_t *input = node->inputs[i];
      bool *mark = is_passed(self, input, stage) ? self->is_taken : self->is_given;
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

static void find_members(cutter_t *self, uint32_t stage) {
  const weft_graph_t *graph = self->graph;
  memset(self->wants, 0, graph->values.count + 1);
  memset(self->is_given, 0, graph->values.count + 1);
  want_outputs(self, stage);
  for (size_t n = graph->nodes.count; n--;) {
    const weft_ir_node_t *node = graph->nodes.items[n];
    bool is_own = self->cuts.is_needed[node->id] && runs_last(node) && self->homes[node->id] == stage;
    want_t wanted = is_own ? WANTS_DATA : WANTS_NOTHING;
    for (uint32_t i = 0; i < node->output_count; i++) {
      if (!is_passed(self, node->outputs[i], stage))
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

// A node of another stage keeps its place and its id, and does nothing.
static void retire(weft_ir_node_t *node) {
  static const weft_op_def_t elsewhere = {.name = "elsewhere"};
  for (int i = 0; i < WEFT_MAX_REGIONS; i++) {
    weft_graph_destroy(node->regions[i]);
    node->regions[i] = NULL;
  }
  node->op = &elsewhere;
  node->input_count = 0;
  node->uses = NULL;
  node->notes = NULL;
}

static const char *port_name(const weft_ir_value_t *value, weft_pool_t *pool) {
  return value->name ? value->name : weft_pool_format(pool, "#%u", value->id);
}

// Fills `twins`, by id, with the new inputs that stand for values of earlier parts.
static weft_status_t add_inputs(cutter_t *self, uint32_t number, weft_stage_t *stage, weft_ir_value_t **twins) {
  weft_graph_t *copy = stage->graph;
  WEFT_LIST(weft_value_t) ids = {0};
  copy->inputs.count = 0;
  for (size_t i = 0; i < self->graph->inputs.count; i++) {
    weft_port_t port = copy->inputs.items[i];
    if (!self->wants[port.value->id]) continue;
    copy->inputs.items[copy->inputs.count++] = port;
    WEFT_CHECK_MEMORY(WEFT_PUSH(self->pool, ids, port.value->id));
  }
  for (weft_value_t id = 1; id <= self->graph->values.count; id++) {
    const weft_ir_value_t *value = weft_graph_value(self->graph, id);
    if (!self->wants[id] || !is_passed(self, value, number)) continue;
    self->is_taken[id] = true;
    twins[id] = weft_build_input(copy, port_name(value, &self->scratch), &WEFT_UNKNOWN_TYPE);
    WEFT_CHECK_MEMORY(WEFT_PUSH(self->pool, ids, id));
  }
  stage->inputs = ids.items;
  return weft_graph_report(copy);
}

static weft_status_t add_outputs(cutter_t *self, uint32_t number, weft_stage_t *stage, weft_ir_value_t *const *twins) {
  weft_graph_t *copy = stage->graph;
  WEFT_LIST(weft_value_t) ids = {0};
  WEFT_LIST(bool) read_back = {0};
  if (number < self->last) copy->outputs.count = 0;
  for (weft_value_t id = 1; id <= self->graph->values.count; id++) {
    const weft_ir_value_t *value = weft_graph_value(self->graph, id);
    if (self->is_given[id]) weft_build_output(copy, port_name(value, &self->scratch), weft_graph_value(copy, id));
  }
  for (weft_port_t *port = copy->outputs.items; port < copy->outputs.items + copy->outputs.count; port++) {
    weft_value_t id = port->value->id;
    WEFT_CHECK_MEMORY(WEFT_PUSH(self->pool, ids, id) &&
                      WEFT_PUSH(self->pool, read_back, is_read_back(self, weft_graph_value(self->graph, id))));
    if (twins[id]) port->value = twins[id];
  }
  stage->outputs = ids.items;
  stage->is_read_back = read_back.items;
  return weft_graph_report(copy);
}

static const char *driving_cause(const weft_ir_node_t *node, weft_pool_t *pool) {
  const char *what = "holds a size that depends on the data";
  if (node->op == &weft_op_if) what = "has sizes that depend on its branch or on the data";
  if (node->op == &weft_op_while || node->op == &weft_op_unroll) what = "has sizes that depend on its turns";
  return weft_pool_format(pool, "%s %s", weft_node_label(node).text, what);
}

static const char *find_cause(const cutter_t *self, uint32_t number, const weft_stage_t *stage) {
  if (number == self->last) return self->whole->cause;
  const weft_ir_value_t *first = NULL;
  size_t count = 0;
  for (size_t i = 0; i < stage->graph->outputs.count; i++) {
    if (stage->is_read_back[i] && !count++) first = weft_graph_value(self->graph, stage->outputs[i]);
  }
  if (first) {
    return weft_pool_format(self->pool, "%s takes a size from %s%s",
                            weft_node_label(self->cuts.sized_node[first->id]).text,
                            (first->producer ? weft_node_label(first->producer) : weft_value_label(first)).text,
                            count > 1 ? weft_pool_format(self->pool, ", one of %zu values read back", count) : "");
  }
  weft_node_t id = 1;
  while (id < self->graph->nodes.count && !(self->cuts.is_driven[id] && self->homes[id] >= number)) id++;
  return driving_cause(weft_graph_node(self->graph, id), self->pool);
}

static void release_graph(void *graph) {
  weft_graph_destroy(graph);
}

// Gives NULL for a stage with nothing to do.
static weft_status_t make_stage(cutter_t *self, uint32_t number, const char *prefix, weft_stage_t **out_stage) {
  *out_stage = NULL;
  find_members(self, number);
  if (number < self->last && !memchr(self->is_given, true, self->graph->values.count + 1)) return WEFT_OK;
  weft_stage_t *stage = weft_pool_copy(self->pool, self->whole, 1, sizeof *stage);
  weft_ir_value_t **twins = WEFT_NEW(&self->scratch, weft_ir_value_t *, self->graph->values.count + 1);
  WEFT_CHECK_MEMORY(stage && twins);
  stage->programs = NULL;
  WEFT_TRY(weft_graph_copy_exactly(self->graph, &stage->graph));
  WEFT_CHECK_MEMORY(weft_pool_defer(self->pool, release_graph, stage->graph));
  WEFT_TRY(add_inputs(self, number, stage, twins));
  WEFT_TRY(add_outputs(self, number, stage, twins));
  for (weft_node_t id = 1; id <= self->graph->nodes.count; id++) {
    weft_ir_node_t *node = weft_graph_node(stage->graph, id);
    if (!self->is_member[id]) retire(node);
    for (uint32_t i = node->op == &weft_op_update_state; i < node->input_count; i++) {
      if (node->inputs[i] && twins[node->inputs[i]->id]) node->inputs[i] = twins[node->inputs[i]->id];
    }
  }
  stage->name = weft_pool_format(self->pool, "%s.%u", prefix, number);
  stage->cause = find_cause(self, number, stage);
  stage->decides_shape = weft_find_shape_deciders(stage->graph, self->pool);
  *out_stage = stage;
  return self->pool->failed ? WEFT_ERROR_MEMORY : WEFT_OK;
}

// The parts

// As a derived node, which is what a survey of ranges blames.
static const weft_ir_node_t *owner_of(const weft_ir_node_t *node, weft_pool_t *pool) {
  weft_ir_node_t owner = {.lineage = {.blame = node, .origins = &node->id, .origin_count = 1}};
  return weft_pool_copy(pool, &owner, 1, sizeof owner);
}

static weft_status_t add_driven(cutter_t *self, const weft_ir_node_t *node, const char *prefix,
                                weft_program_t *program) {
  weft_part_t part = {.node = node};
  weft_precision_t own = weft_node_precision(node->graph, node->id);
  for (int r = 0; r < WEFT_MAX_REGIONS && node->regions[r]; r++) {
    weft_stage_t region = {.graph = node->regions[r],
                           .source = node->regions[r],
                           .name = weft_pool_format(self->pool, "%s#%u.%d", prefix, node->id, r),
                           .cause = driving_cause(node, self->pool),
                           .owner = self->whole->owner ? self->whole->owner : owner_of(node, self->pool),
                           .precision = own ? (uint8_t)own : self->whole->precision};
    WEFT_CHECK_MEMORY(!self->pool->failed);
    weft_program_t *inner;
    weft_status_t status = cut(&region, WEFT_NONE, self->pool, &inner);
    WEFT_REQUIRE(status == WEFT_OK, status, "%s: %s", weft_node_label(node).text, weft_last_error());
    part.regions[r] = inner;
  }
  return WEFT_PUSH(self->pool, program->parts, part) ? WEFT_OK : WEFT_ERROR_MEMORY;
}

// A stage gives what later ones take, so they are made from the last back.
static weft_status_t add_parts(cutter_t *self, weft_program_t *program) {
  const char *prefix = weft_pool_format(&self->scratch, "%s/%u", self->whole->name, program->driven);
  weft_stage_t **stages = WEFT_NEW(&self->scratch, weft_stage_t *, self->last + 1);
  WEFT_CHECK_MEMORY(prefix && stages);
  for (uint32_t number = self->last + 1; number--;) WEFT_TRY(make_stage(self, number, prefix, &stages[number]));
  for (uint32_t number = 0; number <= self->last; number++) {
    if (stages[number])
      WEFT_CHECK_MEMORY(WEFT_PUSH(self->pool, program->parts, (weft_part_t){.stage = stages[number]}));
    for (weft_node_t id = 1; id <= self->graph->nodes.count; id++) {
      if (self->cuts.is_driven[id] && self->homes[id] == number)
        WEFT_TRY(add_driven(self, weft_graph_node(self->graph, id), prefix, program));
    }
  }
  return WEFT_OK;
}

static weft_status_t fill_program(cutter_t *self, weft_program_t *program) {
  weft_pool_t *scratch = &self->scratch;
  size_t values = self->graph->values.count + 1;
  size_t nodes = self->graph->nodes.count + 1;
  WEFT_TRY(weft_cuts_find(self->graph, program->driven, scratch, &self->cuts));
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
  WEFT_TRY(schedule(self));
  return add_parts(self, program);
}

static weft_status_t cut(const weft_stage_t *whole, weft_node_t driven, weft_pool_t *pool,
                         weft_program_t **out_program) {
  WEFT_CHECK_MEMORY(*out_program = WEFT_NEW(pool, weft_program_t, 1));
  **out_program = (weft_program_t){.graph = whole->graph, .driven = driven};
  cutter_t self = {.scratch.context = pool->context, .pool = pool, .whole = whole, .graph = whole->graph};
  weft_status_t status = fill_program(&self, *out_program);
  weft_pool_clear(&self.scratch);
  return status;
}

weft_status_t weft_stage_cut(weft_stage_t *stage, weft_node_t driven, weft_pool_t *pool,
                             const weft_program_t **out_program) {
  weft_program_t *program = stage->programs;
  while (program && program->driven != driven) program = program->next;
  if (!program) {
    pool->failed = false;  // An earlier attempt may have run out of memory.
    WEFT_TRY(cut(stage, driven, pool, &program));
    program->next = stage->programs;
    stage->programs = program;
  }
  *out_program = program;
  return WEFT_OK;
}
