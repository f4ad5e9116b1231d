// Reductions on the CPU, in double. Lanes lie along whichever axis is consecutive in the input, be it kept or folded.
#include "ops/cpu.h"
#include "ops/elementwise/elementwise.h"
#include "ops/reduce/strips_simd.h"
#include "runtime/cpu/blocks.h"

enum { STRIP = WEFT_WIDEST_STRIP, FOLDING_LANES = 32 };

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
  weft_strips_t strips;
  weft_loop_t folded;  // It lacks its innermost axis.
  int64_t folded_size, folded_stride;
  fold_function_t *fold;
  weft_row_function_t *combine;
  double start, divisor;
  uint32_t output;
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

static void reduce_task(const void *parameters, weft_task_t *task) {
  const reducing_t *self = parameters;
  weft_range_t range = weft_part(&self->strips.split, task->index);
  for (int64_t index = range.first; index < range.first + range.count; index++) {
    weft_strip_t strip = weft_strip_at(&self->strips, index);
    const float *x = (const float *)task->operands[0] + strip.at[0];
    float *y = (float *)task->operands[self->output] + strip.at[1];
    double totals[STRIP];
    if (weft_strips_lie_across(&self->strips)) {
      fold_across(self, x, strip.count, totals);
    } else {
      for (int64_t i = 0; i < strip.count; i++) totals[i] = fold_along(self, x + i * self->strips.strides[0]);
    }
    for (int64_t i = 0; i < strip.count; i++) y[i * self->strips.strides[1]] = (float)(totals[i] / self->divisor);
  }
}

static fold_function_t *fold_of(const weft_op_def_t *combine) {
  if (combine == &weft_op_add) return fold_sums;
  if (combine == &weft_op_mul) return fold_products;
  return combine == &weft_op_max ? fold_largest : fold_smallest;
}

static void reduce_plan(weft_jobs_t *jobs) {
  const weft_ir_node_t *node = jobs->node;
  const weft_reduction_t *reduction = node->op->row;
  reducing_t self = {.fold = fold_of(reduction->combine),
                     .combine = ((const weft_row_t *)reduction->combine->row)->functions[WEFT_CLASS_REAL],
                     .start = reduction->start,
                     .output = node->input_count};
  self.strips = weft_strips_plan(jobs, FOLDING_LANES, &self.folded);
  self.divisor = reduction->averages ? (double)weft_loop_size(&self.folded) : 1;
  self.folded_size = weft_loop_take_innermost(&self.folded, &self.folded_stride);
  weft_jobs_add(jobs, reduce_task, &self, sizeof self, self.strips.split.parts, 0);
}

const weft_lowering_t weft_reduce_by_strips = WEFT_CPU_LOWERING("strips", weft_fit_float, reduce_plan);
