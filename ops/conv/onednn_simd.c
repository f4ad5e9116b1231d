// Convolutions and products through oneDNN. A product is a pointwise convolution of a column of pixels, which oneDNN
// runs faster than its own matmul. A task is a band of the output, and the epilogue after the bias is weft's.
#include "ops/conv/onednn.h"

#include "ops/conv/conv.h"
#include "ops/cpu.h"
#include "ops/epilogue/finish_simd.h"
#include "ops/product/pack.h"

static weft_onednn_shape_t shape_of(const weft_ir_node_t *node) {
  const weft_type_t *x = &node->inputs[0]->type;
  const weft_type_t *w = &node->inputs[1]->type;
  weft_onednn_shape_t shape = {.images = 1, .groups = 1, .has_bias = weft_input(node, WEFT_INPUT_BIAS)};
  if (node->op == &weft_op_conv) {
    shape.images = x->dims[0];
    shape.groups = weft_attribute_int(node->attributes, "group", 1);
    shape.channels = w->dims[1];
    shape.filters = w->dims[0] / shape.groups;
    shape.window = weft_conv_window(node);
    return shape;
  }
  shape.channels = weft_dim_from_end(w, 2);
  shape.filters = weft_dim_from_end(w, 1);
  for (int a = 0; a < WEFT_WINDOW_AXES; a++) shape.window.axes[a] = (weft_window_axis_t){1, 1, 1, 1, 1, 0, 0};
  shape.window.axes[2].input = shape.window.axes[2].output = weft_shape_product(x, 0, x->rank - 1);
  return shape;
}

// Packing

weft_ir_value_t *weft_onednn_pack(weft_graph_t *graph, const weft_ir_node_t *node) {
  weft_ir_value_t *w = node->inputs[1];
  const weft_type_t *type = &w->type;
  weft_onednn_shape_t shape = shape_of(node);
  const weft_window_axis_t *axes = shape.window.axes;
  weft_type_t filters =
      WEFT_TYPE(WEFT_F32, shape.groups, shape.filters, shape.channels, axes[0].taps, axes[1].taps, axes[2].taps);
  weft_onednn_layout_t layout;
  if (weft_type_count(type) != weft_type_count(&filters) || !weft_type_count(&node->inputs[0]->type) ||
      !weft_onednn_choose_layout(&shape, &layout))
    return NULL;
  if (node->op != &weft_op_conv) w = weft_build_swap_axes(graph, w, type->rank - 2, type->rank - 1);
  weft_ir_value_t *elements =
      WEFT_BUILD_OP(graph, &weft_op_pack_onednn,
                    WEFT_ATTRIBUTES(WEFT_INT("count", layout.count),
                                    WEFT_INTS("layout", (const int64_t *)&layout, sizeof layout / sizeof(int64_t))),
                    weft_build_reshape(graph, w, &filters));
  return weft_build_packed_view(graph, elements, type, 0);
}

static const weft_onednn_layout_t *layout_of(const weft_ir_node_t *packing) {
  return (const weft_onednn_layout_t *)weft_attributes_find(packing->attributes, "layout")->as.integers;
}

typedef struct packing {
  int64_t count;
  int32_t rank;
  struct {
    int64_t size, stride;
    int64_t *places;  // What each index adds to an element's place.
  } axes[WEFT_ONEDNN_AXES];
} packing_t;

static int64_t place_of(const weft_onednn_layout_t *layout, int axis, int64_t index) {
  int64_t place = 0;
  for (int64_t b = 0, step = 1; b < WEFT_ONEDNN_BLOCKS && layout->blocks[b].size; step *= layout->blocks[b++].size) {
    if (layout->blocks[b].axis != axis) continue;
    place += index % layout->blocks[b].size * step;
    index /= layout->blocks[b].size;
  }
  return place + index * layout->strides[axis];
}

static void scatter(const packing_t *self, int32_t axis, const float *from, float *to) {
  for (int64_t i = 0; i < self->axes[axis].size; i++, from += self->axes[axis].stride) {
    if (axis + 1 >= WEFT_MIN(self->rank, WEFT_ONEDNN_AXES)) {
      to[self->axes[axis].places[i]] = *from;
    } else {
      scatter(self, axis + 1, from, to + self->axes[axis].places[i]);
    }
  }
}

static void pack_task(const void *parameters, weft_task_t *task) {
  const packing_t *self = parameters;
  memset(task->operands[1], 0, self->count * sizeof(float));
  scatter(self, 0, task->operands[0], task->operands[1]);
}

static void pack_plan(weft_jobs_t *jobs) {
  const weft_layout_t *source = weft_operand_layout(jobs->node, 0);
  const weft_onednn_layout_t *layout = layout_of(jobs->node);
  packing_t self = {.count = layout->count};
  for (int axis = 0; axis < WEFT_ONEDNN_AXES; axis++) {
    int64_t size = source->type.dims[axis];
    if (size == 1 && axis) continue;
    int64_t *places = WEFT_NEW(jobs->pool, int64_t, size);
    for (int64_t i = 0; places && i < size; i++) places[i] = place_of(layout, axis, i);
    self.axes[self.rank].size = size;
    self.axes[self.rank].stride = source->strides[axis];
    self.axes[self.rank++].places = places;
  }
  weft_jobs_add(jobs, pack_task, &self, sizeof self, 1, 0);
}

const weft_lowering_t weft_pack_by_onednn = WEFT_CPU_LOWERING("onednn", NULL, pack_plan);

// Running

