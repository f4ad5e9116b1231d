// Measuring, in float32, the values that fp16 would have to hold.
#pragma once

#include "runtime/ir/graph/builtin.h"

enum { WEFT_LARGEST_HALF = 65504 };

// Starts zeroed but for the first three.
typedef struct weft_range_survey {
  const weft_graph_t *graph;  // The user's.
  double limit;
  bool *is_over;           // By node id.
  size_t step_count;       // Of those that passed the limit.
  weft_label_t first;      // The first of them,
  double first_magnitude;  // and the largest value that it met.
  bool has_non_finite;     // Some value is not finite even in float32.
} weft_range_survey_t;

// Adds a node that measures `values` for the survey, on behalf of the origins of `owner`, or else of its own.
void weft_build_range_check(weft_graph_t *graph, weft_range_survey_t *survey, const weft_ir_node_t *owner,
                            weft_ir_value_t **values, uint32_t count);
