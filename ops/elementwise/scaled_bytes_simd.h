// The two runs of members that a quantised model's chains are mostly made of, each as one loop with the same results.
#pragma once

#include "runtime/cpu/vector.h"

// From bytes it is (x - zero) * scale. To bytes it is clip(round(x / scale) + zero, low, high).
typedef struct weft_scaling {
  void (*run)(const struct weft_scaling *self, int64_t count, const void *from, void *to);
  float scale, zero, low, high;
} weft_scaling_t;

// Gives the x from which a value of a chain's region follows in one of those ways, or NULL.
const weft_ir_value_t *weft_match_scaling(const weft_ir_value_t *value, weft_scaling_t *out_scaling)
    WEFT_SIMD(weft_match_scaling);
