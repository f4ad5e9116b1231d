// The two ops that go back through a convolution: conv_transpose(y, w, bias), which is its input's gradient, and
// conv_weight_gradient(x, y). In both, `y` is shaped like that convolution's output.
#pragma once

#include "ops/conv/conv.h"

// Each gives the window of that convolution, for a node that has passed its shape rule.
weft_window_t weft_conv_transpose_window(const weft_ir_node_t *node);
weft_window_t weft_conv_weight_gradient_window(const weft_ir_node_t *node);

// How far into the input the last window reaches. It may stop short of the end, or pass it.
static inline int64_t weft_window_axis_reach(const weft_window_axis_t *axis) {
  return (axis->output - 1) * axis->stride + (axis->taps - 1) * axis->dilation + 1 - axis->before;
}
