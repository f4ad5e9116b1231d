// A convolution's gradients, at windows that its own lowerings take whole.
#include "tests/ops/cases.h"

#define WEIGHT "conv_weight_gradient"

// clang-format off
static const op_case_t cases[] = {
  {WEIGHT "(T[1,1,4]{1 ..}, T[1,1,2]{1 10}, kernel_shape=[3])", "T[1,1,3]{21 32 43}", FLOATS},
  {WEIGHT "(f32[1,1,4]{1 ..}, f32[1,1,2]{1 10}, kernel_shape=[3], strides=[2], pads=[1,1])", "f32[1,1,3]{20 31 42}"},
  {WEIGHT "(f32[1,1,4]{1 ..}, f32[1,1,2]{1 10}, kernel_shape=[3], strides=[2], auto_pad=SAME_UPPER)",
   "f32[1,1,3]{31 42 3}"},
  {WEIGHT "(f32[1,1,5]{1 ..}, f32[1,1,2]{1 10}, kernel_shape=[2], dilations=[3])", "f32[1,1,2]{21 54}"},
  {WEIGHT "(f32[2,2,1]{1 ..}, f32[2,2,1]{1 10 100 1000}, kernel_shape=[1], group=2)", "f32[2,1,1]{301 4020}"},
  {WEIGHT "(f32[3,8,13,6], f32[3,8,7,3], kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1], group=8)", "f32[8,1,3,3]"},
  {WEIGHT "(f16[2,4,5,6], f16[2,6,3,5], kernel_shape=[2,3], dilations=[2,1], pads=[0,1,0,0], group=2)", "f16[6,2,2,3]"},
  {WEIGHT "(f32[2,3,3,4,5], f32[2,2,2,2,5], kernel_shape=[2,2,1], strides=[1,2,1])", "f32[2,3,2,2,1]"},
  {WEIGHT "(f32[2,8,1,1], f32[2,4,1,1], kernel_shape=[1,1])", "f32[4,8,1,1]"},
  {WEIGHT "(f32[3,200,2,2], f32[3,300,2,2], kernel_shape=[1,1])", "f32[300,200,1,1]"},

  {"conv_transpose(f32[3,8,4,3], f32[8,1,3,3], strides=[2,2], pads=[1,1,1,1], output_padding=[0,1], group=8)",
   "f32[3,8,7,6]"},
  {"conv_transpose(f16[2,6,3,5], f16[6,2,2,3], f16[4], dilations=[2,1], pads=[0,1,0,0], group=2)", "f16[2,4,5,6]"},
  {"conv_transpose(f32[2,2,2,2,5], f32[2,3,2,2,1], strides=[1,2,1])", "f32[2,3,3,4,5]"},
  {"conv_transpose(f32[2,4,1,1], f32[4,8,1,1])", "f32[2,8,1,1]"},
  {"conv_transpose(f32[1,4,3,3], f32[4,2,1,1], strides=[2,2], output_padding=[1,1])", "f32[1,2,6,6]"},

  {WEIGHT "(f32[1,1,4], f32[1,1,3], kernel_shape=[3])", .error = "no such convolution makes f32[1,1,3] of f32[1,1,4]"},
};
// clang-format on

OP_FAMILY(conv_backward, cases)
