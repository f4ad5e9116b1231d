// Which elements each output of a resize reads along one axis, and with what weights.
#pragma once

#include "runtime/ir/graph/op.h"

typedef struct weft_resize_axis {
  int64_t input, output;
  // The scale is stretched / original. Kept apart, they give exact coordinates where sizes are given.
  double stretched, original;
  double begin, end;  // The region of interest, as parts of the input.
} weft_resize_axis_t;

typedef struct weft_filter {
  enum { WEFT_FILTER_NEAREST, WEFT_FILTER_LINEAR, WEFT_FILTER_CUBIC } mode;  // Also how far it reaches.
  int mapping, rounding;
  bool crops, antialiases, excludes_outside, has_fractional_length;
  double cubic_coefficient;
} weft_filter_t;

weft_status_t weft_filter_read(const weft_ir_node_t *node, weft_filter_t *out_filter);

// Where an output lies in the input.
double weft_filter_coordinate(const weft_filter_t *filter, const weft_resize_axis_t *axis, int64_t position);

int64_t weft_filter_taps(const weft_filter_t *filter, const weft_resize_axis_t *axis);

// Writes a weight for each tap of an output, and gives the place of the first. Only a nearest filter's is sure to be
// inside the input.
int64_t weft_filter_weigh(const weft_filter_t *filter, const weft_resize_axis_t *axis, int64_t position,
                          weft_number_t *out_weights);
