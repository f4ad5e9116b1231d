// Spells out the fused nodes that no kernel can take whole.
#include "runtime/passes/passes.h"

static bool decomposes(const weft_ir_node_t *node) {
  return node->op->decomposes && node->op->decomposes(node);
}

static bool decompose_rule(weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  if (!decomposes(node)) return false;
  weft_ir_node_t model = weft_rewrite_model(rewrite, node);
  weft_build_expansion(rewrite->graph, &model, &rewrite->images[node->outputs[0]->id]);
  return true;
}

const weft_pass_t weft_pass_decompose = {.concerns = decomposes, .rule = decompose_rule};
