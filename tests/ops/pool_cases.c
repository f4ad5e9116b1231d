// Pooling.
#include "tests/ops/cases.h"

// clang-format off
static const op_case_t cases[] = {
  {"max_pool(T[1,1,5,5]{1 ..}, kernel_shape=[2,2], strides=[2,2], ceil_mode=1)",
   "T[1,1,3,3]{7 9 10 17 19 20 22 24 25}", FLOATS " u8"},
  {"max_pool(T[1,1,3]{-3 -1 -2}, kernel_shape=[2], pads=[1,1])", "T[1,1,4]{-3 -1 -1 -2}", "f32 i8"},
  {"max_pool(f32[1,1,5]{1 ..}, kernel_shape=[2], dilations=[2])", "f32[1,1,3]{3 4 5}"},
  {"max_pool(f32[1,1,4]{1 ..}, kernel_shape=[2], strides=[3], pads=[1,1], ceil_mode=1)", "f32[1,1,2]{1 4}"},
  {"max_pool(f32[1,1,4]{1 nan 3 4}, kernel_shape=[2])", "f32[1,1,3]{nan nan 4}"},
  {"max_pool(f32[0,1,4], kernel_shape=[2])", "f32[0,1,3]"},
  {"max_pool(T[2,5,9,7], kernel_shape=[3,2], strides=[2,1], pads=[1,0,2,1])", "T[2,5,5,7]", "f16 f32"},
  {"max_pool(transpose(f32[5,4,3,2,2]), kernel_shape=[2,3,2], strides=[1,2,2], auto_pad=SAME_LOWER)"},
  {"max_pool_indices(T[1,2,2,3]{1 5 5 4 2 0 0 0 1 7 0 2}, kernel_shape=[2,2])", "i64[1,2,1,2]{1 1 9 11}", "f16 f32 u8"},
  {"max_pool_indices(f32[2,1,2,3]{1 5 5 4 2 0 0 0 1 7 0 2}, kernel_shape=[2,2], storage_order=1)", "i64[2,1,1,2]{2 2 7 11}"},
  {"max_pool_indices(f32[1,1,3]{-inf -inf nan}, kernel_shape=[2], pads=[2,0])", "i64[1,1,4]{-1 0 0 2}"},
  {"max_pool_indices(f32[2,3,4,5,3], kernel_shape=[2,2,2], dilations=[1,2,1], pads=[1,1,0,0,1,1], storage_order=1)"},
  {"average_pool(f32[1,1,6]{1 ..}, kernel_shape=[3], strides=[2], pads=[1,1], ceil_mode=1)", "f32[1,1,4]{1.5 3 5 6}"},
  {"average_pool(f32[1,1,6]{1 ..}, kernel_shape=[3], strides=[2], pads=[1,1], ceil_mode=1, count_include_pad=1)",
   "f32[1,1,4]{1 3 5 3}"},
  {"average_pool(f32[1,1,2,2,4]{1 ..}, kernel_shape=[2,2,2], strides=[2,2,2])", "f32[1,1,1,1,2]{7.5 9.5}"},
  {"average_pool(T[2,3,7,6], kernel_shape=[3,3], pads=[1,2,0,1], count_include_pad=1)", .types = "bf16 f32 f64"},
  {"average_pool(f16[2,3,7,6], kernel_shape=[3,2], strides=[2,2], pads=[0,1,1,0], ceil_mode=1)"},
  {"average_pool(f32[1,3,7,6], kernel_shape=[2,2], dilations=[2,3], pads=[1,1,1,1])"},

  // Several channels a thread, windows of several patches, and a reach that needs 64 bits.
  {"max_pool(T[2,16,7,6], kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1])", .types = FLOATS " i8 i16"},
  {"max_pool(T[1,8,1]{-1 nan -3 -4 -5 -inf -7 -8}, kernel_shape=[2], pads=[0,1])", "T[1,8,1]{-1 nan -3 -4 -5 -inf -7 -8}", "f32 f16 bf16"},
  {"max_pool(f16[1,12,9,14], kernel_shape=[2,11], pads=[1,3,0,3])"},
  {"max_pool(slice(transpose(f16[2,4,5,24], perm=[0,3,1,2]), [8], [24], [1]), kernel_shape=[2,2])"},
  {"max_pool_indices(T[2,4,6,7], kernel_shape=[4,4], pads=[1,2,1,0])", .types = "f16 u8"},
  {"average_pool(T[2,8,9,9], kernel_shape=[5,4], strides=[3,2], pads=[2,1,1,1], ceil_mode=1, count_include_pad=1)",
   .types = "f16 f32"},
  {"average_pool(f32[1,4,3,4,5], kernel_shape=[2,3,3], pads=[1,1,1,0,1,1])"},
  {"max_pool(f32[1,1,2]{1 3}, kernel_shape=[4097], dilations=[1048576], auto_pad=SAME_UPPER)", "f32[1,1,2]{1 3}"},

  {"global_max_pool(f32[1,2,2,2]{1 ..})", "f32[1,2,1,1]{4 8}"},
  {"global_average_pool(f32[1,2,2,2]{1 ..})", "f32[1,2,1,1]{2.5 6.5}"},
  {"global_average_pool(f32[1,2]{1 2})", "f32[1,2]{1 2}"},
  {"global_average_pool(max_pool(f16[2,5,8,8], kernel_shape=[2,2]))", "f16[2,5,1,1]"},

  {"max_pool(f32[1,1,4])", .error = "\"kernel_shape\" needs a positive size for each spatial axis of f32[1,1,4]"},
  {"max_pool(f32[1,1,1,1], kernel_shape=[65536,65536], auto_pad=SAME_UPPER)", .error = "is too large for f32[1,1,1,1]"},
  {"average_pool(u8[1,1,4], kernel_shape=[2])", .error = "needs a float type, not u8[1,1,4]"},
  {"global_max_pool(f32[4])", .error = "f32[4] has no channel axis"},
};
// clang-format on

OP_FAMILY(pool, cases)
