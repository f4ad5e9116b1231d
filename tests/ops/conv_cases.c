// Convolution and its epilogues.
#include "tests/ops/cases.h"

// clang-format off
static const op_case_t cases[] = {
  {"conv(T[1,1,3,3]{1 ..}, T[1,1,2,2]{1 ..}, T[1]{10})", "T[1,1,2,2]{47 57 77 87}", FLOATS},
  {"conv(f32[1,4,5]{1 ..}, f32[2,2,2]{-3 ..}, pads=[2,1], strides=[2], dilations=[2], group=2)",
   "f32[1,2,3]{-2 -15 -27 86 157 177}"},
  {"conv(f32[2,2,3,3]{1 ..}, f32[2,2,2,2]{-7 ..}, pads=[1,0,0,1], strides=[2,3])",
   "f32[2,2,2,1]{-23 -208 169 464 -203 -712 565 1112}"},
  {"conv(f32[1,2,2,2,3]{1 ..}, f32[1,2,2,2,2]{-8 ..})", "f32[1,1,1,1,2]{412 404}"},
  {"conv(f32[1,1,3]{1 ..}, f32[1,1,2]{1 10}, auto_pad=SAME_UPPER)", "f32[1,1,3]{21 32 3}"},
  {"conv(f32[1,1,3]{1 ..}, f32[1,1,2]{1 10}, auto_pad=SAME_LOWER)", "f32[1,1,3]{10 21 32}"},
  {"conv(f32[1,1,3]{1 ..}, f32[1,1,2]{1 10}, auto_pad=VALID)", "f32[1,1,2]{21 32}"},
  {"conv(f32[0,2,3], f32[4,2,2])", "f32[0,4,2]"},
  {"conv(f32[1,0,3], f32[2,0,3], f32[2]{1 2})", "f32[1,2,1]{1 2}"},
  {"conv(T[2,3,9,7], weight T[5,3,3,2], pads=[1,0,2,1], strides=[2,1], dilations=[1,2])", "T[2,5,5,6]", "f16 f32"},
  {"conv(f32[2,4,3,4,5], f32[6,2,2,3,1], f32[6], pads=[1,0,1,0,2,0], group=2)", "f32[2,6,3,4,6]"},
  {"conv(f16[2,4,7,7], weight f16[8,1,3,3], weight f16[8], pads=[1,1,1,1], group=4)", "f16[2,8,7,7]"},
  {"conv(f16[2,24,5,6], weight f16[24,1,3,3], weight f16[24], f16[2,24,5,3], pads=[1,1,1,1], strides=[1,2], group=24,"
   " activation=clip, low=0, high=6)"},
  {"conv(bf16[1,6,9,8], weight bf16[6,1,7,5], pads=[3,0,2,4], dilations=[1,2], group=6)"},
  {"conv(f32[3,6,50], weight f32[6,1,4], weight f32[6], pads=[3,0], group=6)"},
  {"conv(f16[2,296,3,4], weight f16[296,1,3,3], weight f16[296], pads=[1,1,1,1], group=296)"},
  {"conv(f32[1,1,2]{1 3}, f32[1,1,4097]{1 ..}, dilations=[1048576], auto_pad=SAME_UPPER)", "f32[1,1,2]{2049 6147}"},
  {"conv(f32[2,5,1,1], f32[3,5,1,1], f32[3])"},
  {"conv(transpose(f32[2,5,6,3], perm=[0,3,1,2]), slice(f32[5,3,1,1], [1], [5]), slice(f32[5], [1], [5]))"},

  {"conv(f32[1,1,3]{1 ..}, f32[1,1,1]{2}, f32[1]{-5}, f32[1,1,3]{1 2 3}, activation=relu)", "f32[1,1,3]{0 1 4}"},
  {"conv(f32[1,1,3]{-1 2 5}, f32[1,1,1]{2}, activation=clip, low=0, high=6)", "f32[1,1,3]{0 4 6}"},
  {"conv(f32[1,1,3]{-1 2 5}, f32[1,1,1]{2}, activation=clip, low=-1, high=6)", "f32[1,1,3]{-1 4 6}"},
  {"conv(T[2,3,5,5], T[4,3,3,3], T[4], T[2,4,3,3], activation=relu)", .types = "f16 bf16 f32"},
  {"conv(f32[2,3,9], f32[4,3,3], -, f32[2,4,7])"},
  {"conv(f32[1,3,5,5], f32[4,3,1,1], f32[4], activation=gelu_tanh)"},
  {"conv(f16[1,3,5,5], f16[8,3,1,1], f16[8], f16[1,8,5,5], activation=hard_swish, residual_last=1)"},
  {"conv(f32[1,1,3]{-1 nan 2}, f32[1,1,1]{1}, activation=relu)", "f32[1,1,3]{0 nan 2}"},

  {"conv(f32[1,3,5], f32[4,2,3])", .error = "the weight f32[4,2,3] does not fit the input f32[1,3,5] in 1 groups"},
  {"conv(f32[1,1,2], f32[1,1,3])", .error = "a window that spans 3 does not fit f32[1,1,2]"},
  {"conv(f32[1,1,4], f32[1,1,3], kernel_shape=[2])", .error = "\"kernel_shape\" contradicts the weight f32[1,1,3]"},
  {"conv(f32[1,1,2], f32[1,1,1], pads=[1])", .error = "\"pads\" has 1 entries, but f32[1,1,2] needs 2"},
  {"conv(f32[1,1,2], f32[1,1,1], strides=[0])", .error = "\"strides\" holds 0"},
  {"conv(f32[1,1,2], f32[1,1,1], auto_pad=WIDE)", .error = "there is no auto_pad \"WIDE\""},
  {"conv(f32[1,1,1,1,1,1], f32[1,1,1,1,1,1])", .error = "does not have 1 to 3 spatial axes"},
  {"conv(f32[1,1,2], f32[1,1,1], -, f32[2])", .error = "the residual f32[2] is not shaped like f32[1,1,2]"},
};
// clang-format on

OP_FAMILY(conv, cases)
