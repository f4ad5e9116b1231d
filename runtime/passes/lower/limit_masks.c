// Keeps the finite elements of a model's own bf16 masks within WEFT_LARGEST_BF16_MASK, as narrowed ones are.
#include "runtime/passes/passes.h"

static bool is_bf16_mask(const weft_ir_node_t *node, uint32_t input) {
  return input < 32 && (node->op->mask_inputs & WEFT_BIT(input)) && node->inputs[input] &&
         node->inputs[input]->type.dtype == WEFT_BF16;
}

static bool has_bf16_mask(const weft_ir_node_t *node) {
  for (uint32_t i = 0; i < node->input_count; i++) {
    if (is_bf16_mask(node, i)) return true;
  }
  return false;
}

// The layers of a model share a mask, and so its limited form.
static weft_status_t limit_analyze(weft_rewrite_t *rewrite) {
  WEFT_CHECK_MEMORY(rewrite->state = WEFT_BY_VALUE(rewrite, weft_ir_value_t *));
  return WEFT_OK;
}

static bool limit_rule(weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  if (!has_bf16_mask(node)) return false;
  weft_ir_node_t model = weft_rewrite_model(rewrite, node);
  for (uint32_t i = 0; i < node->input_count; i++) {
    if (!is_bf16_mask(node, i)) continue;
    weft_ir_value_t **limited = (weft_ir_value_t **)rewrite->state + node->inputs[i]->id;
    if (!*limited)
      *limited = weft_build_with_number(rewrite->graph, &weft_op_saturate, model.inputs[i], WEFT_LARGEST_BF16_MASK);
    model.inputs[i] = *limited;
  }
  weft_rewrite_add(rewrite, node, &model);
  return true;
}

const weft_pass_t weft_pass_limit_masks = {.concerns = has_bf16_mask, .analyze = limit_analyze, .rule = limit_rule};
