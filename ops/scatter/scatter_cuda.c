// Scatter as one generated kernel, whose output already holds the data: see WEFT_OP_AMENDS.
#include "capture/kernels/kernel.h"
#include "ops/cuda.h"
#include "ops/elementwise/elementwise.h"
#include "ops/scatter/scatter.h"

static bool scatter_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  weft_scatter_t scatter = weft_scatter_describe(
      node, (weft_layout_t[]){*weft_output_layout(node), *weft_operand_layout(node, WEFT_SCATTER_INDICES),
                              *weft_operand_layout(node, WEFT_SCATTER_UPDATES)});
  if (scatter.combine) weft_row_define(kernel, "combine", scatter.combine, weft_output_type(node)->dtype);
  weft_kernel_output(kernel, 0);
  weft_kernel_input(kernel, WEFT_SCATTER_INDICES);
  weft_kernel_input(kernel, WEFT_SCATTER_UPDATES);
  int32_t rank = weft_kernel_loop(kernel, &scatter.updates, 1);
  weft_kernel_integers(kernel, scatter.strides, WEFT_SCATTER_OPERANDS);
  weft_kernel_integer(kernel, scatter.size);
  weft_kernel_integer(kernel, scatter.length);
  weft_kernel_fault(kernel);
  weft_kernel_spread(kernel, weft_loop_size(&scatter.updates), 1);
  return weft_kernel_instantiate(
      kernel, "ops/scatter/scatter.cuh", "scatter<%s, %s, %s, %d>", weft_operand_dtype(node, WEFT_SCATTER_DATA),
      weft_operand_dtype(node, WEFT_SCATTER_INDICES), scatter.combine ? "combine" : "void", rank);
}

const weft_lowering_t weft_scatter_generated = {WEFT_CUDA_KERNEL(scatter_kernel)};
