// A window as generated kernels and cuDNN take it.
#include "capture/kernels/kernel.h"
#include "ops/window/window.h"

int64_t weft_window_run_width(const weft_layout_t *layout, int64_t most) {
  int64_t multiples = most | layout->offset | layout->type.dims[1];
  for (int32_t axis = 0; axis < layout->type.rank; axis++) {
    if (axis != 1 && layout->type.dims[axis] > 1) multiples |= layout->strides[axis];
  }
  return layout->strides[1] == 1 ? multiples & -multiples : 1;
}

const char *weft_window_add_arguments(weft_kernel_t *kernel, const weft_window_t *window, int64_t width) {
  for (const weft_window_axis_t *axis = window->axes; axis < window->axes + WEFT_WINDOW_AXES; axis++) {
    const int64_t figures[] = {axis->input,    axis->taps,   axis->stride,
                               axis->dilation, axis->before, axis->before + axis->input + axis->after};
    weft_kernel_divisor(kernel, axis->output);
    weft_kernel_integers(kernel, figures, WEFT_COUNT(figures));
  }
  weft_layout_t input = weft_window_layout(weft_operand_layout(kernel->node, 0));
  weft_layout_t output = weft_window_layout(weft_output_layout(kernel->node));
  weft_kernel_integers(kernel, input.strides, input.type.rank);
  weft_kernel_integers(kernel, output.strides, output.type.rank);
  weft_kernel_divisor(kernel, output.type.dims[1] / width);
  weft_kernel_integer(kernel, weft_type_count(&output.type) / width);
  // Small blocks, so that a small image still reaches every multiprocessor.
  kernel->threads = 128;
  kernel->blocks[0] = WEFT_MAX((weft_type_count(&output.type) / width + kernel->threads - 1) / kernel->threads, 1);
  return weft_window_has_short_reach(window) && weft_has_short_offsets(kernel->node) ? "u32" : "u64";
}

weft_window_lists_t weft_window_lists(const weft_window_t *window, int32_t rank) {
  weft_window_lists_t lists = {.count = WEFT_MAX(rank - 2, 2)};
  for (int64_t i = 0; i < lists.count; i++) {
    const weft_window_axis_t *axis = &window->axes[WEFT_WINDOW_AXES - lists.count + i];
    lists.taps[i] = axis->taps;
    lists.strides[i] = axis->stride;
    lists.dilations[i] = axis->dilation;
    lists.before[i] = axis->before;
    // cuDNN sizes its output by rounding down, so a partial last window needs more padding.
    int64_t reach = (axis->output - 1) * axis->stride + (axis->taps - 1) * axis->dilation + 1;
    lists.after[i] = WEFT_MAX(axis->after, reach - axis->before - axis->input);
  }
  return lists;
}

// cuDNN tells layouts apart by strides, so axes of size 1 get the ones that it expects.
weft_layout_t weft_window_cudnn_layout(const weft_type_t *type) {
  weft_type_t shape = type->rank == 3 ? WEFT_TYPE(type->dtype, type->dims[0], type->dims[1], 1, type->dims[2]) : *type;
  return weft_layout_dense(&shape, weft_order_channels_last(shape.rank));
}

weft_layout_t weft_window_cudnn_operand(const weft_ir_node_t *node, uint32_t operand) {
  const weft_layout_t *own = weft_operand_layout(node, operand);
  weft_type_t wider = own->type;
  wider.dims[1] = weft_window_pitch(own);
  weft_layout_t layout = weft_window_cudnn_layout(&wider);
  layout.type.dims[1] = own->type.dims[1];
  return layout;
}
