// Joins the element-wise steps that end a launch by writing states, such as an optimiser's, into a few `bundle` steps.
//
// Such a step can be put off to the end if all that reads its result, or overwrites what it reads, is put off too and
// meets it element for element. Steps that meet so form a group, whose values stay in registers. Groups share no data
// that any of them writes, and those that compute the same formula become one step.
#include "runtime/passes/passes.h"
#include "runtime/passes/rewrite/lineage.h"

// With one output beside them, a group's inputs must fit a loop.
enum { MOST_INPUTS = WEFT_MAX_OPERANDS - 1, MOST_STEPS = 32 };

typedef WEFT_LIST(weft_ir_node_t *) nodes_t;
typedef WEFT_LIST(weft_ir_value_t *) values_t;

typedef struct group {
  nodes_t steps;    // In the graph's order.
  values_t inputs;  // In the order of their first use.
  uint32_t watched;
  struct group *next;  // Of the same form.
} group_t;

// Kept for each node, by id.
typedef struct node_notes {
  bool is_awaited;
  weft_node_t leader;  // 0 if it stays where it is. Otherwise a node of its group, or itself for one of them.
  group_t *group;      // Of a node that is its own leader.
} node_notes_t;

// Kept for each value, by id. The sweep goes backwards, so these speak of the nodes after the one in hand.
typedef struct value_notes {
  bool is_held;            // Something that stays where it is needs the value.
  nodes_t readers;         // Those that are put off.
  weft_ir_node_t *update;  // That makes it a state's next value.
  weft_ir_node_t *writer;  // The next step to write its storage.
  weft_ir_value_t *twin;   // What stands for it in the region in hand.
  const weft_graph_t *input_region;
  uint32_t input;  // Its place among the inputs of `input_region`.
} value_notes_t;

typedef struct bundler {
  weft_graph_t *graph;
  weft_pool_t pool;
  node_notes_t *nodes;
  value_notes_t *values;
  weft_table_t last_of_form;
  WEFT_LIST(group_t *) forms;         // The first group of each.
  WEFT_LIST(weft_graph_t *) regions;  // All are kept to the end, so that no two have the same address.
} bundler_t;

static weft_node_t leader_of(const bundler_t *self, weft_node_t id) {
  while (self->nodes[id].leader != id) id = self->nodes[id].leader = self->nodes[self->nodes[id].leader].leader;
  return id;
}

static bool writes_state(const weft_ir_node_t *node) {
  return node->outputs[0]->view->base->kind == WEFT_VALUE_STATE;
}

static bool is_free_to_move(const bundler_t *self, const weft_ir_node_t *node) {
  return !node->lineage.after_count && !node->lineage.stream && !self->nodes[node->id].is_awaited;
}

static bool is_like(const weft_ir_node_t *node, const weft_ir_node_t *other) {
  return weft_shapes_equal(weft_output_type(node), weft_output_type(other));
}

static bool can_put_off(const bundler_t *self, const weft_ir_node_t *node) {
  if (!weft_node_works_by_position(node) || weft_node_is_pinned(node) || !is_free_to_move(self, node)) return false;
  const weft_ir_value_t *output = node->outputs[0];
  const value_notes_t *notes = &self->values[output->id];
  bool can = !output->constant && !notes->is_held && !self->values[output->view->base->id].writer &&
             weft_type_count(&output->type) && !(node->watched >> node->input_count) &&
             (writes_state(node) ? notes->update != NULL : output->view->base == output && !notes->update);
  for (size_t i = 0; i < notes->readers.count; i++) can &= is_like(node, notes->readers.items[i]);
  for (uint32_t i = 0; i < node->input_count; i++) {
    const weft_ir_value_t *input = node->inputs[i];
    const weft_ir_node_t *writer = self->values[input->view->base->id].writer;
    can &= weft_type_count(&input->view->base->type) <= INT32_MAX;
    can &= !writer || (self->nodes[writer->id].leader && input->kind == WEFT_VALUE_STATE && is_like(node, writer));
  }
  return can && weft_type_count(&output->type) <= INT32_MAX;
}

