// Sorting and top_k.
#include "tests/ops/cases.h"

// clang-format off
static const op_case_t cases[] = {
  {"sort(T[5]{3 1 2 1 3}, outputs=2)", "T[5]{1 1 2 3 3} i64[5]{1 3 2 0 4}", "f16 f64 u8"},
  {"sort(f32[5]{nan 1 inf nan -inf}, outputs=2)", "f32[5]{-inf 1 inf nan nan} i64[5]{4 1 2 0 3}"},
  {"sort(f32[3,2]{1 nan 5 2 5 7}, axis=0, descending=1, outputs=2)", "f32[3,2]{5 nan 5 7 1 2} i64[3,2]{1 0 2 2 0 1}"},
  {"sort(flip(f32[300]{0 ..}, [0]))", "f32[300]{0 ..}"},
  {"sort(transpose(i32[2,275,3]), axis=1, outputs=2)", "i32[3,275,2] i64[3,275,2]"},
  {"sort(f32[6]{0 -0 nan -1 0 -inf}, descending=1, outputs=2)", "f32[6]{nan 0 -0 0 -1 -inf} i64[6]{2 0 1 4 3 5}"},
  {"sort(f32[2,0], outputs=2)", "f32[2,0] i64[2,0]"},
  {"top_k(f32[2,4]{1 7 7 3 0 0 0 0}, [2], outputs=2)", "f32[2,2]{7 7 0 0} i64[2,2]{1 2 0 1}"},
  {"top_k(f32[5000]{0 ..}, [3], outputs=2)", "f32[3]{4999 4998 4997} i64[3]{4999 4998 4997}"},
  {"top_k(f32[600]{2 1 *}, [4], largest=0, outputs=2)", "f32[4]{1 *} i64[4]{1 3 5 7}"},
  {"top_k(f32[2,1030], [50], outputs=2)", "f32[2,50] i64[2,50]"},
  {"top_k(f32[40], [0], outputs=2)", "f32[0] i64[0]"},

  {"top_k(f32[2,3], [4])", .error = "cannot take 4 elements from axis 1 of f32[2,3]"},
  {"sort(f32[])", .error = "axis"},
};
// clang-format on

OP_FAMILY(sort, cases)
