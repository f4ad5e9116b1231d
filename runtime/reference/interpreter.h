// Replays a plan on the host, step by step, through the ops' references or a back end's own kernels.
#pragma once

#include "runtime/backend/timeline.h"
#include "runtime/plan/plan.h"

typedef struct weft_runner weft_runner_t;

// Runs the steps that have a `choice`.
typedef struct weft_executor {
  void (*begin)(void), (*end)(void);  // Around each replay.
  // Each operand is the address of its first element. If a kernel gives false, the reference runs the step, and so
  // names the fault.
  bool (*run)(const void *choice, void *const *operands, void *workspace);
} weft_executor_t;

// Lies in `pool`. NULL when out of memory. `executor` may be NULL. A run sets `alarm` if a watched value is not finite.
weft_runner_t *weft_runner_create(const weft_plan_t *plan, void *const *slots, const weft_executor_t *executor,
                                  bool *alarm, weft_pool_t *pool);

weft_status_t weft_runner_run(weft_runner_t *runner);

// Runs as often as the timeline asks, and adds an interval for each step.
weft_status_t weft_runner_profile(weft_runner_t *runner, weft_timeline_t *timeline);

// Moves the slots of the arena, the inputs and the outputs. The plan's regions keep their addresses.
void weft_runner_point(weft_runner_t *runner, void *const *addresses);

// Points it, and its regions, to where the plan's constants now lie.
void weft_runner_follow(weft_runner_t *runner, void *const *constants);
