// Runs a model's own bf16 products, convolutions and attention in float32, for a device that cannot multiply bf16.
#include "runtime/passes/passes.h"

static bool multiplies_bf16(const weft_ir_node_t *node) {
  return (node->op->traits & WEFT_OP_TENSOR_CORE) && node->inputs[1]->type.dtype == WEFT_BF16 &&
         !node->outputs[0]->constant;
}

static weft_status_t widen_analyze(weft_rewrite_t *rewrite) {
  rewrite->is_idle = !weft_target_forgoes_bf16(rewrite->target);
  return WEFT_OK;
}

static bool widen_rule(weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  if (!multiplies_bf16(node)) return false;
  weft_ir_node_t model = weft_rewrite_model(rewrite, node);
  weft_widen_inputs(rewrite, &model);
  const weft_ir_node_t *added = weft_rewrite_add(rewrite, node, &model);
  if (added) weft_narrow_outputs(rewrite, node, added);
  return true;
}

const weft_pass_t weft_pass_widen_bf16 = {.concerns = multiplies_bf16, .analyze = widen_analyze, .rule = widen_rule};
