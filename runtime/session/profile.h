// The profile's fields.
#pragma once

#include "runtime/backend/timeline.h"

typedef struct weft_profiled_step {
  weft_step_profile_t measured;
  const weft_node_t *origins;
  size_t origin_count;
} weft_profiled_step_t;

struct weft_profile {
  weft_pool_t pool;
  weft_profile_info_t info;
  size_t node_count;  // Of the user's graph.
  weft_profiled_step_t *steps;
};
