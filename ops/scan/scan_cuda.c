// Running sums and products as one generated kernel.
#include "capture/kernels/kernel.h"
#include "ops/cuda.h"
#include "ops/elementwise/elementwise.h"
#include "ops/scan/scan.h"

static bool scan_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  weft_scan_t scan = weft_scan_describe(node, weft_operand_layout(node, 0), weft_output_layout(node));
  weft_row_define(kernel, "combine", scan.reduction->combine, node->inputs[0]->type.dtype);
  weft_kernel_element(kernel, node->input_count, weft_output_layout(node)->offset + scan.starts[0]);
  weft_kernel_element(kernel, 0, weft_operand_layout(node, 0)->offset + scan.starts[1]);
  int32_t rank = weft_kernel_loop(kernel, &scan.lines, 1);
  weft_kernel_integer(kernel, scan.length);
  weft_kernel_integers(kernel, scan.strides, 2);
  weft_kernel_integer(kernel, (int64_t)scan.reduction->start);
  weft_kernel_integer(kernel, scan.is_exclusive);
  // Threads share a line unless it is short, or the lines alone fill the GPU.
  uint32_t team = scan.length <= 32 || weft_loop_size(&scan.lines) >= 16384 ? 1 : 128;
  weft_kernel_spread(kernel, weft_loop_size(&scan.lines), team);
  return weft_kernel_instantiate(kernel, "ops/scan/scan.cuh", "scan<%s, combine, %d, %u>", weft_operand_dtype(node, 0),
                                 rank, team);
}

const weft_lowering_t weft_scan_generated = {WEFT_CUDA_KERNEL(scan_kernel)};
