// The gather ops as one generated kernel.
#include "capture/kernels/kernel.h"
#include "ops/cuda.h"
#include "ops/gather/gather.h"

static bool gather_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  weft_gather_t gather =
      weft_gather_describe(node, weft_operand_layout(node, 0), weft_operand_layout(node, 1), weft_output_layout(node));
  weft_kernel_output(kernel, 0);
  weft_kernel_input(kernel, 0);
  weft_kernel_input(kernel, 1);
  int32_t rank = weft_kernel_loop(kernel, &gather.loop, 1);
  weft_kernel_integer(kernel, gather.index_stride);
  weft_kernel_integers(kernel, gather.sizes, WEFT_MAX_RANK);
  weft_kernel_integers(kernel, gather.strides, WEFT_MAX_RANK);
  weft_kernel_fault(kernel);
  weft_kernel_spread(kernel, weft_loop_size(&gather.loop), 1);
  return weft_kernel_instantiate(kernel, "ops/gather/gather.cuh", "gather<%s, %s, %d, %d>", weft_operand_dtype(node, 0),
                                 weft_operand_dtype(node, 1), rank, gather.depth);
}

const weft_lowering_t weft_gather_generated = {WEFT_CUDA_KERNEL(gather_kernel)};
