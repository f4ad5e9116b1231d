// Products and convolutions of bytes. Scales are powers of two where the result is quantised, so that it is exact.
#include "tests/ops/cases.h"

#define BYTES(...) "u8[" #__VA_ARGS__ "]<0 255>"
#define SIGNED(...) "i8[" #__VA_ARGS__ "]<-128 127>"
#define ACTIVATION(...) "dequantize(" BYTES(__VA_ARGS__) ", f32[]{0.03125}, u8[]{131})"
#define WEIGHTS(...) "dequantize(weight " SIGNED(__VA_ARGS__) ", literal f32[]{0.0078125})"
#define QUANTIZED(formula, zero) "quantize(" formula ", literal f32[]{0.25}, literal " zero ")"

// clang-format off
static const op_case_t cases[] = {
  {"integer_matmul(T[2,3]{1 ..}, weight T[3,2]{1 ..}, T[]{1}, T[2]{2 1})", "i32[2,2]{7 13 16 40}", "u8 i8"},
  // Two such products pass what 16 bits hold.
  {"integer_matmul(u8[1,8]{255 *}, weight i8[8,4]{-128 *})", "i32[1,4]{-261120 *}"},
  {"integer_matmul(i8[1,8]{-128 *}, weight u8[8,4]{255 *}, i8[]{127})", "i32[1,4]{-520200 *}"},
  {"integer_matmul(" BYTES(3,11,136) ", weight " SIGNED(136,200) ", " BYTES(1) ")", "i32[3,11,200]"},
  {"integer_matmul(transpose(" SIGNED(37,14) "), " BYTES(37,19) ", -, " BYTES(19) ")", "i32[14,19]"},
  {"integer_matmul(" BYTES(12) ", weight " BYTES(12,8) ")", "i32[8]"},
  {"integer_matmul(u8[2,2]{1 ..}, u8[2,1]{1 1}, u8[2]{1 3})", "i32[2,1]{1 1}"},
  {"integer_matmul(" BYTES(2,3,5) ", weight " SIGNED(2,5,4) ", " BYTES(1) ")", "i32[2,3,4]"},
  {"integer_matmul(u8[2,0], u8[0,2])", "i32[2,2]{0 *}"},

  {"integer_conv(T[1,1,3]{2 ..}, weight T[2,1,2]{1 ..}, T[]{1}, T[2]{0 3}, pads=[1,0])", "i32[1,2,3]{2 5 8 1 2 3}", "u8 i8"},
  {"integer_conv(" BYTES(2,3,9,8) ", weight " SIGNED(8,3,3,2) ", " BYTES(1) ", pads=[1,2,0,1], strides=[2,1], dilations=[1,2])", "i32[2,8,4,9]"},
  {"integer_conv(" SIGNED(1,16,3,4,5) ", weight " BYTES(4,16,2,2,3) ", auto_pad=SAME_UPPER)", "i32[1,4,3,4,5]"},
  {"integer_conv(u8[1,2,2]{1 ..}, weight i8[2,1,2]{1 2 -3 4}, u8[]{1}, group=2)", "i32[1,2,1]{2 6}"},

  {"matmul(dequantize(u8[1,2]{3 5}, f32[]{2}, u8[]{1}), dequantize(weight i8[2,2]{1 ..}, weight f32[2]{1 0.5}, i8[2]{0 1}))", "f32[1,2]{28 14}"},
  {"mul(cast(integer_matmul(u8[1,2]{3 5}, weight i8[2,2]{1 ..}, u8[]{1}, i8[2]{0 1}), to=f32), mul(f32[]{2}, weight f32[2]{1 0.5}))", "f32[1,2]{28 14}"},
  {"mul(cast(integer_conv(u8[1,1,2]{3 5}, weight u8[1,1,2]{1 2}, u8[]{1}), to=f32), f32[]{0.5})", "f32[1,1,1]{5}"},
  {"gelu(linear(" ACTIVATION(15,72) ", " WEIGHTS(100,72) ", weight f32[100]))", "f32[15,100]"},
  {"add(tanh(matmul(" ACTIVATION(7,8) ", " WEIGHTS(8,70) ")), f32[7,70])", "f32[7,70]"},
  {"relu(add(conv(" ACTIVATION(1,8,5,5) ", " WEIGHTS(12,8,1,1) ", weight f32[12]), f32[1,12,5,5]))", "f32[1,12,5,5]"},
  {QUANTIZED("matmul(" ACTIVATION(200,12) ", " WEIGHTS(12,76) ")", "T[]{9}"), "T[200,76]", "u8 i8"},
  {QUANTIZED("abs(conv(" ACTIVATION(1,4,6,6) ", " WEIGHTS(20,4,1,1) ", strides=[2,2]))", "u8[]{0}"), "u8[1,20,3,3]"},
  {"conv(dequantize(" QUANTIZED("relu(conv(" ACTIVATION(1,3,7,7) ", " WEIGHTS(16,3,3,3) "))", "T[]{5}") ", literal f32[]{0.25}, literal T[]{5}), " WEIGHTS(4,16,3,3) ", pads=[1,1,1,1])", "f32[1,4,5,5]", "u8 i8"},
  {"conv(" ACTIVATION(1,4,6,6) ", " WEIGHTS(4,1,3,3) ", group=4)", "f32[1,4,4,4]"},
  {"max_pool(quantize(f32[1,1,4]{-3 -1 -2 -200}, f32[]{1}, to=i8), kernel_shape=[2], pads=[0,1])", "i8[1,1,4]{-1 -1 -2 -128}"},

  {"integer_matmul(i32[2,2], i8[2,2])", .error = "takes i8 or u8, not i32[2,2]"},
  {"integer_matmul(u8[2,3], i8[3,2], i8[])", .error = "the zero point of u8[2,3] is i8[]"},
  {"integer_matmul(u8[2,3], i8[3,2], -, i8[3])", .error = "the zero point i8[3] does not fit i8[3,2]"},
  {"integer_conv(u8[2,1,3], i8[1,1,2], u8[2])", .error = "the zero point u8[2] does not fit"},
};
// clang-format on

OP_FAMILY(integer, cases)
