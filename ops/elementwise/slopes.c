// The gradients of element-wise ops. Most are the output's gradient times a slope, which is itself a row.
#include "ops/elementwise/slopes.h"

#include "ops/elementwise/row.h"

#define INNER_ROW(op, arity, expression) INNER_ROW_SPELT_OUT(op, arity, expression)
#define INNER_ROW_SPELT_OUT(op, arity, expression)                               \
  ROW_FUNCTIONS(op, expression, 0)                                               \
  static const weft_op_def_t op = {ROW_FIELDS(op, arity, FLOATS, expression, 0), \
                                   .traits = WEFT_OP_ELEMENTWISE | WEFT_OP_INTERNAL};

INNER_ROW(times_slope, 2, a == 0 || b == 0 ? 0 : a * b)

weft_ir_value_t *weft_build_times_slope(weft_graph_t *graph, weft_ir_value_t *a, weft_ir_value_t *b) {
  return WEFT_BUILD_OP(graph, &times_slope, NULL, a, b);
}

weft_ir_value_t *weft_build_indicator(weft_graph_t *graph, weft_ir_value_t *a, weft_ir_value_t *b) {
  return weft_build_cast(graph, WEFT_BUILD(graph, equal, a, b), a->type.dtype);
}

#define SIGMOID (1 / (1 + exp(-a)))
#define GELU_TANH tanh((T)0.7978845608028654 * (a + (T)0.044715 * a * a * a))
#define IS_LINEAR(x) ((x) > 0 && (x) < 1)

// The op, the input that the slope is for, what `a` stands for, the op's arity, and the slope. The OUTPUT is used where
// it will do, as the backward pass mostly keeps it anyway. At a kink the slope is PyTorch's.
// clang-format off
#define SLOPES(SLOPE) \
  SLOPE(relu,         0, OUTPUT, 1, a > 0) \
  SLOPE(tanh,         0, OUTPUT, 1, 1 - a * a) \
  SLOPE(sigmoid,      0, OUTPUT, 1, a * (1 - a)) \
  SLOPE(exp,          0, OUTPUT, 1, a) \
  SLOPE(sqrt,         0, OUTPUT, 1, (T)0.5 / a) \
  SLOPE(reciprocal,   0, OUTPUT, 1, -a * a) \
  SLOPE(tan,          0, OUTPUT, 1, 1 + a * a) \
  SLOPE(abs,          0, INPUT,  1, (a > 0) - (a < 0)) \
  SLOPE(log,          0, INPUT,  1, 1 / a) \
  SLOPE(erf,          0, INPUT,  1, (T)1.1283791670955126 * exp(-a * a)) \
  SLOPE(sin,          0, INPUT,  1, cos(a)) \
  SLOPE(cos,          0, INPUT,  1, -sin(a)) \
  SLOPE(asin,         0, INPUT,  1, 1 / sqrt(1 - a * a)) \
  SLOPE(acos,         0, INPUT,  1, -1 / sqrt(1 - a * a)) \
  SLOPE(atan,         0, INPUT,  1, 1 / (1 + a * a)) \
  SLOPE(sinh,         0, INPUT,  1, cosh(a)) \
  SLOPE(cosh,         0, INPUT,  1, sinh(a)) \
  SLOPE(asinh,        0, INPUT,  1, 1 / sqrt(a * a + 1)) \
  SLOPE(acosh,        0, INPUT,  1, 1 / sqrt(a * a - 1)) \
  SLOPE(atanh,        0, INPUT,  1, 1 / (1 - a * a)) \
  SLOPE(silu,         0, INPUT,  1, SIGMOID * (1 + a * (1 - SIGMOID))) \
  SLOPE(gelu,         0, INPUT,  1, (1 + erf(a * (T)0.7071067811865476)) / 2 + a * exp(-a * a / 2) * (T)0.3989422804014327) \
  SLOPE(gelu_tanh,    0, INPUT,  1, (1 + GELU_TANH) / 2 * (1 + a * (1 - GELU_TANH) * (T)0.7978845608028654 * (1 + (T)0.134145 * a * a))) \
  SLOPE(softplus,     0, INPUT,  1, SIGMOID) \
  SLOPE(softsign,     0, INPUT,  1, 1 / ((1 + fabs(a)) * (1 + fabs(a)))) \
  SLOPE(mish,         0, INPUT,  1, tanh(SOFTPLUS) + a * SIGMOID * (1 - tanh(SOFTPLUS) * tanh(SOFTPLUS))) \
  SLOPE(hard_swish,   0, INPUT,  1, a <= -3 ? 0 : a >= 3 ? 1 : a / 3 + (T)0.5) \
  SLOPE(div,          0, INPUT,  2, 1 / b) \
  SLOPE(div,          1, INPUT,  2, -a / b / b) \
  SLOPE(pow,          0, INPUT,  2, b == 2 ? 2 * a : b == 0 ? 0 : b * pow(a, b - 1)) \
  SLOPE(pow,          1, INPUT,  2, a == 0 && b >= 0 ? 0 : pow(a, b) * log(a)) \
  SLOPE(max,          0, INPUT,  2, a == b ? (T)0.5 : !(a < b)) \
  SLOPE(max,          1, INPUT,  2, a == b ? (T)0.5 : !(a > b)) \
  SLOPE(min,          0, INPUT,  2, a == b ? (T)0.5 : !(a > b)) \
  SLOPE(min,          1, INPUT,  2, a == b ? (T)0.5 : !(a < b)) \
  SLOPE(fmod,         0, INPUT,  2, 1) \
  SLOPE(fmod,         1, INPUT,  2, -trunc(a / b)) \
  SLOPE(mod,          0, INPUT,  2, 1) \
  SLOPE(mod,          1, INPUT,  2, -floor(a / b)) \
  SLOPE(leaky_relu,   0, INPUT,  2, a > 0 ? 1 : b) \
  SLOPE(leaky_relu,   1, INPUT,  2, a > 0 ? 0 : a) \
  SLOPE(elu,          0, INPUT,  2, a > 0 ? 1 : b * exp(a)) \
  SLOPE(elu,          1, INPUT,  2, a > 0 ? 0 : expm1(a)) \
  SLOPE(celu,         0, INPUT,  2, a > 0 ? 1 : exp(a / b)) \
  SLOPE(celu,         1, INPUT,  2, a > 0 ? 0 : expm1(a / b) - a / b * exp(a / b)) \
  SLOPE(saturate,     0, INPUT,  2, a - a != 0 || fabs(a) <= b) \
  SLOPE(saturate,     1, INPUT,  2, a - a != 0 ? 0 : a < -b ? -1 : a > b) \
  SLOPE(clip,         0, INPUT,  3, a >= b && a <= c) \
  SLOPE(clip,         1, INPUT,  3, a < b && b <= c) \
  SLOPE(clip,         2, INPUT,  3, a > c || b > c) \
  SLOPE(hard_sigmoid, 0, INPUT,  3, IS_LINEAR(a * b + c) ? b : 0) \
  SLOPE(hard_sigmoid, 1, INPUT,  3, IS_LINEAR(a * b + c) ? a : 0) \
  SLOPE(hard_sigmoid, 2, INPUT,  3, IS_LINEAR(a * b + c)) \
  SLOPE(selu,         0, INPUT,  3, a > 0 ? c : c * b * exp(a)) \
  SLOPE(selu,         1, INPUT,  3, a > 0 ? 0 : c * expm1(a)) \
  SLOPE(selu,         2, INPUT,  3, a > 0 ? a : b * expm1(a))
