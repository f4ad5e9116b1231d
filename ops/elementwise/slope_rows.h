// The table of the slopes of element-wise ops.
#pragma once

#define TIMES_SLOPE a == 0 || b == 0 ? 0 : a *b  // NOLINT(bugprone-macro-parentheses): device source holds its text.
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
