// Expands the quantised ops that no pattern has taken.
#include "runtime/passes/quantized/quantized.h"

static bool is_quantized(const weft_ir_node_t *node) {
  return node->op->traits & WEFT_OP_QUANTIZED;
}

static bool spell_rule(weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  if (!is_quantized(node)) return false;
  weft_ir_node_t model = weft_rewrite_model(rewrite, node);
  if (weft_graph_status(rewrite->graph) == WEFT_OK)
    weft_build_expansion(rewrite->graph, &model, &rewrite->replacements[node->outputs[0]->id]);
  return true;
}

const weft_pass_t weft_pass_spell_quantized = {.concerns = is_quantized, .rule = spell_rule};
