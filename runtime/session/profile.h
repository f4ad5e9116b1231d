// The profile's fields.
#pragma once

#include "runtime/backend/timeline.h"
#include "runtime/plan/plan.h"
#include "weft/profile.h"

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

weft_status_t weft_profile_create(const weft_plan_t *plan, const weft_timeline_t *timeline,
                                  weft_profile_t **out_profile);
