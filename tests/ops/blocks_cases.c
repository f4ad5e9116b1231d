// Matrices in blocks: unpacked, looked up and multiplied.
#include "tests/ops/cases.h"

// clang-format off
#define CODES(rows, bytes) "weight u8[" #rows "," #bytes "]<0 255>"
#define FLOATS_OF(type, rows, blocks) "weight " #type "[" #rows "," #blocks "]"
#define UNPACK(codes, scales, zeros, format) "unpack_blocks(" codes ", " scales ", " zeros ", " format ")"

// Rows {-7 -6 -10 -8} and {3.5 -4 0 -8}.
#define SMALL(type) UNPACK("weight u8[2,2]{33 67 15 8}", "weight " #type "[2,2]{1 2 0.5 1}", "-", "depth=4, block_size=2")

// Depth 72, in which the last block is short.
#define PLAIN(type, rows) UNPACK(CODES(rows, 48), FLOATS_OF(type, rows, 3), "-", "depth=72, block_size=32")
#define SHIFTED(type, rows, more) UNPACK(CODES(rows, 48), FLOATS_OF(type, rows, 3), CODES(rows, 2), "depth=72, block_size=32" more)
#define WIDE(type, rows, more) UNPACK(CODES(rows, 80), FLOATS_OF(type, rows, 5), CODES(rows, 5), "depth=80, block_size=16, bits=8" more)
#define NARROW(type, rows, more) UNPACK(CODES(rows, 48), FLOATS_OF(type, rows, 3), FLOATS_OF(type, rows, 3), "depth=136, block_size=64, bits=2" more)

// Every run of these inputs holds 127, so rounding them to int8 loses nothing.
#define ROUNDED ", rounds_inputs=1"
#define EXACT(rows, depth) "f32[" #rows "," #depth "]{127 -3 55 -127 0 19 -88 *}"

