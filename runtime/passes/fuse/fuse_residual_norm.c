// Moves an addition into the norm that follows it. If later nodes need the sum too, the norm writes it.
#include "runtime/passes/passes.h"
#include "runtime/passes/rewrite/match.h"

static bool is_norm(const weft_ir_node_t *node) {
  return node->op == &weft_op_norm;
}

// A smaller term is usually a bias, which the product before takes more cheaply. A lookup or a concat of tokens cannot.
static bool adds_positions(const weft_ir_node_t *add) {
  const weft_ir_node_t *tokens = add->inputs[0]->producer;
  return tokens && (tokens->op == &weft_op_gather || tokens->op == &weft_op_concat) &&
         weft_shapes_equal(&add->inputs[0]->type, weft_output_type(add));
}

static bool residual_norm_rule(weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  if (!is_norm(node)) return false;
  const weft_ir_value_t *sum = node->inputs[WEFT_NORM_X];
  const weft_ir_node_t *add = weft_match(rewrite, sum, &weft_op_add);
  if (!add || weft_usage(rewrite, sum)->first_user != node || sum == weft_input(node, WEFT_NORM_SCALE) ||
      sum == weft_input(node, WEFT_NORM_BIAS)) {
    return false;
  }
  if (!weft_shapes_equal(&add->inputs[0]->type, &add->inputs[1]->type) && !adds_positions(add)) return false;

  weft_ir_value_t *inputs[] = {
      weft_replacement_of(rewrite, add->inputs[0]), weft_replacement_of(rewrite, weft_input(node, WEFT_NORM_SCALE)),
      weft_replacement_of(rewrite, weft_input(node, WEFT_NORM_BIAS)),
      weft_build_broadcast(rewrite->graph, weft_replacement_of(rewrite, add->inputs[1]), &sum->type)};
  weft_ir_node_t model = {.op = node->op,
                          .attributes = node->attributes,
                          .inputs = inputs,
                          .input_count = WEFT_COUNT(inputs),
                          .output_count = weft_usage(rewrite, sum)->count > 1 ? 2 : 1};
  weft_ir_value_t *outputs[2];
  weft_build_node(rewrite->graph, &model, outputs);
  if (model.output_count > 1) weft_replace(rewrite, sum, outputs[1]);
  return weft_replace(rewrite, node->outputs[0], outputs[0]);
}

const weft_pass_t weft_pass_fuse_residual_norm = {.concerns = is_norm, .rule = residual_norm_rule};
