// The product as a plain generated kernel: the last resort for what no other lowering takes.
#include "capture/kernels/kernel.h"
#include "ops/cuda.h"
#include "ops/product/product.h"

static weft_fit_t product_fit(const weft_ir_node_t *node, const weft_target_t *target) {
  (void)target;
  (void)node;
  return WEFT_FIT_LAST_RESORT;
}

static bool product_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  weft_product_t product = weft_product_of(node);
  const int64_t *rows = product.row_strides;
  const int64_t *columns = product.column_strides;
  int64_t group = weft_epilogue_is_gated(node) ? 2 : 1;
  weft_loop_t space = {.count = WEFT_PRODUCT_MATRICES + 1};
  for (int32_t i = 0; i < product.batch.rank; i++)
    weft_loop_add_axis(&space, product.batch.dims[i], product.batch.strides[i]);
  weft_loop_add_axis(&space, product.m,
                     (int64_t[]){rows[WEFT_PRODUCT_A], 0, rows[WEFT_PRODUCT_RESIDUAL], rows[WEFT_PRODUCT_OUTPUT], 0});
  weft_loop_add_axis(&space, product.n / group,
                     (int64_t[]){0, group * columns[WEFT_PRODUCT_B], columns[WEFT_PRODUCT_RESIDUAL],
                                 columns[WEFT_PRODUCT_OUTPUT], group});
  weft_kernel_input(kernel, 0);
  weft_kernel_input(kernel, 1);
  weft_kernel_output(kernel, 0);
  weft_epilogue_add_arguments(kernel);
  int32_t rank = weft_kernel_loop(kernel, &space, 1);
  weft_kernel_integers(
      kernel, (int64_t[]){product.k, columns[WEFT_PRODUCT_A], rows[WEFT_PRODUCT_B], columns[WEFT_PRODUCT_B]}, 4);
  weft_kernel_spread(kernel, weft_loop_size(&space), 1);
  return weft_kernel_instantiate(kernel, "ops/product/product.cuh", "product<%s, %s, activation, %d>",
                                 weft_operand_dtype(node, 0), weft_operand_dtype(node, 1), rank);
}

const weft_lowering_t weft_product_generated = {WEFT_CUDA_KERNEL(product_kernel), .fit = product_fit};

// Weights are best read along the summed axis.
weft_order_t weft_product_cuda_order(const weft_ir_node_t *node, uint32_t operand) {
  bool is_weight = operand == 1 && node->inputs[1]->constant;
  return is_weight ? weft_order_column_major(node->inputs[1]->type.rank) : WEFT_ROW_MAJOR;
}

// A matrix library takes rows, or for a factor columns, that are whole and apart, in an evenly spaced batch.
bool weft_product_cuda_accepts(const weft_ir_node_t *node, uint32_t operand, const weft_layout_t *layout) {
  int32_t rank = layout->type.rank;
  if (operand == WEFT_INPUT_BIAS && operand < node->input_count) return weft_layout_is_dense(layout, WEFT_ROW_MAJOR);
  weft_loop_t batch = {.count = 1};
  for (int32_t i = 0; i < rank - 2; i++) {
    if (layout->type.dims[i] > 1 && layout->strides[i] < 0) return false;
    weft_loop_add_axis(&batch, layout->type.dims[i], &layout->strides[i]);
  }
  const int64_t *dims = &layout->type.dims[rank - 2];
  const int64_t *strides = &layout->strides[rank - 2];
  bool by_rows = (dims[1] == 1 || strides[1] == 1) && (dims[0] == 1 || strides[0] >= dims[1]);
  bool by_columns = (dims[0] == 1 || strides[0] == 1) && (dims[1] == 1 || strides[1] >= dims[0]);
  // Tensor cores and the matrix-vector kernel read weights along the summed axis, and it costs a launch nothing to have
  // them so. The row count has no say, so that all plans share one copy.
  if (operand == 1 && node->inputs[1]->constant && weft_dtype_is_float(layout->type.dtype)) by_rows = false;
  return batch.rank <= 1 && (by_rows || (by_columns && operand < 2));
}
