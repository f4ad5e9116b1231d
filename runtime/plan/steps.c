// Lists the nodes that a launch computes, names them, and derives from storage and control edges which must wait for
// which.
#include "runtime/ir/build/region.h"
#include "runtime/ir/graph/builtin.h"
#include "runtime/plan/plan.h"

static bool is_step(const weft_ir_node_t *node) {
  if (node->op == &weft_op_anchor || node->op == &weft_op_joined || node->op == &weft_op_update_state) return false;
  if ((node->op->traits & WEFT_OP_EFFECT) || (weft_node_nests(node) && node->lineage.is_pinned)) return true;
  bool writes = false;
  for (uint32_t i = 0; i < node->output_count; i++) {
    writes |= !node->outputs[i]->constant && weft_type_count(&node->outputs[i]->type);
  }
  return writes && !node->op->view;
}

// `label` is scratch space.
static const char *label_of(weft_plan_t *plan, const weft_ir_node_t *node, weft_text_t *label) {
  label->length = 0;
  weft_text_append_string(label, node->op->name);
  for (uint32_t i = 0; i < node->lineage.origin_count; i++) {
    const weft_ir_node_t *origin = weft_graph_node(plan->source, node->lineage.origins[i]);
    weft_text_append_string(label, i ? ", " : ": ");
    if (origin->name) {
      weft_text_append_string(label, origin->name);
    } else {
      weft_text_append(label, "%s#%u", origin->op->name, origin->id);
    }
  }
  return weft_pool_string(&plan->pool, weft_text_string(label));
}

// NULL when out of memory.
static const weft_ir_value_t **storages_of(weft_plan_t *plan, const weft_ir_node_t *node) {
  const weft_ir_value_t **storages = WEFT_NEW(&plan->pool, const weft_ir_value_t *, weft_operand_count(node));
  for (uint32_t i = 0; storages && i < weft_operand_count(node); i++) {
    if (i >= node->input_count || weft_input_is_read(node, i)) storages[i] = weft_operand(node, i)->view->base;
  }
  return storages;
}

// The steps that have touched one storage, numbered from 1.
typedef struct history {
  uint32_t writer;
  WEFT_LIST(uint32_t) part_writers;  // In place of a first writer. Their parts are apart, so they need no order.
  WEFT_LIST(uint32_t) readers;       // Since the last write of the whole.
} history_t;

static void need(weft_plan_t *plan, uint32_t step, uint32_t earlier) {
  if (earlier && earlier != step) WEFT_PUSH(&plan->pool, plan->steps[step - 1].needs, earlier - 1);
}

// One part needs only its own writer.
static void need_parts(weft_plan_t *plan, uint32_t step, const history_t *history, const weft_ir_value_t *value) {
  const uint32_t *writers = history->part_writers.items;
  for (size_t i = 0; i < history->part_writers.count; i++) {
    if (plan->steps[writers[i] - 1].node != value->producer) continue;
    need(plan, step, writers[i]);
    return;
  }
  for (size_t i = 0; i < history->part_writers.count; i++) need(plan, step, writers[i]);
}

// A read follows the last write. A write follows that too, and every read since.
static weft_status_t find_hazards(weft_plan_t *plan, weft_pool_t *scratch) {
  history_t *histories = WEFT_NEW(scratch, history_t, plan->graph->values.count + 1);
  WEFT_CHECK_MEMORY(histories);
  for (uint32_t step = 1; step <= plan->info.step_count; step++) {
    const weft_ir_node_t *node = plan->steps[step - 1].node;
    for (uint32_t operand = 0; operand < weft_operand_count(node); operand++) {
      const weft_ir_value_t *storage = weft_step_storage(&plan->steps[step - 1], operand);
      if (!storage || storage->constant) continue;
      history_t *history = &histories[storage->id];
      const weft_ir_value_t *value = weft_operand(node, operand);
      if (operand >= node->input_count && weft_value_is_part(value)) {
        WEFT_CHECK_MEMORY(WEFT_PUSH(scratch, history->part_writers, step));
        continue;
      }
      need(plan, step, history->writer);
      if (!history->writer) need_parts(plan, step, history, value);
      if (operand < node->input_count) {
        WEFT_CHECK_MEMORY(WEFT_PUSH(scratch, history->readers, step));
        continue;
      }
      while (history->readers.count) need(plan, step, history->readers.items[--history->readers.count]);
      history->writer = step;
    }
  }
  return plan->pool.failed ? WEFT_ERROR_MEMORY : WEFT_OK;
}

