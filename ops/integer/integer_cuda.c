// Describes the generated kernels of integer products.
#include "capture/kernels/kernel.h"
#include "ops/integer/lowerings_cuda.h"

#define HEADER "ops/integer/integer.cuh"

// The arguments of the device's `integer_operands`.
static weft_integer_product_t add_operands(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  weft_integer_product_t product = weft_integer_product_of(node);
  weft_kernel_input(kernel, 0);
  weft_kernel_input(kernel, 1);
  for (uint32_t i = WEFT_INTEGER_A_ZERO; i < WEFT_INTEGER_INPUTS; i++) weft_kernel_input(kernel, i);
  weft_kernel_output(kernel, 0);
  weft_epilogue_add_arguments(kernel);
  weft_kernel_integers(kernel, (int64_t[]){product.n, product.k}, 2);
  float steps[] = {product.inverse_scale, product.output_zero, product.lowest, product.highest};
  for (size_t i = 0; i < WEFT_COUNT(steps); i++) weft_kernel_real(kernel, steps[i]);
  return product;
}

static bool product_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  weft_integer_product_t product = add_operands(node, kernel);
  weft_kernel_integer(kernel, product.m * product.n);
  weft_kernel_spread(kernel, product.m * product.n, 32);
  return weft_kernel_instantiate(kernel, HEADER, "integer_product<%s, activation>",
                                 weft_operand_dtype(node, node->input_count));
}

static weft_fit_t product_fit(const weft_ir_node_t *node, const weft_target_t *target) {
  (void)node, (void)target;
  return WEFT_FIT_LAST_RESORT;
}

const weft_lowering_t weft_integer_product_generated = {WEFT_CUDA_KERNEL(product_kernel), .fit = product_fit};

size_t weft_integer_sums_bytes(const weft_ir_node_t *node) {
  enum { WORKSPACE_ALIGNMENT = 256 };
  return weft_align((size_t)weft_type_count(weft_output_type(node)) * sizeof(int32_t), WORKSPACE_ALIGNMENT);
}

bool weft_integer_finishing_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  enum { THREADS = 128 };
  weft_integer_product_t product = add_operands(node, kernel);
  int64_t blocks_in_row = (product.n + THREADS - 1) / THREADS;
  weft_kernel_workspace(kernel, 0, 0);  // The call accounts for its size.
  weft_kernel_divisor(kernel, blocks_in_row);
  weft_kernel_spread(kernel, product.m * blocks_in_row, THREADS);
  return weft_kernel_instantiate(kernel, HEADER, "integer_finishing<%s, activation, %d>",
                                 weft_operand_dtype(node, node->input_count), THREADS);
}

static bool patches_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  weft_window_t window = weft_patches_window(node);
  int64_t channels = node->inputs[0]->type.dims[1];
  int64_t depth = weft_dim_from_end(weft_output_type(node), 1);
  int64_t multiples =
      WEFT_RUN_BYTES | channels | depth | weft_operand_layout(node, 0)->offset | weft_output_layout(node)->offset;
  int64_t width = multiples & -multiples;
  int64_t count = weft_type_count(weft_output_type(node)) / width;
  weft_kernel_input(kernel, 0);
  weft_kernel_input(kernel, 1);
  weft_kernel_output(kernel, 0);
  weft_kernel_integer(kernel, count);
  weft_kernel_divisor(kernel, depth / width);
  weft_kernel_divisor(kernel, channels / width);
  for (int i = WEFT_WINDOW_AXES; i--;) {
    const weft_window_axis_t *axis = &window.axes[i];
    weft_kernel_divisor(kernel, axis->output);
    weft_kernel_divisor(kernel, axis->taps);
    weft_kernel_integers(kernel, (int64_t[]){axis->input, axis->stride, axis->dilation, axis->before}, 4);
  }
  weft_kernel_spread(kernel, count, 1);
  return weft_kernel_instantiate(kernel, HEADER, "patches<%d, %s>", (int)width, count <= INT32_MAX ? "i32" : "i64");
}

const weft_lowering_t weft_patches_generated = {WEFT_CUDA_KERNEL(patches_kernel)};
