// Softmax on the CPU, a row at a time.
#include "ops/cpu.h"
#include "ops/softmax/row_simd.h"
#include "ops/softmax/softmax.h"
#include "runtime/cpu/blocks.h"
#include "runtime/cpu/functions.h"

// Sums are moved to a double this often, so that a very long row loses no digits.
enum { PIECE = 2048 };

// The lanes past `count` are -inf, which has no weight.
WEFT_INLINE weft_vector_t load_scores(const float *x, int64_t count) {
  if (count >= WEFT_LANES) return weft_load(x);
  return weft_select(weft_lanes_below(count), weft_load_some(x, count), weft_splat(-INFINITY));
}

WEFT_INLINE weft_vector_t exponentials(weft_vector_t x) {
  float lanes[WEFT_LANES];
  weft_store(lanes, x);
  WEFT_VECTORIZE for (int i = 0; i < WEFT_LANES; i++) lanes[i] = weft_exp_of_negative(lanes[i]);
  return weft_load(lanes);
}

float weft_row_exponentials(const float *x, int64_t count, float *out_weights) {
  weft_vector_t lanes = weft_splat(-INFINITY);
  for (int64_t i = 0; i < count; i += WEFT_LANES) lanes = weft_larger(load_scores(x + i, count - i), lanes);
  float largest = weft_largest_lane(lanes);
  double total = 0;
  for (int64_t first = 0; first < count; first += PIECE) {
    weft_vector_t sums = {0};
    for (int64_t i = first; i < WEFT_MIN(first + PIECE, count); i += WEFT_LANES) {
      weft_vector_t weights = exponentials(load_scores(x + i, count - i) - largest);
      weft_store_some(out_weights + i, weights, count - i);
      sums += weights;
    }
    total += weft_lane_sum(sums);
  }
  return (float)total;
}

typedef struct softmax {
  weft_loop_t rows;
  int64_t width, strides[2];
  weft_parts_t split;
} softmax_t;

static void softmax_task(const void *parameters, weft_task_t *task) {
  const softmax_t *self = parameters;
  weft_range_t rows = weft_part(&self->split, task->index);
  for (int64_t row = rows.first; row < rows.first + rows.count; row++) {
    int64_t at[2];
    weft_loop_locate(&self->rows, row, at);
    const float *x =
        weft_line_read((const float *)task->operands[0] + at[0], self->strides[0], self->width, task->scratch);
    float *to = (float *)task->operands[1] + at[1];
    float *y = weft_line_room(to, self->strides[1], task->scratch);
    float share = 1 / weft_row_exponentials(x, self->width, y);
    WEFT_VECTORIZE for (int64_t i = 0; i < self->width; i++) y[i] *= share;
    weft_line_write(to, self->strides[1], self->width, y);
  }
}

static void softmax_plan(weft_jobs_t *jobs) {
  softmax_t self;
  weft_loop_t row;
  weft_softmax_loops(jobs->node, weft_operand_layout(jobs->node, 0), weft_output_layout(jobs->node), &self.rows, &row);
  self.width = weft_loop_take_innermost(&row, self.strides);
  self.split = weft_jobs_parts(jobs, weft_loop_size(&self.rows));
  bool is_strided = self.strides[0] != 1 || self.strides[1] != 1;
  weft_jobs_add(jobs, softmax_task, &self, sizeof self, self.split.parts, is_strided ? self.width * sizeof(float) : 0);
}

// Several axes make one row only if they are row-major.
bool weft_softmax_cpu_accepts(const weft_ir_node_t *node, uint32_t operand, const weft_layout_t *layout) {
  (void)operand;
  return !weft_attribute_int(node->attributes, "flatten", 0) || weft_layout_is_dense(layout, WEFT_ROW_MAJOR);
}

const weft_lowering_t weft_softmax_by_rows = WEFT_CPU_LOWERING("rows", weft_fit_float, softmax_plan);
