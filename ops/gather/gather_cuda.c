// The gather ops as one generated kernel.
#include "capture/kernels/kernel.h"
#include "ops/cuda.h"
#include "ops/gather/gather.h"

// Neighbours move together if they share their indices, and stay aligned wherever those point.
static int64_t run_width(const weft_ir_node_t *node, const weft_gather_t *gather) {
  const weft_loop_t *loop = &gather->loop;
  if (!loop->rank || loop->strides[loop->rank - 1][WEFT_GATHER_INDICES]) return 1;
  int64_t offsets[] = {weft_output_layout(node)->offset, weft_operand_layout(node, 0)->offset, 0};
  for (int32_t level = 0; level < gather->depth; level++) offsets[WEFT_GATHER_DATA] |= gather->strides[level];
  return weft_loop_run_width(loop, offsets, WEFT_BIT(WEFT_GATHER_INDICES),
                             WEFT_RUN_BYTES / (int64_t)weft_dtype_size(weft_output_type(node)->dtype));
}

static bool gather_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  weft_gather_t gather =
      weft_gather_describe(node, weft_operand_layout(node, 0), weft_operand_layout(node, 1), weft_output_layout(node));
  int64_t width = run_width(node, &gather);
  weft_loop_take_runs(&gather.loop, width);
  weft_kernel_output(kernel, 0);
  weft_kernel_input(kernel, 0);
  weft_kernel_input(kernel, 1);
  int32_t rank = weft_kernel_loop(kernel, &gather.loop, 1);
  weft_kernel_integer(kernel, gather.index_stride);
  weft_kernel_integers(kernel, gather.sizes, WEFT_MAX_RANK);
  weft_kernel_integers(kernel, gather.strides, WEFT_MAX_RANK);
  weft_kernel_fault(kernel);
  weft_kernel_spread(kernel, weft_loop_size(&gather.loop), 1);
  return weft_kernel_instantiate(kernel, "ops/gather/gather.cuh", "gather<%s, %s, %d, %d, %d>",
                                 weft_operand_dtype(node, 0), weft_operand_dtype(node, 1), (int)width, rank,
                                 gather.depth);
}

const weft_lowering_t weft_gather_generated = {WEFT_CUDA_KERNEL(gather_kernel)};