static void put_off(bundler_t *self, weft_ir_node_t *node) {
  const nodes_t *readers = &self->values[node->outputs[0]->id].readers;
  self->nodes[node->id].leader = node->id;
  for (size_t i = 0; i < readers->count; i++) self->nodes[leader_of(self, readers->items[i]->id)].leader = node->id;
  for (uint32_t i = 0; i < node->input_count; i++) {
    const weft_ir_node_t *writer = self->values[node->inputs[i]->view->base->id].writer;
    if (writer) self->nodes[leader_of(self, writer->id)].leader = node->id;
    WEFT_PUSH(&self->pool, self->values[node->inputs[i]->id].readers, node);
  }
}

static void sweep(bundler_t *self) {
  const weft_graph_t *graph = self->graph;
  for (size_t i = 0; i < graph->outputs.count; i++) self->values[graph->outputs.items[i].value->id].is_held = true;
  for (size_t n = graph->nodes.count; n--;) {
    weft_ir_node_t *node = graph->nodes.items[n];
    if (node->op == &weft_op_update_state && is_free_to_move(self, node)) {
      self->values[node->inputs[WEFT_UPDATE_NEXT]->id].update = node;
    } else if (can_put_off(self, node)) {
      put_off(self, node);
    } else {
      for (uint32_t i = 0; i < node->input_count; i++) {
        if (node->inputs[i]) self->values[node->inputs[i]->id].is_held = true;
      }
    }
    for (uint32_t i = 0; i < node->lineage.after_count; i++) self->nodes[node->lineage.after[i]].is_awaited = true;
    for (uint32_t i = 0; !node->op->view && i < node->output_count; i++)
      self->values[node->outputs[i]->view->base->id].writer = node;
  }
}

static bool is_put_off(const bundler_t *self, const weft_ir_value_t *value) {
  return value->producer && self->nodes[value->producer->id].leader;
}

static void join_group(bundler_t *self, group_t *group, weft_ir_node_t *step) {
  WEFT_PUSH(&self->pool, group->steps, step);
  for (uint32_t i = 0; i < step->input_count && group->inputs.count <= MOST_INPUTS; i++) {
    if (is_put_off(self, step->inputs[i]) || weft_literal_is_coefficient(step->inputs[i])) continue;
    size_t place = 0;
    while (place < group->inputs.count && group->inputs.items[place] != step->inputs[i]) place++;
    if (place == group->inputs.count) WEFT_PUSH(&self->pool, group->inputs, step->inputs[i]);
    if (step->watched & WEFT_BIT(i)) group->watched |= WEFT_BIT(place);
  }
}

// Adds a step's own op to a region, or the members of its chain.
static weft_ir_value_t *spell_step(bundler_t *self, weft_graph_t *region, const weft_ir_node_t *step) {
  weft_ir_value_t *inputs[WEFT_MAX_OPERANDS];
  for (uint32_t i = 0; i < step->input_count; i++) {
    const weft_ir_value_t *input = step->inputs[i];
    inputs[i] = weft_literal_is_coefficient(input) ? weft_build_shared(region, input) : self->values[input->id].twin;
  }
  const weft_graph_t *chain = step->regions[0];
  if (!chain) return weft_build(region, step->op, step->attributes, inputs, step->input_count);
  weft_ir_value_t **twins = WEFT_NEW(&self->pool, weft_ir_value_t *, chain->values.count + 1);
  if (!twins) return weft_graph_record(region, WEFT_ERROR_MEMORY, NULL);
  for (uint32_t i = 0; i < step->input_count; i++) twins[chain->inputs.items[i].value->id] = inputs[i];
  for (size_t n = 0; n < chain->nodes.count; n++) {
    const weft_ir_node_t *member = chain->nodes.items[n];
    for (uint32_t i = 0; i < member->input_count; i++) {
      const weft_ir_value_t *input = member->inputs[i];
      inputs[i] = twins[input->id] ? twins[input->id] : weft_build_shared(region, input);
    }
    twins[member->outputs[0]->id] = weft_build(region, member->op, member->attributes, inputs, member->input_count);
  }
  return twins[chain->outputs.items[0].value->id];
}

