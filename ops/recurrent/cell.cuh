// The kinds of recurrent cell, and the functions that their gates can apply. This file is both C and CUDA C.
#pragma once

// A GRU resets its state before the product with the candidate's weights, and a linear one resets that product.
enum { WEFT_CELL_RNN, WEFT_CELL_GRU, WEFT_CELL_LINEAR_GRU, WEFT_CELL_LSTM };

// The recurrent weights lie in strips of this many columns.
enum { WEFT_CELL_STRIP = 16 };

// Each row has ONNX's name, how many of alpha and beta it takes, their defaults, and its value at x.
// clang-format off
#define WEFT_CELL_FUNCTIONS(ROW, exp, tanh, log1p) \
  ROW(Sigmoid, 0, 0, 0, 1 / (1 + exp(-x))) \
  ROW(Tanh, 0, 0, 0, tanh(x)) \
  ROW(Relu, 0, 0, 0, x < 0 ? 0 : x) \
  ROW(Affine, 2, 1, 0, alpha * x + beta) \
  ROW(LeakyRelu, 1, 0.01, 0, x < 0 ? alpha * x : x) \
  ROW(ThresholdedRelu, 1, 1, 0, x > alpha ? x : 0) \
  ROW(ScaledTanh, 2, 1, 1, alpha * tanh(beta * x)) \
  ROW(HardSigmoid, 2, 0.2, 0.5, alpha * x + beta < 0 ? 0 : alpha * x + beta > 1 ? 1 : alpha * x + beta) \
  ROW(Elu, 1, 1, 0, x < 0 ? alpha * (exp(x) - 1) : x) \
  ROW(Softsign, 0, 0, 0, x / (1 + (x < 0 ? -x : x))) \
  ROW(Softplus, 0, 0, 0, (x < 0 ? 0 : x) + log1p(exp(x < 0 ? x : -x)))
// clang-format on

#define WEFT_CELL_FUNCTION_CODE(name, ...) WEFT_CELL_##name,
enum { WEFT_CELL_FUNCTIONS(WEFT_CELL_FUNCTION_CODE, , , ) };
