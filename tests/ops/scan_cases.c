// Running sums and products.
#include "tests/ops/cases.h"

// clang-format off
static const op_case_t cases[] = {
  {"cumulative_sum(T[2,3]{1 ..}, [-1])", "T[2,3]{1 3 6 4 9 15}", "bf16 f64 i64"},
  {"cumulative_sum(f32[2,3]{1 ..}, [0], exclusive=1)", "f32[2,3]{0 0 0 1 2 3}"},
  {"cumulative_sum(f32[4]{inf 2 3 4}, [0], exclusive=1, reverse=1)", "f32[4]{9 7 4 0}"},
  {"cumulative_sum(i32[300]{1 *}, [0])", "i32[300]{1 ..}"},
  {"cumulative_sum(f16[4]{2048 1 1 2}, [0], exclusive=1)", "f16[4]{0 2048 2048 2050}"},
  {"cumulative_sum(transpose(i32[2,131,3]), [1], reverse=1)", "i32[3,131,2]"},
  {"cumulative_sum(f32[0,3], [0], reverse=1)", "f32[0,3]"},
  {"cumulative_product(T[4]{1 ..}, [0])", "T[4]{1 2 6 24}", "f32 u8"},
  {"cumulative_product(f32[40]{2 0.5 *}, [0], exclusive=1)", "f32[40]{1 2 *}"},
  {"cumulative_sum(T[20000]{1 *}, [0])", "T[20000]{1 ..}", "f32 i64"},
  {"cumulative_sum(i32[2,9001], [1], exclusive=1, reverse=1)"},
  {"cumulative_sum(i32[2,301,37], [1])"},
  {"cumulative_sum(i32[5000,3], [0], reverse=1)"},
  {"cumulative_sum(i32[4096,44], [1])"},
  {"cumulative_sum(u8[3,4104]<0 200>, [1])"},
  {"cumulative_product(f32[9000]{2 0.5 *}, [0], exclusive=1)", "f32[9000]{1 2 *}"},

  {"cumulative_sum(bool[2], [0])", .error = "does not take bool"},
  {"cumulative_sum(f32[2], literal i64[0])", .error = "the axis is i64[0], not one integer"},
};
// clang-format on

OP_FAMILY(scan, cases)
