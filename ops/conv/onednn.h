// oneDNN's convolution, on the calling thread alone: weft's own threads share a step out, so no second set competes
// with them. The library is loaded on first use. Each call gives false or NULL if it is absent or refuses.
#pragma once

#include "ops/window/window.h"
#include "runtime/backend/diagnostics.h"

// Its input and output are dense float32, channels last.
typedef struct weft_onednn_shape {
  int64_t images, groups, channels, filters;  // The last two in one group.
  weft_window_t window;
  bool has_bias;
} weft_onednn_shape_t;

// How oneDNN wants filters [groups, filters, channels, 3 axes of taps] to lie.
enum { WEFT_ONEDNN_AXES = 3 + WEFT_WINDOW_AXES, WEFT_ONEDNN_BLOCKS = 4 };
typedef struct weft_onednn_layout {
  int64_t count;
  int64_t strides[WEFT_ONEDNN_AXES];  // From one block of an axis to the next.
  struct {
    int64_t axis, size;
  } blocks[WEFT_ONEDNN_BLOCKS];  // From the innermost, and zeroed past the last.
} weft_onednn_layout_t;

typedef struct weft_onednn_conv weft_onednn_conv_t;

void weft_onednn_survey(const weft_surveyor_t *surveyor);

bool weft_onednn_choose_layout(const weft_onednn_shape_t *shape, weft_onednn_layout_t *out_layout);

// It lasts as long as the pool, and any number of threads may run it at once.
const weft_onednn_conv_t *weft_onednn_create(weft_pool_t *pool, const weft_onednn_shape_t *shape,
                                             size_t *out_scratch_bytes);
bool weft_onednn_run(const weft_onednn_conv_t *conv, const float *x, const float *filters, const float *bias, float *y,
                     void *scratch);
