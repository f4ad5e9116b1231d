// true_positions on the CPU. Most masks are sparse or run in stretches, so a stretch of equal flags is listed at once.
#include "ops/cpu.h"

enum { STRETCH = 32 };

typedef struct listing {
  int64_t length;
  bool gives_count;
} listing_t;

WEFT_INLINE int64_t count_true(const uint8_t *flags, int64_t length) {
  int64_t count = 0;
  for (int64_t i = 0; i < length; i++) count += flags[i] != 0;
  return count;
}

static void positions_task(const void *parameters, weft_task_t *task) {
  const listing_t *self = parameters;
  const uint8_t *flags = task->operands[0];
  int64_t *positions = task->operands[1];
  int64_t length = self->length;
  int64_t next[] = {count_true(flags, length), 0};  // For a false flag, and for a true one.
  if (self->gives_count) *(int64_t *)task->operands[2] = next[0];
  for (int64_t first = 0; first < length; first += STRETCH) {
    int64_t end = WEFT_MIN(first + STRETCH, length);
    if (end - first < STRETCH || count_true(flags + first, STRETCH) % STRETCH) {
      for (int64_t i = first; i < end; i++) positions[next[flags[i] != 0]++] = i;
      continue;
    }
    int64_t *to = positions + next[flags[first] != 0];
    next[flags[first] != 0] += STRETCH;
    WEFT_VECTORIZE for (int64_t i = 0; i < STRETCH; i++) to[i] = first + i;
  }
}

static void positions_plan(weft_jobs_t *jobs) {
  listing_t self = {weft_output_type(jobs->node)->dims[0], jobs->node->output_count > 1};
  weft_jobs_add(jobs, positions_task, &self, sizeof self, 1, 0);
}

const weft_lowering_t weft_positions_by_stretches = WEFT_CPU_LOWERING("stretches", NULL, positions_plan);
