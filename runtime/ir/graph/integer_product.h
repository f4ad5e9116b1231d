// The two ops in which passes spell a quantised product or convolution. They are defined in ops/integer/.
#pragma once

#include "runtime/ir/graph/builtin.h"

// The sums of (a[..., k] - its zero point) times (b[k, n] - its zero points), exact in 32 bits. Both have 8 bits, and
// an unsigned b counts as 128 less than it is.
//
// With no scales the sums are the output. Otherwise they are scaled to float32 and go through the epilogue of
// `product`, and with the attribute "output_scale" the result is quantised again, to the type "to" about "output_zero".
extern const weft_op_def_t weft_op_integer_product;

// The inputs that follow a, b, the bias and the residual. All are optional.
enum {
  WEFT_INTEGER_A_ZERO = WEFT_INPUT_RESIDUAL + 1,  // A scalar of a's type.
  WEFT_INTEGER_B_ZEROS,                           // i32[n].
  WEFT_INTEGER_A_SCALE,                           // f32[].
  WEFT_INTEGER_B_SCALES,                          // f32[n].
  WEFT_INTEGER_COLUMN_SUMS,  // i32[n], of b. A library's sums need them to take a's zero point off.
  WEFT_INTEGER_INPUTS,
};

// The windows of x[N, C, ...], of 8 bits, as rows [N, ..., "depth"], each tap by tap and then channel by channel. Input
// 1 fills the padding and the rest of the row.
extern const weft_op_def_t weft_op_patches;
