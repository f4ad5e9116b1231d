// Reorders what a model does to its inputs before the first layer, so that later passes can fuse it.
#include "runtime/passes/passes.h"
#include "runtime/passes/rewrite/match.h"

// A reshape keeps the cast of an input, such as a mask, out of the chain that reads it. Before the cast it is free.
static weft_ir_value_t *cast_after_reshape(weft_rewrite_t *rewrite, const weft_ir_node_t *reshape) {
  const weft_ir_node_t *cast = weft_match_sole(rewrite, reshape->inputs[0], &weft_op_cast);
  if (!cast || cast->inputs[0]->kind != WEFT_VALUE_INPUT) return NULL;
  weft_ir_value_t *x =
      weft_build_reshape(rewrite->graph, weft_replacement_of(rewrite, cast->inputs[0]), weft_output_type(reshape));
  return weft_build(rewrite->graph, cast->op, cast->attributes, &x, 1);
}

// (lookup + a) + b is lookup + (a + b), and if those are constant embeddings no launch need add them. Other sums keep
// their order, on which a mask or a rounding trick may depend.
static weft_ir_value_t *embeddings_summed_ahead(weft_rewrite_t *rewrite, const weft_ir_node_t *outer) {
  const weft_ir_node_t *inner = weft_match_sole(rewrite, outer->inputs[0], &weft_op_add);
  if (!inner || !weft_match(rewrite, inner->inputs[0], &weft_op_gather) ||
      !inner->inputs[0]->producer->inputs[0]->constant)
    return NULL;
  const weft_ir_value_t *terms[] = {inner->inputs[1], outer->inputs[1]};
  for (size_t i = 0; i < WEFT_COUNT(terms); i++) {
    if (!terms[i]->constant || terms[i]->kind == WEFT_VALUE_LITERAL) return NULL;
  }
  weft_ir_value_t *sum =
      WEFT_BUILD(rewrite->graph, add, weft_replacement_of(rewrite, terms[0]), weft_replacement_of(rewrite, terms[1]));
  return WEFT_BUILD(rewrite->graph, add, weft_replacement_of(rewrite, inner->inputs[0]), sum);
}

static bool may_regroup(const weft_ir_node_t *node) {
  if (node->op != &weft_op_reshape && node->op != &weft_op_add) return false;
  const weft_ir_node_t *before = node->inputs[0]->producer;
  if (!before || node->outputs[0]->constant) return false;
  return node->op == &weft_op_reshape ? before->op == &weft_op_cast
                                      : before->op == &weft_op_add && node->inputs[1]->constant;
}

static bool regroup_rule(weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  if (!may_regroup(node)) return false;
  weft_ir_value_t *replacement =
      node->op == &weft_op_add ? embeddings_summed_ahead(rewrite, node) : cast_after_reshape(rewrite, node);
  return replacement && weft_replace(rewrite, node->outputs[0], replacement);
}

const weft_pass_t weft_pass_regroup = {.concerns = may_regroup, .rule = regroup_rule};
