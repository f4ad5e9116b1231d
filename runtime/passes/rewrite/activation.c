// Recognising an activation: a run of element-wise nodes whose other operands are numbers.
#include "runtime/passes/rewrite/activation.h"

#include <math.h>

// Under a reduced precision a product's output has 16 bits, while a step of its own would compute in float32. So it
// takes only what leaves a number about as large as it was, or within fixed bounds.
static bool keeps_range(const weft_op_def_t *op, const double *operands) {
  enum { LARGEST = 64 };
  static const weft_op_def_t *const tame[] = {
      &weft_op_relu, &weft_op_gelu, &weft_op_gelu_tanh,  &weft_op_silu,         &weft_op_sigmoid,
      &weft_op_tanh, &weft_op_mish, &weft_op_hard_swish, &weft_op_hard_sigmoid, &weft_op_elu,
      &weft_op_celu, &weft_op_selu, &weft_op_softsign,   &weft_op_leaky_relu,   &weft_op_clip,
      &weft_op_max,  &weft_op_min,  &weft_op_neg,        &weft_op_abs,          &weft_op_erf};
  double size = fabs(operands[0]);
  if (op == &weft_op_mul || op == &weft_op_div || op == &weft_op_add || op == &weft_op_sub)
    return size <= LARGEST && size * LARGEST >= 1;
  for (size_t i = 0; i < WEFT_COUNT(tame); i++) {
    if (op == tame[i]) return true;
  }
  return false;
}

static bool commutes(const weft_op_def_t *op) {
  return op == &weft_op_add || op == &weft_op_mul || op == &weft_op_max || op == &weft_op_min;
}

// The input that a node works on, if it is a stage.
static const weft_ir_value_t *stage_argument(const weft_rewrite_t *rewrite, const weft_ir_node_t *node,
                                             double *out_operands) {
  if (!node || node->op->traits != WEFT_OP_ELEMENTWISE || node->op == &weft_op_cast) return NULL;
  uint32_t own = commutes(node->op) && weft_literal_is_coefficient(node->inputs[0]);
  const weft_ir_value_t *argument = node->inputs[own];
  if (!weft_dtype_is_float(argument->type.dtype) || !weft_types_equal(&argument->type, weft_output_type(node)))
    return NULL;
  out_operands[0] = out_operands[1] = 0;
  for (uint32_t i = 0, count = 0; i < node->input_count; i++) {
    if (i != own && !weft_literal_scalar(node->inputs[i], &out_operands[count++])) return NULL;
  }
  bool narrows = rewrite->may_narrow && argument->type.dtype == WEFT_F32;
  return !narrows || keeps_range(node->op, out_operands) ? argument : NULL;
}

// Peels stages while their results have no other use, and gives the argument of the first.
static const weft_ir_value_t *peel(const weft_rewrite_t *rewrite, const weft_ir_node_t *node, size_t room,
                                   weft_stages_t *stages) {
  double operands[2];
  const weft_ir_value_t *argument = room ? stage_argument(rewrite, node, operands) : NULL;
  if (!argument) return NULL;
  const weft_ir_value_t *earlier = peel(rewrite, weft_match_sole(rewrite, argument, NULL), room - 1, stages);
  stages->ops[stages->count] = node->op;
  memcpy(stages->operands[stages->count++], operands, sizeof operands);
  return earlier ? earlier : argument;
}

const weft_ir_value_t *weft_match_activation(const weft_rewrite_t *rewrite, const weft_ir_node_t *node,
                                             weft_stages_t *out_stages) {
  for (int i = 0; node && node->op == &weft_op_mul && i < 2; i++) {
    *out_stages = (weft_stages_t){.is_self_gated = true};
    const weft_ir_value_t *x = node->inputs[i];
    const weft_ir_node_t *gate = weft_match_sole(rewrite, node->inputs[1 - i], NULL);
    bool is_bounded = gate && (gate->op == &weft_op_sigmoid || gate->op == &weft_op_hard_sigmoid ||
                               gate->op == &weft_op_tanh || gate->op == &weft_op_clip);
    if (is_bounded && weft_usage(rewrite, x)->count == 2 && peel(rewrite, gate, WEFT_MAX_STAGES, out_stages) == x)
      return x;
  }
  *out_stages = (weft_stages_t){0};
  const weft_ir_value_t *argument = peel(rewrite, node, WEFT_MAX_STAGES, out_stages);
  if (argument && weft_usage(rewrite, argument)->count == 1) return argument;
  *out_stages = (weft_stages_t){0};
  return NULL;
}

const weft_attribute_t *weft_stages_describe(weft_pool_t *pool, const weft_stages_t *stages,
                                             const weft_attribute_t *attributes) {
  if (!stages->count) return attributes;
  weft_text_t names = {.pool = pool};
  for (size_t i = 0; i < stages->count; i++) weft_text_append(&names, "%s%s", i ? " " : "", stages->ops[i]->name);
  const double *numbers = weft_pool_copy(pool, stages->operands, stages->count, sizeof *stages->operands);
  if (pool->failed) return NULL;
  weft_attribute_t operands = {"operands", WEFT_ATTRIBUTE_FLOATS, 2 * stages->count, {.reals = numbers}};
  return weft_attributes_merge(
      pool, attributes,
      WEFT_ATTRIBUTES(WEFT_STRING("activation", names.data), operands, WEFT_INT("self_gated", stages->is_self_gated)));
}

static bool operands_agree(const weft_attribute_t *a, const weft_attribute_t *b) {
  if (!a || !b) return a == b;
  return a->count == b->count && memcmp(a->as.reals, b->as.reals, a->count * sizeof *a->as.reals) == 0;
}

bool weft_activations_agree(const weft_ir_node_t *a, const weft_ir_node_t *b) {
  static const char *const numbers[] = {"low", "high", "self_gated"};
  for (size_t i = 0; i < WEFT_COUNT(numbers); i++) {
    if (weft_attribute_float(a->attributes, numbers[i], 0) != weft_attribute_float(b->attributes, numbers[i], 0))
      return false;
  }
  return operands_agree(weft_attributes_find(a->attributes, "operands"),
                        weft_attributes_find(b->attributes, "operands")) &&
         strcmp(weft_attribute_string(a->attributes, "activation", ""),
                weft_attribute_string(b->attributes, "activation", "")) == 0;
}
