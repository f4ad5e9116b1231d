// A round of merging as one generated kernel.
#include "capture/kernels/kernel.h"
#include "ops/cuda.h"
#include "ops/sort/sort.h"

static bool merge_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  weft_merge_t merge = weft_merge_of_step(node);
  for (uint32_t i = 0; i < 2; i++) weft_kernel_input(kernel, i);
  for (uint32_t i = 0; i < 2; i++) weft_kernel_output(kernel, i);
  int32_t rank = weft_kernel_loop(kernel, &merge.lines, 1);
  weft_kernel_integers(kernel, merge.strides, WEFT_MERGE_OPERANDS);
  weft_kernel_integers(kernel, (int64_t[]){merge.length, merge.run, merge.kept}, 3);
  weft_kernel_spread(kernel, weft_loop_size(&merge.lines) * merge.length, 1);
  return weft_kernel_instantiate(kernel, "ops/sort/sort.cuh", "merge<%s, %d, %d, %d>", weft_operand_dtype(node, 0),
                                 rank, WEFT_MERGE_WAYS, merge.descends);
}

const weft_lowering_t weft_merge_generated = {WEFT_CUDA_KERNEL(merge_kernel)};
