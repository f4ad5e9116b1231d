// 3x3 convolution by Winograd's F(2x2, 3x3): a tile of 2x2 outputs takes 16 products for each channel instead of 36.
// Its transforms only add, subtract and halve, so it rounds about as a direct sum does, and an input reaches no output
// that the definition does not connect it to. Larger tiles save more, but lose digits. A tile that is not finite is
// summed again by the definition, as the transforms subtract an infinity from itself.
//
// Each panel of filters is packed as [16 places][channels][panel].
#include <float.h>

#include "ops/conv/conv.h"
#include "ops/cpu.h"
#include "ops/product/pack.h"
#include "ops/product/panels_simd.h"
#include "ops/window/taps_cpu.h"

enum { SIDE = 4, PLACES = SIDE * SIDE, TAPS = 9 };

// With fewer channels or filters the transforms cost more than they save. With fewer tiles the larger weights do.
enum { FEWEST_CHANNELS = 16, FEWEST_TILES = 16 };
enum { FEWEST_BLOCK_TILES = 30, MOST_BLOCK_BYTES = 192 << 10 };

typedef struct winograd {
  weft_sliding_t sliding;
  weft_finish_t finish;
  int64_t channels, residual_pitch, output_pitch;
  int64_t tile_rows, tile_columns;  // In an image.
  weft_parts_t tiles, columns;
  int64_t pitch, place_stride, sums_stride;  // Of the transformed inputs, and of the sums, in the scratch.
} winograd_t;

// The first output of a tile.
typedef struct corner {
  int64_t image, row, column;
} corner_t;

static corner_t corner_of(const winograd_t *self, int64_t tile) {
  int64_t row = tile / self->tile_columns;
  return (corner_t){row / self->tile_rows, row % self->tile_rows * 2, tile % self->tile_columns * 2};
}

WEFT_INLINE void advance(const winograd_t *self, corner_t *corner) {
  if ((corner->column += 2) < 2 * self->tile_columns) return;
  corner->column = 0;
  if ((corner->row += 2) < 2 * self->tile_rows) return;
  *corner = (corner_t){corner->image + 1, 0, 0};
}

// What a panel of filters is applied to.
typedef struct source {
  const float *x, *zeros, *panel;
  int64_t panel_pitch;
} source_t;

WEFT_INLINE void find_pixels(const winograd_t *self, const source_t *source, corner_t corner, const float **pixels) {
  const weft_window_axis_t *axes = self->sliding.window.axes;
  WEFT_UNROLL for (int place = 0; place < PLACES; place++) {
    int64_t row = corner.row - axes[1].before + place / SIDE;
    int64_t column = corner.column - axes[2].before + place % SIDE;
    bool is_inside = (uint64_t)row < (uint64_t)axes[1].input && (uint64_t)column < (uint64_t)axes[2].input;
    pixels[place] = is_inside ? source->x + corner.image * self->sliding.image_stride + row * self->sliding.strides[1] +
                                    column * self->sliding.strides[2]
                              : source->zeros;
  }
}

WEFT_INLINE void transform_vector(const float *const *pixels, int64_t channel, int64_t count, float *to,
                                  int64_t stride) {
  weft_vector_t d[SIDE][SIDE];
  WEFT_UNROLL for (int i = 0; i < SIDE; i++) {
    weft_vector_t x[SIDE];
    WEFT_UNROLL for (int j = 0; j < SIDE; j++) x[j] = weft_load_some(pixels[i * SIDE + j] + channel, count);
    d[i][0] = x[0] - x[2], d[i][1] = x[1] + x[2], d[i][2] = x[2] - x[1], d[i][3] = x[1] - x[3];
  }
  WEFT_UNROLL for (int64_t j = 0; j < SIDE; j++) {
    weft_vector_t v[] = {d[0][j] - d[2][j], d[1][j] + d[2][j], d[2][j] - d[1][j], d[1][j] - d[3][j]};
    WEFT_UNROLL for (int64_t i = 0; i < SIDE; i++) weft_store(to + (i * SIDE + j) * stride + channel, v[i]);
  }
}

static void transform_inputs(const winograd_t *self, const source_t *source, weft_range_t tiles, float *to) {
  corner_t corner = corner_of(self, tiles.first);
  for (int64_t tile = 0; tile < tiles.count; tile++, to += self->pitch, advance(self, &corner)) {
    const float *pixels[PLACES];
    find_pixels(self, source, corner, pixels);
    int64_t c = 0;
    for (; c + WEFT_LANES <= self->channels; c += WEFT_LANES)
      transform_vector(pixels, c, WEFT_LANES, to, self->place_stride);
    if (c < self->channels) transform_vector(pixels, c, self->channels - c, to, self->place_stride);
  }
}

