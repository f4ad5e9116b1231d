// Moves a ReLU ahead of a concat of products or convolutions, into their epilogues.
#include "runtime/passes/passes.h"
#include "runtime/passes/rewrite/match.h"

static bool is_relu_of_concat(const weft_ir_node_t *node) {
  return node->op == &weft_op_relu && node->inputs[0]->producer && node->inputs[0]->producer->op == &weft_op_concat;
}

static bool can_take_relu(const weft_rewrite_t *rewrite, const weft_ir_value_t *part, const weft_ir_node_t *relu) {
  const weft_ir_node_t *node = part->producer;
  return node && (node->op == &weft_op_product || node->op == &weft_op_conv) && weft_usage(rewrite, part)->count == 1 &&
         weft_may_fuse(node, relu) && weft_dtype_is_float(part->type.dtype) &&
         !weft_attributes_find(node->attributes, "activation") &&
         !weft_attributes_find(node->attributes, "residual_last");
}

// Notes, by id, the ReLU that each value will have been through.
static weft_status_t activation_analyze(weft_rewrite_t *rewrite) {
  const weft_ir_node_t **relus = rewrite->state = WEFT_BY_VALUE(rewrite, const weft_ir_node_t *);
  WEFT_CHECK_MEMORY(relus);
  rewrite->is_idle = true;
  for (size_t n = 0; n < rewrite->source->nodes.count; n++) {
    const weft_ir_node_t *relu = rewrite->source->nodes.items[n];
    if (!rewrite->liveness.is_live[relu->id] || !is_relu_of_concat(relu)) continue;
    const weft_ir_node_t *concat = relu->inputs[0]->producer;
    bool moves = weft_usage(rewrite, relu->inputs[0])->count == 1 && weft_may_fuse(concat, relu);
    for (uint32_t i = 0; moves && i < concat->input_count; i++) moves = can_take_relu(rewrite, concat->inputs[i], relu);
    for (uint32_t i = 0; moves && i < weft_operand_count(concat); i++) relus[weft_operand(concat, i)->id] = relu;
    if (moves) rewrite->is_idle = false;
  }
  return WEFT_OK;
}

static bool activation_rule(weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  const weft_ir_node_t **relus = rewrite->state;
  if (node->op == &weft_op_relu && relus[node->inputs[0]->id])
    return weft_replace(rewrite, node->outputs[0], weft_replacement_of(rewrite, node->inputs[0]));
  const weft_ir_node_t *relu = node->output_count ? relus[node->outputs[0]->id] : NULL;
  if (!relu || node->op == &weft_op_concat) return false;
  weft_ir_node_t model = weft_rewrite_model(rewrite, node);
  model.attributes =
      weft_attributes_merge(&rewrite->pool, node->attributes, WEFT_ATTRIBUTES(WEFT_STRING("activation", "relu")));
  weft_rewrite_add(rewrite, node, &model);
  rewrite->taken_by[relu->inputs[0]->id] = node->id;  // So that only the ReLU itself is absorbed.
  weft_rewrite_absorb(rewrite, relu);
  return true;
}

const weft_pass_t weft_pass_hoist_activation = {
    .concerns = is_relu_of_concat, .analyze = activation_analyze, .rule = activation_rule};
