// Which convolutions the depthwise kernel takes, and how many channels it gives a thread.
#include "capture/kernels/kernel.h"
#include "ops/conv/conv.h"
#include "ops/cuda.h"

// A thread holds its filters and as many pixels in registers.
enum { MOST_FILTER_BYTES = 256 };

// Small blocks, so that a small image still reaches every multiprocessor. A grid has at most 65,535 bands.
enum { THREADS = 128, BAND = 32, MOST_CHANNELS = 65535 * BAND, SECTOR_BYTES = 32 };

static bool holds_packs(const weft_layout_t *layout, uint32_t bytes) {
  return layout->strides[1] == 1 && weft_layout_alignment(layout) >= bytes &&
         layout->type.dims[1] * (int64_t)weft_dtype_size(layout->type.dtype) % bytes == 0;
}

// Lists the bytes that a thread can load at a time, the likeliest first, and gives their number.
static uint32_t list_loads(const weft_ir_node_t *node, uint32_t *out_bytes) {
  static const uint32_t loads[] = {8, 16, 4};
  const weft_layout_t *weights = weft_operand_layout(node, 1);
  int64_t taps = weft_shape_product(&weights->type, 2, weights->type.rank);
  uint32_t count = 0;
  for (size_t i = 0; i < WEFT_COUNT(loads); i++) {
    if (taps * loads[i] <= MOST_FILTER_BYTES &&
        weights->offset * weft_dtype_size(weights->type.dtype) % loads[i] == 0 &&
        holds_packs(weft_operand_layout(node, 0), loads[i]) && holds_packs(weft_residual_layout(node), loads[i]) &&
        holds_packs(weft_output_layout(node), loads[i]))
      out_bytes[count++] = loads[i];
  }
  return count;
}

static uint32_t depthwise_variants(const weft_ir_node_t *node) {
  return list_loads(node, (uint32_t[3]){0});
}

static weft_fit_t depthwise_fit(const weft_ir_node_t *node, const weft_target_t *target) {
  (void)target;
  const weft_layout_t *weights = weft_operand_layout(node, 1);
  const weft_type_t *type = weft_output_type(node);
  weft_window_t window = weft_conv_window(node);
  if (!weft_window_has_short_reach(&window)) return WEFT_FIT_NONE;
  bool fits = type->rank <= 4 && weft_dtype_widened(type->dtype) == WEFT_F32 && weft_has_short_offsets(node) &&
              type->dims[1] <= MOST_CHANNELS && weights->type.dims[1] == 1 &&
              type->dims[1] == node->inputs[0]->type.dims[1] && weft_layout_is_dense(weights, WEFT_ROW_MAJOR) &&
              weft_input_is_settled(node, 1) && weft_input_is_settled(node, WEFT_INPUT_BIAS) &&
              depthwise_variants(node);
  return fits ? WEFT_FIT_CANDIDATE : WEFT_FIT_NONE;
}

static void add_strides(weft_kernel_t *kernel, const weft_layout_t *layout) {
  weft_layout_t full = weft_window_layout(layout);
  weft_kernel_integers(kernel, (int64_t[]){full.strides[0], full.strides[3], full.strides[4]}, 3);
}

static int64_t parts_of(int64_t size, int64_t part) {
  return (size + part - 1) / part;
}

// Divides a pixel's runs evenly, into bands of whole sectors.
static int64_t band_of(int64_t runs, int64_t runs_in_sector) {
  if (runs <= BAND) return WEFT_MAX(runs, 1);
  return parts_of(parts_of(runs, parts_of(runs, BAND)), runs_in_sector) * runs_in_sector;
}

static bool depthwise_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  const weft_type_t *type = weft_output_type(node);
  weft_window_t window = weft_conv_window(node);
  uint32_t loads[3] = {0};
  list_loads(node, loads);
  int width = (int)WEFT_MAX(loads[kernel->variant] / weft_dtype_size(type->dtype), 1);
  weft_kernel_input(kernel, 0);
  weft_kernel_input(kernel, 1);
  weft_kernel_output(kernel, 0);
  weft_epilogue_add_arguments(kernel);
  for (const weft_window_axis_t *axis = window.axes + 1; axis < window.axes + WEFT_WINDOW_AXES; axis++) {
    weft_kernel_divisor(kernel, axis->output);
    weft_kernel_integers(kernel, (int64_t[]){axis->input, axis->stride, axis->dilation, axis->before}, 4);
  }
  add_strides(kernel, weft_operand_layout(node, 0));
  add_strides(kernel, weft_residual_layout(node));
  add_strides(kernel, weft_output_layout(node));
  int64_t runs = type->dims[1] / width;
  int64_t band = band_of(runs, SECTOR_BYTES / (width * (int64_t)weft_dtype_size(type->dtype)));
  weft_kernel_divisor(kernel, band);
  weft_kernel_integers(kernel, (int64_t[]){runs, type->dims[0]}, 2);
  kernel->threads = THREADS;
  kernel->blocks[0] = parts_of(type->dims[0] * weft_window_positions(&window) * band, THREADS);
  kernel->blocks[1] = parts_of(runs, band);
  return weft_kernel_instantiate(kernel, "ops/conv/depthwise.cuh", "depthwise<%s, activation, %d, %d, %d, %d, %d>",
                                 weft_operand_dtype(node, 0), (int)window.axes[1].taps, (int)window.axes[2].taps, width,
                                 THREADS, BAND);
}

const weft_lowering_t weft_conv_depthwise = {WEFT_CUDA_KERNEL(depthwise_kernel), .name = "depthwise",
                                             .fit = depthwise_fit, .variants = depthwise_variants};
