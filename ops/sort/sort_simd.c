// A round of merging float32 on the CPU. Each element becomes an integer that holds its rank and its position, so that
// the least of the runs' heads is found with no branch.
#include "ops/cpu.h"
#include "ops/sort/sort.h"

typedef struct merging {
  int64_t groups;  // In a line.
  bool has_indices;
  weft_parts_t parts;
  weft_merge_t merge;
} merging_t;

// Both zeros are equal, and NaN is the largest.
static uint64_t key_of(float value, bool descends, int64_t position) {
  uint32_t bits = 0;
  if (value != 0) memcpy(&bits, &value, sizeof bits);
  uint32_t rank = bits >> 31 ? ~bits : bits | 1U << 31;
  if ((bits & INT32_MAX) > 0x7f800000U) rank = UINT32_MAX - 1;
  return (uint64_t)(descends ? ~rank : rank) << 32 | (uint64_t)position;
}

static void merge_group(const merging_t *self, void *const *operands, const int64_t *at, int64_t group) {
  const weft_merge_t *merge = &self->merge;
  const int64_t *strides = merge->strides;
  const float *values = (const float *)operands[WEFT_MERGE_VALUES] + at[WEFT_MERGE_VALUES];
  float *values_out = (float *)operands[WEFT_MERGE_VALUES_OUT] + at[WEFT_MERGE_VALUES_OUT];
  int64_t *indices_out = (int64_t *)operands[WEFT_MERGE_INDICES_OUT] + at[WEFT_MERGE_INDICES_OUT];
  uint64_t heads[WEFT_MERGE_WAYS];
  int64_t first = group * WEFT_MERGE_WAYS * merge->run;
  for (int way = 0; way < WEFT_MERGE_WAYS; way++) {
    int64_t begin = first + way * merge->run;
    heads[way] = begin < merge->length ? key_of(values[begin * strides[0]], merge->descends, begin) : UINT64_MAX;
  }
  for (int64_t place = group * merge->kept; place < (group + 1) * merge->kept; place++) {
    uint64_t least = UINT64_MAX;
    for (int way = 0; way < WEFT_MERGE_WAYS; way++) least = WEFT_MIN(least, heads[way]);
    if (least == UINT64_MAX) return;
    int64_t position = (uint32_t)least;
    int64_t index = position;
    if (self->has_indices)
      index = ((const int64_t *)operands[WEFT_MERGE_INDICES])[at[WEFT_MERGE_INDICES] + position * strides[1]];
    values_out[place * strides[WEFT_MERGE_VALUES_OUT]] = values[position * strides[0]];
    indices_out[place * strides[WEFT_MERGE_INDICES_OUT]] = index;
    uint32_t way = (uint32_t)(position - first) / (uint32_t)merge->run;
    bool is_spent = ++position == WEFT_MIN(first + (way + 1) * merge->run, merge->length);
    heads[way] = is_spent ? UINT64_MAX : key_of(values[position * strides[0]], merge->descends, position);
  }
}

static void merge_task(const void *parameters, weft_task_t *task) {
  const merging_t *self = parameters;
  weft_range_t range = weft_part(&self->parts, task->index);
  for (int64_t item = range.first; item < range.first + range.count; item++) {
    int64_t at[WEFT_MERGE_OPERANDS];
    weft_loop_locate(&self->merge.lines, item / self->groups, at);
    merge_group(self, task->operands, at, item % self->groups);
  }
}

static void merge_plan(weft_jobs_t *jobs) {
  merging_t self = {.merge = weft_merge_of_step(jobs->node), .has_indices = weft_input(jobs->node, WEFT_MERGE_INDICES)};
  self.groups = weft_divide_up(self.merge.length, WEFT_MERGE_WAYS * self.merge.run);
  self.parts = weft_jobs_parts(jobs, weft_loop_size(&self.merge.lines) * self.groups);
  weft_jobs_add(jobs, merge_task, &self, weft_bytes_through_loop(&self, &self.merge.lines), self.parts.parts, 0);
}

static weft_fit_t merge_fit(const weft_ir_node_t *node, const weft_target_t *target) {
  return weft_merge_of_step(node).length <= INT32_MAX ? weft_fit_float(node, target) : WEFT_FIT_NONE;
}

const weft_lowering_t weft_merge_by_keys = WEFT_CPU_LOWERING("keys", merge_fit, merge_plan);