// clang-format on

#define DEFINE(op, input, source, arity, expression) INNER_ROW(op##_slope_##input, arity, expression)
SLOPES(DEFINE)

typedef struct slope {
  const weft_op_def_t *op, *row;
  uint32_t input;
  enum { INPUT, OUTPUT } source;
} slope_t;

#define LIST(op, input, source, arity, expression) {&weft_op_##op, &op##_slope_##input, input, source},
static const slope_t slopes[] = {SLOPES(LIST)};

// For the ops whose slopes are other values of the graph, or constant. NULL for any other op.
static weft_ir_value_t *plain_gradient(const weft_backward_t *backward, uint32_t input) {
  weft_graph_t *graph = backward->graph;
  const weft_ir_node_t *node = backward->node;
  weft_ir_value_t *given = backward->given[0];
  if (node->op == &weft_op_neg || (node->op == &weft_op_sub && input)) return WEFT_BUILD(graph, neg, given);
  if (node->op == &weft_op_add || node->op == &weft_op_sub || node->op == &weft_op_copy || node->op == &weft_op_cast)
    return given;
  if (node->op == &weft_op_mul) {
    // The passes can merge a plain product with a literal into its neighbours.
    weft_ir_value_t *other = node->inputs[1 - input];
    return other->kind == WEFT_VALUE_LITERAL ? WEFT_BUILD(graph, mul, given, other)
                                             : weft_build_times_slope(graph, given, other);
  }
  if (node->op != &weft_op_where) return NULL;
  weft_ir_value_t *zero = weft_build_scalar(graph, weft_output_type(node)->dtype, 0);
  return WEFT_BUILD(graph, where, node->inputs[0], input == 1 ? given : zero, input == 1 ? zero : given);
}

weft_status_t weft_row_gradient(const weft_backward_t *backward) {
  const weft_ir_node_t *node = backward->node;
  for (uint32_t i = 0; i < node->input_count; i++) {
    if (!backward->is_wanted[i] || (backward->found[i] = plain_gradient(backward, i))) continue;
    const slope_t *slope = slopes;
    while (slope < slopes + WEFT_COUNT(slopes) && (slope->op != node->op || slope->input != i)) slope++;
    WEFT_REQUIRE(slope < slopes + WEFT_COUNT(slopes), WEFT_ERROR_UNSUPPORTED, "%s has no gradient", node->op->name);
    weft_ir_value_t *steepness = weft_build(backward->graph, slope->row, NULL,
                                            slope->source == OUTPUT ? node->outputs : node->inputs, node->input_count);
    backward->found[i] = weft_build_times_slope(backward->graph, backward->given[0], steepness);
  }
  return WEFT_OK;
}
