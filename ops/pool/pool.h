// The maximum or the average of each window.
#pragma once

#include "ops/window/window.h"

typedef enum weft_pooling {
  WEFT_POOLING_MAX,
  WEFT_POOLING_INDEX,                // Of the first maximum, in the whole input; -1 if a window has only padding.
  WEFT_POOLING_AVERAGE,              // Of the taps inside the input.
  WEFT_POOLING_AVERAGE_WITH_PADDING  // Padding counts, but not what a partial last window has beyond it.
} weft_pooling_t;

// All of a node that has passed its shape rule.
weft_pooling_t weft_pool_kind(const weft_ir_node_t *node);
weft_window_t weft_pool_window(const weft_ir_node_t *node);

// What a step along each axis of the input, seen as of rank 5, adds to an index.
weft_layout_t weft_pool_numbering(const weft_ir_node_t *node);

// What an average divides a window's sum by. At least 1.
int64_t weft_pool_divisor(weft_pooling_t kind, const weft_window_t *window, int64_t position);

weft_status_t weft_max_pool_gradient(const weft_backward_t *backward);
weft_status_t weft_average_pool_gradient(const weft_backward_t *backward);