// Undoes pack_task(). A tap of zero comes back as zero, since that decides between NaN and an infinity.
WEFT_INLINE void unpack_taps(const float *packed, int64_t stride, weft_vector_t g[3][3]) {
  weft_vector_t h[3][SIDE];
  weft_vector_t largest = {0};
  WEFT_UNROLL for (int64_t j = 0; j < SIDE; j++) {
    weft_vector_t u[SIDE];
    WEFT_UNROLL for (int64_t i = 0; i < SIDE; i++) {
      u[i] = weft_load(packed + (i * SIDE + j) * stride);
      largest = weft_larger(largest, weft_larger(u[i], -u[i]));
    }
    h[0][j] = u[0], h[1][j] = u[1] - u[2], h[2][j] = u[3];
  }
  WEFT_UNROLL for (int i = 0; i < 3; i++) g[i][0] = h[i][0], g[i][1] = h[i][1] - h[i][2], g[i][2] = h[i][3];
  weft_vector_t rounding = 4 * FLT_EPSILON * largest;
  g[1][1] = weft_select((g[1][1] < rounding) & (g[1][1] > -rounding), (weft_vector_t){0}, g[1][1]);
}

static __attribute__((noinline)) void sum_by_definition(const winograd_t *self, const source_t *source, corner_t corner,
                                                        int64_t column, weft_vector_t y[4]) {
  const float *pixels[PLACES];
  find_pixels(self, source, corner, pixels);
  for (int64_t channel = 0; channel < self->channels; channel++) {
    weft_vector_t g[3][3];
    unpack_taps(source->panel + channel * source->panel_pitch + column, self->channels * source->panel_pitch, g);
    WEFT_UNROLL for (int tap = 0; tap < TAPS; tap++) {
      WEFT_UNROLL for (int i = 0; i < 4; i++) {
        y[i] += g[tap / 3][tap % 3] * pixels[(i / 2 + tap / 3) * SIDE + i % 2 + tap % 3][channel];
      }
    }
  }
}

// `to` starts at pixel 0 and the panel's first column.
static void transform_sums(const winograd_t *self, const source_t *source, const float *sums, weft_range_t tiles,
                           int64_t columns, weft_destination_t to) {
  int64_t height = self->sliding.window.axes[1].output;
  int64_t width = self->sliding.window.axes[2].output;
  int64_t stride = self->sums_stride;
  weft_finish_t finish = self->finish;
  corner_t corner = corner_of(self, tiles.first);
  for (int64_t tile = 0; tile < tiles.count; tile++, sums += WEFT_PANEL, advance(self, &corner)) {
    int64_t first = (corner.image * height + corner.row) * width + corner.column;
    for (int64_t c = 0; c < columns; c += WEFT_LANES) {
      weft_vector_t bias = to.bias ? weft_load_some(to.bias + c, columns - c) : (weft_vector_t){0};
      weft_vector_t s[2][SIDE];
      WEFT_UNROLL for (int64_t j = 0; j < SIDE; j++) {
        weft_vector_t m[SIDE];
        WEFT_UNROLL for (int64_t i = 0; i < SIDE; i++) m[i] = weft_load(sums + (i * SIDE + j) * stride + c);
        s[0][j] = m[0] + m[1] + m[2], s[1][j] = m[1] - m[2] - m[3];
      }
      weft_vector_t y[] = {s[0][0] + s[0][1] + s[0][2], s[0][1] - s[0][2] - s[0][3], s[1][0] + s[1][1] + s[1][2],
                           s[1][1] - s[1][2] - s[1][3]};
      if (__builtin_expect(!isfinite(weft_lane_sum(y[0] + y[1] + (y[2] + y[3]))), false)) {
        weft_vector_t direct[4] = {0};
        sum_by_definition(self, source, corner, c, direct);
        WEFT_UNROLL for (int i = 0; i < 4; i++) y[i] = weft_select(y[i] * 0 == 0, y[i], direct[i]);
      }
      WEFT_UNROLL for (int i = 0; i < 4; i++) {
        if (corner.row + i / 2 == height || corner.column + i % 2 == width) continue;
        int64_t pixel = first + i / 2 * width + i % 2;
        weft_finish_vector(&finish, y[i] + bias, weft_any_rows_from(to.residual, pixel, c).data,
                           to.output.data + pixel * to.output.pitch + c, columns - c);
      }
    }
  }
}

