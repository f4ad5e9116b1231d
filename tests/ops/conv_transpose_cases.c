// Transposed convolution.
#include "tests/ops/cases.h"

#define LINE "conv_transpose(f32[1,1,3]{1 ..}, f32[1,1,3]{1 10 100}"

// clang-format off
static const op_case_t cases[] = {
  {"conv_transpose(T[1,1,1,2]{1 2}, T[1,2,2,2]{1 ..}, T[2]{10 20}, strides=[2,2])",
   "T[1,2,2,4]{11 12 12 14 13 14 16 18 25 26 30 32 27 28 34 36}", FLOATS},
  {LINE ")", "f32[1,1,5]{1 12 123 230 300}"},
  {LINE ", strides=[2])", "f32[1,1,7]{1 10 102 20 203 30 300}"},
  {LINE ", strides=[2], pads=[1,1], output_padding=[1])", "f32[1,1,6]{10 102 20 203 30 300}"},
  {LINE ", strides=[2], pads=[5,1])", "f32[1,1,1]{30}"},
  {LINE ", strides=[2], auto_pad=SAME_UPPER)", "f32[1,1,6]{1 10 102 20 203 30}"},
  {LINE ", strides=[2], auto_pad=SAME_LOWER)", "f32[1,1,6]{10 102 20 203 30 300}"},
  {LINE ", strides=[2], output_shape=[4])", "f32[1,1,4]{102 20 203 30}"},
  {LINE ", f32[1]{5}, strides=[2], output_shape=[1,1,8])", "f32[1,1,8]{6 15 107 25 208 35 305 5}"},
  {LINE ", strides=[2], dilations=[2])", "f32[1,1,9]{1 0 12 0 123 0 230 0 300}"},
  {LINE ", strides=[3], dilations=[2])", "f32[1,1,11]{1 0 10 2 100 20 3 200 30 0 300}"},
  {"conv_transpose(f32[1,2,2]{1 ..}, f32[2,2,2]{1 ..}, f32[4]{0 1 2 3}, strides=[2], group=2)",
   "f32[1,4,4]{1 2 2 4 4 5 7 9 17 20 22 26 24 27 31 35}"},
  {"conv_transpose(f32[1,1,1]{2}, f32[1,1,2]{3 4}, strides=[1048576])", "f32[1,1,2]{6 8}"},
  {"conv_transpose(f32[1,1,3]{1 inf 3}, f32[1,1,3]{1 10 100}, strides=[2])", "f32[1,1,7]{1 10 inf inf inf 30 300}"},
  {"conv_transpose(f32[1,1,2]{nan 2}, f32[1,1,2]{1 10}, strides=[3])", "f32[1,1,5]{nan nan 0 2 20}"},
  {"conv_transpose(f32[1,1,2]{inf 2}, f32[1,1,2]{1 10}, strides=[3], dilations=[2])", "f32[1,1,6]{inf 0 inf 2 0 20}"},
  {"conv_transpose(f32[0,2,3], f32[2,4,2], strides=[2])", "f32[0,4,6]"},
  {"conv_transpose(f16[2,4,3,2,3], weight f16[4,3,2,3,1], f16[6], strides=[2,2,3], group=2)", "f16[2,6,6,5,7]"},

  {"conv_transpose(f32[1,3,5], f32[4,2,3])", .error = "the weight f32[4,2,3] does not fit the input f32[1,3,5]"},
  {LINE ", pads=[3,2])", .error = "\"pads\" leave nothing of 5 outputs"},
  {LINE ", output_shape=[-1])", .error = "\"output_shape\" holds -1"},
  {LINE ", output_shape=[2,2])", .error = "\"output_shape\" has 2 entries"},
  {LINE ", f32[2])", .error = "the bias f32[2] is not one value for each channel"},
};
// clang-format on

OP_FAMILY(conv_transpose, cases)