typedef struct band {
  weft_onednn_shape_t shape;
  int64_t first_input, first_output, pixels;
  const weft_onednn_conv_t *conv;
} band_t;

typedef struct calling {
  weft_finish_t finish;
  band_t *bands;
  size_t sums_bytes;  // 0 if the sums go straight to the output.
} calling_t;

static void band_task(const void *parameters, weft_task_t *task) {
  const calling_t *self = parameters;
  const weft_finish_t *finish = &self->finish;
  const band_t *band = &self->bands[task->index];
  int64_t columns = band->shape.groups * band->shape.filters;
  weft_destination_t to = weft_destination_of(finish, task, columns, columns >> finish->is_gated);
  to = weft_destination_from(finish, &to, band->first_output, 0);
  float *sums = self->sums_bytes ? task->scratch : to.output.data;
  const float *x = (const float *)task->operands[0] + band->first_input * band->shape.groups * band->shape.channels;
  if (!weft_onednn_run(band->conv, x, task->operands[1], to.bias, sums, (char *)task->scratch + self->sums_bytes)) {
    task->has_failed = true;
    return;
  }
  int64_t count = finish->clamps || to.residual.data ? band->pixels * columns : 0;
  for (int64_t i = 0; i < count; i += WEFT_LANES) {
    weft_finish_vector(finish, weft_load_some(sums + i, count - i), weft_any_rows_from(to.residual, 0, i).data,
                       (finish->is_late ? sums : to.output.data) + i, count - i);
  }
  if (finish->is_late) weft_finish_late(finish, (weft_rows_t){sums, columns}, &to, band->pixels, columns);
}

// The images are divided, or those of a single one along its outermost axis. False if the band would be empty.
static bool cut_band(const weft_onednn_shape_t *whole, int64_t part, int64_t parts, band_t *out_band) {
  *out_band = (band_t){.shape = *whole};
  weft_window_axis_t *axis = out_band->shape.window.axes;
  const weft_window_axis_t *last = axis + WEFT_WINDOW_AXES - 1;
  int64_t inputs = axis[0].input * axis[1].input * axis[2].input;
  int64_t outputs = weft_window_positions(&whole->window);
  while (axis < last && axis->input == 1 && axis->output == 1) axis++;
  bool cuts_images = whole->images > 1 || parts == 1;
  weft_range_t range = weft_part(&(weft_parts_t){cuts_images ? whole->images : axis->output, 1, parts}, part);
  int64_t first_input = range.first;
  if (cuts_images) {
    out_band->shape.images = range.count;
  } else {
    inputs /= axis->input, outputs /= axis->output;
    int64_t start = range.first * axis->stride - axis->before;
    int64_t end = start + (range.count - 1) * axis->stride + (axis->taps - 1) * axis->dilation + 1;
    first_input = WEFT_MAX(start, 0);
    axis->before = first_input - start;
    axis->after = WEFT_MAX(end - axis->input, 0);
    axis->input = end - axis->after - first_input;
    axis->output = range.count;
  }
  out_band->first_input = first_input * inputs;
  out_band->first_output = range.first * outputs;
  out_band->pixels = range.count * outputs;
  return range.count > 0 && axis->input > 0;
}

// Every band must want the filters as the whole did.
static bool cut_bands(const weft_ir_node_t *node, int64_t parts, band_t *bands) {
  weft_onednn_shape_t whole = shape_of(node);
  const weft_onednn_layout_t *packed = layout_of(node->inputs[1]->producer->inputs[0]->producer);
  for (int64_t i = 0; i < parts; i++) {
    weft_onednn_layout_t layout;
    if (!cut_band(&whole, i, parts, &bands[i]) || !weft_onednn_choose_layout(&bands[i].shape, &layout) ||
        memcmp(&layout, packed, sizeof layout) != 0)
      return false;
  }
  return true;
}

static void bands_plan(weft_jobs_t *jobs) {
  calling_t self = {weft_finish_plan(jobs), WEFT_NEW(jobs->pool, band_t, jobs->threads), 0};
  int64_t parts = self.bands ? jobs->threads : 0;
  while (parts && !cut_bands(jobs->node, parts, self.bands)) parts /= 2;
  size_t scratch_bytes = 0;
  for (band_t *band = self.bands; parts && band < self.bands + parts; band++) {
    size_t bytes = 0;
    if (!(band->conv = weft_onednn_create(jobs->pool, &band->shape, &bytes))) parts = 0;
    scratch_bytes = WEFT_MAX(scratch_bytes, bytes);
    if (self.finish.is_gated || self.finish.residual >= 0) {
      bytes = band->pixels * band->shape.groups * band->shape.filters * sizeof(float);
      self.sums_bytes = WEFT_MAX(self.sums_bytes, weft_align(bytes, WEFT_CACHE_LINE));
    }
  }
  if (!parts && !jobs->pool->failed) {
    weft_set_error("oneDNN could not prepare %s", weft_node_label(jobs->node).text);
    jobs->pool->failed = true;
  }
  weft_jobs_add(jobs, band_task, &self, sizeof self, parts, self.sums_bytes + scratch_bytes);
}

static weft_fit_t bands_fit(const weft_ir_node_t *node, const weft_target_t *target) {
  (void)target;
  return weft_packed_form(node) == &weft_op_pack_onednn ? WEFT_FIT_CANDIDATE : WEFT_FIT_NONE;
}

const weft_lowering_t weft_conv_by_onednn = {.library = "onednn",
                                             .kind = WEFT_LOWERING_LIBRARY,
                                             .fit = bands_fit,
                                             .implementation = &(const weft_cpu_lowering_t){bands_plan}};
