// The element-wise ops.
#include <math.h>

#include "ops/elementwise/functions.cuh"
#include "ops/elementwise/row.h"
#include "runtime/ir/build/build.h"

bool weft_row_keeps_floats(const weft_op_def_t *op) {
  if (!(op->traits & WEFT_OP_ELEMENTWISE)) return false;
  return (((const weft_row_t *)op->row)->signature & (FLOATS | GIVES_BOOL | SELECTS | CASTS)) == FLOATS;
}

static weft_status_t row_dtype(const weft_ir_node_t *node, weft_dtype_t *out_dtype) {
  uint32_t signature = ((const weft_row_t *)node->op->row)->signature;
  weft_dtype_t dtype = weft_row_dtype(node);
  WEFT_TRY(weft_expect_same_dtype(node, signature & SELECTS ? 1 : 0));
  WEFT_EXPECT(!(signature & SELECTS) || node->inputs[0]->type.dtype == WEFT_BOOL, "the condition is %s, not bool",
              WEFT_SHOW_INPUT(node, 0));
  uint32_t others = dtype == WEFT_BOOL ? BOOLS : INTEGERS;
  WEFT_EXPECT(signature & (weft_dtype_is_float(dtype) ? FLOATS : others), "does not take %s", weft_dtype_name(dtype));
  *out_dtype = signature & GIVES_BOOL ? WEFT_BOOL : dtype;
  if (!(signature & CASTS)) return WEFT_OK;
  int64_t to = weft_attribute_int(node->attributes, "to", 0);
  WEFT_EXPECT(to >= WEFT_F16 && to <= WEFT_BOOL, "attribute \"to\" is not an element type");
  *out_dtype = (weft_dtype_t)to;
  return WEFT_OK;
}

weft_status_t weft_row_infer(const weft_ir_node_t *node) {
  weft_type_t type = {0};
  WEFT_TRY(row_dtype(node, &type.dtype));
  for (uint32_t i = 0; i < node->input_count; i++) {
    weft_type_t so_far = type;
    so_far.dtype = node->inputs[0]->type.dtype;
    WEFT_EXPECT(weft_shape_broadcast(&type, &node->inputs[i]->type), "shapes do not broadcast: %s and %s",
                WEFT_SHOW(node->graph, &so_far), WEFT_SHOW_INPUT(node, i));
  }
  *weft_output_type(node) = type;
  return WEFT_OK;
}

weft_status_t weft_row_reference(const weft_ir_node_t *node, const weft_array_t *inputs, const weft_array_t *outputs) {
  if (node->op == &weft_op_cast || node->op == &weft_op_copy) {
    weft_array_copy(inputs, outputs);
    return WEFT_OK;
  }
  weft_dtype_t dtype = weft_row_dtype(node);
  weft_row_function_t *function = ((const weft_row_t *)node->op->row)->functions[weft_dtype_class(dtype)];
  weft_layout_t layouts[4] = {outputs->layout};
  for (uint32_t i = 0; i < node->input_count; i++) {
    layouts[i + 1] = weft_layout_broadcast(&inputs[i].layout, &outputs->layout.type);
  }
  weft_loop_t loop = weft_loop_over(layouts, (int32_t)node->input_count + 1);
  weft_number_t numbers[4][WEFT_MAX_RUN] = {0};
  for (weft_run_t run = {0}; weft_loop_next(&loop, &run);) {
    for (uint32_t i = 0; i < node->input_count; i++) {
      weft_array_load(&inputs[i], run.offsets[i + 1], run.strides[i + 1], run.length, numbers[i]);
      weft_numbers_convert(inputs[i].layout.type.dtype, dtype, run.length, numbers[i]);
    }
    function(run.length, numbers[0], numbers[1], numbers[2], numbers[3]);
    weft_numbers_convert(dtype, outputs->layout.type.dtype, run.length, numbers[3]);
    weft_array_store(outputs, run.offsets[0], run.strides[0], run.length, numbers[3]);
  }
  return WEFT_OK;
}

