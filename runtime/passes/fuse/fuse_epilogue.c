// Moves a bias, a residual and an activation into the product or convolution before them.
#include <math.h>

#include "runtime/passes/passes.h"
#include "runtime/passes/rewrite/activation.h"

enum { MOST_TERMS = 3 };

typedef struct epilogue {
  const weft_ir_node_t *core;
  const weft_ir_value_t *bias, *second_bias, *residual;
  weft_stages_t stages;
  bool adds_residual_last;
} epilogue_t;

static bool is_core(const weft_ir_node_t *node) {
  return node->op == &weft_op_product || node->op == &weft_op_conv;
}

static bool add_term(epilogue_t *epilogue, const weft_ir_value_t *term) {
  const weft_type_t *type = weft_output_type(epilogue->core);
  bool is_bias = weft_match_along(term, type, epilogue->core->op == &weft_op_conv ? 1 : type->rank - 1);
  if (is_bias && !epilogue->bias) {
    epilogue->bias = term;
  } else if (is_bias && !epilogue->second_bias && epilogue->bias->constant && term->constant) {
    epilogue->second_bias = term;
  } else if (!epilogue->residual && weft_shapes_equal(&term->type, type)) {
    epilogue->residual = term;
  } else {
    return false;
  }
  return true;
}

// What is added just before a softmax is a mask, unless it is the constant bias of a layer with weights.
// A 16-bit sum could turn a mask from finite to infinite.
static bool is_mask(const weft_rewrite_t *rewrite, const weft_ir_node_t *add, const weft_ir_node_t *core,
                    const weft_ir_value_t *term) {
  const weft_ir_node_t *user = weft_usage(rewrite, add->outputs[0])->first_user;
  while (user && user->op->view) user = weft_usage(rewrite, user->outputs[0])->first_user;
  return user && user->op == &weft_op_softmax && !(term->constant && core->inputs[1]->constant);
}

// As a step of its own, an addition to a state can work in place, and is not rounded to a reduced precision.
static bool stays_apart(const weft_rewrite_t *rewrite, const weft_ir_node_t *add, const weft_ir_node_t *core,
                        const weft_ir_value_t *term) {
  bool may_hold_state = !term->constant && !(term->producer && is_core(term->producer));
  return (may_hold_state && weft_usage(rewrite, add->outputs[0])->feeds_state) || is_mask(rewrite, add, core, term);
}

// Matches the node as a core followed by up to `terms` additions.
static bool match_sum(const weft_rewrite_t *rewrite, const weft_ir_node_t *node, int terms, epilogue_t *epilogue) {
  if (!node) return false;
  if (is_core(node)) {
    *epilogue = (epilogue_t){
        .core = node, .bias = weft_input(node, WEFT_INPUT_BIAS), .residual = weft_input(node, WEFT_INPUT_RESIDUAL)};
    return !weft_attributes_find(node->attributes, "activation");
  }
  if (node->op != &weft_op_add || !terms) return false;
  for (int i = 0; i < 2; i++) {
    const weft_ir_node_t *inner = weft_match_sole(rewrite, node->inputs[i], NULL);
    const weft_ir_value_t *term = node->inputs[1 - i];
    if (match_sum(rewrite, inner, terms - 1, epilogue) && !stays_apart(rewrite, node, epilogue->core, term) &&
        add_term(epilogue, term))
      return true;
  }
  return false;
}

static bool match_activated(const weft_rewrite_t *rewrite, const weft_ir_node_t *node, epilogue_t *epilogue) {
  weft_stages_t stages;
  const weft_ir_value_t *sum = weft_match_activation(rewrite, node, &stages);
  if (!match_sum(rewrite, weft_match(rewrite, sum, NULL), MOST_TERMS, epilogue)) return false;
  epilogue->stages = stages;
  return true;
}

// Matches the node as the addition of a residual to an activation.
static bool match_late_residual(const weft_rewrite_t *rewrite, const weft_ir_node_t *node, epilogue_t *epilogue) {
  for (int i = 0; node->op == &weft_op_add && i < 2; i++) {
    const weft_ir_value_t *term = node->inputs[1 - i];
    if (!match_activated(rewrite, weft_match_sole(rewrite, node->inputs[i], NULL), epilogue) || epilogue->residual ||
        !weft_shapes_equal(&term->type, &node->inputs[i]->type) || stays_apart(rewrite, node, epilogue->core, term))
      continue;
    epilogue->residual = term;
    epilogue->adds_residual_last = true;
    return true;
  }
  return false;
}

// A product whose input has other uses may have siblings, such as K and V beside a scaled Q. With the factor in its
// weights it can still merge with them.
static bool scales_weights(const weft_rewrite_t *rewrite, const epilogue_t *found) {
  const weft_ir_node_t *core = found->core;
  const weft_stages_t *stages = &found->stages;
  return core->op == &weft_op_product && stages->count == 1 && !stages->is_self_gated &&
         (stages->ops[0] == &weft_op_mul || stages->ops[0] == &weft_op_div) && !found->residual &&
         weft_output_type(core)->dtype == WEFT_F32 && isnormal(stages->operands[0][0]) && core->inputs[1]->constant &&
         (!found->bias || found->bias->constant) && weft_usage(rewrite, core->inputs[0])->count > 1;
}

static bool epilogue_rule(weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  if (!(node->op->traits & WEFT_OP_ELEMENTWISE)) return false;
  epilogue_t found;
  if (!match_sum(rewrite, node, MOST_TERMS, &found) && !match_activated(rewrite, node, &found) &&
      !match_late_residual(rewrite, node, &found))
    return false;
  weft_ir_value_t *bias = weft_replacement_as_vector(rewrite, found.bias);
  if (found.second_bias)
    bias = WEFT_BUILD(rewrite->graph, add, bias, weft_replacement_as_vector(rewrite, found.second_bias));
  weft_ir_value_t *weight = weft_replacement_of(rewrite, found.core->inputs[1]);
  if (scales_weights(rewrite, &found)) {
    weight = weft_build_with_number(rewrite->graph, found.stages.ops[0], weight, found.stages.operands[0][0]);
    if (bias) bias = weft_build_with_number(rewrite->graph, found.stages.ops[0], bias, found.stages.operands[0][0]);
    found.stages.count = 0;
  }
  const weft_attribute_t *attributes = weft_stages_describe(&rewrite->pool, &found.stages, found.core->attributes);
  if (found.adds_residual_last || weft_attributes_find(attributes, "residual_last")) {
    attributes = weft_attributes_merge(&rewrite->pool, attributes,
                                       WEFT_ATTRIBUTES(WEFT_INT("residual_last", found.adds_residual_last)));
  }
  return weft_replace(
      rewrite, node->outputs[0],
      WEFT_BUILD_OP(rewrite->graph, found.core->op, attributes, weft_replacement_of(rewrite, found.core->inputs[0]),
                    weight, bias, weft_replacement_of(rewrite, found.residual)));
}

const weft_pass_t weft_pass_fuse_epilogue = {.concerns = is_core, .rule = epilogue_rule};
