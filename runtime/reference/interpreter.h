// The CPU executor: it runs the very plan that a GPU would, step by step, through the ops' references.
#pragma once

#include "runtime/backend/timeline.h"
#include "runtime/plan/plan.h"

typedef struct weft_runner weft_runner_t;

// Lies in `pool`. NULL when out of memory.
weft_runner_t *weft_runner_create(const weft_plan_t *plan, void *const *slots, weft_pool_t *pool);

weft_status_t weft_runner_run(weft_runner_t *runner);

// Runs as often as the timeline asks, and adds an interval for each step.
weft_status_t weft_runner_profile(weft_runner_t *runner, weft_timeline_t *timeline);

// Moves the slots of the arena, the inputs and the outputs. The plan's regions keep their addresses.
void weft_runner_point(weft_runner_t *runner, void *const *addresses);

// Points it, and its regions, to where the plan's constants now lie.
void weft_runner_follow(weft_runner_t *runner, void *const *constants);