// A bundle as it is put together.
typedef struct draft {
  weft_graph_t *region;
  values_t inputs;
  WEFT_LIST(int64_t) reads;
  nodes_t writers;
  WEFT_LIST(weft_node_t) origins;
} draft_t;

static weft_status_t open_draft(bundler_t *self, draft_t *out_draft) {
  *out_draft = (draft_t){0};
  WEFT_CHECK_MEMORY(WEFT_PUSH(&self->pool, self->regions, NULL));
  WEFT_TRY(weft_graph_create(self->pool.context, &out_draft->region));
  self->regions.items[self->regions.count - 1] = out_draft->region;
  return WEFT_OK;
}

static weft_status_t spell_group(bundler_t *self, const group_t *group, draft_t *draft) {
  for (size_t i = 0; i < group->inputs.count; i++) {
    weft_ir_value_t *input = group->inputs.items[i];
    value_notes_t *notes = &self->values[input->id];
    if (notes->input_region != draft->region) {
      notes->input_region = draft->region;
      notes->input = (uint32_t)draft->inputs.count;
      notes->twin = weft_build_input(draft->region, NULL, &input->type);
      WEFT_PUSH(&self->pool, draft->inputs, input);
    }
    WEFT_PUSH(&self->pool, draft->reads, notes->input);
  }
  for (size_t n = 0; n < group->steps.count; n++) {
    weft_ir_node_t *step = group->steps.items[n];
    weft_ir_value_t *result = self->values[step->outputs[0]->id].twin = spell_step(self, draft->region, step);
    for (uint32_t i = 0; i < step->lineage.origin_count; i++)
      WEFT_PUSH(&self->pool, draft->origins, step->lineage.origins[i]);
    if (!writes_state(step)) continue;
    weft_build_output(draft->region, NULL, result);
    WEFT_PUSH(&self->pool, draft->writers, step);
  }
  WEFT_CHECK_MEMORY(!self->pool.failed);
  return weft_graph_report(draft->region);
}

// All that a kernel's source depends on, which is no shape.
static void append_form(const weft_graph_t *region, weft_text_t *text) {
  for (size_t i = 0; i < region->values.count; i++) {
    const weft_ir_value_t *value = region->values.items[i];
    const weft_ir_node_t *member = value->producer;
    double number = 0;
    bool is_literal = weft_literal_scalar(value, &number);
    weft_text_append(text, ";%d %d %a %s", value->type.dtype, is_literal, number, member ? member->op->name : "");
    for (uint32_t j = 0; member && j < member->input_count; j++) weft_text_append(text, " %u", member->inputs[j]->id);
  }
  for (size_t i = 0; i < region->outputs.count; i++) weft_text_append(text, ">%u", region->outputs.items[i].value->id);
}

static weft_status_t file_by_form(bundler_t *self, group_t *group) {
  if (group->inputs.count > MOST_INPUTS || group->steps.count > MOST_STEPS) return WEFT_OK;
  draft_t draft;
  WEFT_TRY(open_draft(self, &draft));
  WEFT_TRY(spell_group(self, group, &draft));
  if (!draft.writers.count) return WEFT_OK;
  weft_text_t form = {.pool = &self->pool};
  weft_text_append(&form, "%u", group->watched);
  append_form(draft.region, &form);
  WEFT_CHECK_MEMORY(!self->pool.failed);
  group_t *last = weft_table_get(&self->last_of_form, form.data, form.length);
  if (last) last->next = group;
  WEFT_CHECK_MEMORY(last || WEFT_PUSH(&self->pool, self->forms, group));
  WEFT_CHECK_MEMORY(weft_table_put(&self->last_of_form, form.data, form.length, group));
  return WEFT_OK;
}

