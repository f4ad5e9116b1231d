// The fused norm on the CPU, a row at a time, or a strip of rows that lie side by side. A first mean comes out before
// the squares are summed, and that sum corrects it, so a row far from 0 loses no digits.
#include "ops/cpu.h"
#include "ops/norm/norm.h"
#include "runtime/cpu/blocks.h"

enum { OUTPUT = WEFT_NORM_SHIFT, SUM, OPERANDS, PIECE = 2048 };
enum { STRIP_VECTORS = 32 / WEFT_LANES, STRIP = STRIP_VECTORS * WEFT_LANES, STRIP_PIECE = 128 };

typedef struct norm {
  weft_loop_t rows;
  int64_t width, strides[OPERANDS];
  int32_t indices[OPERANDS];  // Among the node's operands; -1 if it has none such.
  bool centers;
  float epsilon;
  weft_parts_t split;
} norm_t;

enum { CHAINS = 4 };  // Sums that are kept apart, so that none waits for the last.

typedef struct moments {
  float mean, mean_square;
} moments_t;

WEFT_INLINE moments_t moments_about(float center, const float *x, int64_t count) {
  double total = 0;
  double total_squares = 0;
  for (int64_t first = 0; first < count; first += PIECE) {
    int64_t end = WEFT_MIN(first + PIECE, count);
    weft_vector_t sums[CHAINS] = {0};
    weft_vector_t squares[CHAINS] = {0};
    int64_t i = first;
    while (i + (int64_t)CHAINS * WEFT_LANES <= end) {
      WEFT_UNROLL for (int c = 0; c < CHAINS; c++, i += WEFT_LANES) {
        weft_vector_t distance = weft_load(x + i) - center;
        sums[c] += distance;
        squares[c] += distance * distance;
      }
    }
    for (; i < end; i += WEFT_LANES) {
      weft_vector_t distance =
          weft_select(weft_lanes_below(end - i), weft_load_some(x + i, end - i) - center, weft_splat(0));
      *sums += distance;
      *squares += distance * distance;
    }
    WEFT_UNROLL for (int c = 1; c < CHAINS; c++) {
      *sums += sums[c];
      *squares += squares[c];
    }
    total += weft_lane_sum(*sums);
    total_squares += weft_lane_sum(*squares);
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

// Rows of consecutive channels, as an instance norm has in an image that is channels last.
typedef struct strip {
  const norm_t *norm;
  float *starts[OPERANDS];
  int64_t count;
} strip_t;

WEFT_INLINE float *strip_at(const strip_t *strip, int operand, int64_t position) {
  return strip->starts[operand] + position * strip->norm->strides[operand];
}

WEFT_INLINE weft_vector_t strip_load(const strip_t *strip, int operand, int64_t position, int64_t row) {
  const weft_loop_t *rows = &strip->norm->rows;
  const float *at = strip_at(strip, operand, position);
  return rows->strides[rows->rank - 1][operand] ? weft_load_some(at + row, strip->count - row) : weft_splat(*at);
}

WEFT_INLINE weft_vector_t strip_input(const strip_t *strip, int64_t position, int64_t row) {
  weft_vector_t x = strip_load(strip, WEFT_NORM_X, position, row);
  return strip->starts[WEFT_NORM_RESIDUAL] ? x + strip_load(strip, WEFT_NORM_RESIDUAL, position, row) : x;
}

typedef struct strip_moments {
  weft_vector_t means[STRIP_VECTORS], mean_squares[STRIP_VECTORS];
} strip_moments_t;

WEFT_INLINE strip_moments_t strip_moments_about(const weft_vector_t *centers, const strip_t *strip) {
  int64_t width = strip->norm->width;
  strip_moments_t total = {0};
  for (int64_t first = 0; first < width; first += STRIP_PIECE) {
    strip_moments_t piece = {0};
    for (int64_t at = first; at < WEFT_MIN(first + STRIP_PIECE, width); at++) {
      WEFT_UNROLL for (int64_t v = 0; v < STRIP_VECTORS; v++) {
        if (v * WEFT_LANES >= strip->count) continue;
        weft_vector_t x = strip_input(strip, at, v * WEFT_LANES) - centers[v];
        piece.means[v] += x;
        piece.mean_squares[v] += x * x;
      }
    }
    WEFT_UNROLL for (int v = 0; v < STRIP_VECTORS; v++) {
      total.means[v] += piece.means[v] / (float)width;
      total.mean_squares[v] += piece.mean_squares[v] / (float)width;
    }
  }
  return total;
}

static void normalize_strip(strip_t strip) {
  const norm_t *self = strip.norm;
  strip_moments_t first = {0};
  if (self->centers) first = strip_moments_about(first.means, &strip);
  strip_moments_t second = strip_moments_about(first.means, &strip);
  weft_vector_t factors[STRIP_VECTORS];
  for (int v = 0; v < STRIP_VECTORS; v++) {
    if (!self->centers) second.means[v] = weft_splat(0);
    weft_vector_t spread = weft_larger(weft_splat(0), second.mean_squares[v] - second.means[v] * second.means[v]);
    for (int lane = 0; lane < WEFT_LANES; lane++) spread[lane] = 1 / sqrtf(spread[lane] + self->epsilon);
    factors[v] = spread;
  }
  for (int64_t at = 0; at < self->width; at++) {
    WEFT_UNROLL for (int64_t v = 0; v < STRIP_VECTORS; v++) {
      int64_t row = v * WEFT_LANES;
      if (row >= strip.count) continue;
      weft_vector_t value = strip_input(&strip, at, row);
      if (strip.starts[SUM]) weft_store_some(strip_at(&strip, SUM, at) + row, value, strip.count - row);
      value = (value - first.means[v] - second.means[v]) * factors[v];
      if (strip.starts[WEFT_NORM_SCALE]) value *= strip_load(&strip, WEFT_NORM_SCALE, at, row);
      if (strip.starts[WEFT_NORM_BIAS]) value += strip_load(&strip, WEFT_NORM_BIAS, at, row);
      weft_store_some(strip_at(&strip, OUTPUT, at) + row, value, strip.count - row);
    }
  }
}

static void find_starts(const norm_t *self, const weft_task_t *task, int64_t row, float **out_starts) {
  int64_t at[OPERANDS];
  weft_loop_locate(&self->rows, row, at);
  for (int i = 0; i < OPERANDS; i++)
    out_starts[i] = self->indices[i] < 0 ? NULL : (float *)task->operands[self->indices[i]] + at[i];
}

static void strips_task(const void *parameters, weft_task_t *task) {
  const norm_t *self = parameters;
  int64_t channels = self->rows.dims[self->rows.rank - 1];
  int64_t each = weft_divide_up(channels, STRIP);
  weft_range_t strips = weft_part(&self->split, task->index);
  for (int64_t index = strips.first; index < strips.first + strips.count; index++) {
    strip_t strip = {self, .count = WEFT_MIN(channels - index % each * STRIP, STRIP)};
    find_starts(self, task, index / each * channels + index % each * STRIP, strip.starts);
    normalize_strip(strip);
  }
}

static bool lies_in_strips(const norm_t *self) {
  if (!self->rows.rank || self->strides[WEFT_NORM_X] == 1) return false;
  const int64_t *steps = self->rows.strides[self->rows.rank - 1];
  bool fits = true;
  for (int i = 0; i < OPERANDS; i++) fits &= self->indices[i] < 0 || steps[i] == 1 || (i < OUTPUT && !steps[i]);
  return fits;
}

static void rows_task(const void *parameters, weft_task_t *task) {
  const norm_t *self = parameters;
  weft_range_t rows = weft_part(&self->split, task->index);
  for (int64_t row = rows.first; row < rows.first + rows.count; row++) {
    float *starts[OPERANDS];
    find_starts(self, task, row, starts);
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
  if (lies_in_strips(&self)) {
    int64_t channels = self.rows.dims[self.rows.rank - 1];
    self.split = weft_jobs_parts(jobs, weft_loop_size(&self.rows) / channels * weft_divide_up(channels, STRIP));
    weft_jobs_add(jobs, strips_task, &self, sizeof self, self.split.parts, 0);
    return;
  }
  self.split = weft_jobs_parts(jobs, weft_loop_size(&self.rows));
  weft_jobs_add(jobs, rows_task, &self, sizeof self, self.split.parts, 3 * self.width * sizeof(float));
}

const weft_lowering_t weft_norm_by_rows = WEFT_CPU_LOWERING("rows", weft_fit_float, norm_plan);
