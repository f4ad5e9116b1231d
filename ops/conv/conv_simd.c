// Convolution on the CPU as a product for each group, of patches [taps, channels] with packed filters. A pointwise one
// reads its pixels where they lie. Any other gathers a block of patches at a time.
#include "ops/conv/conv.h"
#include "ops/cpu.h"
#include "ops/product/pack.h"
#include "ops/product/panels_simd.h"
#include "ops/window/taps_cpu.h"

typedef struct convolving {
  weft_sliding_t sliding;
  weft_blocking_t blocking;
  int64_t groups, channels, filters;  // The last two in one group.
  int64_t input_pitch, residual_pitch, output_pitch;
  int64_t patch_pitch;  // 0 if nothing is gathered.
} convolving_t;

// A copy ends with a whole vector. Its spare lanes are zeros, which suit padding and which a later tap overwrites.
WEFT_INLINE void copy_run(float *to, const float *from, int64_t count) {
  for (int64_t i = 0; i < count; i += WEFT_LANES) weft_store(to + i, weft_load_some(from + i, count - i));
}

static void gather_line(const convolving_t *self, const float *x, int64_t number, weft_range_t columns, float *patch,
                        weft_tap_t *room) {
  const weft_sliding_t *sliding = &self->sliding;
  const weft_window_axis_t *last = &sliding->window.axes[2];
  int64_t depth = self->blocking.depths.items;
  int64_t channels = self->channels;
  int64_t step = last->stride * sliding->strides[2];
  int64_t end = columns.first + columns.count;
  weft_line_t line = weft_sliding_line(sliding, number);
  for (weft_stretch_t stretch = {.first = columns.first, .taps = room};
       weft_stretch_next(sliding, &line, &stretch) && stretch.first < end;) {
    // Taps that are neighbours in the input are copied together.
    bool joins = last->dilation * sliding->strides[2] == channels;
    int64_t joined = joins ? WEFT_MAX(weft_axis_taps(last, stretch.first, 0, last->input).count, 1) : 1;
    for (int64_t i = 0; i < WEFT_MIN(stretch.length, end - stretch.first); i++, patch += self->patch_pitch) {
      if (stretch.tap_count * channels < depth) memset(patch, 0, depth * sizeof *patch);
      for (const weft_tap_t *tap = room; tap < room + stretch.tap_count; tap += joined)
        copy_run(patch + tap->index * channels, x + tap->offset + i * step, joined * channels);
    }
  }
}

static void gather_patches(const convolving_t *self, const float *x, weft_range_t pixels, float *patches,
                           weft_tap_t *room) {
  int64_t length = self->sliding.line_length;
  for (int64_t done = 0, count; done < pixels.count; done += count) {
    int64_t column = (pixels.first + done) % length;
    count = WEFT_MIN(length - column, pixels.count - done);
    gather_line(self, x, (pixels.first + done) / length, (weft_range_t){column, count},
                patches + done * self->patch_pitch, room);
  }
}

// The input holds the patches already, overlapping, if the pixels' taps are all inside it and are neighbours there.
// Otherwise the rows have no data.
static weft_rows_t patches_in_place(const convolving_t *self, float *x, weft_range_t pixels, weft_tap_t *room) {
  const weft_sliding_t *sliding = &self->sliding;
  const weft_window_axis_t *last = &sliding->window.axes[2];
  if (last->taps * self->channels != self->blocking.depths.items ||
      last->dilation * sliding->strides[2] != self->channels)
    return (weft_rows_t){0};
  weft_line_t line = weft_sliding_line(sliding, pixels.first / sliding->line_length);
  weft_stretch_t stretch = {.first = pixels.first % sliding->line_length, .taps = room};
  bool are_inside =
      weft_stretch_next(sliding, &line, &stretch) && stretch.tap_count == last->taps && stretch.length >= pixels.count;
  return are_inside ? (weft_rows_t){x + room->offset, last->stride * sliding->strides[2]} : (weft_rows_t){0};
}

static size_t patch_bytes(const convolving_t *self) {
  return weft_largest_part(&self->blocking.rows) * self->patch_pitch * sizeof(float);
}

static void conv_task(const void *parameters, weft_task_t *task) {
  const convolving_t *self = parameters;
  const weft_blocking_t *blocking = &self->blocking;
  int64_t block = task->index / blocking->columns.parts;
  int64_t group = block % self->groups;
  weft_range_t pixels = weft_part(&blocking->rows, block / self->groups);
  weft_rows_t a = {(float *)task->operands[0] + group * self->channels, self->input_pitch};
  if (self->patch_pitch) {
    char *patches = (char *)task->scratch + blocking->scratch_bytes;
    weft_tap_t *room = (weft_tap_t *)(patches + patch_bytes(self));
    weft_rows_t in_place = patches_in_place(self, a.data, pixels, room);
    if (!in_place.data && task->held != block) gather_patches(self, a.data, pixels, (float *)patches, room);
    task->held = block;
    a = in_place.data ? in_place : (weft_rows_t){(float *)patches, self->patch_pitch};
  } else {
    a = weft_rows_from(a, pixels.first, 0);
  }
  weft_destination_t to = weft_destination_of(&blocking->finish, task, self->residual_pitch, self->output_pitch);
  to = weft_destination_from(&blocking->finish, &to, pixels.first, group * self->filters);
  weft_multiply_block(
      blocking, a, pixels.count,
      (const float *)task->operands[1] + group * weft_packed_count(blocking->depths.items, self->filters),
      weft_part(&blocking->columns, task->index % blocking->columns.parts), &to, task->scratch);
}

