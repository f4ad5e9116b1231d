// Concat.
#include "tests/ops/cases.h"

// clang-format off
#define PART "u8[1,2,2,2,2,2,2,2]"
#define FIVE_PARTS PART "," PART "," PART "," PART "," PART

static const op_case_t cases[] = {
  {"concat(T[2,1]{1 2}, T[2,2]{3 ..}, axis=-1)", "T[2,3]{1 3 4 2 5 6}", "f16 f64 i32"},
  {"concat(bool[1]{1}, bool[0], bool[2]{0 1})", "bool[3]{1 0 1}"},
  {"concat(f32[0,2], f32[0,3], axis=1)", "f32[0,5]"},
  {"concat(transpose(f32[7,30,3]), expand(f32[7], [3,2,7]), weight f32[3,1,7], axis=1)", "f32[3,33,7]"},
  {"concat(T[3,100,16], T[3,100,0], T[3,100,32], axis=2)", "T[3,100,48]", "u8 f16 f64"},
  {"concat(f16[5,8], slice(f16[5,16], [2], [10], [1]), axis=1)", "f16[5,16]"},
  {"concat(f32[5,2], f32[5,4], f32[5,2], axis=1)", "f32[5,8]"},
  {"concat(f32[5,4], expand(f32[5,1], [5,4]), axis=1)", "f32[5,8]"},
  {"concat(transpose(u8[2,2,2,2,2,2,2,2])," FIVE_PARTS "," FIVE_PARTS "," FIVE_PARTS ")", "u8[17,2,2,2,2,2,2,2]"},
  {"concat(u8[1]{1}, u8[1]{2}, u8[1]{3}, u8[1]{4}, u8[1]{5}, u8[1]{6}, u8[1]{7}, u8[1]{8}, u8[1]{9}, u8[1]{10},"
   "u8[1]{11}, u8[1]{12}, u8[1]{13}, u8[1]{14}, u8[1]{15}, u8[1]{16}, u8[2]{17 18})", "u8[18]{1 ..}"},

  {"concat(f32[2,3], f32[3,3], axis=1)", .error = "f32[2,3] and f32[3,3] differ outside axis 1"},
  {"concat(f32[2], -, f32[2])", .error = "input 1 cannot be left out"},
};
// clang-format on

OP_FAMILY(concat, cases)