static const op_case_t cases[] = {
  {SMALL(T), "T[2,4]{-7 -6 -10 -8 3.5 -4 0 -8}", "f16 f32"},
  {UNPACK("u8[1,3]{0 200 255}", "weight f32[1,2]{1 2}", "u8[1,2]{100 5}", "depth=3, block_size=2, bits=8"), "f32[1,3]{-100 100 500}"},
  {UNPACK("weight u8[1,2]{228 1}", "weight f32[1,1]{2}", "weight f32[1,1]{0.5}", "depth=5, block_size=9, bits=2"), "f32[1,5]{-1 1 3 5 1}"},
  {"gather(" SMALL(f32) ", i64[3]{1 -2 1})", "f32[3,4]{3.5 -4 0 -8 -7 -6 -10 -8 3.5 -4 0 -8}"},
  {"gather(" SHIFTED(T, 37, "") ", i32[2,3]<-37 36>)", .types = "bf16 f32"},
  {"gather(" PLAIN(f32, 5) ", i64[2]<0 71>, axis=1)"},

  {"linear(f32[1,4]{1 ..}, " SMALL(f32) ")", "f32[1,2]{-81 -36.5}"},
  {"linear(f32[1,8]{1 ..}, " UNPACK("weight u8[1,4]{137 136 136 168}", "weight f32[1,1]{2}", "-", "depth=8, block_size=16") ")", "f32[1,1]{34}"},
  {"linear(T[1,72], " PLAIN(T, 37) ", weight T[37])", .types = "f16 f32"},
  {"relu(add(linear(f32[3,72], " SHIFTED(f32, 19, "") "), f32[3,19]))"},
  {"linear(f32[2,80], " WIDE(f32, 5, "") ")"},
  {"linear(f32[1,136], " NARROW(f32, 18, "") ")"},
  {"linear(f32[7,72], " UNPACK("u8[3,36]<0 255>", FLOATS_OF(f32, 3, 1), "-", "depth=72, block_size=72") ")"},
  {"linear(f32[1,2312], " UNPACK(CODES(3, 1216), FLOATS_OF(f32, 3, 19), CODES(3, 10), "depth=2312, block_size=128") ")"},
  {"linear(slice(f32[1,73], [1], [73], [1]), " PLAIN(f32, 2) ")"},
  {"linear(f32[0,72], " PLAIN(f32, 2) ")", "f32[0,2]"},

  // Many rows, and blocks that no kernel takes.
  {"tanh(add(linear(f32[2,9,72], " SHIFTED(f32, 70, "") ", weight f32[70]), f32[2,9,70]))"},
  {"linear(f32[9,136], " NARROW(f32, 3, "") ")"},
  {"linear(f32[13,600], " UNPACK(CODES(5, 608), FLOATS_OF(f32, 5, 19), "-", "depth=600, block_size=32, bits=8") ")"},
  {"linear(f32[2,13], " UNPACK(CODES(5, 7), FLOATS_OF(f32, 5, 3), CODES(5, 2), "depth=13, block_size=5") ")"},
  {"linear(f32[2,13], " UNPACK(CODES(5, 7), FLOATS_OF(f32, 5, 1), "-", "depth=13, block_size=16") ")"},
  {"matmul(f32[2,5], " PLAIN(f32, 5) ")"},

  // Inputs that may be rounded.
  {"linear(" EXACT(1, 72) ", " SHIFTED(f32, 37, ROUNDED) ", weight f32[37])"},
  {"abs(add(linear(" EXACT(43, 72) ", " SHIFTED(f32, 19, ROUNDED) "), f32[43,19]))"},
  {"linear(" EXACT(10, 80) ", " WIDE(f32, 17, ROUNDED) ")"},
  {"linear(" EXACT(9, 136) ", " NARROW(f32, 3, ROUNDED) ")"},
  {"linear(f32[1,32]{-127 *}, " UNPACK("weight u8[1,16]{255 *}", "weight f32[1,1]{1}", "-", "depth=32, block_size=32" ROUNDED) ")", "f32[1,1]{-28448}"},
  {"linear(f32[1,32]{0 *}, " UNPACK(CODES(1, 16), FLOATS_OF(f32, 1, 1), "-", "depth=32, block_size=32" ROUNDED) ")", "f32[1,1]{0}"},
  {"linear(f32[1,32]{1 nan 2 *}, " UNPACK(CODES(1, 16), FLOATS_OF(f32, 1, 1), "-", "depth=32, block_size=32" ROUNDED) ")", "f32[1,1]{nan}"},

  // What the passes that merge products make of their weights.
  {"product(f32[2,72], transpose(" SHIFTED(f32, 38, "") "), weight f32[38], activation=silu, gated=1)"},
  {"product(f32[9,72], transpose(" PLAIN(f32, 70) "), activation=silu, gated=1)"},
  {"linear(f32[1,72], concat(" PLAIN(f32, 3) ", slice(" PLAIN(f32, 9) ", [2], [7], [0]), axis=0))"},
  {"linear(f32[1,72], concat(" PLAIN(f32, 3) ", " SHIFTED(f32, 2, "") ", axis=0))"},
  {"linear(f32[1,72], div(" PLAIN(f32, 3) ", literal f32[]{4}))"},
  {"linear(f32[1,72], slice(" PLAIN(f32, 3) ", [-1], [-99], [1], [-1]))"},
  {"linear(f32[1,36], reshape(" PLAIN(f32, 3) ", [6,36]))"},

  // Dequantised weights, in each way that their scales can lie. The last two are not blocks along the depth.
  {"matmul(f32[1,3]{1 2 3}, dequantize(weight i8[3,2]{-128 1 2 3 4 127}, literal f32[]{2}))", "f32[1,2]{-224 776}"},
  {"matmul(f32[1,3]{1 2 3}, dequantize(weight u8[3,2]{1 ..}, weight f32[2]{1 2}, axis=1))", "f32[1,2]{22 56}"},
  {"linear(f32[1,3]{1 2 3}, dequantize(weight i4[2,3]{-8 0 7 1 2 3}, weight f32[2]{1 2}, weight i4[2]{-1 2}, axis=0))", "f32[1,2]{19 4}"},
  {"matmul(f32[1,3]{1 2 3}, dequantize(weight u4[3,2]{1 ..}, weight f32[2,2]{1 2 3 4}, weight u4[2,2]{0 1 2 3}, axis=0, block_size=2))", "f32[1,2]{34 50}"},
  {"linear(f32[1,3]{1 2 3}, dequantize(weight i2[2,3]{-2 -1 0 1 1 -2}, weight f32[2,2]{1 2 3 4}, axis=1, block_size=2))", "f32[1,2]{-4 -15}"},
  {"matmul(f32[1,3]{1 2 3}, dequantize(weight u8[3,2]{1 ..}, literal f32[]{2}, literal u8[]{1}))", "f32[1,2]{32 44}"},
  {"matmul(f32[1,3]{1 2 3}, dequantize(weight u8[3,2]{1 ..}, weight f32[3]{1 2 3}, axis=0))", "f32[1,2]{58 72}"},
  {"matmul(f32[1,2]{1 2}, dequantize(weight u8[2,2]{1 ..}, weight f32[2,1]{1 2}, axis=1, block_size=2))", "f32[1,2]{13 18}"},

  {UNPACK(CODES(2, 4), FLOATS_OF(f32, 2, 1), "-", "depth=8, block_size=8, bits=3"), .error = "2, 4 or 8 bits, not 3"},
  {UNPACK(CODES(2, 4), FLOATS_OF(f32, 2, 1), "-", "depth=8"), .error = "positive \"block_size\""},
  {UNPACK(CODES(2, 3), FLOATS_OF(f32, 2, 1), "-", "depth=8, block_size=8"), .error = "a row of at least 4"},
  {UNPACK(CODES(2, 4), FLOATS_OF(f32, 3, 1), "-", "depth=8, block_size=8"), .error = "the scales are f32[3,1]"},
  {UNPACK(CODES(2, 4), FLOATS_OF(f32, 2, 2), CODES(2, 2), "depth=8, block_size=4"), .error = "the zero points are"},
  {UNPACK("i8[2,4]", FLOATS_OF(f32, 2, 1), "-", "depth=8, block_size=8"), .error = "not u8"},
};
// clang-format on

OP_FAMILY(blocks, cases)
