// arg_max and arg_min on the CPU. Elements are compared by an integer rank, in which a NaN is highest.
#include "ops/cpu.h"
#include "ops/reduce/strips_simd.h"
#include "runtime/cpu/blocks.h"

enum { STRIP = WEFT_WIDEST_STRIP };

typedef struct seeking {
  weft_strips_t strips;
  int64_t length, stride;
  int32_t sign;  // 0 for the largest, -1 for the smallest.
  bool takes_last;
} seeking_t;

// Both zeros have rank 0, and every rank is above INT32_MIN.
WEFT_INLINE int32_t rank_of(const float *x, int32_t sign) {
  int32_t bits;
  memcpy(&bits, x, sizeof bits);
  int32_t magnitude = bits & INT32_MAX;
  int32_t rank = (bits ^ sign) < 0 ? -magnitude : magnitude;
  return magnitude > 0x7f800000 ? INT32_MAX : rank;
}

// Finds the strip that holds the extreme, and then its place there.
static int64_t seek_along(const seeking_t *self, const float *x) {
  int32_t sign = self->sign;
  int32_t best = INT32_MIN;
  int64_t position = 0;
  for (int64_t first = 0; first < self->length; first += STRIP) {
    float room[STRIP];
    int64_t count = WEFT_MIN(self->length - first, STRIP);
    const float *line = weft_line_read(x + first * self->stride, self->stride, count, room);
    int32_t highest = INT32_MIN;
#pragma omp simd reduction(max : highest)
    for (int64_t i = 0; i < count; i++) {
      int32_t rank = rank_of(line + i, sign);
      highest = rank > highest ? rank : highest;
    }
    if (self->takes_last ? highest < best : highest <= best) continue;
    best = highest;
    position = self->takes_last ? first + count - 1 : first;
  }
  while (rank_of(x + position * self->stride, sign) != best) position += self->takes_last ? -1 : 1;
  return position;
}

// For `count` rows that lie side by side. The last of equals is the first that a walk backwards meets.
static void seek_across(const seeking_t *self, const float *x, int64_t count, int64_t *out_positions) {
  int32_t sign = self->sign;
  int32_t best[STRIP];
  for (int64_t i = 0; i < count; i++) best[i] = INT32_MIN, out_positions[i] = 0;
  for (int64_t n = 0; n < self->length; n++) {
    int64_t position = self->takes_last ? self->length - 1 - n : n;
    const float *line = x + position * self->stride;
    WEFT_VECTORIZE for (int64_t i = 0; i < count; i++) {
      int32_t rank = rank_of(line + i, sign);
      out_positions[i] = rank > best[i] ? position : out_positions[i];
      best[i] = rank > best[i] ? rank : best[i];
    }
  }
}

static void seek_task(const void *parameters, weft_task_t *task) {
  const seeking_t *self = parameters;
  weft_range_t range = weft_part(&self->strips.split, task->index);
  for (int64_t index = range.first; index < range.first + range.count; index++) {
    weft_strip_t strip = weft_strip_at(&self->strips, index);
    const float *x = (const float *)task->operands[0] + strip.at[0];
    int64_t *y = (int64_t *)task->operands[1] + strip.at[1];
    int64_t positions[STRIP];
    if (weft_strips_lie_across(&self->strips)) {
      seek_across(self, x, strip.count, positions);
    } else {
      for (int64_t i = 0; i < strip.count; i++) positions[i] = seek_along(self, x + i * self->strips.strides[0]);
    }
    for (int64_t i = 0; i < strip.count; i++) y[i * self->strips.strides[1]] = positions[i];
  }
}

static void seek_plan(weft_jobs_t *jobs) {
  const weft_ir_node_t *node = jobs->node;
  seeking_t self = {.sign = weft_extreme_is_largest(node) ? 0 : -1, .takes_last = weft_extreme_takes_last(node)};
  weft_loop_t folded;
  self.strips = weft_strips_plan(jobs, WEFT_LANES, &folded);
  self.length = weft_loop_take_innermost(&folded, &self.stride);
  weft_jobs_add(jobs, seek_task, &self, sizeof self, self.strips.split.parts, 0);
}

const weft_lowering_t weft_extreme_by_strips = WEFT_CPU_LOWERING("strips", weft_fit_float, seek_plan);
