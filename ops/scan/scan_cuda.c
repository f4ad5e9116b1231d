// Running sums and products as generated kernels.
#include "capture/kernels/kernel.h"
#include "ops/cuda.h"
#include "ops/elementwise/elementwise.h"
#include "ops/reduce/rows.h"
#include "ops/scan/scan.h"

static weft_scan_t scan_of(const weft_ir_node_t *node) {
  return weft_scan_describe(node, weft_operand_layout(node, 0), weft_output_layout(node));
}

// A scan lists its output first, and rows list their input first.
static weft_rows_t rows_of(const weft_ir_node_t *node, uint32_t variant) {
  weft_scan_t scan = scan_of(node);
  weft_rows_t rows = {.starts.count = 2,
                      .row.count = 2,
                      .offsets = {weft_operand_layout(node, 0)->offset + scan.starts[1],
                                  weft_output_layout(node)->offset + scan.starts[0]},
                      .items = 8,
                      .state_bytes = sizeof(int64_t)};
  for (int32_t axis = 0; axis < scan.lines.rank; axis++) {
    const int64_t *strides = scan.lines.strides[axis];
    weft_loop_add_axis(&rows.starts, scan.lines.dims[axis], (int64_t[]){strides[1], strides[0]});
  }
  weft_loop_add_axis(&rows.row, scan.length, (int64_t[]){scan.strides[1], scan.strides[0]});
  weft_rows_share(&rows, node, variant);
  return rows;
}

static uint32_t scan_variants(const weft_ir_node_t *node) {
  return rows_of(node, 0).variants;
}

static void describe_scan(weft_kernel_t *kernel) {
  const weft_ir_node_t *node = kernel->node;
  weft_scan_t scan = scan_of(node);
  weft_row_define(kernel, "combine", scan.reduction->combine, node->inputs[0]->type.dtype);
  weft_kernel_element(kernel, 0, weft_operand_layout(node, 0)->offset + scan.starts[1]);
  weft_kernel_element(kernel, node->input_count, weft_output_layout(node)->offset + scan.starts[0]);
  weft_kernel_integer(kernel, (int64_t)scan.reduction->start);
  weft_kernel_integer(kernel, scan.is_exclusive);
  weft_kernel_instantiate(kernel, "ops/scan/scan.cuh", "scan<rows, %s, combine>", weft_operand_dtype(node, 0));
}

static bool scan_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  weft_rows_t rows = rows_of(node, kernel->variant);
  return weft_rows_describe(&rows, kernel, describe_scan);
}

const weft_lowering_t weft_scan_generated = {WEFT_CUDA_KERNEL(scan_kernel), .variants = scan_variants};
