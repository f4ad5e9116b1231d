// The rotation of pairs on the CPU, a run of pairs at a time.
#include "ops/attention/rotate.h"
#include "ops/cpu.h"
#include "runtime/cpu/vector.h"

enum { OUTPUT, X, COSINES, SINES, OPERANDS };

typedef struct turning {
  weft_rotation_t rotation;  // Its loop lacks the innermost axis.
  int64_t length, strides[OPERANDS];
  weft_parts_t runs;
} turning_t;

WEFT_INLINE void turn(const turning_t *self, float *const *at, const int64_t *strides) {
  const int64_t *apart = self->rotation.apart;
  WEFT_VECTORIZE for (int64_t i = 0; i < self->length; i++) {
    const float *cosine = at[COSINES] + i * strides[COSINES];
    const float *sine = at[SINES] + i * strides[SINES];
    float a = at[X][i * strides[X]];
    float b = at[X][i * strides[X] + apart[X]];
    at[OUTPUT][i * strides[OUTPUT]] = a * cosine[0] - b * sine[0];
    at[OUTPUT][i * strides[OUTPUT] + apart[OUTPUT]] = b * cosine[apart[COSINES]] + a * sine[apart[SINES]];
  }
}

static void rotate_task(const void *parameters, weft_task_t *task) {
  static const int64_t dense[OPERANDS] = {1, 1, 1, 1};
  const turning_t *self = parameters;
  bool is_dense = memcmp(self->strides, dense, sizeof dense) == 0;
  weft_range_t runs = weft_part(&self->runs, task->index);
  for (int64_t run = runs.first; run < runs.first + runs.count; run++) {
    int64_t offsets[OPERANDS];
    float *at[OPERANDS];
    weft_loop_locate(&self->rotation.pairs, run, offsets);
    for (int i = 0; i < OPERANDS; i++) at[i] = (float *)task->operands[self->rotation.operands[i]] + offsets[i];
    // Constant strides let the compiler use whole vectors.
    if (is_dense) {
      turn(self, at, dense);
    } else {
      turn(self, at, self->strides);
    }
  }
}

static void rotate_plan(weft_jobs_t *jobs) {
  for (uint32_t i = 0; i < jobs->node->output_count; i++) {
    turning_t self = {.rotation = weft_rotation_describe(jobs->node, i)};
    if (!weft_loop_size(&self.rotation.pairs)) continue;
    self.length = weft_loop_take_innermost(&self.rotation.pairs, self.strides);
    self.runs = weft_jobs_parts(jobs, weft_loop_size(&self.rotation.pairs));
    weft_jobs_add(jobs, rotate_task, &self, sizeof self, self.runs.parts, 0);
  }
}

bool weft_rotate_cpu_decomposes(const weft_ir_node_t *node) {
  for (uint32_t i = 0; i < weft_operand_count(node); i++) {
    if (weft_operand(node, i) && weft_operand(node, i)->type.dtype != WEFT_F32) return true;
  }
  return false;
}

const weft_lowering_t weft_rotate_by_runs = WEFT_CPU_LOWERING("runs", weft_fit_float, rotate_plan);
