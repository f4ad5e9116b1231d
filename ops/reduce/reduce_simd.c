// Reductions on the CPU, in double. Lanes lie along whichever axis is consecutive in the input, be it kept or folded.
#include <stdlib.h>

#include "ops/cpu.h"
#include "ops/elementwise/elementwise.h"
#include "ops/reduce/reduce.h"
#include "runtime/cpu/blocks.h"

enum { STRIP = 256, FOLDING_LANES = 32 };

// Combines `rows` runs of `count` consecutive floats into as many totals.
typedef void fold_function_t(double *totals, const float *x, int64_t count, int64_t rows, int64_t pitch);

#define FOLD(name, expression)                                                                   \
  static void name(double *totals, const float *x, int64_t count, int64_t rows, int64_t pitch) { \
    for (int64_t row = 0; row < rows; row++) {                                                   \
      WEFT_VECTORIZE for (int64_t i = 0; i < count; i++) {                                       \
        double a = totals[i], b = x[row * pitch + i];                                            \
        totals[i] = (expression);                                                                \
      }                                                                                          \
    }                                                                                            \
  }

FOLD(fold_sums, a + b)
FOLD(fold_products, (a) * (b))
FOLD(fold_largest, a > b || isnan(a) ? a : b)
FOLD(fold_smallest, a < b || isnan(a) ? a : b)

typedef struct reducing {
  weft_loop_t kept, folded;  // Each lacks its innermost axis.
  int64_t kept_size, kept_strides[2], folded_size, folded_stride;
  int64_t strips;  // Along the innermost kept axis.
  fold_function_t *fold;
  weft_row_function_t *combine;
  double start, divisor;
  uint32_t output;
  weft_parts_t split;
} reducing_t;

// One result, from runs along the innermost folded axis.
static double fold_along(const reducing_t *self, const float *x) {
  weft_number_t totals[FOLDING_LANES];
  int64_t lanes = WEFT_MIN(self->folded_size, FOLDING_LANES);
  for (int64_t i = 0; i < FOLDING_LANES; i++) totals[i].real = self->start;
  for (int64_t position = 0, runs = weft_loop_size(&self->folded); position < runs; position++) {
    int64_t offset;
    weft_loop_locate(&self->folded, position, &offset);
    for (int64_t first = 0; first < self->folded_size; first += STRIP) {
      float room[STRIP];
      int64_t count = WEFT_MIN(self->folded_size - first, STRIP);
      const float *line = weft_line_read(x + offset + first * self->folded_stride, self->folded_stride, count, room);
      self->fold(&totals->real, line, FOLDING_LANES, count / FOLDING_LANES, FOLDING_LANES);
      self->fold(&totals->real, line + count / FOLDING_LANES * FOLDING_LANES, count % FOLDING_LANES, 1, 0);
    }
  }
  for (int64_t half = FOLDING_LANES / 2; half; half /= 2) {
    if (half < lanes) self->combine(half, totals, totals + half, totals, totals);
  }
  return totals->real;
}

// Results for `count` consecutive positions of the input at once.
static void fold_across(const reducing_t *self, const float *x, int64_t count, double *out_totals) {
  for (int64_t i = 0; i < count; i++) out_totals[i] = self->start;
  for (int64_t position = 0, runs = weft_loop_size(&self->folded); position < runs; position++) {
    int64_t offset;
    weft_loop_locate(&self->folded, position, &offset);
    self->fold(out_totals, x + offset, count, self->folded_size, self->folded_stride);
  }
}

static bool folds_across(const reducing_t *self) {
  return self->kept_size > 1 && self->kept_strides[1] == 1;
}

static void reduce_task(const void *parameters, weft_task_t *task) {
  const reducing_t *self = parameters;
  int64_t width = weft_divide_up(self->kept_size, self->strips);
  weft_range_t range = weft_part(&self->split, task->index);
  for (int64_t strip = range.first; strip < range.first + range.count; strip++) {
    int64_t at[2];
    weft_loop_locate(&self->kept, strip / self->strips, at);
    int64_t first = strip % self->strips * width;
    int64_t count = WEFT_MIN(self->kept_size - first, width);
    const float *x = (const float *)task->operands[0] + at[1] + first * self->kept_strides[1];
    float *y = (float *)task->operands[self->output] + at[0] + first * self->kept_strides[0];
    double totals[STRIP];
    if (folds_across(self)) {
      fold_across(self, x, count, totals);
    } else {
      for (int64_t i = 0; i < count; i++) totals[i] = fold_along(self, x + i * self->kept_strides[1]);
    }
    for (int64_t i = 0; i < count; i++) y[i * self->kept_strides[0]] = (float)(totals[i] / self->divisor);
  }
}

static fold_function_t *fold_of(const weft_op_def_t *combine) {
  if (combine == &weft_op_add) return fold_sums;
  if (combine == &weft_op_mul) return fold_products;
  return combine == &weft_op_max ? fold_largest : fold_smallest;
}

// Makes the axis along which `operand` moves least the innermost.
static void put_shortest_stride_last(weft_loop_t *loop, int32_t operand) {
  for (int32_t axis = 0, last = loop->rank - 1; axis < last; axis++) {
    if (llabs(loop->strides[axis][operand]) >= llabs(loop->strides[last][operand])) continue;
    weft_loop_t before = *loop;
    loop->dims[axis] = before.dims[last];
    loop->dims[last] = before.dims[axis];
    memcpy(loop->strides[axis], before.strides[last], sizeof *loop->strides);
    memcpy(loop->strides[last], before.strides[axis], sizeof *loop->strides);
  }
}

static void reduce_plan(weft_jobs_t *jobs) {
  const weft_ir_node_t *node = jobs->node;
  const weft_reduction_t *reduction = node->op->row;
  reducing_t self = {.fold = fold_of(reduction->combine),
                     .combine = ((const weft_row_t *)reduction->combine->row)->functions[WEFT_CLASS_REAL],
                     .start = reduction->start,
                     .output = node->input_count};
  weft_reduce_loops(node, weft_operand_layout(node, 0), weft_output_layout(node), &self.kept, &self.folded);
  self.divisor = reduction->averages ? (double)weft_loop_size(&self.folded) : 1;
  put_shortest_stride_last(&self.kept, 1);
  put_shortest_stride_last(&self.folded, 0);
  self.kept_size = weft_loop_take_innermost(&self.kept, self.kept_strides);
  self.folded_size = weft_loop_take_innermost(&self.folded, &self.folded_stride);
  int64_t lines = weft_loop_size(&self.kept);
  int64_t width = weft_divide_up(self.kept_size, weft_divide_up(weft_jobs_wanted_tasks(jobs), lines));
  if (folds_across(&self)) width = weft_round_up(width, FOLDING_LANES);
  self.strips = weft_divide_up(self.kept_size, WEFT_MIN(width, STRIP));
  self.split = weft_jobs_parts(jobs, lines * self.strips);
  weft_jobs_add(jobs, reduce_task, &self, sizeof self, self.split.parts, 0);
}

const weft_lowering_t weft_reduce_by_strips = WEFT_CPU_LOWERING("strips", weft_fit_float, reduce_plan);