// The steps that a node stands for: itself, or if it is no step, those that it follows.
typedef WEFT_LIST(uint32_t) gate_t;

// `marks` says, for each step, which node's gate it last joined.
static weft_status_t join_gate(weft_pool_t *scratch, const gate_t *from, weft_node_t node, weft_node_t *marks,
                               gate_t *to) {
  for (size_t i = 0; i < from->count; i++) {
    if (marks[from->items[i]] != node) WEFT_CHECK_MEMORY(WEFT_PUSH(scratch, *to, from->items[i]));
    marks[from->items[i]] = node;
  }
  return WEFT_OK;
}

// Edges reach through nodes that are no steps, such as views.
static weft_status_t follow_control_edges(weft_plan_t *plan, weft_pool_t *scratch) {
  const weft_graph_t *graph = plan->graph;
  gate_t *gates = WEFT_NEW(scratch, gate_t, graph->nodes.count + 1);
  weft_node_t *marks = WEFT_NEW(scratch, weft_node_t, plan->info.step_count + 1);
  WEFT_CHECK_MEMORY(gates && marks);
  for (uint32_t n = 0, step = 1; n < graph->nodes.count; n++) {
    const weft_ir_node_t *node = graph->nodes.items[n];
    gate_t *gate = &gates[node->id];
    for (uint32_t i = 0; i < node->lineage.after_count; i++)
      WEFT_TRY(join_gate(scratch, &gates[node->lineage.after[i]], node->id, marks, gate));
    for (uint32_t i = 0; i < node->input_count; i++) {
      const weft_ir_node_t *producer = node->inputs[i] ? node->inputs[i]->producer : NULL;
      if (producer) WEFT_TRY(join_gate(scratch, &gates[producer->id], node->id, marks, gate));
    }
    if (!is_step(node)) continue;
    while (gate->count) need(plan, step, gate->items[--gate->count]);
    WEFT_CHECK_MEMORY(WEFT_PUSH(scratch, *gate, step++));
  }
  return plan->pool.failed ? WEFT_ERROR_MEMORY : WEFT_OK;
}

weft_status_t weft_plan_list_steps(weft_plan_t *plan) {
  const weft_graph_t *graph = plan->graph;
  weft_text_t label = {.pool = &plan->pool};
  size_t count = 0;
  bool has_control_edges = false;
  for (size_t i = 0; i < graph->nodes.count; i++) {
    count += is_step(graph->nodes.items[i]);
    has_control_edges |= graph->nodes.items[i]->lineage.after_count > 0;
  }
  WEFT_CHECK_MEMORY(plan->steps = WEFT_NEW(&plan->pool, weft_step_t, count));
  for (size_t i = 0; i < graph->nodes.count; i++) {
    const weft_ir_node_t *node = graph->nodes.items[i];
    if (i + WEFT_LOOK_AHEAD < graph->nodes.count) weft_node_prefetch(graph->nodes.items[i + WEFT_LOOK_AHEAD]);
    if (!is_step(node)) continue;
    plan->steps[plan->info.step_count++] =
        (weft_step_t){.node = node,
                      .storages = storages_of(plan, node),
                      .info = {.op = node->op->name,
                               .label = label_of(plan, node, &label),
                               .origin_count = node->lineage.origin_count,
                               .origins = node->lineage.origins,
                               .type = node->output_count ? *weft_output_type(node) : WEFT_UNKNOWN_TYPE}};
  }
  WEFT_CHECK_MEMORY(!plan->pool.failed);
  weft_pool_t scratch = {.context = plan->pool.context};
  weft_status_t status = find_hazards(plan, &scratch);
  if (status == WEFT_OK && has_control_edges) status = follow_control_edges(plan, &scratch);
  weft_pool_clear(&scratch);
  return status;
}
