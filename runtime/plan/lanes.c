// Cuts the steps into lanes by list scheduling: the step with the longest way to go is placed first, in the lane that
// its stream hint names, or else in the one where it can start soonest.
#include <stdlib.h>

#include "runtime/plan/plan.h"

// The share of the time that lanes must save.
static const double LEAST_GAIN = 0.05;

typedef struct slot {
  uint32_t step;
  double remaining_ns;  // From its start to the end of the longest chain after it.
} slot_t;

typedef struct schedule {
  weft_plan_t *plan;
  slot_t *order;
  struct placement {
    double end;
    uint32_t lane;
  } * placements;  // By step.
  double lane_ends[WEFT_MAX_LANES];
  uint32_t lane_count;
  uint32_t hinted_lanes;  // The first ones.
} schedule_t;

static int most_urgent_first(const void *a, const void *b) {
  const slot_t *left = a;
  const slot_t *right = b;
  if (left->remaining_ns != right->remaining_ns) return left->remaining_ns > right->remaining_ns ? -1 : 1;
  return left->step < right->step ? -1 : 1;
}

static void rank_steps(schedule_t *schedule) {
  weft_plan_t *plan = schedule->plan;
  for (uint32_t i = (uint32_t)plan->info.step_count; i--;) {
    const weft_step_t *step = &plan->steps[i];
    slot_t *slot = &schedule->order[i];
    slot->step = i;
    slot->remaining_ns += step->info.cost_ns;
    for (size_t n = 0; n < step->needs.count; n++) {
      double *earlier = &schedule->order[step->needs.items[n]].remaining_ns;
      *earlier = WEFT_MAX(*earlier, slot->remaining_ns);
    }
    plan->info.serial_ns += step->info.cost_ns;
    plan->info.critical_ns = WEFT_MAX(plan->info.critical_ns, slot->remaining_ns);
  }
}

// Follows one longest chain from its start.
static void mark_critical_path(const schedule_t *schedule) {
  const weft_plan_t *plan = schedule->plan;
  const weft_step_t *last = NULL;
  for (size_t i = 0; i < plan->info.step_count; i++) {
    weft_step_t *step = &plan->steps[schedule->order[i].step];
    step->info.critical = !last;
    for (size_t n = 0; n < step->needs.count; n++) step->info.critical |= &plan->steps[step->needs.items[n]] == last;
    if (step->info.critical) last = step;
  }
}

static double start_in(const schedule_t *schedule, const weft_step_t *step, uint32_t lane) {
  double crossing_ns = schedule->plan->target.costs.crossing_ns;
  double start = lane < schedule->lane_count ? schedule->lane_ends[lane] : crossing_ns;
  for (size_t n = 0; n < step->needs.count; n++) {
    const struct placement *earlier = &schedule->placements[step->needs.items[n]];
    double ready = earlier->end + (earlier->lane == lane ? 0 : crossing_ns);
    start = WEFT_MAX(start, ready);
  }
  return start;
}

// Each stream gets the next lane. Once the lanes run out, streams share them in turn.
static weft_status_t place_hinted_steps(schedule_t *schedule, weft_pool_t *scratch) {
  weft_plan_t *plan = schedule->plan;
  uint32_t most = plan->options.max_lanes ? plan->options.max_lanes : WEFT_MAX_LANES;
  weft_table_t firsts = {.pool = scratch};
  for (weft_step_t *step = plan->steps; step < plan->steps + plan->info.step_count; step++) {
    const uint32_t *stream = &step->node->lineage.stream;
    if (!*stream) continue;
    const weft_step_t *first = weft_table_get(&firsts, stream, sizeof *stream);
    step->info.lane = first ? first->info.lane : (uint32_t)(firsts.count % most);
    if (!first) WEFT_CHECK_MEMORY(weft_table_put(&firsts, stream, sizeof *stream, step));
  }
  schedule->hinted_lanes = (uint32_t)WEFT_MIN(firsts.count, most);
  return WEFT_OK;
}

