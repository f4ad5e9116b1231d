// roi_align as a generated kernel.
#include "capture/kernels/kernel.h"
#include "ops/cuda.h"
#include "ops/sample/roi_align.h"

// Neighbouring threads take neighbouring channels where those are neighbours in the images.
static weft_loop_t space_of(const weft_ir_node_t *node) {
  const weft_layout_t *output = weft_output_layout(node);
  const int64_t *images = weft_operand_layout(node, WEFT_ROI_IMAGES)->strides;
  const int64_t strides[4][6] = {
      {output->strides[0], 0, weft_operand_layout(node, WEFT_ROI_BOXES)->strides[0],
       weft_operand_layout(node, WEFT_ROI_NUMBERS)->strides[0]},
      {output->strides[1], images[1]},
      {output->strides[2], 0, 0, 0, 1},
      {output->strides[3], 0, 0, 0, 0, 1},
  };
  static const int orders[2][4] = {{0, 1, 2, 3}, {0, 2, 3, 1}};
  weft_loop_t space = {.count = 6};
  for (int i = 0; i < 4; i++) {
    int axis = orders[images[1] == 1][i];
    weft_loop_add_axis(&space, output->type.dims[axis], strides[axis]);
  }
  return space;
}

static bool roi_align_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  weft_roi_align_t roi = weft_roi_align_describe(node);
  const weft_layout_t *images = weft_operand_layout(node, WEFT_ROI_IMAGES);
  weft_loop_t space = space_of(node);
  weft_kernel_output(kernel, 0);
  for (uint32_t i = 0; i < node->input_count; i++) weft_kernel_input(kernel, i);
  int32_t rank = weft_kernel_loop(kernel, &space, 4);
  int64_t figures[] = {images->type.dims[0], images->strides[0], weft_operand_layout(node, WEFT_ROI_BOXES)->strides[1],
                       roi.samples, roi.is_half_pixel};
  weft_kernel_integers(kernel, figures, WEFT_COUNT(figures));
  for (int axis = 2; axis < 4; axis++)
    weft_kernel_integers(
        kernel, (int64_t[]){images->type.dims[axis], images->strides[axis], weft_output_type(node)->dims[axis]}, 3);
  weft_kernel_real(kernel, roi.scale);
  weft_kernel_fault(kernel);
  weft_kernel_spread(kernel, weft_loop_size(&space), 1);
  return weft_kernel_instantiate(kernel, "ops/sample/roi_align.cuh", "roi_align<%s, %s, %s, %d, %d, %d>",
                                 weft_operand_dtype(node, WEFT_ROI_IMAGES), weft_operand_dtype(node, WEFT_ROI_BOXES),
                                 weft_operand_dtype(node, WEFT_ROI_NUMBERS), rank, roi.takes_largest,
                                 WEFT_ROI_MOST_SAMPLES);
}

const weft_lowering_t weft_roi_align_generated = {WEFT_CUDA_KERNEL(roi_align_kernel)};
