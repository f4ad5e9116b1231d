// Making a program from a schedule: a copy of the graph for each stage, with ports for what passes between them.
#include "runtime/engine/stages.h"

#include "runtime/engine/schedule.h"
#include "runtime/ir/build/build.h"
#include "runtime/ir/build/shape_inputs.h"
#include "weft/precision.h"

static weft_status_t cut(const weft_stage_t *whole, weft_node_t driven, weft_pool_t *pool,
                         weft_program_t **out_program);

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
static weft_status_t add_inputs(weft_cutter_t *self, uint32_t number, weft_stage_t *stage, weft_ir_value_t **twins) {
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
    if (!self->wants[id] || !weft_cutter_is_passed(self, value, number)) continue;
    self->is_taken[id] = true;
    twins[id] = weft_build_input(copy, port_name(value, &self->scratch), &WEFT_UNKNOWN_TYPE);
    WEFT_CHECK_MEMORY(WEFT_PUSH(self->pool, ids, id));
  }
  stage->inputs = ids.items;
  return weft_graph_report(copy);
}

static weft_status_t add_outputs(weft_cutter_t *self, uint32_t number, weft_stage_t *stage,
                                 weft_ir_value_t *const *twins) {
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
    WEFT_CHECK_MEMORY(
        WEFT_PUSH(self->pool, ids, id) &&
        WEFT_PUSH(self->pool, read_back, weft_cutter_is_read_back(self, weft_graph_value(self->graph, id))));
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

static const char *find_cause(const weft_cutter_t *self, uint32_t number) {
  if (number == self->last) return self->whole->cause;
  const weft_ir_value_t *first = NULL;
  size_t count = 0;
  for (size_t i = 0; i < self->graph->values.count; i++) {
    const weft_ir_value_t *value = self->graph->values.items[i];
    if (self->is_given[value->id] && weft_cutter_is_read_back(self, value) && !count++) first = value;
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

// Gives NULL for a stage with nothing to do.
static weft_status_t make_stage(weft_cutter_t *self, uint32_t number, const char *prefix, weft_stage_t **out_stage) {
  *out_stage = NULL;
  weft_cutter_find_members(self, number);
  if (number < self->last && !memchr(self->is_given, true, self->graph->values.count + 1)) return WEFT_OK;
  weft_stage_t *stage = weft_pool_copy(self->pool, self->whole, 1, sizeof *stage);
  weft_ir_value_t **twins = WEFT_NEW(&self->scratch, weft_ir_value_t *, self->graph->values.count + 1);
  WEFT_CHECK_MEMORY(stage && twins);
  stage->programs = NULL;
  WEFT_TRY(weft_graph_copy_exactly(self->graph, &stage->graph));
  WEFT_CHECK_MEMORY(weft_pool_hold_graph(self->pool, stage->graph));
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
  stage->cause = find_cause(self, number);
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

static weft_status_t add_driven(weft_cutter_t *self, const weft_ir_node_t *node, const char *prefix,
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
static weft_status_t add_parts(weft_cutter_t *self, weft_program_t *program) {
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

static weft_status_t cut(const weft_stage_t *whole, weft_node_t driven, weft_pool_t *pool,
                         weft_program_t **out_program) {
  WEFT_CHECK_MEMORY(*out_program = WEFT_NEW(pool, weft_program_t, 1));
  **out_program = (weft_program_t){.graph = whole->graph, .driven = driven};
  weft_cutter_t self = {.scratch.context = pool->context, .pool = pool, .whole = whole, .graph = whole->graph};
  weft_status_t status = weft_cutter_schedule(&self, driven);
  if (status == WEFT_OK) status = add_parts(&self, *out_program);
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
