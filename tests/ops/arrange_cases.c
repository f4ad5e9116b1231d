// Padding, tiling and flipping, and the ops that compare positions.
#include "tests/ops/cases.h"

// clang-format off
static const op_case_t cases[] = {
  {"pad(T[2,2]{1 ..}, [0,1,1,0])", "T[3,3]{0 1 2 0 3 4 0 0 0}", "f16 u8"},
  {"pad(f32[2,3]{1 ..}, [-1,2], f32[]{9}, [-1])", "f32[2,4]{2 3 9 9 5 6 9 9}"},
  {"pad(f32[2]{1 2}, [-3,4], literal f32[1]{7})", "f32[3]{7 *}"},
  {"pad(f32[2]{1 2}, [4,-3], literal f32[1]{7})", "f32[3]{7 *}"},
  {"pad(f32[0], [1,1])", "f32[2]{0 0}"},
  {"pad(f32[]{3}, literal i64[0])", "f32[]{3}"},
  {"pad(f32[4]{1 ..}, [2,3], mode=reflect)", "f32[9]{3 2 1 2 3 4 3 2 1}"},
  {"pad(f32[3]{1 ..}, [5,6], mode=reflect)", "f32[14]{2 1 2 3 2 1 2 3 2 1 2 3 2 1}"},
  {"pad(f32[1]{4}, [2,1], mode=reflect)", "f32[4]{4 *}"},
  {"pad(f32[2,2]{1 ..}, [1,0,0,2], mode=edge)", "f32[3,4]{1 2 2 2 1 2 2 2 3 4 4 4}"},
  {"pad(f32[3]{1 ..}, [4,1], mode=wrap)", "f32[8]{3 1 2 3 1 2 3 1}"},
  {"pad(f32[4]{1 ..}, [-1,2], mode=wrap)", "f32[5]{2 3 4 2 3}"},
  {"tile(f32[2,2]{1 ..}, [2,2])", "f32[4,4]{1 2 1 2 3 4 3 4 *}"},
  {"tile(f32[2,1]{1 2}, [1,3])", "f32[2,3]{1 1 1 2 2 2}"},
  {"tile(f32[2,0,3], [0,4,2])", "f32[0,0,6]"},
  {"flip(f32[2,3]{1 ..}, [-1])", "f32[2,3]{3 2 1 6 5 4}"},
  {"flip(f32[2,3]{1 ..}, [1,0])", "f32[2,3]{6 5 4 3 2 1}"},
  {"depth_to_space(f32[1,8,1,1]{0 ..}, blocksize=2)", "f32[1,2,2,2]{0 2 4 6 1 3 5 7}"},
  {"depth_to_space(f32[1,4,1,2]{0 ..}, blocksize=2, mode=CRD)", "f32[1,1,2,4]{0 2 1 3 4 6 5 7}"},
  {"space_to_depth(f32[1,2,2,2]{0 ..}, blocksize=2)", "f32[1,8,1,1]{0 4 1 5 2 6 3 7}"},

  {"trilu(f32[2,3]{1 2 3 nan 5 6})", "f32[2,3]{1 2 3 0 5 6}"},
  {"trilu(i64[2,2,2]{1 ..}, i64[]{-1}, upper=0)", "i64[2,2,2]{0 0 3 0 0 0 7 0}"},
  {"eye_like(i32[2,3], k=1, to=f32)", "f32[2,3]{0 1 0 0 0 1}"},
  {"one_hot(i32[3]{1 -1 3}, [3], f32[2]{5 7})", "f32[3,3]{5 7 5 5 5 7 5 5 5}"},
  {"one_hot(f32[2]{1.5 -1}, literal f32[]{2}, literal i32[2]{0 1}, axis=0, wraps=0)", "i32[2,2]{0 0 1 0}"},

  {"pad(f32[2], [1,1,1])", .error = "there are 3 pads for 1 axes"},
  {"pad(f32[2], [-2,-1])", .error = "the pads remove more than axis 0 of f32[2] holds"},
  {"pad(f32[0], [1,1], mode=edge)", .error = "axis 0 of f32[0] has nothing left to pad with"},
  {"pad(f32[2], [1,1], mode=mirror)", .error = "mode \"mirror\" is not"},
  {"pad(f32[2], [1,1], i32[])", .error = "the value i32[] is not one f32"},
  {"pad(f32[2], [-9223372036854775808,1])", .error = "is too large"},
  {"tile(f32[2], [1,1])", .error = "there are 2 repeats for f32[2]"},
  {"tile(f32[4], [4611686018427387904])", .error = "is too large"},
  {"depth_to_space(f32[1,6,1,1], blocksize=2)", .error = "axis 1 of f32[1,6,1,1] is not a multiple of 4"},
  {"space_to_depth(f32[1,1,2,2])", .error = "\"blocksize\" is 0"},
  {"trilu(f32[3])", .error = "f32[3] holds no matrices"},
  {"one_hot(i32[3], [-1], f32[2])", .error = "a depth of -1 is out of range"},
};
// clang-format on

OP_FAMILY(arrange, cases)
