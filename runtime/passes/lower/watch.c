// Marks the fp16 operands that a back end must watch. An overflow leaves an infinity, which the products pass on, so a
// value that is not finite shows wherever it is next read or written. Only a mask may hold one by right.
#include "runtime/passes/passes.h"

static bool saturates(const weft_ir_node_t *node) {
  bool found = node->op == &weft_op_saturate;
  for (size_t i = 0; node->op == &weft_op_chain && i < node->regions[0]->nodes.count; i++)
    found |= node->regions[0]->nodes.items[i]->op == &weft_op_saturate;
  return found;
}

static bool gives_a_mask(const weft_ir_node_t *node, const bool *is_mask) {
  bool passes_on = node->op == &weft_op_cast || node->op == &weft_op_copy || (node->op->traits & WEFT_OP_MOVES);
  return saturates(node) || (passes_on && is_mask[node->inputs[0]->view->base->id]);
}

// No back end hands these to a library.
static bool raises_alarms(const weft_ir_node_t *node) {
  return node->op == &weft_op_norm || node->op == &weft_op_chain || node->op == &weft_op_cast;
}

weft_status_t weft_watch_halves(weft_graph_t *graph) {
  bool *is_mask = WEFT_NEW(&graph->pool, bool, graph->values.count + 1);
  WEFT_CHECK_MEMORY(is_mask);
  for (size_t n = 0; n < graph->nodes.count; n++) {
    weft_ir_node_t *node = graph->nodes.items[n];
    if (node->output_count && gives_a_mask(node, is_mask)) is_mask[node->outputs[0]->view->base->id] = true;
    for (uint32_t i = 0; i < WEFT_MIN(node->input_count, 32); i++) {
      if (node->inputs[i] && (node->op->mask_inputs & WEFT_BIT(i))) is_mask[node->inputs[i]->view->base->id] = true;
    }
  }
  for (size_t n = 0; n < graph->nodes.count; n++) {
    weft_ir_node_t *node = graph->nodes.items[n];
    for (uint32_t i = 0; i < WEFT_MIN(weft_operand_count(node), 32); i++) {
      const weft_ir_value_t *value = weft_operand(node, i);
      const weft_ir_node_t *producer = value ? value->view->base->producer : NULL;
      if (!producer || value->type.dtype != WEFT_F16 || value->constant || is_mask[value->view->base->id]) continue;
      node->watched |= WEFT_BIT(i);
      node->reads_unchecked |= i < node->input_count && !raises_alarms(producer);
    }
  }
  return WEFT_OK;
}
