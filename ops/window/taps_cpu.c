// Listing the taps of a window that fall inside its input.
#include "ops/window/taps_cpu.h"

weft_sliding_t weft_sliding_of(const weft_ir_node_t *node, weft_window_t window) {
  weft_layout_t x = weft_window_layout(weft_operand_layout(node, 0));
  return (weft_sliding_t){window,
                          x.strides[0],
                          {x.strides[2], x.strides[3], x.strides[4]},
                          x.type.dims[0] * window.axes[0].output * window.axes[1].output,
                          window.axes[2].output};
}

bool weft_sliding_accepts(const weft_ir_node_t *node, uint32_t operand, const weft_layout_t *layout) {
  (void)node, (void)operand;
  weft_layout_t wider = *layout;
  wider.type.dims[1] = weft_window_pitch(layout);
  if (layout->type.dims[1] == 1) wider.strides[1] = 1;
  return wider.type.dims[1] >= layout->type.dims[1] && (layout->type.dims[1] == 1 || layout->strides[1] == 1) &&
         weft_layout_is_dense(&wider, weft_order_channels_last(layout->type.rank));
}

size_t weft_sliding_tap_bytes(const weft_sliding_t *sliding) {
  size_t bytes = sizeof(weft_tap_t);
  for (int a = 0; a < WEFT_WINDOW_AXES; a++)
    bytes *= WEFT_MIN(sliding->window.axes[a].taps, sliding->window.axes[a].input);
  return bytes;
}

bool weft_stretch_next(const weft_sliding_t *sliding, const weft_line_t *line, weft_stretch_t *stretch) {
  const weft_window_axis_t *axes = sliding->window.axes;
  stretch->first += stretch->length;
  if (stretch->first >= sliding->line_length) return false;
  int64_t at[] = {line->at[0], line->at[1], stretch->first};
  weft_range_t taps[WEFT_WINDOW_AXES];
  int64_t steps[WEFT_WINDOW_AXES];
  int64_t corner = line->image * sliding->image_stride;
  for (int a = 0; a < WEFT_WINDOW_AXES; a++) {
    taps[a] = weft_axis_taps(&axes[a], at[a], 0, axes[a].input);
    steps[a] = axes[a].dilation * sliding->strides[a];
    corner += weft_axis_start(&axes[a], at[a]) * sliding->strides[a];
  }
  weft_tap_t *tap = stretch->taps;
  for (int64_t i = taps[0].first; i < taps[0].first + taps[0].count; i++) {
    for (int64_t j = taps[1].first; j < taps[1].first + taps[1].count; j++) {
      for (int64_t k = taps[2].first; k < taps[2].first + taps[2].count; k++)
        *tap++ = (weft_tap_t){corner + i * steps[0] + j * steps[1] + k * steps[2],
                              (i * axes[1].taps + j) * axes[2].taps + k};
    }
  }
  stretch->tap_count = tap - stretch->taps;
  stretch->length = 1;
  if (taps[2].count == axes[2].taps) {
    int64_t room =
        axes[2].input - 1 - weft_axis_start(&axes[2], stretch->first) - (axes[2].taps - 1) * axes[2].dilation;
    stretch->length = WEFT_MIN(room / axes[2].stride + 1, sliding->line_length - stretch->first);
  }
  return true;
}
