// The softmax of one row of floats, which attention uses too.
#pragma once

#include "runtime/cpu/vector.h"

// Writes exp(x - the largest x), which may replace x, and gives their sum. That is NaN wherever softmax is.
float weft_row_exponentials(const float *x, int64_t count, float *out_weights) WEFT_SIMD(weft_row_exponentials);