static void finish_tiles_late(const winograd_t *self, weft_range_t tiles, int64_t columns,
                              const weft_destination_t *to) {
  int64_t height = self->sliding.window.axes[1].output;
  int64_t width = self->sliding.window.axes[2].output;
  for (int64_t done = 0, count; done < tiles.count; done += count) {
    corner_t corner = corner_of(self, tiles.first + done);
    count = WEFT_MIN(tiles.count - done, self->tile_columns - corner.column / 2);
    for (int64_t row = corner.row; row < WEFT_MIN(corner.row + 2, height); row++) {
      weft_destination_t run =
          weft_destination_from(&self->finish, to, (corner.image * height + row) * width + corner.column, 0);
      weft_finish_late(&self->finish, run.output, &run, WEFT_MIN(2 * count, width - corner.column), columns);
    }
  }
}

static void winograd_task(const void *parameters, weft_task_t *task) {
  const winograd_t *self = parameters;
  int64_t block = task->index / self->columns.parts;
  weft_range_t tiles = weft_part(&self->tiles, block);
  weft_range_t columns = weft_part(&self->columns, task->index % self->columns.parts);
  float *inputs = task->scratch;
  float *sums = inputs + PLACES * self->place_stride;
  float *zeros = sums + PLACES * self->sums_stride;
  source_t source = {.x = task->operands[0], .zeros = zeros};
  if (task->held != block) {
    memset(zeros, 0, self->channels * sizeof *zeros);
    transform_inputs(self, &source, tiles, inputs);
  }
  task->held = block;
  weft_destination_t to = weft_destination_of(&self->finish, task, self->residual_pitch, self->output_pitch);
  const float *panel = (const float *)task->operands[1] + columns.first * PLACES * self->channels;
  for (int64_t column = columns.first, end = column + columns.count; column < end; column += WEFT_PANEL) {
    weft_panel_product_t product = {
        .rows = tiles.count, .depth = self->channels, .columns = weft_panel_pitch(end - column)};
    source.panel = panel;
    source.panel_pitch = product.columns;
    for (int64_t place = 0; place < PLACES; place++) {
      product.a = (weft_rows_t){inputs + place * self->place_stride, self->pitch};
      product.output = (weft_rows_t){sums + place * self->sums_stride, WEFT_PANEL};
      product.panel = panel;
      product.ahead = panel += product.columns * self->channels;
      weft_multiply_panel(&product);
    }
    transform_sums(self, &source, sums, tiles, WEFT_MIN(end - column, WEFT_PANEL),
                   weft_destination_from(&self->finish, &to, 0, column));
  }
  to = weft_destination_from(&self->finish, &to, 0, columns.first);
  if (self->finish.is_late) finish_tiles_late(self, tiles, columns.count, &to);
}

// A whole number of cache lines, and odd, so that the places do not compete for the same sets of the cache.
static int64_t staggered(int64_t count) {
  enum { LINE = WEFT_CACHE_LINE / sizeof(float) };
  return (weft_divide_up(count, LINE) | 1) * LINE;
}

static void winograd_plan(weft_jobs_t *jobs) {
  const weft_ir_node_t *node = jobs->node;
  const weft_type_t *y = weft_output_type(node);
  winograd_t self = {.sliding = weft_sliding_of(node, weft_conv_window(node)),
                     .finish = weft_finish_plan(jobs),
                     .channels = node->inputs[0]->type.dims[1],
                     .residual_pitch = weft_window_pitch(weft_residual_layout(node)),
                     .output_pitch = weft_window_pitch(weft_output_layout(node)),
                     .tile_rows = weft_divide_up(y->dims[2], 2),
                     .tile_columns = weft_divide_up(y->dims[3], 2)};
  self.pitch = weft_round_up(self.channels, WEFT_LANES);
  int64_t tiles = y->dims[0] * self.tile_rows * self.tile_columns;
  int64_t parts = WEFT_MAX(
      tiles / WEFT_MAX(MOST_BLOCK_BYTES / (int64_t)sizeof(float) / PLACES / self.pitch, FEWEST_BLOCK_TILES), 1);
  self.tiles = weft_parts(tiles, WEFT_TILE_ROWS, parts);
  self.columns = weft_parts(y->dims[1], WEFT_PANEL, weft_divide_up(2 * weft_jobs_wanted_tasks(jobs) - 1, parts));
  self.place_stride = staggered(weft_largest_part(&self.tiles) * self.pitch);
  self.sums_stride = staggered(weft_largest_part(&self.tiles) * WEFT_PANEL);
  weft_jobs_add(jobs, winograd_task, &self, sizeof self, self.tiles.parts * self.columns.parts,
                (PLACES * (self.place_stride + self.sums_stride) + self.pitch) * sizeof(float));
}

