// Recognises a layer norm or an RMS norm over the last axis where it is spelt out, with its scale and bias.
#include "runtime/passes/passes.h"
#include "runtime/passes/rewrite/match.h"

typedef struct norm {
  const weft_ir_value_t *inputs[WEFT_NORM_INPUTS];
  double epsilon;
  bool centers;
} norm_t;

// What `value` is the mean of along the last axis, or NULL.
static const weft_ir_value_t *row_mean_of(const weft_rewrite_t *rewrite, const weft_ir_value_t *value) {
  const weft_ir_node_t *mean = weft_match(rewrite, value, &weft_op_reduce_mean);
  uint32_t axes = 0;
  if (!mean || !value->type.rank || value->type.rank != mean->inputs[0]->type.rank) return NULL;
  return weft_reduce_axes(mean, &axes) == WEFT_OK && axes == WEFT_BIT(value->type.rank - 1) ? mean->inputs[0] : NULL;
}

static bool is_square_of(const weft_rewrite_t *rewrite, const weft_ir_value_t *value, const weft_ir_value_t *x) {
  const weft_ir_node_t *square = weft_match(rewrite, value, NULL);
  if (!square || square->input_count != 2 || square->inputs[0] != x) return false;
  return square->op == &weft_op_pow ? weft_match_number(square->inputs[1], 2)
                                    : square->op == &weft_op_mul && square->inputs[1] == x;
}

// x / spread, where spread is sqrt(mean(x * x) + epsilon).
static bool match_quotient(const weft_rewrite_t *rewrite, const weft_ir_value_t *x, const weft_ir_value_t *spread,
                           norm_t *norm) {
  const weft_ir_node_t *root = weft_match(rewrite, spread, &weft_op_sqrt);
  const weft_ir_node_t *sum = root ? weft_match(rewrite, root->inputs[0], &weft_op_add) : NULL;
  if (!is_square_of(rewrite, row_mean_of(rewrite, weft_match_with_number(sum, &norm->epsilon)), x)) return false;
  const weft_ir_node_t *difference = weft_match(rewrite, x, &weft_op_sub);
  norm->centers = difference && row_mean_of(rewrite, difference->inputs[1]) == difference->inputs[0];
  norm->inputs[WEFT_NORM_X] = norm->centers ? difference->inputs[0] : x;
  return true;
}

static const weft_ir_value_t *reciprocal_of(const weft_rewrite_t *rewrite, const weft_ir_value_t *value) {
  const weft_ir_node_t *node = weft_match(rewrite, value, NULL);
  if (node && node->op == &weft_op_reciprocal) return node->inputs[0];
  return node && node->op == &weft_op_div && weft_match_number(node->inputs[0], 1) ? node->inputs[1] : NULL;
}

static bool match_core(const weft_rewrite_t *rewrite, const weft_ir_node_t *node, norm_t *norm) {
  if (node->op == &weft_op_div) return match_quotient(rewrite, node->inputs[0], node->inputs[1], norm);
  for (int i = 0; node->op == &weft_op_mul && i < 2; i++) {
    if (match_quotient(rewrite, node->inputs[i], reciprocal_of(rewrite, node->inputs[1 - i]), norm)) return true;
  }
  return false;
}

// Matches the node as a norm whose inputs go up to `last`: the bias, the scale, or x alone.
static bool match_norm(const weft_rewrite_t *rewrite, const weft_ir_node_t *node, int last, norm_t *norm) {
  if (last == WEFT_NORM_X) return match_core(rewrite, node, norm);
  const weft_type_t *type = weft_output_type(node);
  for (int i = 0; node->op == (last == WEFT_NORM_BIAS ? &weft_op_add : &weft_op_mul) && i < 2; i++) {
    const weft_ir_node_t *inner = weft_match_sole(rewrite, node->inputs[i], NULL);
    if (inner && type->rank && weft_shapes_equal(&node->inputs[i]->type, type) &&
        weft_match_along(node->inputs[1 - i], type, type->rank - 1) && match_norm(rewrite, inner, last - 1, norm)) {
      norm->inputs[last] = node->inputs[1 - i];
      return true;
    }
  }
  return match_norm(rewrite, node, last - 1, norm);
}

static bool norm_rule(weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  norm_t norm = {0};
  if (!(node->op->traits & WEFT_OP_ELEMENTWISE) || !match_norm(rewrite, node, WEFT_NORM_BIAS, &norm)) return false;
  weft_ir_value_t *inputs[WEFT_NORM_BIAS + 1];
  for (int i = 0; i <= WEFT_NORM_BIAS; i++) inputs[i] = weft_replacement_of(rewrite, norm.inputs[i]);
  const weft_attribute_t *attributes =
      WEFT_ATTRIBUTES(WEFT_FLOAT("epsilon", norm.epsilon), WEFT_INT("center", norm.centers));
  return weft_replace(rewrite, node->outputs[0],
                      weft_build(rewrite->graph, &weft_op_norm, attributes, inputs, WEFT_COUNT(inputs)));
}

static bool is_mean(const weft_ir_node_t *node) {
  return node->op == &weft_op_reduce_mean;
}

const weft_pass_t weft_pass_fuse_norm = {.concerns = is_mean, .rule = norm_rule};
