// Reading images between their pixels, spelt with one gather.
#pragma once

#include "ops/arrange/spelling.h"

enum { WEFT_MOST_SAMPLED_AXES = 4 };

typedef enum weft_blend { WEFT_BLEND_LINEAR, WEFT_BLEND_NEAREST, WEFT_BLEND_CUBIC } weft_blend_t;
typedef enum weft_outside { WEFT_OUTSIDE_ZEROS, WEFT_OUTSIDE_BORDER, WEFT_OUTSIDE_REFLECTION } weft_outside_t;

typedef struct weft_sampling {
  weft_blend_t blend;
  weft_outside_t outside;
  bool aligns_corners;  // A reflection is about the centre of the outer pixel, and not about its edge.
  // For each spatial axis, the points' [batch, points] coordinates in float32 or float64. A pixel's centre is whole.
  weft_ir_value_t *coordinates[WEFT_MOST_SAMPLED_AXES];
} weft_sampling_t;

// Gives [batch, channels, points] from images [batch, channels, ...] with no empty spatial axis. The result has the
// type of the coordinates, or that of the images if nothing is blended.
weft_ir_value_t *weft_build_samples(weft_graph_t *graph, weft_ir_value_t *images, const weft_sampling_t *sampling);