static bool is_pointwise(const weft_window_t *window) {
  for (const weft_window_axis_t *axis = window->axes; axis < window->axes + WEFT_WINDOW_AXES; axis++) {
    if (axis->taps > 1 || axis->before || axis->output != axis->input || (axis->stride > 1 && axis->output > 1))
      return false;
  }
  return true;
}

static void conv_plan(weft_jobs_t *jobs) {
  const weft_ir_node_t *node = jobs->node;
  const weft_type_t *w = &node->inputs[1]->type;
  convolving_t self = {.sliding = weft_sliding_of(node, weft_conv_window(node)),
                       .groups = weft_attribute_int(node->attributes, "group", 1),
                       .channels = w->dims[1],
                       .input_pitch = weft_window_pitch(weft_operand_layout(node, 0)),
                       .residual_pitch = weft_window_pitch(weft_residual_layout(node)),
                       .output_pitch = weft_window_pitch(weft_output_layout(node))};
  self.filters = w->dims[0] / self.groups;
  int64_t depth = weft_shape_product(w, 1, w->rank);
  if (!is_pointwise(&self.sliding.window)) self.patch_pitch = weft_round_up(depth, WEFT_LANES) + WEFT_LANES;
  self.blocking = weft_blocking_plan(jobs, self.groups, self.sliding.line_count * self.sliding.line_length,
                                     self.filters, depth, self.patch_pitch);
  weft_jobs_add(jobs, conv_task, &self, sizeof self,
                self.groups * self.blocking.rows.parts * self.blocking.columns.parts,
                self.blocking.scratch_bytes + patch_bytes(&self) + weft_sliding_tap_bytes(&self.sliding));
}

const weft_lowering_t weft_conv_by_panels = WEFT_CPU_LOWERING("panels", weft_fit_panels, conv_plan);

weft_ir_value_t *weft_conv_cpu_pack(weft_graph_t *graph, const weft_ir_node_t *node,
                                    const weft_engine_options_t *options) {
  weft_ir_value_t *w = node->inputs[1];
  const weft_type_t *type = &w->type;
  if (type->dtype != WEFT_F32 || !weft_type_count(type)) return NULL;
  int64_t groups = weft_attribute_int(node->attributes, "group", 1);
  int64_t filters = type->dims[0] / groups;
  // Narrow groups leave most of a panel empty, and are the one kind of node on which oneDNN measures faster.
  bool has_narrow_groups = groups > 1 && filters <= WEFT_PANEL / 2 && type->dims[1] > 1;
  bool wants_library = has_narrow_groups || options->kernels == WEFT_KERNELS_LIBRARY;
  weft_ir_value_t *packed = wants_library ? weft_onednn_pack(graph, node) : NULL;
  if (!packed && !options->unoptimized) packed = weft_conv_winograd_pack(graph, node);
  if (packed || weft_conv_is_depthwise(node)) return packed;
  int64_t depth = weft_shape_product(type, 1, type->rank);
  if (depth > type->dims[1]) {
    weft_type_t by_taps = WEFT_TYPE(WEFT_F32, type->dims[0], type->dims[1], depth / type->dims[1]);
    w = weft_build_swap_axes(graph, weft_build_reshape(graph, w, &by_taps), 1, 2);
  }
  w = weft_build_swap_axes(graph, weft_build_reshape(graph, w, &WEFT_TYPE(WEFT_F32, groups, filters, depth)), 1, 2);
  return weft_build_packed(graph, &weft_op_pack_panels, w, groups * weft_packed_count(depth, filters), type, 0);
}

// Depthwise filters lie as [taps][channels].
weft_order_t weft_conv_cpu_order(const weft_ir_node_t *node, uint32_t operand) {
  if (operand != 1) return weft_window_order(node, operand);
  weft_order_t order = WEFT_ROW_MAJOR;
  int32_t rank = weft_conv_is_depthwise(node) && !weft_packed_form(node) ? node->inputs[1]->type.rank : 0;
  for (int32_t i = 0; i < rank; i++) order.axes[i] = (int8_t)((i + 1) % rank);
  return order;
}

bool weft_conv_cpu_accepts(const weft_ir_node_t *node, uint32_t operand, const weft_layout_t *layout) {
  if (operand != 1 && layout->type.rank > 1) {
    return weft_sliding_accepts(node, operand, layout) &&
           (weft_packed_form(node) != &weft_op_pack_onednn || weft_window_pitch(layout) == layout->type.dims[1]);
  }
  return weft_layout_is_dense(layout, weft_conv_cpu_order(node, operand));
}
