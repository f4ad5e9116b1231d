// Element-wise kernels: casts, broadcasting, strides, packed loads and fused chains.
#include "tests/ops/cases.h"

// clang-format off
static const op_case_t cases[] = {
  {"copy(f32[3]{1 2 3})", "f32[3]{1 2 3}"},
  {"cast(f32[5]{-2.7 2.7 nan 1e30 -1e30}, to=i64)", "i64[5]{-2 2 0 9223372036854775807 -9223372036854775808}"},
  {"cast(f64[3]{1e19 1e30 2.5}, to=u64)", "u64[3]{10000000000000000000 18446744073709551615 2}"},
  {"cast(f32[3]{2049 2051 70000}, to=f16)", "f16[3]{2048 2052 inf}"},
  {"cast(f32[3]{257 259 nan}, to=bf16)", "bf16[3]{256 260 nan}"},
  {"cast(f16[3]{0 0.5 nan}, to=bool)", "bool[3]{0 1 1}"},
  {"cast(i32[3]{0 256 -1}, to=bool)", "bool[3]{0 1 1}"},
  {"cast(i32[3]{200 256 -1}, to=i8)", "i8[3]{-56 0 -1}"},
  {"cast(bool[2]{0 1}, to=f16)", "f16[2]{0 1}"},
  {"cast_like(f32[2]{1.5 -3}, u16[0])", "u16[2]{1 65533}"},

  {"add(f32[2,1]{10 20}, f32[3]{1 2 3})", "f32[2,3]{11 12 13 21 22 23}"},
  {"add(f32[]{1}, f32[]{2})", "f32[]{3}"},
  {"add(f32[0,3], f32[3])", "f32[0,3]"},
  {"mul(T[3,5,8], T[5,1])", .types = "f16 f64 u8"},
  {"mul(f32[2,1,3,1,2,1,3,1], f32[2,1,3,1,2,1,3])", "f32[2,2,3,3,2,2,3,3]"},
  {"sub(transpose(f32[12,8]), f32[8,12])"},
  {"add(slice(f32[3,13], [1], [9], [1]), f32[8])"},
  {"add(slice(f32[3,12], [4], [12], [1]), weight f32[8])"},
  {"add(slice(f32[16], [-1], [-99], [0], [-2]), f32[8])"},
  {"relu(T[3,1028])", .types = "f16 f32"},
  {"relu(slice(f16[33], [1], [33]))"},
  {"relu(transpose(f32[5,7]))"},
  {"transpose(relu(transpose(f32[2,3,4])))"},
  {"relu(expand(f32[4], [3,4]))"},
  {"relu(f32[]{-1})", "f32[]{0}"},

  // Inputs that are turned in tiles: ragged edges, several of one type, and other axes around and between the two.
  {"transpose(T[45,70])", .types = "u8 f16 f64"},
  {"transpose(f32[2,33,3,9], perm=[0,3,2,1])"},
  {"add(mul(transpose(f32[40,35]), transpose(f32[40,35])), add(f32[35,40], f32[35,1]))"},
  {"where(transpose(bool[9,37]), transpose(slice(f16[9,40], [-1], [2], [1], [-1])), f16[9])"},
  {"add(transpose(i32[33,8]), i32[2,8,33])"},

  {"relu(add(mul(T[4]{1 2 3 4}, literal T[]{2}), T[]{-5}))", "T[4]{0 0 1 3}", "f16 f32 i32"},
  {"where(less(f32[3]{1 5 2}, f32[]{3}), literal f32[]{-inf}, f32[3]{7 8 9})", "f32[3]{-inf 8 -inf}"},
  {"cast(cast(neg(f32[2]{2049 0.5}), to=f16), to=f32)", "f32[2]{-2048 -0.5}"},
  {"cast(add(u8[2]{200 1}, u8[2]{100 1}), to=f32)", "f32[2]{44 2}"},
  {"tanh(sub(mul(T[5,1,12], T[3,1]), sigmoid(transpose(T[12,3]))))", .types = "bf16 f64"},

  {"cast(f32[2], to=99)", .error = "attribute \"to\" is not an element type"},
};
// clang-format on

OP_FAMILY(chain, cases)
