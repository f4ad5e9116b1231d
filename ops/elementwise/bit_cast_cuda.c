// bit_cast as a generated kernel.
#include "capture/kernels/kernel.h"
#include "ops/cuda.h"

static bool bit_cast_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  weft_loop_t space = weft_loop_over((weft_layout_t[]){*weft_output_layout(node), *weft_operand_layout(node, 0)}, 2);
  weft_kernel_output(kernel, 0);
  weft_kernel_input(kernel, 0);
  int32_t rank = weft_kernel_loop(kernel, &space, 1);
  weft_kernel_spread(kernel, weft_loop_size(&space), 1);
  return weft_kernel_instantiate(kernel, "ops/elementwise/bit_cast.cuh", "copy_bits<u%zu, %d>",
                                 8 * weft_dtype_size(weft_output_type(node)->dtype), rank);
}

const weft_lowering_t weft_bit_cast_generated = {WEFT_CUDA_KERNEL(bit_cast_kernel)};
