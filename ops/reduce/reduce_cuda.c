// The reductions as one generated kernel.
#include "capture/kernels/kernel.h"
#include "ops/cuda.h"
#include "ops/elementwise/elementwise.h"
#include "ops/reduce/reduce.h"

// Threads share an output unless there is little to fold, or the outputs alone fill the GPU and lie side by side.
static uint32_t team_size(const weft_loop_t *kept, const weft_loop_t *folded) {
  int64_t count = weft_loop_size(folded);
  if (count <= 8 || (weft_loop_size(kept) >= 16384 && folded->strides[folded->rank - 1][0] != 1)) return 1;
  return count >= 2048 ? 512 : 32;
}

static bool reduce_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  const weft_reduction_t *reduction = node->op->row;
  weft_dtype_t dtype = node->inputs[0]->type.dtype;
  weft_dtype_t integer = weft_dtype_class(dtype) == WEFT_CLASS_SIGNED ? WEFT_I64 : WEFT_U64;
  weft_row_define(kernel, "combine", reduction->combine, weft_dtype_is_float(dtype) ? dtype : integer);
  weft_loop_t kept;
  weft_loop_t folded;
  weft_reduce_loops(node, weft_operand_layout(node, 0), weft_output_layout(node), &kept, &folded);
  weft_kernel_output(kernel, 0);
  weft_kernel_input(kernel, 0);
  int32_t kept_rank = weft_kernel_loop(kernel, &kept, 1);
  int32_t folded_rank = weft_kernel_loop(kernel, &folded, 1);
  weft_kernel_integer(kernel, weft_reduction_start(reduction, dtype).integer);
  weft_kernel_integer(kernel, reduction->averages);
  weft_kernel_alarm(kernel);
  uint32_t team = team_size(&kept, &folded);
  weft_kernel_spread(kernel, weft_loop_size(&kept), team);
  return weft_kernel_instantiate(kernel, "ops/reduce/reduce.cuh", "reduce<%s, %s, combine, %d, %d, %u>",
                                 weft_operand_dtype(node, 0), weft_operand_dtype(node, node->input_count), kept_rank,
                                 folded_rank, team);
}

const weft_lowering_t weft_reduce_generated = {WEFT_CUDA_KERNEL(reduce_kernel)};
