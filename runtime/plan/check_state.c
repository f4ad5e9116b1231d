// Audits the use of states in the graph's order, which check.c proves that every legal order agrees with: a step finds
// in a state the value that it was meant to read, and a launch leaves there the one that the update names.
#include "runtime/ir/graph/builtin.h"
#include "runtime/plan/plan.h"

#define AUDIT(condition, ...) WEFT_REQUIRE(condition, WEFT_ERROR_INTERNAL, "unsound plan: " __VA_ARGS__)

// The value that a view shows.
static const weft_ir_value_t *origin_of(const weft_ir_value_t *value) {
  while (value->producer && value->producer->op->view) value = value->producer->inputs[0];
  return value;
}

// Only the instance that writes an output reads the input.
static bool keeps_to_one_instance(const weft_ir_node_t *bundle, uint32_t input, uint32_t output) {
  const weft_attribute_t *reads = weft_attributes_find(bundle->attributes, "reads");
  size_t count = (size_t)weft_attribute_int(bundle->attributes, "count", 1);
  for (size_t i = 0; i < reads->count; i++) {
    if (reads->as.integers[i] == input && i * count / reads->count != output * count / bundle->output_count)
      return false;
  }
  return true;
}

// The step changes an input by design, or is done with each element of it when it writes that.
static bool may_share(const weft_ir_node_t *node, uint32_t input, uint32_t output) {
  if (weft_written_input(node, output) == input || ((node->op->traits & WEFT_OP_AMENDS) && !input)) return true;
  if (node->op->traits & WEFT_OP_STRUCTURED) return node->inputs[input]->producer;
  bool works_by_position = (node->op->traits & WEFT_OP_ELEMENTWISE) || node->op == &weft_op_chain ||
                           (node->op == &weft_op_bundle && keeps_to_one_instance(node, input, output));
  if (!works_by_position) return false;
  const weft_layout_t *written = &node->outputs[output]->view->layout;
  weft_layout_t read = weft_layout_broadcast(&node->inputs[input]->view->layout, &written->type);
  for (int32_t i = 0; i < written->type.rank; i++) {
    if (written->type.dims[i] > 1 && read.strides[i] != written->strides[i]) return false;
  }
  return read.offset == written->offset;
}

// `contents` has, by a state's id, the value that it holds so far.
static weft_status_t follow_step(const weft_step_t *step, const weft_ir_value_t **contents) {
  const weft_ir_node_t *node = step->node;
  for (uint32_t i = 0; i < node->input_count; i++) {
    const weft_ir_value_t *state = weft_step_storage(step, i);
    if (!state || state->kind != WEFT_VALUE_STATE || !weft_type_count(&state->type)) continue;
    AUDIT(origin_of(node->inputs[i]) == contents[state->id], "%s reads state \"%s\" after it was overwritten",
          step->info.label, state->name);
    for (uint32_t j = 0; j < node->output_count; j++) {
      AUDIT(node->outputs[j]->view->base != state || may_share(node, i, j),
            "%s overwrites state \"%s\" while it reads it", step->info.label, state->name);
    }
  }
  for (uint32_t i = 0; i < node->output_count; i++) contents[node->outputs[i]->view->base->id] = node->outputs[i];
  return WEFT_OK;
}

static weft_status_t check_outcome(const weft_ir_value_t *state, const weft_ir_value_t *held,
                                   const weft_ir_value_t *next) {
  bool is_copied = held->producer && held->producer->op == &weft_op_copy && held->producer->inputs[0] == next;
  const weft_view_t *view = is_copied ? held->view : next->view;
  AUDIT(!weft_type_count(&state->type) || ((is_copied || held == origin_of(next)) && view->base == state &&
                                           !view->layout.offset && weft_layout_is_dense(&view->layout, WEFT_ROW_MAJOR)),
        "state \"%s\" does not end with its next value", state->name);
  return WEFT_OK;
}

static weft_status_t audit(const weft_plan_t *plan, weft_pool_t *pool) {
  const weft_graph_t *graph = plan->graph;
  const weft_ir_value_t **contents = WEFT_NEW(pool, const weft_ir_value_t *, graph->values.count + 1);
  const weft_ir_value_t **nexts = WEFT_NEW(pool, const weft_ir_value_t *, graph->values.count + 1);
  WEFT_CHECK_MEMORY(contents && nexts);
  for (size_t i = 0; i < graph->states.count; i++) {
    const weft_ir_value_t *state = graph->states.items[i];
    AUDIT(plan->places[state->id].slot == weft_plan_state_slot(plan, i), "state \"%s\" is misplaced", state->name);
    contents[state->id] = nexts[state->id] = state;
  }
  for (size_t n = 0; n < graph->nodes.count; n++) {
    const weft_ir_node_t *node = graph->nodes.items[n];
    if (node->op == &weft_op_update_state) nexts[node->inputs[WEFT_UPDATE_STATE]->id] = node->inputs[WEFT_UPDATE_NEXT];
  }
  for (size_t i = 0; i < plan->info.step_count; i++) WEFT_TRY(follow_step(&plan->steps[i], contents));
  for (size_t i = 0; i < graph->states.count; i++) {
    const weft_ir_value_t *state = graph->states.items[i];
    if (contents[state->id] != nexts[state->id] || contents[state->id] != state)
      WEFT_TRY(check_outcome(state, contents[state->id], nexts[state->id]));
  }
  return WEFT_OK;
}

weft_status_t weft_plan_check_states(const weft_plan_t *plan) {
  weft_pool_t pool = {.context = plan->pool.context};
  weft_status_t status = plan->graph->states.count ? audit(plan, &pool) : WEFT_OK;
  weft_pool_clear(&pool);
  return status;
}
