// Greedy suppression as one generated kernel.
#include "capture/kernels/kernel.h"
#include "ops/cuda.h"
#include "ops/select/select.h"

enum { THREADS = 256 };

static bool suppress_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  const int64_t *dims = weft_output_type(node)->dims;
  for (uint32_t i = 0; i < WEFT_SUPPRESS_INPUTS; i++) weft_kernel_input(kernel, i);
  weft_kernel_output(kernel, 0);
  weft_kernel_integer(kernel, dims[1]);
  weft_kernel_spread(kernel, dims[0], THREADS);
  return weft_kernel_instantiate(kernel, "ops/select/suppress.cuh", "suppress<%d>", THREADS);
}

const weft_lowering_t weft_suppress_generated = {WEFT_CUDA_KERNEL(suppress_kernel)};
