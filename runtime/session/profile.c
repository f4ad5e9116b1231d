// Turning recorded intervals into each step's own time, its share of the critical path and its roofline.
#include "runtime/session/profile.h"

#include <math.h>
#include <stdlib.h>

#include "runtime/session/session.h"

// A step in one replay, from that replay's start. It owns the time from `start` to `end`.
typedef struct timing {
  double ready, start, end;
  struct timing *blocker;  // The predecessor that ended last.
  bool is_critical;
} timing_t;

typedef struct replay {
  const weft_interval_t *intervals;
  size_t interval_count;
  uint64_t origin;
  double length;
  timing_t *steps;
} replay_t;

static void span_steps(replay_t *replay, size_t step_count) {
  replay->origin = UINT64_MAX;
  for (size_t i = 0; i < replay->interval_count; i++)
    replay->origin = WEFT_MIN(replay->origin, replay->intervals[i].start);
  for (size_t i = 0; i < step_count; i++) replay->steps[i].start = INFINITY;
  for (size_t i = 0; i < replay->interval_count; i++) {
    const weft_interval_t *interval = &replay->intervals[i];
    timing_t *step = &replay->steps[interval->step];
    step->start = fmin(step->start, (double)(interval->start - replay->origin));
    step->end = fmax(step->end, (double)(interval->end - replay->origin));
    replay->length = fmax(replay->length, step->end);
  }
}

// A kernel behind a programmatic edge starts early and waits. That time is its predecessor's.
static void follow_edges(replay_t *replay, const weft_plan_t *plan) {
  timing_t *last = NULL;
  for (size_t i = 0; i < plan->info.step_count; i++) {
    const weft_step_info_t *info = &plan->steps[i].info;
    timing_t *step = &replay->steps[i];
    for (size_t d = 0; d < info->dependency_count; d++) {
      timing_t *earlier = &replay->steps[info->dependencies[d]];
      if (!step->blocker || earlier->end > step->blocker->end) step->blocker = earlier;
    }
    step->ready = step->blocker ? step->blocker->end : 0;
    step->end = fmax(step->end, step->ready);
    step->start = fmin(fmax(step->start, step->ready), step->end);
    if (!last || step->end > last->end) last = step;
  }
  for (; last; last = last->blocker) last->is_critical = true;
}

static void follow_clock(replay_t *replay, size_t step_count) {
  for (timing_t *step = replay->steps; step < replay->steps + step_count; step++) {
    step->ready = step->start = fmin(step->start, step->end);
    step->is_critical = true;
  }
}

// NULL when out of memory.
static replay_t *read_replays(const weft_plan_t *plan, const weft_timeline_t *timeline, weft_pool_t *pool) {
  replay_t *replays = WEFT_NEW(pool, replay_t, timeline->replay_count);
  if (!replays) return NULL;
  for (size_t i = 0; i < timeline->intervals.count; i++) {
    const weft_interval_t *interval = &timeline->intervals.items[i];
    if (!replays[interval->replay].interval_count++) replays[interval->replay].intervals = interval;
  }
  for (replay_t *replay = replays; replay < replays + timeline->replay_count; replay++) {
    replay->steps = WEFT_NEW(pool, timing_t, plan->info.step_count);
    if (!replay->steps) return NULL;
    span_steps(replay, plan->info.step_count);
    if (timeline->is_serial) {
      follow_clock(replay, plan->info.step_count);
    } else {
      follow_edges(replay, plan);
    }
  }
  return replays;
}

static int shortest_first(const void *a, const void *b) {
  double difference = ((const replay_t *)a)->length - ((const replay_t *)b)->length;
  return (difference > 0) - (difference < 0);
}

static int least_first(const void *a, const void *b) {
  double difference = *(const double *)a - *(const double *)b;
  return (difference > 0) - (difference < 0);
}

static double median(double *samples, size_t count) {
  qsort(samples, count, sizeof *samples, least_first);
  return samples[(count - 1) / 2];
}

// `samples` has room for two numbers a replay.
static void summarize_step(const replay_t *replays, size_t count, size_t index, double *samples,
                           weft_step_profile_t *step) {
  for (size_t i = 0; i < count; i++) {
    const timing_t *timing = &replays[i].steps[index];
    samples[i] = timing->end - timing->start;
    samples[count + i] = timing->start - timing->ready;
    if (timing->is_critical && replays[i].length > 0)
      step->critical_share += (timing->end - timing->ready) / replays[i].length / (double)count;
  }
  step->time_ns = median(samples, count);
  step->gap_ns = median(samples + count, count);
}

static void place_roofline(const weft_step_t *step, const weft_peaks_t *peaks, weft_step_profile_t *measured) {
  const weft_ir_node_t *node = step->node;
  if (step->regions[0]) return;
  measured->bytes = weft_step_bytes(step);
  measured->operations = node->op->work ? node->op->work(node) : 0;
  if (peaks->bytes == 0) return;
  bool is_half = node->op->work && weft_dtype_is_half(node->inputs[0]->type.dtype);
  measured->roofline_ns = fmax(measured->bytes / peaks->bytes,
                               measured->operations / (is_half ? peaks->half_operations : peaks->float_operations));
}

