// A product of a few rows as a generated kernel.
#include "capture/kernels/kernel.h"
#include "ops/cuda.h"
#include "ops/product/division.h"
#include "ops/product/product.h"

enum {
  LOAD_BYTES = 16,
  MOST_BATCHES = 65535,  // The height of a grid.
  MOST_DEPTH = 1 << 30,  // The kernel counts along it in 32 bits.
  MOST_LOADS = 20,       // Of weights and inputs together, which is 80 registers.
  MOST_DIVISIONS = WEFT_NEARBY_DIVISIONS + 1,
};

static weft_fit_t matvec_fit(const weft_ir_node_t *node, const weft_target_t *target) {
  (void)target;
  weft_product_t product = weft_product_of(node);
  bool reads_runs = product.column_strides[WEFT_PRODUCT_A] == 1 && product.row_strides[WEFT_PRODUCT_B] == 1;
  bool fits = weft_dtype_is_float(weft_output_type(node)->dtype) && product.m <= WEFT_FEW_ROWS && product.k > 1 &&
              product.k <= MOST_DEPTH && reads_runs && weft_loop_size(&product.batch) <= MOST_BATCHES;
  return fits ? WEFT_FIT_CANDIDATE : WEFT_FIT_NONE;
}

// How many weights one load takes: as many as the depth and the alignment of both factors allow.
static int run_width(const weft_ir_node_t *node, int64_t depth) {
  int64_t width = WEFT_MIN(depth & -depth, LOAD_BYTES / (int64_t)weft_dtype_size(node->inputs[1]->type.dtype));
  for (uint32_t i = 0; i < 2; i++) {
    uint32_t alignment = weft_layout_alignment(weft_operand_layout(node, i));
    if (alignment < LOAD_BYTES)
      width = WEFT_MIN(width, alignment / (int64_t)weft_dtype_size(node->inputs[i]->type.dtype));
  }
  return (int)width;
}

static weft_matvec_t work_of(const weft_ir_node_t *node, const weft_product_t *product) {
  return (weft_matvec_t){product->n, product->k, run_width(node, product->k)};
}

// The likeliest first. More columns share each read of the input.
// Without constant weights the sizes may change from one launch to the next, so they decide nothing.
static uint32_t list_divisions(const weft_ir_node_t *node, weft_division_t *out_divisions) {
  weft_product_t product = weft_product_of(node);
  int columns = product.m > 1 || weft_epilogue_is_gated(node) ? 2 : 1;
  out_divisions[0] = (weft_division_t){1, columns};
  if (!node->inputs[1]->constant) return 1;
  weft_matvec_t work = work_of(node, &product);
  weft_division_t best = weft_likeliest_division(work, columns);
  uint32_t count = weft_nearby_divisions(work, best, true, out_divisions);
  if (best.warps > 1) out_divisions[count++] = (weft_division_t){best.warps / 2, best.columns};
  return count;
}

static uint32_t matvec_variants(const weft_ir_node_t *node) {
  weft_division_t divisions[MOST_DIVISIONS];
  return list_divisions(node, divisions);
}

static bool matvec_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  weft_product_t product = weft_product_of(node);
  weft_division_t divisions[MOST_DIVISIONS];
  list_divisions(node, divisions);
  weft_division_t division = divisions[kernel->variant];
  int64_t loads =
      node->inputs[1]->constant ? weft_loads_to_cover(work_of(node, &product), division.warps) : WEFT_USUAL_LOADS;
  int rows = weft_padded_rows(product.m);
  int row_loads = node->inputs[0]->type.dtype == node->inputs[1]->type.dtype ? rows : 2 * rows;
  loads = WEFT_MIN(loads, MOST_LOADS / (row_loads + division.columns));

  const int64_t *down = product.row_strides;
  const int64_t *across = product.column_strides;
  weft_kernel_input(kernel, 0);
  weft_kernel_input(kernel, 1);
  weft_kernel_output(kernel, 0);
  weft_epilogue_add_arguments(kernel);
  int32_t rank = weft_kernel_loop(kernel, &product.batch, 1);
  const int64_t sizes[] = {product.m, product.n, product.k};
  const int64_t strides[] = {down[WEFT_PRODUCT_A],          across[WEFT_PRODUCT_B],    down[WEFT_PRODUCT_RESIDUAL],
                             across[WEFT_PRODUCT_RESIDUAL], down[WEFT_PRODUCT_OUTPUT], across[WEFT_PRODUCT_OUTPUT]};
  weft_kernel_integers(kernel, sizes, WEFT_COUNT(sizes));
  weft_kernel_integers(kernel, strides, WEFT_COUNT(strides));
  weft_kernel_spread(kernel, (product.n + division.columns - 1) / division.columns, 32 * (uint32_t)division.warps);
  kernel->blocks[1] = weft_loop_size(&product.batch);
  kernel->resident_blocks = 1;
  bool fetches = weft_input_is_settled(node, 1) && weft_input_is_settled(node, WEFT_INPUT_BIAS);
  return weft_kernel_instantiate(kernel, "ops/product/matvec.cuh",
                                 "matvec<%s, %s, activation, %d, %d, %d, %d, %d, %d, %d>", weft_operand_dtype(node, 0),
                                 weft_operand_dtype(node, 1), rank, rows, division.columns, division.warps, (int)loads,
                                 run_width(node, product.k), fetches);
}

const weft_lowering_t weft_product_matvec = {WEFT_CUDA_KERNEL(matvec_kernel), .name = "matvec", .fit = matvec_fit,
                                             .variants = matvec_variants};
