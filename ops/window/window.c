// Window geometry: attributes, padding modes and output sizes.
#include "ops/window/window.h"

#include <inttypes.h>

// Keeps every product of two window figures far from overflow.
enum { LARGEST_FIGURE = 1 << 20 };

weft_status_t weft_window_read_list(const weft_ir_node_t *node, const char *name, size_t count, int64_t least,
                                    int64_t *out_list) {
  const weft_attribute_t *list = weft_attributes_find(node->attributes, name);
  WEFT_EXPECT(!list || list->count == count, "\"%s\" has %zu entries, but %s needs %zu", name, list->count,
              WEFT_SHOW_INPUT(node, 0), count);
  for (size_t i = 0; i < count; i++) {
    out_list[i] = list ? list->as.integers[i] : least;
    WEFT_EXPECT(out_list[i] >= least && out_list[i] <= LARGEST_FIGURE,
                "\"%s\" holds %" PRId64 ", outside %" PRId64 " to %d", name, out_list[i], least, LARGEST_FIGURE);
  }
  return WEFT_OK;
}

weft_status_t weft_window_padding(const weft_ir_node_t *node, weft_padding_t *out_padding) {
  int choice;
  WEFT_TRY(weft_node_choice(node, "auto_pad", (const char *[]){"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", NULL},
                            &choice));
  *out_padding = (weft_padding_t)choice;
  return WEFT_OK;
}

static weft_status_t size_axis(const weft_ir_node_t *node, weft_window_axis_t *axis) {
  weft_padding_t mode;
  WEFT_TRY(weft_window_padding(node, &mode));
  bool is_explicit = mode == WEFT_PADDING_EXPLICIT;
  bool is_same = !is_explicit && mode != WEFT_PADDING_VALID;
  axis->output = WEFT_DIM_UNKNOWN;
  if (axis->input < 0 || axis->taps < 0) return WEFT_OK;
  int64_t span = (axis->taps - 1) * axis->dilation + 1;
  if (!is_explicit) {
    int64_t outputs = (axis->input + axis->stride - 1) / axis->stride;
    int64_t padding = is_same ? WEFT_MAX((outputs - 1) * axis->stride + span - axis->input, 0) : 0;
    axis->before = (padding + (mode == WEFT_PADDING_SAME_LOWER)) / 2;
    axis->after = padding - axis->before;
  }
  int64_t room = axis->before + axis->input + axis->after - span;
  if (is_explicit && weft_attribute_int(node->attributes, "ceil_mode", 0)) {
    // A last, partial window counts if it starts before the padding at the end.
    room = WEFT_MIN(room + axis->stride - 1, axis->before + axis->input - 1);
  }
  WEFT_EXPECT(room >= 0, "a window that spans %" PRId64 " does not fit %s", span, WEFT_SHOW_INPUT(node, 0));
  axis->output = room / axis->stride + 1;
  return WEFT_OK;
}

static weft_status_t check_taps(const weft_ir_node_t *node, const int64_t *taps, int32_t count) {
  const weft_attribute_t *declared = weft_attributes_find(node->attributes, "kernel_shape");
  for (int32_t i = 0; i < count; i++) {
    WEFT_EXPECT(taps[i] && taps[i] <= LARGEST_FIGURE, "a window of %" PRId64 " is outside 1 to %d", taps[i],
                LARGEST_FIGURE);
    WEFT_EXPECT(!declared || (declared->count == (size_t)count && (taps[i] < 0 || declared->as.integers[i] == taps[i])),
                "\"kernel_shape\" contradicts the weight %s", WEFT_SHOW_INPUT(node, 1));
  }
  return WEFT_OK;
}

weft_status_t weft_window_read_figures(const weft_ir_node_t *node, const int64_t *taps, weft_window_t *out_window) {
  const weft_type_t *input = &node->inputs[0]->type;
  int32_t count = input->rank - 2;
  WEFT_EXPECT(count >= 1 && count <= WEFT_WINDOW_AXES, "%s does not have 1 to 3 spatial axes",
              WEFT_SHOW_INPUT(node, 0));
  WEFT_TRY(check_taps(node, taps, count));
  int64_t strides[WEFT_WINDOW_AXES] = {0};
  int64_t dilations[WEFT_WINDOW_AXES] = {0};
  int64_t pads[2 * WEFT_WINDOW_AXES] = {0};
  WEFT_TRY(weft_window_read_list(node, "strides", count, 1, strides));
  WEFT_TRY(weft_window_read_list(node, "dilations", count, 1, dilations));
  WEFT_TRY(weft_window_read_list(node, "pads", 2 * (size_t)count, 0, pads));
  for (int32_t a = 0; a < WEFT_WINDOW_AXES; a++) {
    int32_t i = a - (WEFT_WINDOW_AXES - count);
    out_window->axes[a] = (weft_window_axis_t){1, 1, 1, 1, 1, 0, 0};
    if (i < 0) continue;
    out_window->axes[a] =
        (weft_window_axis_t){input->dims[2 + i], 0, taps[i], strides[i], dilations[i], pads[i], pads[count + i]};
  }
  return WEFT_OK;
}

