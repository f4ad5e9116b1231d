// Running sums and products along an axis. The op's row is the reduction that gives the last of them.
#pragma once

#include "ops/reduce/reduce.h"

// Each array is for the output, then the input. Reversing is a matter of where a line starts and its stride.
typedef struct weft_scan {
  const weft_reduction_t *reduction;
  weft_loop_t lines;
  int64_t length, starts[2], strides[2];
  bool is_exclusive;  // A result leaves out the element at its own position.
} weft_scan_t;

weft_scan_t weft_scan_describe(const weft_ir_node_t *node, const weft_layout_t *input, const weft_layout_t *output);