static uint32_t soonest_lane(const schedule_t *schedule, const weft_step_t *step, uint32_t most_lanes) {
  uint32_t best = 0;
  double soonest = start_in(schedule, step, 0);
  for (uint32_t lane = 1; lane < WEFT_MIN(schedule->lane_count + 1, most_lanes); lane++) {
    double start = start_in(schedule, step, lane);
    if (start < soonest) best = lane;
    soonest = WEFT_MIN(soonest, start);
  }
  return best;
}

// Yields the time at which the last step ends.
static double place_steps(schedule_t *schedule, uint32_t most_lanes) {
  double end = 0;
  memset(schedule->lane_ends, 0, sizeof schedule->lane_ends);
  schedule->lane_count = WEFT_MAX(schedule->hinted_lanes, 1);
  for (size_t i = 0; i < schedule->plan->info.step_count; i++) {
    uint32_t index = schedule->order[i].step;
    weft_step_t *step = &schedule->plan->steps[index];
    if (!step->node->lineage.stream) step->info.lane = soonest_lane(schedule, step, most_lanes);
    uint32_t lane = step->info.lane;
    schedule->lane_ends[lane] = start_in(schedule, step, lane) + step->info.cost_ns;
    schedule->placements[index] = (struct placement){schedule->lane_ends[lane], lane};
    schedule->lane_count = WEFT_MAX(schedule->lane_count, lane + 1);
    end = WEFT_MAX(end, schedule->lane_ends[lane]);
  }
  return end;
}

static weft_status_t reorder_steps(const schedule_t *schedule, weft_pool_t *scratch) {
  weft_plan_t *plan = schedule->plan;
  size_t count = plan->info.step_count;
  uint32_t *positions = WEFT_NEW(scratch, uint32_t, count);
  const weft_step_t *old = weft_pool_copy(scratch, plan->steps, count, sizeof *old);
  WEFT_CHECK_MEMORY(positions && old);
  for (uint32_t i = 0; i < count; i++) {
    weft_step_t *step = &plan->steps[i];
    *step = old[schedule->order[i].step];
    positions[schedule->order[i].step] = i;
    for (size_t n = 0; n < step->needs.count; n++) step->needs.items[n] = positions[step->needs.items[n]];
  }
  return WEFT_OK;
}

static weft_status_t assign_lanes(weft_plan_t *plan, weft_pool_t *scratch) {
  size_t count = plan->info.step_count;
  schedule_t schedule = {.plan = plan,
                         .order = WEFT_NEW(scratch, slot_t, count),
                         .placements = WEFT_NEW(scratch, struct placement, count)};
  WEFT_CHECK_MEMORY(schedule.order && schedule.placements);
  WEFT_TRY(place_hinted_steps(&schedule, scratch));
  rank_steps(&schedule);
  qsort(schedule.order, count, sizeof *schedule.order, most_urgent_first);
  mark_critical_path(&schedule);

  uint32_t fewest = WEFT_MAX(schedule.hinted_lanes, 1);
  uint32_t most = plan->options.max_lanes ? plan->options.max_lanes : WEFT_MAX(fewest, plan->target.default_lanes);
  if (plan->target.variant.is_serial && !plan->options.max_lanes) most = fewest;
  double with_fewest = fewest == 1 ? plan->info.serial_ns : place_steps(&schedule, fewest);
  if (place_steps(&schedule, most) >= (1 - LEAST_GAIN) * with_fewest) place_steps(&schedule, fewest);
  plan->info.lane_count = schedule.lane_count;
  // One lane keeps the graph's own order, in which values live briefly.
  return schedule.lane_count > 1 ? reorder_steps(&schedule, scratch) : WEFT_OK;
}

weft_status_t weft_plan_assign_lanes(weft_plan_t *plan) {
  weft_pool_t scratch = {.context = plan->pool.context};
  weft_status_t status = assign_lanes(plan, &scratch);
  weft_pool_clear(&scratch);
  return status;
}
