// Matrix products and their epilogues.
#include "tests/ops/cases.h"

// clang-format off
static const op_case_t cases[] = {
  {"matmul(T[2,3]{1 ..}, T[3,2]{1 ..})", "T[2,2]{22 28 49 64}", FLOATS " i32 u8"},
  {"matmul(f32[3]{1 ..}, f32[3,2]{1 ..})", "f32[2]{22 28}"},
  {"matmul(f32[2,3]{1 ..}, f32[3]{1 ..})", "f32[2]{14 32}"},
  {"matmul(f32[3]{1 ..}, f32[3]{1 ..})", "f32[]{14}"},
  {"matmul(f32[2,1,1,2]{1 ..}, f32[2,2,1]{1 ..})", "f32[2,2,1,1]{5 11 11 25}"},
  {"matmul(f32[2,1]{1 2}, f32[1,2]{3 4})", "f32[2,2]{3 4 6 8}"},
  {"matmul(f32[2,0], f32[0,2])", "f32[2,2]{0 *}"},
  {"matmul(f32[0,3], f32[3,2])", "f32[0,2]"},
  {"matmul(i64[1,1]{3037000499}, i64[1,1]{3037000499})", "i64[1,1]{9223372030926249001}"},
  {"matmul(T[19,33], T[33,21])", .types = "f16 f32"},
  {"matmul(transpose(f32[33,19]), transpose(f32[21,33]))"},
  {"matmul(f32[2,3,5,7], f32[7,4])"},
  {"matmul(f32[5,7], f32[3,7,4])"},
  {"matmul(f32[2,3,5,7], f32[2,3,7,4])"},
  {"matmul(f32[2,1,5,7], f32[3,7,4])"},
  {"matmul(f32[3,1,7], f32[3,7,1])"},
  {"matmul(slice(f16[5,11], [1], [8], [1]), slice(f16[7,9], [3], [7], [1]))"},
  {"matmul(slice(f32[5,14], [-1], [-99], [1], [-2]), expand(f32[4], [7,4]))"},
  {"transpose(matmul(f32[3,5,7], f32[3,7,4]), perm=[1,0,2])"},

  {"linear(f32[2]{1 2}, f32[3,2]{1 ..}, f32[3]{10 20 30})", "f32[3]{15 31 47}"},
  {"linear(T[2,264], weight T[5,264], weight T[5])", .types = "f32 f64"},
  {"linear(f32[2,9,8], weight f32[17,8], slice(f32[18], [1], [18]))"},
  {"gemm(f32[3,2]{1 ..}, f32[2,3]{1 ..}, transA=1, transB=1)", "f32[2,2]{22 49 28 64}"},
  {"gemm(T[1,2]{1 2}, T[2,2]{1 ..}, T[]{4}, alpha=2.0, beta=0.5)", "T[1,2]{16 22}", "f32"},
  {"gemm(f32[1,2]{1 2}, f32[2,2]{1 ..}, f32[2]{1 2}, beta=2.0)", "f32[1,2]{9 14}"},

  {"product(f32[1,2]{1 2}, f32[2,2]{1 ..}, f32[2]{-9 1}, f32[1,2]{1 2}, activation=relu)", "f32[1,2]{0 13}"},
  {"product(f32[1,2]{1 2}, f32[2,2]{1 ..}, activation=clip, low=8, high=9)", "f32[1,2]{8 9}"},
  {"product(f32[2,0], f32[0,2], f32[2]{1 2})", "f32[2,2]{1 2 1 2}"},
  {"product(T[2,5,9], T[9,7], T[7], T[2,5,7], activation=relu)", .types = "f16 f32"},
  {"product(f16[5,9], f16[9,7], f16[7], activation=gelu_tanh)"},
  {"product(f32[2,5,9], f32[2,9,7], -, expand(f32[5,7], [2,5,7]))"},
  {"product(f32[5,9], f32[9,7], -, transpose(f32[7,5]))"},
  {"product(f16[3,16], weight f16[16,7], f16[7], slice(f16[3,9], [1], [8], [1]), activation=relu)"},

  {"product(f32[1,2]{1 2}, f32[2,2]{1 ..}, activation='sub relu mul', low=8)", "f32[1,2]{0 16}"},
  {"product(f32[1,2]{1 2}, f32[2,2]{1 ..}, activation=min, low=8, self_gated=1)", "f32[1,2]{49 80}"},
  {"product(f32[1,2]{1 2}, f32[2,2]{1 ..}, f32[2]{-9 1}, f32[1,2]{1 2}, activation=relu, residual_last=1)", "f32[1,2]{1 13}"},
  {"product(T[2,9,8], T[8,12], T[12], T[2,9,12], activation=gelu)", .types = "bf16 f32"},
  {"product(f16[1,2]{256 1}, f16[2,1]{256 1}, to=f32)", "f32[1,1]{65537}"},
  {"product(f16[9,5], f16[5,7], f16[7], f16[9,7], activation=silu, to=f32)"},
  {"product(f32[1,1]{2}, f32[1,4]{-1 2 3 4}, f32[4]{0 0 1 2}, activation=relu, gated=1)", "f32[1,2]{0 70}"},
  {"product(f16[2,9,8], weight f16[8,24], f16[24], activation=silu, gated=1)"},
  {"product(bf16[2,3,5], bf16[2,5,6], activation=gelu, gated=1, to=f32)"},

  // Each call of a batch starts one element after the last.
  {"matmul(f32[3,1,1,1], f32[3,7,1,1])"},
  {"matmul(f16[3,1,1,1], f16[1,2,1,8])"},

  // A bias that starts off a 16-byte boundary.
  {"product(T[9,8], T[8,8], slice(T[9], [1], [9], [0]), T[9,8], activation=relu)", .types = "f16 f32"},

  // A few rows: deep and odd depths, rows and columns that fill no team, and a wide input.
  {"product(f16[1,1304], weight f16[1304,3], weight f16[3], f16[1,3], activation=tanh)"},
  {"product(bf16[7,259], weight bf16[259,5], weight bf16[5], bf16[7,5], activation=silu, residual_last=1)"},
  {"product(f32[3,264], weight f16[264,10], weight f16[10], activation=gelu, gated=1, to=f32)"},
  {"product(slice(f32[2,14], [2], [14], [1]), weight f16[12,1])"},
  {"matmul(f32[2,260], weight f32[260,6])"},
  {"product(f32[3,2,520], transpose(f32[3,5,520], perm=[0,2,1]))"},

  {"matmul(f32[2,3], f32[2,3])", .error = "inner sizes differ: f32[2,3] x f32[2,3]"},
  {"matmul(f32[2,1,1], f32[3,1,1])", .error = "batch sizes differ"},
  {"matmul(f32[], f32[1])", .error = "does not take scalars"},
  {"matmul(bool[1], bool[1])", .error = "does not take bool"},
  {"linear(f32[2], f32[3,2], f32[2])", .error = "the bias f32[2] is not one value for each channel of f32[3]"},
  {"gemm(f32[1,2], f32[2,2], f32[3])", .error = "f32[3] does not broadcast to f32[1,2]"},
  {"product(f32[1,1], f32[1,1], activation='exp less')", .error = "cannot apply the activation \"exp less\""},
  {"product(f32[1,1], f32[1,1], activation='exp exp exp exp exp')", .error = "cannot apply the activation"},
  {"product(f32[1,1], f32[1,1], to=f16)", .error = "can only widen a 16-bit float"},
  {"product(f32[1,1], f32[1,3], gated=1)", .error = "a gate takes pairs of float columns"},
};
// clang-format on

OP_FAMILY(product, cases)
