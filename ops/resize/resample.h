// Weighted sums of neighbours along one or two axes: what `resize` is spelt in.
//
// Input 0 is the data. Each of the attribute "axes" adds two literals: starts, i64[outputs], and weights, [outputs,
// taps]. A tap past either end reads the nearest element, and one of weight 0 reads nothing.
#pragma once

#include "runtime/backend/lowering.h"
#include "runtime/ir/graph/builtin.h"

enum { WEFT_RESAMPLE_AXES = 2 };

// The loop's operands. The last is followed by one more: they count positions along the two axes.
enum { WEFT_RESAMPLE_OUTPUT, WEFT_RESAMPLE_DATA, WEFT_RESAMPLE_POSITION };

typedef struct weft_resample {
  weft_loop_t loop;
  int32_t count;
  struct {
    int64_t taps, size, stride;  // The size and the stride are the data's.
  } axes[WEFT_RESAMPLE_AXES];
} weft_resample_t;

static inline uint32_t weft_resample_starts(int32_t axis) {
  return 1 + 2 * (uint32_t)axis;
}

static inline uint32_t weft_resample_weights(int32_t axis) {
  return weft_resample_starts(axis) + 1;
}

weft_resample_t weft_resample_describe(const weft_ir_node_t *node, const weft_layout_t *data,
                                       const weft_layout_t *output);

weft_status_t weft_resample_gradient(const weft_backward_t *backward);
