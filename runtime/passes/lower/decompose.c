// Spells out the fused nodes that no kernel of the target can take whole.
#include "runtime/passes/passes.h"

static bool decomposes(const weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  const weft_support_t *support = weft_target_support(rewrite->target, node->op);
  return (node->lineage.is_unfused && node->op->expand) || (support->decomposes && support->decomposes(node));
}

static bool has_expansion(const weft_ir_node_t *node) {
  return node->op->expand;
}

static weft_status_t decompose_analyze(weft_rewrite_t *rewrite) {
  rewrite->is_idle = true;
  for (size_t i = 0; rewrite->is_idle && i < rewrite->source->nodes.count; i++)
    rewrite->is_idle = !decomposes(rewrite, rewrite->source->nodes.items[i]);
  return WEFT_OK;
}

static bool decompose_rule(weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  if (!decomposes(rewrite, node)) return false;
  weft_ir_node_t model = weft_rewrite_model(rewrite, node);
  if (node->op->decompose) return weft_replace(rewrite, node->outputs[0], node->op->decompose(rewrite->graph, &model));
  weft_build_expansion(rewrite->graph, &model, &rewrite->replacements[node->outputs[0]->id]);
  return true;
}

const weft_pass_t weft_pass_decompose = {
    .concerns = has_expansion, .analyze = decompose_analyze, .rule = decompose_rule};

static bool is_kept_by_some(const weft_ir_node_t *node) {
  return node->op->traits & WEFT_OP_KEPT_BY_SOME;
}

static bool decompose_early_rule(weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  return is_kept_by_some(node) && decompose_rule(rewrite, node);
}

const weft_pass_t weft_pass_decompose_early = {.concerns = is_kept_by_some, .rule = decompose_early_rule};
