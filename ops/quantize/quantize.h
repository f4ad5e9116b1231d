// What the references and the kernels of the quantising ops share.
#pragma once

#include "runtime/backend/lowering.h"
#include "runtime/ir/build/coded.h"
#include "runtime/ir/tensor/coded.h"

// Checks that the scale and the zero point are one for the whole of x, for each place along "axis", or for each
// "block_size" places along it.
weft_status_t weft_scales_check(const weft_ir_node_t *node);

// Where each element of a `decode` node finds its scale and zero point, with x seen as [outer, length, inner].
typedef struct weft_decoding {
  int64_t length, inner, block;
  int64_t outer_stride, block_stride, inner_stride;  // Among the scales.
  int64_t row_size, row_count;                       // Of x, if the node takes only some rows.
} weft_decoding_t;

weft_decoding_t weft_decoding_of(const weft_ir_node_t *node);

// Consecutive elements of x whose scales are evenly spaced.
typedef struct weft_decoded_run {
  int64_t source, count, scale, scale_stride;
} weft_decoded_run_t;

// The run that the output has from `position` on, of at most `most` elements. `rows` may be NULL.
weft_decoded_run_t weft_decoding_run(const weft_decoding_t *decoding, const int32_t *rows, int64_t position,
                                     int64_t most);

// The WEFT_ROUND_* of an `encode` node that has passed its shape rule.
int weft_encoding_rounding(const weft_ir_node_t *node);

// The outputs of `dynamic_quantize`.
enum { WEFT_DYNAMIC_Y, WEFT_DYNAMIC_SCALE, WEFT_DYNAMIC_ZERO, WEFT_DYNAMIC_OUTPUTS };
