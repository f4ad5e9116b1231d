// The gather ops.
#include "tests/ops/cases.h"

// clang-format off
static const op_case_t cases[] = {
  {"gather(T[3,2]{1 ..}, i64[2]{2 -3})", "T[2,2]{5 6 1 2}", "f16 f64 u8"},
  {"gather(f32[2,3]{1 ..}, i32[]{1}, axis=1)", "f32[2]{2 5}"},
  {"gather(f32[2,3]{1 ..}, i32[2,2]{0 2 1 1}, axis=-1)", "f32[2,2,2]{1 3 2 2 4 6 5 5}"},
  {"gather(f32[3,2], i64[0])", "f32[0,2]"},
  {"gather(transpose(f32[5,37,3]), transpose(i64[7,4]<-37 36>), axis=1)", "f32[3,4,7,5]"},
  {"gather(weight bf16[50,33], i64[2,9]<0 49>)", "bf16[2,9,33]"},
  {"gather(weight T[50,48], i64[2,9]<-50 49>)", "T[2,9,48]", "u8 f16 f64"},
  {"gather(slice(f16[7,24], [4], [20], [1]), i32[5]<0 6>)", "f16[5,16]"},
  {"gather(slice(f32[7,10], [0], [8], [1]), i32[5]<0 6>)", "f32[5,8]"},
  {"gather(expand(f32[7,1], [7,8]), i32[5]<0 6>)", "f32[5,8]"},
  {"gather_elements(f32[3,8], i64[3,8]<0 2>)", "f32[3,8]"},
  {"gather_elements(f32[3,8], expand(i64[5,1]<0 2>, [5,8]))", "f32[5,8]"},
  {"gather_elements(f32[2,3]{1 ..}, i64[2,2]{2 0 -2 1}, axis=1)", "f32[2,2]{3 1 5 5}"},
  {"gather_elements(i32[3,3]{1 ..}, i64[1,2]{2 1})", "i32[1,2]{7 5}"},
  {"gather_elements(transpose(bool[4,6,5]), i32[4,9,3]<-6 5>, axis=1)", "bool[4,9,3]"},
  {"gather_nd(f32[2,3]{1 ..}, i64[2,2]{1 0 0 -1})", "f32[2]{4 3}"},
  {"gather_nd(f32[2,2,2]{1 ..}, i64[2,1]{1 0}, batch_dims=1)", "f32[2,2]{3 4 5 6}"},
  {"gather_nd(f32[3,4,4,5], transpose(i64[2,7,3]<0 3>), batch_dims=1)", "f32[3,7,5]"},

  {"gather(f32[3], f32[1])", .error = "the indices are f32[1], not signed integers"},
  {"gather_elements(f32[2,3], i64[3,1], axis=1)", .error = "the indices i64[3,1] do not fit the data f32[2,3]"},
  {"gather_nd(f32[2,3], i64[3])", .error = "do not fit the data f32[2,3] with 0 batch axes"},
};
// clang-format on

OP_FAMILY(gather, cases)
