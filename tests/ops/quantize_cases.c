// The coded types, and the ops that quantise and dequantise.
#include "tests/ops/cases.h"

// clang-format off
static const op_case_t cases[] = {
  {"cast(cast(f32[7]{0.3 -0.001 17 19 449 1e9 -inf}, to=f8e4m3fn), to=f32)", "f32[7]{0.3125 -0.001953125 16 20 448 448 -448}"},
  {"cast(cast(f32[3]{464 465 nan}, to=f8e4m3fn, saturate=0), to=f32)", "f32[3]{448 nan nan}"},
  {"cast(cast(f16[4]{-1e-4 240 250 nan}, to=f8e4m3fnuz, saturate=0), to=f32)", "f32[4]{0 240 nan nan}"},
  {"cast(cast(f32[4]{1.125 61439 61440 -inf}, to=f8e5m2, saturate=0), to=f16)", "f16[4]{1 57344 inf -inf}"},
  {"cast(cast(f32[2]{1e9 7.62939453125e-6}, to=f8e5m2fnuz), to=f32)", "f32[2]{57344 7.62939453125e-6}"},
  {"cast(cast(f32[5]{0.25 0.75 2.5 5 -100}, to=f4e2m1), to=f32)", "f32[5]{0 1 2 4 -6}"},
  {"cast(cast(f32[4]{1 1.1 1.5 0.3}, to=f8e8m0), to=f32)", "f32[4]{1 2 2 0.5}"},
  {"cast(cast(f32[4]{1 1.1 1.5 0.3}, to=f8e8m0, round_mode=nearest), to=f32)", "f32[4]{1 1 2 0.25}"},
  {"cast(cast(f32[4]{1 1.1 1.5 0.3}, to=f8e8m0, round_mode=down), to=f32)", "f32[4]{1 1 1 0.25}"},
  {"cast(i64[5]{-9 -8 7 8 16777217}, to=i4)", "i4[5]{7 -8 7 -8 1}"},
  {"cast(i2[5]{-2 -1 0 1 -2}, to=i8)", "i8[5]{-2 -1 0 1 -2}"},
  {"cast(u2[3]{0 3 2}, to=u4)", "u4[3]{0 3 2}"},
  {"cast(f32[6]{-1.5 255.9 256 3e9 1e30 nan}, to=u8)", "u8[6]{255 255 0 0 255 0}"},
  {"transpose(u4[3,3]{1 ..})", "u4[3,3]{1 4 7 2 5 8 3 6 9}"},
  {"concat(slice(i4[5]{1 ..}, [1], [4]), i4[2]{-8 7}, axis=0)", "i4[5]{2 3 4 -8 7}"},
  {"reshape(weight u4[3,1]{1 2 15}, [3])", "u4[3]{1 2 15}"},

  {"dequantize(T[3]{0 3 7}, f32[]{0.5}, T[]{3})", "f32[3]{-1.5 0 2}", "u8 i16 u4 i4"},
  {"dequantize(weight T[2,3]{1 ..}, f32[2]{1 2}, T[2]{1 2}, axis=0)", "f32[2,3]{0 1 2 4 6 8}", "i8 u16 u4"},
  {"dequantize(weight T[2,3]{1 ..}, f32[3]{1 2 3}, T[3]{1 2 0})", "f32[2,3]{0 0 9 3 6 18}", "u8 i4"},
  {"dequantize(T[2,3]{1 ..}, f32[2,2]{1 2 3 4}, T[2,2]{0 1 0 1}, block_size=2)", "f32[2,3]{1 2 4 12 15 20}", "i8 i4"},
  {"dequantize(i4[3,2]{1 ..}, f16[2,2]{1 2 3 4}, axis=0, block_size=2)", "f16[3,2]{1 4 3 8 15 24}"},
  {"dequantize(f8e4m3fn[2]{0.5 -448}, f8e8m0[]{4})", "f32[2]{2 -1792}"},
  {"dequantize(transpose(u8[700,3]), f32[3,22], transpose(u8[22,3]), block_size=32)", "f32[3,700]"},
  {"gather(dequantize(weight T[3,3]{1 2 3 4 5 6 7 0 1}, weight f32[3]{1 2 3}, axis=0), i64[2,1]{-1 1})", "f32[2,1,3]{21 0 3 8 10 12}", "i8 u4"},

  {"quantize(f32[6]{0.25 0.75 1.25 -9 500 nan}, f32[]{0.5}, u8[]{3})", "u8[6]{3 5 5 0 255 0}"},
  {"quantize(f32[40]{0.25 0.75 1.25 -9 500 nan inf -inf *}, literal f32[]{0.5}, literal u8[]{3})", "u8[40]{3 5 5 0 255 0 255 0 *}"},
  {"quantize(f32[40]{0.25 0.75 -1.25 -90 500 nan inf -inf *}, literal f32[]{0.5}, to=i8)", "i8[40]{0 2 -2 -128 127 0 127 -128 *}"},
  {"dequantize(u8[40]{0 3 7 255 *}, literal f32[]{0.5}, literal u8[]{3})", "f32[40]{-1.5 0 2 126 *}"},
  {"dequantize(i8[40]{0 -128 7 127 *}, literal f32[]{0.5})", "f32[40]{0 -64 3.5 63.5 *}"},
  {"quantize(f16[2,2]{1 -9 9 3}, f16[2]{1 2}, axis=0, to=i4)", "i4[2,2]{1 -8 4 2}"},
  {"quantize(f32[1,3]{4 6 9}, f32[1,2]{2 3}, i16[1,2]{1 -1}, block_size=2)", "i16[1,3]{3 4 2}"},
  {"quantize(f32[2]{1e30 -1e30}, f32[]{1}, to=i32)", "i32[2]{2147483647 -2147483648}"},

  {"dynamic_quantize(f32[4]{-51 0 1.5 204}, outputs=3)", "u8[4]{0 51 53 255} f32[]{1} u8[]{51}"},
  {"dynamic_quantize(f32[2]{2 510}, to=i8, outputs=3)", "i8[2]{-127 127} f32[]{2} i8[]{-128}"},
  {"dynamic_quantize(f32[3]{0 0 0}, outputs=3)", "u8[3]{0 0 0} f32[]{1} u8[]{0}"},
  {"dynamic_quantize(transpose(f32[3,1025]), outputs=3)", "u8[1025,3] f32[] u8[]"},

  {"add(i4[2], i4[2])", .error = "does not take i4: cast or dequantise it first"},
  {"dequantize(i8[2,3], f32[2])", .error = "the scale f32[2] does not fit axis 1 of i8[2,3]"},
  {"dequantize(i8[2,3], f32[2,1], block_size=2)", .error = "with a block size of 2"},
  {"dequantize(i8[2,3], f32[3], u8[3])", .error = "the zero point is u8[3], not i8"},
  {"quantize(f32[2,3], f32[3], u8[2])", .error = "is not shaped like the scale"},
  {"quantize(f32[2], f32[], to=f16)", .error = "cannot quantise to f16"},
  {"dynamic_quantize(f16[2], outputs=3)", .error = "takes f32, not f16[2]"},
};
// clang-format on

OP_FAMILY(quantize, cases)
