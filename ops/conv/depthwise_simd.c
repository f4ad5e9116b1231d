// Depthwise convolution on the CPU: a tile of pixels by channels stays in registers while the taps pass.
#include "ops/conv/conv.h"
#include "ops/cpu.h"
#include "ops/product/panels_simd.h"
#include "ops/window/taps_cpu.h"

typedef struct depthwise {
  weft_sliding_t sliding;
  weft_finish_t finish;
  int64_t channels, step, residual_pitch, output_pitch;  // `step` is from one output's input to the next's.
  weft_parts_t lines;
} depthwise_t;

typedef struct pixels {
  const float *x, *weights;
  const weft_stretch_t *stretch;
  weft_destination_t to;
} pixels_t;

// `count` is how many lanes of each vector there are.
WEFT_INLINE void convolve_tile(int rows, int vectors, int64_t count, const depthwise_t *self, const pixels_t *pixels,
                               int64_t channel) {
  weft_vector_t sums[WEFT_TILE_ROWS][WEFT_TILE_VECTORS];
  const weft_destination_t *to = &pixels->to;
  WEFT_UNROLL for (int64_t v = 0; v < vectors; v++) {
    weft_vector_t bias = to->bias ? weft_load_some(to->bias + channel + v * WEFT_LANES, count) : (weft_vector_t){0};
    WEFT_UNROLL for (int r = 0; r < rows; r++) sums[r][v] = bias;
  }
  const weft_tap_t *end = pixels->stretch->taps + pixels->stretch->tap_count;
  for (const weft_tap_t *tap = pixels->stretch->taps; tap < end; tap++) {
    const float *x = pixels->x + tap->offset + channel;
    WEFT_UNROLL for (int64_t v = 0; v < vectors; v++) {
      weft_vector_t weight =
          weft_load_some(pixels->weights + tap->index * self->channels + channel + v * WEFT_LANES, count);
      WEFT_UNROLL for (int r = 0; r < rows; r++) sums[r][v] +=
          weight * weft_load_some(x + r * self->step + v * WEFT_LANES, count);
    }
  }
  weft_finish_t finish = {.clamps = self->finish.clamps,
                          .low = self->finish.low,
                          .high = self->finish.high,
                          .adds_residual_late = self->finish.adds_residual_late};
  weft_rows_t residual = to->residual;
  weft_rows_t output = to->output;
  WEFT_UNROLL for (int r = 0; r < rows; r++) {
    WEFT_UNROLL for (int64_t v = 0; v < vectors; v++) {
      int64_t column = channel + v * WEFT_LANES;
      weft_finish_vector(&finish, sums[r][v], weft_any_rows_from(residual, r, column).data,
                         output.data + r * output.pitch + column, count);
    }
  }
}

WEFT_INLINE void convolve_pixels(int rows, const depthwise_t *self, const pixels_t *pixels) {
  int64_t c = 0;
  for (; c + WEFT_PANEL <= self->channels; c += WEFT_PANEL)
    convolve_tile(rows, WEFT_TILE_VECTORS, WEFT_LANES, self, pixels, c);
  for (; c < self->channels; c += WEFT_LANES) convolve_tile(rows, 1, self->channels - c, self, pixels, c);
}

static void convolve_stretch(const depthwise_t *self, pixels_t pixels) {
  for (int64_t left = pixels.stretch->length, rows; left; left -= rows) {
    rows = WEFT_MIN(left, WEFT_TILE_ROWS);
    switch (rows) {
      case 1: convolve_pixels(1, self, &pixels); break;
      case 2: convolve_pixels(2, self, &pixels); break;
      case 3: convolve_pixels(3, self, &pixels); break;
      case 4: convolve_pixels(4, self, &pixels); break;
      case 5: convolve_pixels(5, self, &pixels); break;
      default: convolve_pixels(WEFT_TILE_ROWS, self, &pixels);
    }
    pixels.x += rows * self->step;
    pixels.to = weft_destination_from(&self->finish, &pixels.to, rows, 0);
  }
}

static void depthwise_task(const void *parameters, weft_task_t *task) {
  const depthwise_t *self = parameters;
  const weft_finish_t *finish = &self->finish;
  int64_t length = self->sliding.line_length;
  weft_destination_t whole = weft_destination_of(finish, task, self->residual_pitch, self->output_pitch);
  weft_range_t lines = weft_part(&self->lines, task->index);
  for (int64_t number = lines.first; number < lines.first + lines.count; number++) {
    weft_line_t line = weft_sliding_line(&self->sliding, number);
    weft_destination_t to = weft_destination_from(finish, &whole, number * length, 0);
    for (weft_stretch_t stretch = {.taps = task->scratch}; weft_stretch_next(&self->sliding, &line, &stretch);)
      convolve_stretch(self, (pixels_t){task->operands[0], task->operands[1], &stretch,
                                        weft_destination_from(finish, &to, stretch.first, 0)});
    if (finish->is_late) weft_finish_late(finish, to.output, &to, length, self->channels);
  }
}

static void depthwise_plan(weft_jobs_t *jobs) {
  const weft_ir_node_t *node = jobs->node;
  depthwise_t self = {.sliding = weft_sliding_of(node, weft_conv_window(node)),
                      .finish = weft_finish_plan(jobs),
                      .channels = weft_output_type(node)->dims[1],
                      .residual_pitch = weft_window_pitch(weft_residual_layout(node)),
                      .output_pitch = weft_window_pitch(weft_output_layout(node))};
  self.step = self.sliding.window.axes[2].stride * self.sliding.strides[2];
  self.lines = weft_jobs_parts(jobs, self.sliding.line_count);
  weft_jobs_add(jobs, depthwise_task, &self, sizeof self, self.lines.parts, weft_sliding_tap_bytes(&self.sliding));
}

bool weft_conv_is_depthwise(const weft_ir_node_t *node) {
  const weft_type_t *w = &node->inputs[1]->type;
  return w->dims[1] == 1 && w->dims[0] > 1 && w->dims[0] == node->inputs[0]->type.dims[1];
}

static weft_fit_t depthwise_fit(const weft_ir_node_t *node, const weft_target_t *target) {
  return weft_conv_is_depthwise(node) ? weft_fit_float(node, target) : WEFT_FIT_NONE;
}

const weft_lowering_t weft_conv_by_channels = WEFT_CPU_LOWERING("depthwise", depthwise_fit, depthwise_plan);
