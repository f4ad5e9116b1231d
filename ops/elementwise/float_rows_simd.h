// The rows again, on floats and vectorised.
#pragma once

#include "ops/elementwise/elementwise.h"
#include "runtime/cpu/vector.h"

// It reads as many runs as its op has inputs. The results may replace any of them.
typedef void weft_float_row_t(int64_t count, const float *as, const float *bs, const float *cs, float *out_results);

// NULL for a row that takes no floats.
weft_float_row_t *weft_float_row(const weft_op_def_t *op) WEFT_SIMD(weft_float_row);
