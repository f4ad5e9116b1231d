// The fused norm on the CPU, a row at a time. A first mean comes out before the squares are summed, and that sum
// corrects it, so a row far from 0 loses no digits.
#include "ops/cpu.h"
#include "ops/norm/norm.h"
#include "runtime/cpu/blocks.h"

enum { OUTPUT = WEFT_NORM_SHIFT, SUM, OPERANDS, PIECE = 2048 };

typedef struct norm {
  weft_loop_t rows;
  int64_t width, strides[OPERANDS];
  int32_t indices[OPERANDS];  // Among the node's operands; -1 if it has none such.
  bool centers;
  float epsilon;
  weft_parts_t split;
} norm_t;

typedef struct moments {
  float mean, mean_square;
} moments_t;

WEFT_INLINE moments_t moments_about(float center, const float *x, int64_t count) {
  double total = 0;
  double total_squares = 0;
  for (int64_t first = 0; first < count; first += PIECE) {
    int64_t end = WEFT_MIN(first + PIECE, count);
    float sum = 0;
    float squares = 0;
#pragma omp simd reduction(+ : sum, squares) simdlen(2 * WEFT_LANES)
    for (int64_t i = first; i < end; i++) {
      sum += x[i] - center;
      squares += (x[i] - center) * (x[i] - center);
    }
    total += sum;
    total_squares += squares;
  }
  return (moments_t){(float)(total / (double)count), (float)(total_squares / (double)count)};
}

// `room` holds three rows.
static void normalize_row(const norm_t *self, float *const *starts, float *room) {
  int64_t width = self->width;
  const int64_t *strides = self->strides;
  const float *x = weft_line_read(starts[WEFT_NORM_X], strides[WEFT_NORM_X], width, room);
  if (starts[WEFT_NORM_RESIDUAL]) {
    const float *residual =
        weft_line_read(starts[WEFT_NORM_RESIDUAL], strides[WEFT_NORM_RESIDUAL], width, room + width);
    WEFT_VECTORIZE for (int64_t i = 0; i < width; i++) room[i] = x[i] + residual[i];
    x = room;
  }
  if (starts[SUM])
    weft_block_move(sizeof *x, starts[SUM], (weft_block_strides_t){0, strides[SUM]}, x, (weft_block_strides_t){0, 1}, 1,
                    width);
  float center = self->centers ? moments_about(0, x, width).mean : 0;
  moments_t moments = moments_about(center, x, width);
  float rest = self->centers ? moments.mean : 0;
  float factor = 1 / sqrtf(WEFT_MAX(0, moments.mean_square - rest * rest) + self->epsilon);
  const float *scale = starts[WEFT_NORM_SCALE];
  const float *bias = starts[WEFT_NORM_BIAS];
  if (scale) scale = weft_line_read(scale, strides[WEFT_NORM_SCALE], width, room + width);
  if (bias) bias = weft_line_read(bias, strides[WEFT_NORM_BIAS], width, room + 2 * width);
  float *y = weft_line_room(starts[OUTPUT], strides[OUTPUT], room);
  for (int64_t i = 0; i < width; i += WEFT_LANES) {
    weft_vector_t value = (weft_load_some(x + i, width - i) - center - rest) * factor;
    if (scale) value *= weft_load_some(scale + i, width - i);
    if (bias) value += weft_load_some(bias + i, width - i);
    weft_store_some(y + i, value, width - i);
  }
  weft_line_write(starts[OUTPUT], strides[OUTPUT], width, y);
}

static void norm_task(const void *parameters, weft_task_t *task) {
  const norm_t *self = parameters;
  weft_range_t rows = weft_part(&self->split, task->index);
  for (int64_t row = rows.first; row < rows.first + rows.count; row++) {
    int64_t at[OPERANDS];
    float *starts[OPERANDS];
    weft_loop_locate(&self->rows, row, at);
    for (int i = 0; i < OPERANDS; i++)
      starts[i] = self->indices[i] < 0 ? NULL : (float *)task->operands[self->indices[i]] + at[i];
    normalize_row(self, starts, task->scratch);
  }
}

static void norm_plan(weft_jobs_t *jobs) {
  const weft_ir_node_t *node = jobs->node;
  const weft_type_t *type = weft_output_type(node);
  norm_t self = {.width = weft_dim_from_end(type, 1),
                 .centers = weft_attribute_int(node->attributes, "center", 0),
                 .epsilon = (float)weft_attribute_float(node->attributes, "epsilon", 0)};
  weft_layout_t layouts[OPERANDS];
  for (uint32_t i = 0; i < OPERANDS; i++) {
    uint32_t index = i < OUTPUT ? i : node->input_count + i - OUTPUT;
    bool is_given = i < OUTPUT ? weft_input(node, i) != NULL : index < weft_operand_count(node);
    self.indices[i] = is_given ? (int32_t)index : -1;
    layouts[i] =
        is_given ? weft_layout_broadcast(weft_operand_layout(node, index), type) : (weft_layout_t){.type = *type};
  }
  self.rows = weft_loop_across(layouts, OPERANDS, type->rank - 1, self.strides);
  self.split = weft_jobs_parts(jobs, weft_loop_size(&self.rows));
  weft_jobs_add(jobs, norm_task, &self, sizeof self, self.split.parts, 3 * self.width * sizeof(float));
}

const weft_lowering_t weft_norm_by_rows = WEFT_CPU_LOWERING("rows", weft_fit_float, norm_plan);