#define SPLIT_ROW(op, arity, signature, real, integer)                                                           \
  ROW_FUNCTIONS(op, real, integer)                                                                               \
  const weft_op_def_t weft_op_##op = {                                                                           \
      ROW_FIELDS(op, arity, signature, real, integer),                                                           \
      .traits = WEFT_OP_ELEMENTWISE,                                                                             \
      .attributes = (signature)&CASTS ? "to:int" : NULL,                                                         \
      .gradient =                                                                                                \
          ((signature) & (FLOATS | GIVES_BOOL | IS_FLAT)) == FLOATS ? weft_row_gradient : weft_gradient_is_zero, \
  };

#define ROW(op, arity, signature, expression) SPLIT_ROW(op, arity, signature, expression, expression)
#define FLOAT_ROW(op, arity, expression) SPLIT_ROW(op, arity, FLOATS, expression, 0)
#define INTEGER_ROW(op, arity, expression) SPLIT_ROW(op, arity, INTEGERS, 0, expression)

// Parts of several expressions. They are macros, so that the device's source holds them spelt out.
#define REMAINDER (b == 0 || (b < 0 && b + 1 == 0) ? 0 : a % b)
#define WITH_SIGN_OF_B(rest) ((rest) != 0 && ((rest) < 0) != (b < 0) ? (rest) + b : (rest))

