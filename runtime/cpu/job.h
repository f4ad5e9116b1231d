// What a step is on the CPU: a few jobs in turn, each of tasks that any threads may run in any order. A lowering
// decides all that it can while planning, so that a task only computes.
#pragma once

#include "runtime/backend/target.h"

typedef struct weft_task {
  int64_t index;
  void *const *operands;  // The first element of each of the node's.
  void *scratch;          // This thread's own, on a cache line.
  int64_t held;           // What the thread's earlier tasks of this job have left in the scratch. -1 at first.
  bool has_failed;
} weft_task_t;

typedef void weft_task_function_t(const void *parameters, weft_task_t *task);

typedef struct weft_job {
  weft_task_function_t *run;
  const void *parameters;
  int64_t task_count;
  size_t scratch_bytes;  // For each thread.
  uint32_t threads;
  struct weft_job *next;
} weft_job_t;

// A node's jobs while they are planned. The pool records running out of memory.
typedef struct weft_jobs {
  const weft_ir_node_t *node;
  weft_pool_t *pool;
  uint32_t threads;  // As many as the node is worth.
  size_t workspace_bytes;
  weft_job_t *first, *last;
} weft_jobs_t;

// The `implementation` of a lowering for the CPU.
typedef struct weft_cpu_lowering {
  void (*plan)(weft_jobs_t *jobs);
} weft_cpu_lowering_t;

#define WEFT_CPU_LOWERING(lowering_name, fit_function, plan_function)                                \
  {                                                                                                  \
    .library = "weft", .name = (lowering_name), .kind = WEFT_LOWERING_KERNEL, .fit = (fit_function), \
    .implementation = &(const weft_cpu_lowering_t) {                                                 \
      plan_function                                                                                  \
    }                                                                                                \
  }

// Copies the parameters.
void weft_jobs_add(weft_jobs_t *jobs, weft_task_function_t *run, const void *parameters, size_t parameter_bytes,
                   int64_t task_count, size_t scratch_bytes);

// What a job needs of parameters that end in `loop`. Each plan holds its own, and a loop's unused axes are most of
// them.
static inline size_t weft_bytes_through_loop(const void *parameters, const weft_loop_t *loop) {
  return (size_t)((const char *)(loop->strides + loop->rank) - (const char *)parameters);
}

// Items in consecutive parts, whose sizes differ by at most one unit.
typedef struct weft_parts {
  int64_t items, unit, parts;
} weft_parts_t;

typedef struct weft_range {
  int64_t first, count;
} weft_range_t;

static inline int64_t weft_divide_up(int64_t a, int64_t b) {
  return (a + b - 1) / b;
}

static inline int64_t weft_round_up(int64_t a, int64_t b) {
  return weft_divide_up(a, b) * b;
}

// At least one part, and no more than there are units.
weft_parts_t weft_parts(int64_t items, int64_t unit, int64_t parts);

// How many tasks let the node's threads end together.
static inline int64_t weft_jobs_wanted_tasks(const weft_jobs_t *jobs) {
  return jobs->threads > 1 ? 8 * jobs->threads : 1;
}

static inline weft_parts_t weft_jobs_parts(const weft_jobs_t *jobs, int64_t items) {
  return weft_parts(items, 1, weft_jobs_wanted_tasks(jobs));
}

static inline weft_range_t weft_part(const weft_parts_t *split, int64_t part) {
  int64_t units = weft_divide_up(split->items, split->unit);
  int64_t first = units * part / split->parts * split->unit;
  return (weft_range_t){first, WEFT_MIN(units * (part + 1) / split->parts * split->unit, split->items) - first};
}

static inline int64_t weft_largest_part(const weft_parts_t *split) {
  return weft_divide_up(weft_divide_up(split->items, split->unit), split->parts) * split->unit;
}

// A fit: every float operand is float32, and so is input 0.
weft_fit_t weft_fit_float(const weft_ir_node_t *node, const weft_target_t *target);
