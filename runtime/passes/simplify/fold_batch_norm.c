// Moves a constant factor for each channel into the weights of the convolution before it. That is the first half of a
// batch norm; its shift then joins the bias like any other.
#include "runtime/passes/passes.h"
#include "runtime/passes/rewrite/match.h"

static bool has_constant_weights(const weft_ir_node_t *conv) {
  const weft_ir_value_t *bias = weft_input(conv, WEFT_INPUT_BIAS);
  return conv->inputs[1]->constant && (!bias || bias->constant) && !weft_input(conv, WEFT_INPUT_RESIDUAL) &&
         !weft_attributes_find(conv->attributes, "activation");
}

static bool fold_rule(weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  for (int i = 0; node->op == &weft_op_mul && i < 2; i++) {
    const weft_ir_node_t *conv = weft_match_sole(rewrite, node->inputs[i], &weft_op_conv);
    const weft_ir_value_t *factor = node->inputs[1 - i];
    if (!conv || !has_constant_weights(conv) || !factor->constant ||
        !weft_match_along(factor, weft_output_type(conv), 1))
      continue;
    weft_graph_t *graph = rewrite->graph;
    weft_ir_value_t *factors = weft_replacement_as_vector(rewrite, factor);
    weft_type_t by_filter = {.rank = conv->inputs[1]->type.rank, .dims = {factors->type.dims[0], 1, 1, 1, 1}};
    weft_ir_node_t model = weft_rewrite_model(rewrite, conv);
    weft_ir_value_t **bias = &model.inputs[WEFT_INPUT_BIAS];
    model.inputs[1] = WEFT_BUILD(graph, mul, model.inputs[1], weft_build_reshape(graph, factors, &by_filter));
    if (*bias) *bias = WEFT_BUILD(graph, mul, *bias, factors);
    weft_rewrite_add(rewrite, node, &model);
    return true;
  }
  return false;
}

static bool is_conv(const weft_ir_node_t *node) {
  return node->op == &weft_op_conv;
}

const weft_pass_t weft_pass_fold_batch_norm = {.concerns = is_conv, .rule = fold_rule};
