// The product as a plain generated kernel: the last resort for what no other lowering takes.
#include "capture/kernels/kernel.h"
#include "ops/product/product.h"

static weft_fit_t product_fit(const weft_ir_node_t *node) {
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

const weft_lowering_t weft_product_generated = {.library = "nvrtc", .fit = product_fit, .kernel = product_kernel};