static weft_fit_t winograd_fit(const weft_ir_node_t *node, const weft_target_t *target) {
  (void)target;
  return weft_packed_form(node) == &weft_op_pack_winograd ? WEFT_FIT_CANDIDATE : WEFT_FIT_NONE;
}

const weft_lowering_t weft_conv_by_winograd = WEFT_CPU_LOWERING("winograd", winograd_fit, winograd_plan);

weft_ir_value_t *weft_conv_winograd_pack(weft_graph_t *graph, const weft_ir_node_t *node) {
  const weft_type_t *w = &node->inputs[1]->type;
  if (w->rank != 4 || weft_attribute_int(node->attributes, "group", 1) != 1 ||
      WEFT_MIN(w->dims[0], w->dims[1]) < FEWEST_CHANNELS)
    return NULL;
  weft_window_t window = weft_conv_window(node);
  int64_t tiles = node->inputs[0]->type.dims[0];
  for (const weft_window_axis_t *axis = &window.axes[1]; axis <= &window.axes[2]; axis++) {
    if (axis->taps != 3 || axis->stride != 1 || axis->dilation != 1) return NULL;
    tiles *= weft_divide_up(axis->output, 2);
  }
  if (tiles < FEWEST_TILES) return NULL;
  return weft_build_packed(graph, &weft_op_pack_winograd, node->inputs[1],
                           weft_packed_count(PLACES * w->dims[1], w->dims[0]), w, 0);
}

// A task is a panel. The scratch takes its filters as [channels][taps][panel].
static void pack_task(const void *parameters, weft_task_t *task) {
  const weft_type_t *w = parameters;
  int64_t channels = w->dims[1];
  int64_t first = task->index * WEFT_PANEL;
  int64_t pitch = weft_panel_pitch(w->dims[0] - first);
  const float *filters = task->scratch;
  weft_pack_panels(task->scratch, (const float *)task->operands[0] + first * channels * TAPS,
                   (weft_block_strides_t){1, channels * TAPS}, channels * TAPS,
                   WEFT_MIN(w->dims[0] - first, WEFT_PANEL));
  float *to = (float *)task->operands[1] + first * PLACES * channels;
  for (int64_t at = 0; at < channels * pitch; at += WEFT_LANES) {
    const float *taps = filters + at / pitch * TAPS * pitch + at % pitch;
    weft_vector_t h[3][SIDE];
    WEFT_UNROLL for (int64_t i = 0; i < 3; i++) {
      weft_vector_t g[] = {weft_load(taps + 3 * i * pitch), weft_load(taps + (3 * i + 1) * pitch),
                           weft_load(taps + (3 * i + 2) * pitch)};
      h[i][0] = g[0], h[i][1] = (g[0] + g[2] + g[1]) / 2, h[i][2] = (g[0] + g[2] - g[1]) / 2, h[i][3] = g[2];
    }
    WEFT_UNROLL for (int64_t j = 0; j < SIDE; j++) {
      weft_vector_t u[] = {h[0][j], (h[0][j] + h[2][j] + h[1][j]) / 2, (h[0][j] + h[2][j] - h[1][j]) / 2, h[2][j]};
      WEFT_UNROLL for (int64_t i = 0; i < SIDE; i++) weft_store(to + (i * SIDE + j) * channels * pitch + at, u[i]);
    }
  }
}

static void pack_plan(weft_jobs_t *jobs) {
  const weft_type_t *w = &jobs->node->inputs[0]->type;
  weft_jobs_add(jobs, pack_task, w, sizeof *w, weft_divide_up(w->dims[0], WEFT_PANEL),
                w->dims[1] * TAPS * WEFT_PANEL * sizeof(float));
}

const weft_lowering_t weft_pack_by_winograd = WEFT_CPU_LOWERING("winograd", NULL, pack_plan);
