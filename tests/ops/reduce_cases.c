// Reductions, with a thread, a warp, a block and several blocks for each result.
#include "tests/ops/cases.h"

// clang-format off
static const op_case_t cases[] = {
  {"reduce_sum(T[2,3]{1 ..}, [1])", "T[2,1]{6 15}", "bf16 f32 i64"},
  {"reduce_sum(f32[2,3]{1 ..}, [0], keepdims=0)", "f32[3]{5 7 9}"},
  {"reduce_sum(f32[2,3]{1 ..})", "f32[1,1]{21}"},
  {"reduce_sum(f32[2]{1 2}, noop_with_empty_axes=1)", "f32[2]{1 2}"},
  {"reduce_sum(f32[]{3})", "f32[]{3}"},
  {"reduce_sum(f32[2,0], [1])", "f32[2,1]{0 0}"},
  {"reduce_sum(f16[4096]{1 *})", "f16[1]{4096}"},
  {"reduce_sum(f16[2]{60000 *}, to=f32)", "f32[1]{120000}"},
  {"reduce_sum(u8[40]{10 *})", "u8[1]{144}"},
  {"reduce_sum(T[5,7,3,11], [1,3], keepdims=0)", "T[5,3]", "f32 f64 i32"},
  {"reduce_sum(f32[9,16384], [0])"},
  {"reduce_mean(f32[2,2]{1 2 3 6}, [-1])", "f32[2,1]{1.5 4.5}"},
  {"reduce_mean(f32[0])", "f32[1]{nan}"},
  {"reduce_mean(i8[200]{-100 -101 *})", "i8[1]{-100}"},
  {"reduce_mean(transpose(T[2051,3]), [1])", .types = "f16 f32"},
  {"reduce_prod(T[2,3]{1 ..}, [1])", "T[2,1]{6 120}", "f32 i32"},
  {"reduce_prod(f64[3,45]<0.5 1.5>, [1])"},
  {"reduce_max(f32[3,2]{-3 -2 1 nan -inf -inf}, [1])", "f32[3,1]{-2 nan -inf}"},
  {"reduce_max(i8[0])", "i8[1]{-128}"},
  {"reduce_max(bool[2,2]{0 0 0 1}, [1])", "bool[2,1]{0 1}"},
  {"reduce_max(T[3,70]<-9 -1>, [1])", .types = "f16 i64"},
  {"reduce_min(T[2,2]{3 2 1 4}, [1])", "T[2,1]{2 1}", "f32 u64"},
  {"reduce_min(bool[2,2]{1 1 0 1}, [1])", "bool[2,1]{1 0}"},
  {"reduce_min(f32[100]{1 2 3 4 5 6 nan *})", "f32[1]{nan}"},
  {"reduce_sum(T[20000]{1 *})", "T[1]{20000}", "f16 f32 i16 i64"},
  {"reduce_sum(f32[2,0,3], [0,1])", "f32[1,1,3]{0 0 0}"},
  {"reduce_sum(i32[3,9001], [1])"},
  {"reduce_sum(i32[301,37], [0])"},
  {"reduce_sum(i32[9001,3], [0])"},
  {"reduce_sum(i32[4096,12], [1])"},
  {"reduce_sum(i32[7,3,2404], [0,2])"},
  {"reduce_sum(i32[2,1001,132], [1])"},
  {"reduce_sum(transpose(i32[50,3,120]))"},
  {"reduce_mean(transpose(f16[2,20,20,40]<0 1>, perm=[0,3,1,2]), [2,3])"},
  {"reduce_max(concat(f32[9000], f32[1]{nan}, axis=0))", "f32[1]{nan}"},
  {"reduce_min(u8[2,20000]<3 200>, [1])"},

  {"reduce_sum(bool[2])", .error = "does not take bool"},
  {"reduce_sum(f32[2,3], [1,-1])", .error = "axis 1 is listed twice"},
  {"reduce_sum(i32[2], to=f32)", .error = "can only turn one float type into another"},
};
// clang-format on

OP_FAMILY(reduce, cases)