weft_status_t weft_window_read(const weft_ir_node_t *node, const int64_t *taps, weft_window_t *out_window) {
  WEFT_TRY(weft_window_read_figures(node, taps, out_window));
  for (int a = 0; a < WEFT_WINDOW_AXES; a++) WEFT_TRY(size_axis(node, &out_window->axes[a]));
  return WEFT_OK;
}

weft_type_t weft_window_type(const weft_window_t *window, const weft_type_t *input, int64_t channels) {
  weft_type_t type = *input;
  type.dims[1] = channels;
  for (int32_t i = 2; i < type.rank; i++) type.dims[i] = window->axes[WEFT_WINDOW_AXES - type.rank + i].output;
  return type;
}

weft_layout_t weft_window_layout(const weft_layout_t *layout) {
  weft_layout_t result = *layout;
  result.type.rank = 2 + WEFT_WINDOW_AXES;
  int32_t missing = result.type.rank - layout->type.rank;
  for (int32_t i = 2; i < result.type.rank; i++) {
    result.type.dims[i] = i - missing < 2 ? 1 : layout->type.dims[i - missing];
    result.strides[i] = i - missing < 2 ? 0 : layout->strides[i - missing];
  }
  return result;
}

int64_t weft_window_taps(const weft_window_t *window) {
  return window->axes[0].taps * window->axes[1].taps * window->axes[2].taps;
}

int64_t weft_window_positions(const weft_window_t *window) {
  return window->axes[0].output * window->axes[1].output * window->axes[2].output;
}

weft_reach_t weft_window_reach(const weft_window_t *window, int64_t position, int64_t tap, const int64_t *strides,
                               int64_t *out_offset) {
  weft_reach_t reach = WEFT_REACH_INPUT;
  *out_offset = 0;
  for (int a = WEFT_WINDOW_AXES - 1; a >= 0; a--) {
    const weft_window_axis_t *axis = &window->axes[a];
    int64_t at = position % axis->output * axis->stride + tap % axis->taps * axis->dilation - axis->before;
    position /= axis->output;
    tap /= axis->taps;
    if (at >= axis->input + axis->after) return WEFT_REACH_BEYOND;
    if (at < 0 || at >= axis->input) reach = WEFT_REACH_PADDING;
    *out_offset += at * strides[a];
  }
  return reach;
}

int64_t weft_window_offset(const weft_window_t *window, int64_t position, const int64_t *strides) {
  int64_t offset = 0;
  for (int a = WEFT_WINDOW_AXES - 1; a >= 0; a--) {
    offset += position % window->axes[a].output * strides[a];
    position /= window->axes[a].output;
  }
  return offset;
}

weft_order_t weft_window_order(const weft_ir_node_t *node, uint32_t operand) {
  return weft_order_channels_last(weft_operand(node, operand)->type.rank);
}

int64_t weft_window_pitch(const weft_layout_t *layout) {
  for (int32_t axis = layout->type.rank; axis--;) {
    if (axis != 1 && layout->type.dims[axis] > 1) return layout->strides[axis];
  }
  return layout->type.dims[1];
}

// Tensor cores need every pixel on a 16-byte boundary, and cuDNN a residual that lies as the output does.
bool weft_window_accepts(const weft_ir_node_t *node, uint32_t operand, const weft_layout_t *layout) {
  weft_order_t order = weft_order_channels_last(layout->type.rank);
  if (weft_layout_is_dense(layout, order)) return true;
  if (operand && (operand != node->input_count || weft_input(node, WEFT_INPUT_RESIDUAL))) return false;
  weft_layout_t wider = *layout;
  wider.type.dims[1] = weft_window_pitch(layout);
  return wider.type.dims[1] > layout->type.dims[1] && weft_layout_is_dense(&wider, order) &&
         weft_layout_alignment(layout) >= 16;
}

bool weft_window_has_short_reach(const weft_window_t *window) {
  enum { FARTHEST_REACH = 1 << 30 };
  for (const weft_window_axis_t *axis = window->axes; axis < window->axes + WEFT_WINDOW_AXES; axis++) {
    if (axis->before + axis->input + axis->after > FARTHEST_REACH) return false;
  }
  return true;
}