// The nodes that it stands for stay in the graph, as anchors, so that every other keeps its id.
static weft_status_t add_bundle(bundler_t *self, const group_t *first) {
  weft_graph_t *graph = self->graph;
  draft_t draft;
  WEFT_TRY(open_draft(self, &draft));
  int64_t count = 0;
  for (const group_t *group = first; group; group = group->next, count++) WEFT_TRY(spell_group(self, group, &draft));
  graph->lineage = (weft_lineage_t){.blame = first->steps.items[0]->lineage.blame,
                                    .origin_count = weft_origins_settle(draft.origins.items, draft.origins.count)};
  graph->lineage.origins =
      weft_pool_copy(&graph->pool, draft.origins.items, graph->lineage.origin_count, sizeof(weft_node_t));
  weft_ir_value_t **outputs = WEFT_NEW(&self->pool, weft_ir_value_t *, draft.writers.count);
  WEFT_CHECK_MEMORY(outputs && graph->lineage.origins);
  weft_ir_node_t model = {
      .op = &weft_op_bundle,
      .inputs = draft.inputs.items,
      .input_count = (uint32_t)draft.inputs.count,
      .output_count = (uint32_t)draft.writers.count,
      .watched = first->watched,
      .attributes = WEFT_ATTRIBUTES(WEFT_INT("count", count), WEFT_INTS("reads", draft.reads.items, draft.reads.count)),
      .regions = {draft.region}};
  if (!weft_build_node(graph, &model, outputs)) return weft_graph_report(graph);
  for (size_t i = 0; i < draft.writers.count; i++) {
    const weft_ir_value_t *next = draft.writers.items[i]->outputs[0];
    weft_ir_node_t *update = self->values[next->id].update;
    outputs[i]->view = next->view;
    graph->lineage = update->lineage;
    model = *update;
    model.inputs = (weft_ir_value_t *[]){update->inputs[WEFT_UPDATE_STATE], outputs[i]};
    weft_build_node(graph, &model, NULL);
    update->op = &weft_op_anchor;
  }
  for (const group_t *group = first; group; group = group->next) {
    for (size_t i = 0; i < group->steps.count; i++) group->steps.items[i]->op = &weft_op_anchor;
  }
  return weft_graph_report(graph);
}

static weft_status_t bundle(bundler_t *self) {
  size_t count = self->graph->nodes.count;
  self->nodes = WEFT_NEW(&self->pool, node_notes_t, count + 1);
  self->values = WEFT_NEW(&self->pool, value_notes_t, self->graph->values.count + 1);
  self->last_of_form.pool = &self->pool;
  WEFT_CHECK_MEMORY(self->nodes && self->values);
  sweep(self);
  for (weft_node_t id = 1; id <= count; id++) {
    if (!self->nodes[id].leader) continue;
    group_t **group = &self->nodes[leader_of(self, id)].group;
    WEFT_CHECK_MEMORY(*group || (*group = WEFT_NEW(&self->pool, group_t, 1)));
    join_group(self, *group, weft_graph_node(self->graph, id));
  }
  WEFT_CHECK_MEMORY(!self->pool.failed);
  for (weft_node_t id = 1; id <= count; id++) {
    if (self->nodes[id].group) WEFT_TRY(file_by_form(self, self->nodes[id].group));
  }
  for (size_t i = 0; i < self->forms.count; i++) {
    const group_t *first = self->forms.items[i];
    if (first->next || first->steps.count > 1) WEFT_TRY(add_bundle(self, first));
  }
  return WEFT_OK;
}

weft_status_t weft_bundle_updates(weft_graph_t *graph) {
  if (!graph->states.count) return WEFT_OK;
  bundler_t self = {.graph = graph, .pool.context = graph->pool.context};
  weft_status_t status = bundle(&self);
  for (size_t i = 0; i < self.regions.count; i++) weft_graph_destroy(self.regions.items[i]);
  weft_pool_clear(&self.pool);
  return status;
}
