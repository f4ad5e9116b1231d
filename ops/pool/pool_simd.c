// Pooling on the CPU, with lanes along the channels.
#include "ops/cpu.h"
#include "ops/pool/pool.h"
#include "ops/window/taps_cpu.h"
#include "runtime/cpu/vector.h"

enum { VECTORS = 4 };

typedef struct pooling {
  weft_sliding_t sliding;
  weft_pooling_t kind;
  int64_t channels, pitch;
  weft_layout_t numbering;
  weft_parts_t lines;
} pooling_t;

// `count` is how many lanes of each vector there are.
WEFT_INLINE void pool_vectors(bool is_max, int vectors, int64_t count, const weft_stretch_t *stretch, const float *x,
                              float divisor, float *y) {
  weft_vector_t results[VECTORS];
  weft_mask_t are_nan[VECTORS];
  WEFT_UNROLL for (int v = 0; v < vectors; v++) {
    results[v] = weft_splat(is_max ? -INFINITY : 0);
    are_nan[v] = (weft_mask_t){0};
  }
  for (const weft_tap_t *tap = stretch->taps; tap < stretch->taps + stretch->tap_count; tap++) {
    WEFT_UNROLL for (int64_t v = 0; v < vectors; v++) {
      weft_vector_t value = weft_load_some(x + tap->offset + v * WEFT_LANES, count);
      if (is_max) {
        results[v] = weft_larger(results[v], value);
      } else {
        results[v] += value;
      }
      are_nan[v] |= value != value;  // NOLINT(misc-redundant-expression)
    }
  }
  // All bits set are a NaN too.
  WEFT_UNROLL for (int64_t v = 0; v < vectors; v++) weft_store_some(
      y + v * WEFT_LANES, is_max ? (weft_vector_t)((weft_mask_t)results[v] | are_nan[v]) : results[v] / divisor, count);
}

WEFT_INLINE void pool_pixel(bool is_max, int64_t channels, const weft_stretch_t *stretch, const float *x, float divisor,
                            float *y) {
  enum { WIDTH = VECTORS * WEFT_LANES };
  int64_t c = 0;
  for (; c + WIDTH <= channels; c += WIDTH) pool_vectors(is_max, VECTORS, WEFT_LANES, stretch, x + c, divisor, y + c);
  for (; c < channels; c += WEFT_LANES) pool_vectors(is_max, 1, channels - c, stretch, x + c, divisor, y + c);
}

// Of the first maximum, or of the last NaN.
static void index_pixel(const pooling_t *self, const weft_line_t *line, const weft_stretch_t *stretch, int64_t column,
                        const float *x, int64_t *y) {
  const weft_window_axis_t *axes = self->sliding.window.axes;
  const int64_t *strides = self->numbering.strides;
  for (int64_t first = 0; first < self->channels; first += WEFT_LANES) {
    int64_t count = WEFT_MIN(self->channels - first, WEFT_LANES);
    weft_vector_t best = weft_splat(-INFINITY);
    weft_mask_t winners = {0};
    for (int32_t t = 0; t < stretch->tap_count; t++) {
      weft_vector_t value = weft_load_some(x + stretch->taps[t].offset + first, count);
      weft_mask_t wins = (value > best) | (value != value);  // NOLINT(misc-redundant-expression)
      best = weft_select(wins, value, best);
      winners = (wins & t) | (~wins & winners);
    }
    for (int64_t i = 0; i < count; i++) {
      y[first + i] = -1;
      if (!stretch->tap_count) continue;
      int64_t at[] = {line->at[0], line->at[1], column};
      int64_t tap = stretch->taps[winners[i]].index;
      y[first + i] = line->image * strides[0] + (first + i) * strides[1];
      for (int a = WEFT_WINDOW_AXES; a--; tap /= axes[a].taps)
        y[first + i] += (weft_axis_start(&axes[a], at[a]) + tap % axes[a].taps * axes[a].dilation) * strides[2 + a];
    }
  }
}

static float divisor_of(const pooling_t *self, const weft_line_t *line, const weft_stretch_t *stretch) {
  int64_t count = stretch->tap_count;
  if (self->kind == WEFT_POOLING_AVERAGE_WITH_PADDING) {
    int64_t at[] = {line->at[0], line->at[1], stretch->first};
    count = 1;
    for (int a = 0; a < WEFT_WINDOW_AXES; a++) {
      const weft_window_axis_t *axis = &self->sliding.window.axes[a];
      count *= weft_axis_taps(axis, at[a], -axis->before, axis->input + axis->after).count;
    }
  }
  return (float)WEFT_MAX(count, 1);
}

static void pool_task(const void *parameters, weft_task_t *task) {
  const pooling_t *self = parameters;
  const weft_sliding_t *sliding = &self->sliding;
  int64_t step = sliding->window.axes[2].stride * sliding->strides[2];
  weft_range_t lines = weft_part(&self->lines, task->index);
  for (int64_t number = lines.first; number < lines.first + lines.count; number++) {
    weft_line_t line = weft_sliding_line(sliding, number);
    for (weft_stretch_t stretch = {.taps = task->scratch}; weft_stretch_next(sliding, &line, &stretch);) {
      float divisor = divisor_of(self, &line, &stretch);
      for (int64_t i = 0; i < stretch.length; i++) {
        const float *x = (const float *)task->operands[0] + i * step;
        int64_t at = (number * sliding->line_length + stretch.first + i) * self->pitch;
        if (self->kind == WEFT_POOLING_INDEX) {
          index_pixel(self, &line, &stretch, stretch.first + i, x, (int64_t *)task->operands[1] + at);
        } else if (self->kind == WEFT_POOLING_MAX) {
          pool_pixel(true, self->channels, &stretch, x, divisor, (float *)task->operands[1] + at);
        } else {
          pool_pixel(false, self->channels, &stretch, x, divisor, (float *)task->operands[1] + at);
        }
      }
    }
  }
}

static void pool_plan(weft_jobs_t *jobs) {
  const weft_ir_node_t *node = jobs->node;
  pooling_t self = {.sliding = weft_sliding_of(node, weft_pool_window(node)),
                    .kind = weft_pool_kind(node),
                    .channels = weft_output_type(node)->dims[1],
                    .pitch = weft_window_pitch(weft_output_layout(node)),
                    .numbering = weft_pool_numbering(node)};
  self.lines = weft_jobs_parts(jobs, self.sliding.line_count);
  weft_jobs_add(jobs, pool_task, &self, sizeof self, self.lines.parts, weft_sliding_tap_bytes(&self.sliding));
}

const weft_lowering_t weft_pool_by_lines = WEFT_CPU_LOWERING("lines", weft_fit_float, pool_plan);
