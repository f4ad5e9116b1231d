// Scatter on the CPU. Updates apply in order, on one thread, and a row that shares one index applies at once.
#include "ops/cpu.h"
#include "ops/elementwise/float_rows_simd.h"
#include "ops/scatter/scatter.h"
#include "runtime/cpu/blocks.h"

enum { DATA = WEFT_SCATTER_DATA, INDICES = WEFT_SCATTER_INDICES, UPDATES = WEFT_SCATTER_UPDATES, OUTPUT, OPERANDS };

typedef struct scattering {
  weft_scatter_t scatter;  // Its loop lacks the innermost axis.
  int64_t columns, strides[OPERANDS];
  weft_dtype_t index_dtype;
  size_t size;
  weft_float_row_t *combine;
} scattering_t;

// A bad index must be found before any update applies, since the reference then starts again.
static bool are_in_range(const scattering_t *self, const void *indices) {
  int64_t size = self->scatter.size;
  for (int64_t row = 0; row < weft_loop_size(&self->scatter.updates); row++) {
    int64_t at[OPERANDS];
    weft_loop_locate(&self->scatter.updates, row, at);
    for (int64_t i = 0; i < (self->strides[INDICES] ? self->columns : 1); i++) {
      int64_t index = weft_index_at(self->index_dtype, indices, at[INDICES] + i * self->strides[INDICES]);
      if (index < -size || index >= size) return false;
    }
  }
  return true;
}

static void scatter_task(const void *parameters, weft_task_t *task) {
  const scattering_t *self = parameters;
  const int64_t *strides = self->strides;
  if ((task->has_failed = !are_in_range(self, task->operands[INDICES]))) return;
  int64_t run = !strides[INDICES] && strides[DATA] == 1 && strides[UPDATES] == 1 ? self->columns : 1;
  for (int64_t row = 0; row < weft_loop_size(&self->scatter.updates); row++) {
    int64_t at[OPERANDS];
    weft_loop_locate(&self->scatter.updates, row, at);
    for (int64_t i = 0; i < self->columns; i += run) {
      int64_t index = weft_index_at(self->index_dtype, task->operands[INDICES], at[INDICES] + i * strides[INDICES]);
      int64_t place =
          at[DATA] + i * strides[DATA] + (index < 0 ? index + self->scatter.size : index) * self->scatter.strides[DATA];
      void *to = (char *)task->operands[OUTPUT] + place * (int64_t)self->size;
      const void *from =
          (const char *)task->operands[UPDATES] + (at[UPDATES] + i * strides[UPDATES]) * (int64_t)self->size;
      if (self->combine) {
        self->combine(run, to, from, NULL, to);
      } else {
        memcpy(to, from, run * self->size);
      }
    }
  }
}

static weft_scatter_t scatter_of(const weft_ir_node_t *node) {
  return weft_scatter_describe(node, (weft_layout_t[]){*weft_output_layout(node), *weft_operand_layout(node, INDICES),
                                                       *weft_operand_layout(node, UPDATES)});
}

static void scatter_plan(weft_jobs_t *jobs) {
  const weft_ir_node_t *node = jobs->node;
  scattering_t self = {.scatter = scatter_of(node),
                       .index_dtype = node->inputs[INDICES]->type.dtype,
                       .size = weft_dtype_size(weft_output_type(node)->dtype)};
  if (self.scatter.combine) self.combine = weft_float_row(self.scatter.combine);
  self.columns = weft_loop_take_innermost(&self.scatter.updates, self.strides);
  weft_jobs_add(jobs, scatter_task, &self, sizeof self, self.columns != 0, 0);
}

// A constant has storage of its own, which only the reference fills.
static weft_fit_t scatter_fit(const weft_ir_node_t *node, const weft_target_t *target) {
  if (node->outputs[0]->constant) return WEFT_FIT_NONE;
  return scatter_of(node).combine ? weft_fit_float(node, target) : WEFT_FIT_CANDIDATE;
}

const weft_lowering_t weft_scatter_by_rows = WEFT_CPU_LOWERING("rows", scatter_fit, scatter_plan);
