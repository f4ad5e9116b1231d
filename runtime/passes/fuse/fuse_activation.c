// Recognises GELU and SiLU where they are spelt out, in any order of their factors.
#include <math.h>

#include "runtime/passes/passes.h"
#include "runtime/passes/rewrite/match.h"

// A tree of multiplications, flattened.
typedef struct monomial {
  double coefficient;
  int count;
  const weft_ir_value_t *factors[3];
} monomial_t;

static bool add_factors(const weft_rewrite_t *rewrite, const weft_ir_value_t *value, int depth, monomial_t *monomial) {
  double number;
  if (weft_literal_scalar(value, &number)) {
    monomial->coefficient *= number;
    return true;
  }
  value = weft_match_scaled(rewrite, value, &monomial->coefficient);
  const weft_ir_node_t *mul = depth ? weft_match_sole(rewrite, value, &weft_op_mul) : NULL;
  if (mul) {
    return add_factors(rewrite, mul->inputs[0], depth - 1, monomial) &&
           add_factors(rewrite, mul->inputs[1], depth - 1, monomial);
  }
  if (monomial->count == WEFT_COUNT(monomial->factors)) return false;
  monomial->factors[monomial->count++] = value;
  return true;
}

// The one factor of `value` if it is `coefficient` times that factor; else NULL.
static const weft_ir_value_t *times(const weft_rewrite_t *rewrite, const weft_ir_value_t *value, double coefficient) {
  double found = 1;
  const weft_ir_value_t *factor = weft_match_scaled(rewrite, value, &found);
  return weft_numbers_agree(value->type.dtype, found, coefficient) ? factor : NULL;
}

static bool is_cubic_term(const weft_rewrite_t *rewrite, const weft_ir_value_t *value, const weft_ir_value_t *x) {
  monomial_t term = {.coefficient = 1};
  if (!add_factors(rewrite, value, 3, &term) || !weft_numbers_agree(x->type.dtype, term.coefficient, 0.044715))
    return false;
  const weft_ir_node_t *power = term.count == 1 ? weft_match_sole(rewrite, term.factors[0], &weft_op_pow) : NULL;
  if (power) return power->inputs[0] == x && weft_match_number(power->inputs[1], 3);
  return term.factors[0] == x && term.factors[1] == x && term.factors[2] == x;
}

// The activation that coefficient * x * gate spells, or NULL.
static const weft_op_def_t *activation_of(const weft_rewrite_t *rewrite, double coefficient, const weft_ir_value_t *x,
                                          const weft_ir_value_t *gate) {
  const weft_ir_node_t *sigmoid = weft_match_sole(rewrite, gate, &weft_op_sigmoid);
  if (sigmoid) return coefficient == 1 && sigmoid->inputs[0] == x ? &weft_op_silu : NULL;
  double one = 0;
  const weft_ir_value_t *curve = weft_match_with_number(weft_match_sole(rewrite, gate, &weft_op_add), &one);
  if (one != 1 || coefficient != 0.5) return NULL;
  const weft_ir_node_t *error_function = weft_match_sole(rewrite, curve, &weft_op_erf);
  if (error_function) return times(rewrite, error_function->inputs[0], M_SQRT1_2) == x ? &weft_op_gelu : NULL;
  const weft_ir_node_t *tangent = weft_match_sole(rewrite, curve, &weft_op_tanh);
  const weft_ir_node_t *sum =
      tangent ? weft_match_sole(rewrite, times(rewrite, tangent->inputs[0], sqrt(M_2_PI)), &weft_op_add) : NULL;
  for (int i = 0; sum && i < 2; i++) {
    if (sum->inputs[i] == x && is_cubic_term(rewrite, sum->inputs[1 - i], x)) return &weft_op_gelu_tanh;
  }
  return NULL;
}

static bool activation_rule(weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  monomial_t whole = {.coefficient = 1};
  if (node->op != &weft_op_mul || !add_factors(rewrite, node->inputs[0], 2, &whole) ||
      !add_factors(rewrite, node->inputs[1], 2, &whole) || whole.count != 2) {
    return false;
  }
  for (int i = 0; i < 2; i++) {
    const weft_ir_value_t *x = whole.factors[i];
    const weft_op_def_t *op = activation_of(rewrite, whole.coefficient, x, whole.factors[1 - i]);
    if (op)
      return weft_replace(rewrite, node->outputs[0],
                          WEFT_BUILD_OP(rewrite->graph, op, NULL, weft_replacement_of(rewrite, x)));
  }
  return false;
}

static bool takes_a_curve(const weft_ir_node_t *node) {
  for (uint32_t i = 0; (node->op->traits & WEFT_OP_ELEMENTWISE) && node->input_count == 2 && i < 2; i++) {
    const weft_op_def_t *op = node->inputs[i]->producer ? node->inputs[i]->producer->op : NULL;
    if (op == &weft_op_erf || op == &weft_op_tanh || op == &weft_op_sigmoid) return true;
  }
  return false;
}

const weft_pass_t weft_pass_fuse_activation = {.concerns = takes_a_curve, .rule = activation_rule};