// A constant is cast to T, or the device would compute floats in double. Integer division by zero gives 0. The host
// computes integers in 64 bits and the device in their own type, so no result may depend on which.
// clang-format off
// NOLINTBEGIN(misc-redundant-expression): a != a tests for NaN.
ROW(copy,          1, ANY,                a)
ROW(cast,          1, ANY | CASTS,        a)
ROW(where,         3, ANY | SELECTS,      a != 0 ? b : c)
ROW(add,           2, NUMBERS,            a + b)
ROW(sub,           2, NUMBERS,            a - b)
ROW(mul,           2, NUMBERS,            a * b)
ROW(neg,           1, NUMBERS,            -a)
ROW(clip,          3, NUMBERS,            a > c || b > c ? c : a < b ? b : a)
ROW(equal,         2, ANY | GIVES_BOOL,   a == b)
ROW(less,          2, ANY | GIVES_BOOL,   a < b)
ROW(less_equal,    2, ANY | GIVES_BOOL,   a <= b)
ROW(greater,       2, ANY | GIVES_BOOL,   a > b)
ROW(greater_equal, 2, ANY | GIVES_BOOL,   a >= b)
SPLIT_ROW(and,     2, BOOLS,              0, a & b)
SPLIT_ROW(or,      2, BOOLS,              0, a | b)
SPLIT_ROW(xor,     2, BOOLS,              0, a ^ b)
SPLIT_ROW(not,     1, BOOLS,              0, !a)
SPLIT_ROW(is_nan,  1, FLOATS | GIVES_BOOL, a != a, 0)
SPLIT_ROW(abs,     1, NUMBERS,            fabs(a), a < 0 ? -a : a)
SPLIT_ROW(max,     2, ANY,                a > b || a != a ? a : b, a > b ? a : b)
SPLIT_ROW(min,     2, ANY,                a < b || a != a ? a : b, a < b ? a : b)
SPLIT_ROW(div,     2, NUMBERS,            a / b, b == 0 ? 0 : b < 0 && b + 1 == 0 ? -a : a / b)
SPLIT_ROW(pow,     2, NUMBERS,            b == 2 ? a * a : pow(a, b), integer_power((long long)a, (long long)b))
SPLIT_ROW(is_inf,  1, FLOATS | GIVES_BOOL, a == a && a - a != 0, 0)
ROW(sign,          1, NUMBERS | IS_FLAT,  a > 0 ? 1 : a < 0 ? (T)-1 : a)
// The result of fmod has the sign of a, as in C, and that of mod the sign of b, as in Python.
SPLIT_ROW(fmod,    2, NUMBERS,            fmod(a, b), REMAINDER)
SPLIT_ROW(mod,     2, NUMBERS,            WITH_SIGN_OF_B(fmod(a, b)), WITH_SIGN_OF_B(REMAINDER))
INTEGER_ROW(bitwise_and, 2, a & b)
INTEGER_ROW(bitwise_or,  2, a | b)
INTEGER_ROW(bitwise_xor, 2, a ^ b)
INTEGER_ROW(bitwise_not, 1, ~a)
INTEGER_ROW(shift_left,  2, shifted_left(a, b))
INTEGER_ROW(shift_right, 2, a < 0 ? ~shifted_right(~a, b) : shifted_right(a, b))
INTEGER_ROW(scramble,    1, scrambled(a))
ROW(leaky_relu,    2, NUMBERS,            a < 0 ? a * b : a)
ROW(relu,          1, NUMBERS,            a < 0 ? 0 : a)
SPLIT_ROW(floor,  1, FLOATS | IS_FLAT, floor(a), 0)
SPLIT_ROW(ceil,   1, FLOATS | IS_FLAT, ceil(a), 0)
SPLIT_ROW(round,  1, FLOATS | IS_FLAT, rint(a), 0)
FLOAT_ROW(sqrt,       1, sqrt(a))
FLOAT_ROW(reciprocal, 1, 1 / a)
FLOAT_ROW(exp,        1, exp(a))
FLOAT_ROW(log,        1, log(a))
FLOAT_ROW(erf,        1, erf(a))
FLOAT_ROW(sin,        1, sin(a))
FLOAT_ROW(cos,        1, cos(a))
FLOAT_ROW(tan,        1, tan(a))
FLOAT_ROW(asin,       1, asin(a))
FLOAT_ROW(acos,       1, acos(a))
FLOAT_ROW(atan,       1, atan(a))
FLOAT_ROW(sinh,       1, sinh(a))
FLOAT_ROW(cosh,       1, cosh(a))
FLOAT_ROW(asinh,      1, asinh(a))
FLOAT_ROW(acosh,      1, acosh(a))
FLOAT_ROW(atanh,      1, atanh(a))
FLOAT_ROW(tanh,       1, tanh(a))
FLOAT_ROW(sigmoid,    1, 1 / (1 + exp(-a)))
FLOAT_ROW(silu,       1, a / (1 + exp(-a)))
FLOAT_ROW(gelu,       1, a / 2 * (1 + erf(a * (T)0.7071067811865476)))
FLOAT_ROW(gelu_tanh,  1, a / 2 * (1 + tanh((T)0.7978845608028654 * (a + (T)0.044715 * a * a * a))))
FLOAT_ROW(softplus,   1, SOFTPLUS)
FLOAT_ROW(softsign,   1, a / (1 + fabs(a)))
FLOAT_ROW(mish,       1, a * tanh(SOFTPLUS))
FLOAT_ROW(hard_swish, 1, a * WITHIN_UNIT(a / 6 + (T)0.5))
// In these, b is ONNX's alpha, and c its beta or gamma.
FLOAT_ROW(hard_sigmoid, 3, WITHIN_UNIT(a * b + c))
FLOAT_ROW(elu,        2, a < 0 ? b * expm1(a) : a)
FLOAT_ROW(celu,       2, a < 0 ? b * expm1(a / b) : a)
FLOAT_ROW(selu,       3, c * (a < 0 ? b * expm1(a) : a))
// Limits a finite a to [-b, b], and leaves an infinite one alone.
FLOAT_ROW(saturate,   2, a - a != 0 ? a : a < -b ? -b : a > b ? b : a)
// NOLINTEND(misc-redundant-expression)
// clang-format on

static weft_status_t cast_like_infer(const weft_ir_node_t *node) {
  *weft_output_type(node) = node->inputs[0]->type;
  weft_output_type(node)->dtype = node->inputs[1]->type.dtype;
  return WEFT_OK;
}

static weft_status_t cast_like_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  *out_values = weft_build_cast(graph, node->inputs[0], node->inputs[1]->type.dtype);
  return WEFT_OK;
}

const weft_op_def_t weft_op_cast_like = {
    .name = "cast_like",
    .traits = WEFT_OP_COMPOSITE | WEFT_OP_TYPES_ONLY,
    .required_inputs = 2,
    .infer = cast_like_infer,
    .expand = cast_like_expand,
};