static weft_status_t keep_timeline(weft_profile_t *profile, const replay_t *replay, weft_pool_t *scratch) {
  WEFT_LIST(weft_activity_t) *lists = weft_pool_allocate(scratch, profile->info.step_count, sizeof *lists);
  WEFT_CHECK_MEMORY(lists);
  for (size_t i = 0; i < replay->interval_count; i++) {
    const weft_interval_t *interval = &replay->intervals[i];
    weft_activity_t activity = {weft_pool_string(&profile->pool, interval->name),
                                (double)(interval->start - replay->origin), (double)(interval->end - replay->origin)};
    if (activity.name) WEFT_PUSH(&profile->pool, lists[interval->step], activity);
  }
  for (size_t i = 0; i < profile->info.step_count; i++) {
    weft_step_profile_t *step = &profile->steps[i].measured;
    step->start_ns = replay->steps[i].start;
    step->end_ns = replay->steps[i].end;
    step->activities = lists[i].items;
    step->activity_count = lists[i].count;
  }
  return profile->pool.failed ? WEFT_ERROR_MEMORY : WEFT_OK;
}

static weft_status_t summarize(weft_profile_t *profile, const weft_plan_t *plan, const weft_timeline_t *timeline,
                               weft_pool_t *scratch) {
  size_t count = timeline->replay_count;
  replay_t *replays = read_replays(plan, timeline, scratch);
  double *samples = WEFT_NEW(scratch, double, 2 * count);
  profile->steps = WEFT_NEW(&profile->pool, weft_profiled_step_t, plan->info.step_count);
  WEFT_CHECK_MEMORY(replays && samples && profile->steps);
  qsort(replays, count, sizeof *replays, shortest_first);
  const replay_t *middle = &replays[(count - 1) / 2];
  profile->info = (weft_profile_info_t){count, plan->info.step_count, middle->length, timeline->peaks.bytes};
  profile->node_count = plan->source->nodes.count;
  for (size_t i = 0; i < plan->info.step_count; i++) {
    const weft_step_info_t *info = &plan->steps[i].info;
    weft_profiled_step_t *step = &profile->steps[i];
    step->origin_count = info->origin_count;
    if (info->origins)
      step->origins = weft_pool_copy(&profile->pool, info->origins, info->origin_count, sizeof *info->origins);
    summarize_step(replays, count, i, samples, &step->measured);
    place_roofline(&plan->steps[i], &timeline->peaks, &step->measured);
  }
  return keep_timeline(profile, middle, scratch);
}

weft_status_t weft_profile_create(const weft_plan_t *plan, const weft_timeline_t *timeline,
                                  weft_profile_t **out_profile) {
  weft_pool_t scratch = {.context = timeline->pool.context};
  weft_profile_t *profile = weft_allocate(scratch.context, 1, sizeof *profile);
  WEFT_CHECK_MEMORY(profile);
  profile->pool.context = scratch.context;
  weft_status_t status = summarize(profile, plan, timeline, &scratch);
  weft_pool_clear(&scratch);
  if (status != WEFT_OK) {
    weft_profile_destroy(profile);
    return status;
  }
  *out_profile = profile;
  return WEFT_OK;
}

weft_status_t weft_session_profile(weft_session_t *session, size_t iterations, weft_profile_t **out_profile) {
  WEFT_REQUIRE(out_profile, WEFT_ERROR_ARGUMENT, "out_profile is NULL");
  *out_profile = NULL;
  WEFT_TRY(weft_session_require_prepared(session));
  WEFT_REQUIRE(iterations >= 1 && iterations <= WEFT_MAX_PROFILE_ITERATIONS, WEFT_ERROR_ARGUMENT,
               "a profile takes from 1 to %d iterations, not %zu", WEFT_MAX_PROFILE_ITERATIONS, iterations);
  WEFT_TRY(weft_session_wait(session));
  WEFT_TRY(weft_session_begin_launch(session));
  weft_timeline_t timeline = {.pool.context = session->engine->context, .replay_count = (uint32_t)iterations};
  weft_status_t status =
      session->engine->backend->profile(session->queue, weft_session_front(session)->instances->executable, &timeline);
  status = weft_session_end_launch(session, status);
  if (status == WEFT_OK) status = weft_session_wait(session);
  if (status == WEFT_OK) status = weft_profile_create(weft_session_plan(session), &timeline, out_profile);
  weft_pool_clear(&timeline.pool);
  return status;
}

void weft_profile_destroy(weft_profile_t *profile) {
  if (!profile) return;
  weft_pool_clear(&profile->pool);
  weft_release(profile->pool.context, profile);
}

const weft_profile_info_t *weft_profile_info(const weft_profile_t *profile) {
  return profile ? &profile->info : NULL;
}

const weft_step_profile_t *weft_profile_step(const weft_profile_t *profile, size_t index) {
  return profile && index < profile->info.step_count ? &profile->steps[index].measured : NULL;
}
