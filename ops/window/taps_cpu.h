// For the CPU's kernels: the taps of a window that fall inside a channels-last input.
#pragma once

#include "ops/window/window.h"
#include "runtime/cpu/job.h"

// The window of a laid-out node. Its output is a run of lines, each along the last axis.
typedef struct weft_sliding {
  weft_window_t window;
  int64_t image_stride, strides[WEFT_WINDOW_AXES];  // Of the input.
  int64_t line_count, line_length;
} weft_sliding_t;

typedef struct weft_tap {
  int64_t offset;  // In the input.
  int64_t index;   // In the window, row-major.
} weft_tap_t;

// Where a line is.
typedef struct weft_line {
  int64_t image, at[WEFT_WINDOW_AXES - 1];
} weft_line_t;

weft_sliding_t weft_sliding_of(const weft_ir_node_t *node, weft_window_t window);

// The layout rule's test: channels last, perhaps as some of the channels of a wider tensor.
bool weft_sliding_accepts(const weft_ir_node_t *node, uint32_t operand, const weft_layout_t *layout);

static inline weft_line_t weft_sliding_line(const weft_sliding_t *sliding, int64_t line) {
  const weft_window_axis_t *axes = sliding->window.axes;
  int64_t plane = line / axes[1].output;
  return (weft_line_t){plane / axes[0].output, {plane % axes[0].output, line % axes[1].output}};
}

static inline int64_t weft_axis_start(const weft_window_axis_t *axis, int64_t output) {
  return output * axis->stride - axis->before;
}

// The taps of an output that fall from `low` up to `high`.
static inline weft_range_t weft_axis_taps(const weft_window_axis_t *axis, int64_t output, int64_t low, int64_t high) {
  int64_t first = WEFT_MAX(low - weft_axis_start(axis, output), 0);
  int64_t end = WEFT_MAX(high - weft_axis_start(axis, output), 0);
  if (axis->dilation > 1) {
    first = weft_divide_up(first, axis->dilation);
    end = weft_divide_up(end, axis->dilation);
  }
  return (weft_range_t){first, WEFT_MAX(WEFT_MIN(end, axis->taps) - first, 0)};
}

// Room for the taps of any one output.
size_t weft_sliding_tap_bytes(const weft_sliding_t *sliding);

// Outputs of a line that have the same taps inside the input, but for the stride.
typedef struct weft_stretch {
  int64_t first, length, tap_count;
  weft_tap_t *taps;  // Of the first.
} weft_stretch_t;

// for (weft_stretch_t stretch = {.taps = room}; weft_stretch_next(sliding, &line, &stretch);) covers a line.
bool weft_stretch_next(const weft_sliding_t *sliding, const weft_line_t *line, weft_stretch_t *stretch);
