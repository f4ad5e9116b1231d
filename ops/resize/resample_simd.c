// Resampling on the CPU. Where the innermost axis is not resampled, as with channels last, each tap adds a whole row.
#include "ops/cpu.h"
#include "ops/resize/resample.h"
#include "runtime/cpu/blocks.h"

enum { OPERANDS = WEFT_RESAMPLE_POSITION + WEFT_RESAMPLE_AXES };

typedef struct resampling {
  weft_resample_t resample;  // Its loop lacks the innermost axis.
  int64_t columns, strides[OPERANDS];
  uint32_t output;
  weft_parts_t rows;
} resampling_t;

// Adds to `count` sums what the axes from `a` on give them.
static void blend(const resampling_t *self, void *const *operands, const int64_t *positions, int32_t a, const float *x,
                  float factor, int64_t count, float *sums) {
  const weft_resample_t *resample = &self->resample;
  int64_t start = ((const int64_t *)operands[weft_resample_starts(a)])[positions[a]];
  const float *weights = (const float *)operands[weft_resample_weights(a)] + positions[a] * resample->axes[a].taps;
  for (int64_t tap = 0; tap < resample->axes[a].taps; tap++) {
    if (weights[tap] == 0) continue;
    float weight = factor * weights[tap];
    const float *from = x + WEFT_MAX(WEFT_MIN(start + tap, resample->axes[a].size - 1), 0) * resample->axes[a].stride;
    if (a == 0 && resample->count > 1) {
      blend(self, operands, positions, 1, from, weight, count, sums);
    } else {
      WEFT_VECTORIZE for (int64_t i = 0; i < count; i++) sums[i] += weight * from[i];
    }
  }
}

static void resample_task(const void *parameters, weft_task_t *task) {
  const resampling_t *self = parameters;
  const int64_t *strides = self->strides;
  bool by_rows =
      strides[WEFT_RESAMPLE_DATA] == 1 && !strides[WEFT_RESAMPLE_POSITION] && !strides[WEFT_RESAMPLE_POSITION + 1];
  int64_t run = by_rows ? self->columns : 1;
  weft_range_t rows = weft_part(&self->rows, task->index);
  for (int64_t row = rows.first; row < rows.first + rows.count; row++) {
    int64_t at[OPERANDS];
    weft_loop_locate(&self->resample.loop, row, at);
    float *to = (float *)task->operands[self->output] + at[WEFT_RESAMPLE_OUTPUT];
    float *sums = weft_line_room(to, strides[WEFT_RESAMPLE_OUTPUT], task->scratch);
    for (int64_t i = 0; i < self->columns; i++) sums[i] = -0.0F;
    for (int64_t i = 0; i < self->columns; i += run) {
      blend(self, task->operands, at + WEFT_RESAMPLE_POSITION, 0,
            (const float *)task->operands[0] + at[WEFT_RESAMPLE_DATA], 1, run, sums + i);
      for (int operand = WEFT_RESAMPLE_DATA; operand < OPERANDS; operand++) at[operand] += strides[operand];
    }
    weft_line_write(to, strides[WEFT_RESAMPLE_OUTPUT], self->columns, sums);
  }
}

static void resample_plan(weft_jobs_t *jobs) {
  const weft_ir_node_t *node = jobs->node;
  resampling_t self = {.resample = weft_resample_describe(node, weft_operand_layout(node, 0), weft_output_layout(node)),
                       .output = node->input_count};
  self.columns = weft_loop_take_innermost(&self.resample.loop, self.strides);
  self.rows = weft_jobs_parts(jobs, weft_loop_size(&self.resample.loop));
  weft_jobs_add(jobs, resample_task, &self, sizeof self, self.rows.parts, self.columns * sizeof(float));
}

const weft_lowering_t weft_resample_by_rows = WEFT_CPU_LOWERING("rows", weft_fit_float, resample_plan);
