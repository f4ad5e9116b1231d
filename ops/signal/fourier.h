// The discrete Fourier transform, spelt with products.
#pragma once

#include "ops/arrange/spelling.h"

enum { WEFT_LONGEST_TRANSFORM = 1 << 26 };

typedef struct weft_fourier {
  int64_t rows, length;  // The input is [rows, length, 1] if it is real, and else [rows, length, 2].
  int64_t bins;          // How many of the first results are wanted.
  bool is_inverse;       // The sign of the exponent. Neither direction is scaled.
} weft_fourier_t;

// Gives [rows, bins, 2]. The length is from 1 to WEFT_LONGEST_TRANSFORM.
weft_ir_value_t *weft_build_fourier(weft_graph_t *graph, weft_ir_value_t *x, weft_fourier_t transform);
