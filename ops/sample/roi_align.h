// roi_align(images, boxes, image numbers), as in ONNX. It is a primitive because a box decides how many samples it has.
#pragma once

#include "runtime/ir/graph/builtin.h"

enum { WEFT_ROI_IMAGES, WEFT_ROI_BOXES, WEFT_ROI_NUMBERS };

// Along each axis of a bin. It keeps a wild box from running for ever.
enum { WEFT_ROI_MOST_SAMPLES = 4096 };

typedef struct weft_roi_align {
  double scale;
  int64_t samples;  // Along each axis of a bin. 0: one for each pixel.
  int64_t bins[2];  // Down and across.
  bool takes_largest, is_half_pixel;
} weft_roi_align_t;

weft_roi_align_t weft_roi_align_describe(const weft_ir_node_t *node);

// One box along one axis of the images.
typedef struct weft_roi_span {
  double start, bin;
  int64_t samples, size, stride;
} weft_roi_span_t;

// `box` has its four numbers, and `axis` is 2 or 3.
weft_roi_span_t weft_roi_span(const weft_roi_align_t *roi, const weft_layout_t *images, const double *box,
                              int32_t axis);

// The two pixels around a sample. One that is not inside counts as 0.
typedef struct weft_roi_pair {
  bool is_inside;
  int64_t offsets[2];
  double weights[2];
} weft_roi_pair_t;

weft_roi_pair_t weft_roi_pair(const weft_roi_span_t *span, int64_t bin, int64_t sample);
