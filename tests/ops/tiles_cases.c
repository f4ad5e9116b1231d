// Products and convolutions that the tensor-core kernel takes. The widths between them bring in every tile.
#include "tests/ops/cases.h"

// clang-format off
static const op_case_t cases[] = {
  {"linear(T[5,8], weight T[3,8])", .types = "f16 bf16"},
  {"linear(f16[37,1096], weight f16[19,1096], weight f16[19])"},
  {"linear(f16[5,2568], weight f16[4,2568])"},
  {"linear(f16[17,136], weight f16[764,136], weight f16[764])"},
  {"linear(f16[33,40], weight f16[1530,40])"},
  {"linear(f16[33,40], weight f16[3068,40], f16[3068])"},
  {"product(f16[70,72], transpose(weight f16[1028,72]), -, f16[70,1028])"},
  {"product(f16[2,9,24], transpose(weight f16[20,24]), f16[20], slice(f16[2,9,23], [1], [21], [2]))"},
  {"product(transpose(f16[7,3,16], perm=[1,0,2]), transpose(weight f16[12,3,16], perm=[1,2,0]), -, f16[3,7,12])"},

  // Axes of size 1, whose strides are not aligned.
  {"matmul(f16[8,8], weight f16[8,1])"},
  {"conv(f16[2,8,1,1], weight f16[8,8,1,1])"},
  {"conv(f16[5,8,1,1], weight f16[8,8,3,3], pads=[1,1,1,1])"},

  {"conv(f16[2,8,9,7], weight f16[5,8,3,2], pads=[1,0,2,1], strides=[2,1], dilations=[1,2])"},
  {"conv(f16[1,264,3,4], weight f16[20,264,3,3], weight f16[20], f16[1,20,3,4], pads=[1,1,1,1])"},
  {"conv(f16[3,24,5,5], weight f16[12,24,1,1], strides=[2,2])"},
  {"conv(f16[2,16,11], weight f16[8,16,4], auto_pad=SAME_LOWER)"},
  {"conv(f16[1,8,12,11], weight f16[24,8,1,2])"},
  {"concat(conv(f16[2,8,3,3], weight f16[6,8,1,1]), conv(f16[2,8,3,3], weight f16[10,8,1,1]), axis=1)"},
  {"conv(slice(transpose(f16[2,3,3,24], perm=[0,3,1,2]), [8], [24], [1]), weight f16[4,16,2,2])"},
  {"conv(bf16[2,8,3,4,5], weight bf16[6,8,2,3,1], pads=[1,0,1,0,2,0], activation=clip, low=-1, high=1)"},

  // Few channels, which are padded.
  {"conv(T[2,3,13,11], weight T[8,3,7,7], weight T[8], pads=[3,3,3,3], strides=[2,2])", .types = "f16 bf16"},
  {"conv(cast(div(sub(f32[1,3,6,5], weight f32[3,1,1]), literal f32[]{0.5}), to=f16), weight f16[4,3,3,3])"},
  {"conv(cast(u8[1,7,9], to=f16), weight f16[4,7,2])"},
  {"conv(f16[1,2,2]{inf 1 2 3}, weight f16[1,2,1]{1 2})", "f16[1,1,2]{inf 7}"},

  {"product(f16[19,24], weight f16[24,16], weight f16[16], activation=silu, gated=1)"},
  {"product(f16[19,24], weight f16[24,14], weight f16[14], activation=gelu, gated=1, to=f32)"},
};
// clang-format on

OP_FAMILY(tiles, cases)
