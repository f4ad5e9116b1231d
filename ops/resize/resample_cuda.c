// Resampling as a generated kernel.
#include "capture/kernels/kernel.h"
#include "ops/cuda.h"
#include "ops/resize/resample.h"

static bool resample_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  weft_resample_t resample = weft_resample_describe(node, weft_operand_layout(node, 0), weft_output_layout(node));
  weft_kernel_output(kernel, 0);
  weft_kernel_input(kernel, 0);
  for (int32_t a = 0; a < resample.count; a++) {
    weft_kernel_input(kernel, weft_resample_starts(a));
    weft_kernel_input(kernel, weft_resample_weights(a));
    weft_kernel_integer(kernel, resample.axes[a].taps);
    weft_kernel_integer(kernel, resample.axes[a].size);
    weft_kernel_integer(kernel, resample.axes[a].stride);
  }
  int32_t rank = weft_kernel_loop(kernel, &resample.loop, 1);
  weft_kernel_alarm(kernel);
  weft_kernel_spread(kernel, weft_loop_size(&resample.loop), 1);
  return weft_kernel_instantiate(kernel, "ops/resize/resample.cuh", "resample<%s, %s, %s, %d, %d>",
                                 weft_operand_dtype(node, node->input_count), weft_operand_dtype(node, 0),
                                 weft_operand_dtype(node, weft_resample_weights(0)), resample.count, rank);
}

const weft_lowering_t weft_resample_generated = {WEFT_CUDA_KERNEL(resample_kernel)};
