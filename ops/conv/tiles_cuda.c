// An ungrouped convolution as a tiled product of its patches, which are gathered on their way to shared memory.
#include "ops/product/tiles.h"

#include "capture/kernels/kernel.h"
#include "ops/conv/conv.h"
#include "ops/cuda.h"

enum { CHUNK_CHANNELS = 8 };

// False unless the pixels of a [N, C, ...] layout are evenly spaced.
static bool pixel_stride(const weft_layout_t *layout, int64_t *out_stride) {
  weft_loop_t pixels = {.count = 1};
  for (int32_t i = 0; i < layout->type.rank; i++) {
    if (i != 1) weft_loop_add_axis(&pixels, layout->type.dims[i], &layout->strides[i]);
  }
  *out_stride = pixels.rank ? pixels.strides[0][0] : 0;
  return pixels.rank <= 1;
}

// False unless the weights, the residual and the output are matrices.
static bool conv_tiling(const weft_ir_node_t *node, weft_tiling_t *out_tiling) {
  const weft_layout_t *weights = weft_operand_layout(node, 1);
  const weft_layout_t *residual = weft_residual_layout(node);
  const weft_layout_t *output = weft_output_layout(node);
  int64_t pixels = weft_shape_product(&output->type, 2, output->type.rank);
  int64_t depth = weft_shape_product(&weights->type, 1, weights->type.rank);
  *out_tiling = (weft_tiling_t){.product = {.m = output->type.dims[0] * pixels,
                                            .n = output->type.dims[1],
                                            .k = depth,
                                            .row_strides[WEFT_PRODUCT_B] = 1,
                                            .column_strides = {1, depth, residual->strides[1], output->strides[1]}},
                                .typical_rows = {pixels, pixels, 4 * pixels, 16 * pixels}};
  int64_t *rows = out_tiling->product.row_strides;
  return weft_layout_is_dense(weights, weft_window_order(node, 1)) &&
         pixel_stride(residual, &rows[WEFT_PRODUCT_RESIDUAL]) && pixel_stride(output, &rows[WEFT_PRODUCT_OUTPUT]);
}

static weft_fit_t tiled_fit(const weft_ir_node_t *node, const weft_target_t *target) {
  if (target->compute_capability < WEFT_TILES_CAPABILITY) return WEFT_FIT_NONE;
  const weft_layout_t *x = weft_operand_layout(node, 0);
  weft_window_t window = weft_conv_window(node);
  weft_tiling_t tiling;
  bool fits = weft_attribute_int(node->attributes, "group", 1) == 1 && x->type.dims[1] % CHUNK_CHANNELS == 0 &&
              x->strides[1] == 1 && weft_window_has_short_reach(&window) && conv_tiling(node, &tiling) &&
              weft_tiles_fit(node, &tiling.product);
  return fits ? WEFT_FIT_CANDIDATE : WEFT_FIT_NONE;
}

static uint32_t tiled_variants(const weft_ir_node_t *node) {
  weft_tiling_t tiling;
  conv_tiling(node, &tiling);
  return weft_tiles_variants(&tiling);
}

// A sequence runs as an image of one line, and a pointwise filter as any other, so that a network needs few kernels.
static bool tiled_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  weft_tiling_t tiling;
  conv_tiling(node, &tiling);
  weft_window_t window = weft_conv_window(node);
  weft_layout_t steady = weft_layout_steady(weft_operand_layout(node, 0));
  weft_layout_t x = weft_window_layout(&steady);
  bool is_volume = node->inputs[0]->type.rank == 2 + WEFT_WINDOW_AXES;
  bool is_described =
      weft_tiles_describe(kernel, &tiling, "ops/conv/tiles.cuh", is_volume ? "patch_rows<3>" : "patch_rows<2>");
  for (int a = is_volume ? 0 : 1; a < WEFT_WINDOW_AXES; a++) {
    const weft_window_axis_t *axis = &window.axes[a];
    const int64_t figures[] = {axis->input, axis->stride, axis->dilation, axis->before, x.strides[2 + a]};
    weft_kernel_divisor(kernel, axis->output);
    weft_kernel_divisor(kernel, axis->taps);
    weft_kernel_integers(kernel, figures, WEFT_COUNT(figures));
  }
  weft_kernel_divisor(kernel, x.type.dims[1]);
  weft_kernel_integer(kernel, x.strides[0]);
  return is_described;
}

const weft_lowering_t weft_conv_tiled = {WEFT_CUDA_KERNEL(tiled_kernel), .name = "tiles", .fit = tiled_fit,
                                         .variants = tiled_variants};
