// Pooling as a generated kernel.
#include "capture/kernels/kernel.h"
#include "ops/cuda.h"
#include "ops/pool/pool.h"

static bool pool_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  weft_window_t window = weft_pool_window(node);
  weft_kernel_input(kernel, 0);
  weft_kernel_output(kernel, 0);
  weft_window_add_arguments(kernel, &window);
  weft_layout_t numbering = weft_pool_numbering(node);
  weft_kernel_integers(kernel, numbering.strides, numbering.type.rank);
  return weft_kernel_instantiate(kernel, "ops/pool/pool.cuh", "pool<%s, %s, %s, %d>", weft_operand_dtype(node, 0),
                                 weft_operand_dtype(node, 1), node->inputs[0]->type.dtype == WEFT_F64 ? "f64" : "f32",
                                 (int)weft_pool_kind(node));
}

const weft_lowering_t weft_pool_generated = {WEFT_CUDA_KERNEL(pool_kernel)};
