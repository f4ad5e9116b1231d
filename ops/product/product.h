// The batched matrix product a[..., m, k] b[..., k, n] with an epilogue, on which matmul, linear and gemm rest.
//
// Where b has 16 bits, a may be float32, and so may the output, by the attribute "to". With the attribute "gated" the
// output has half the columns: its column j is the activation of column 2j, times column 2j + 1.
#pragma once

#include "ops/epilogue/epilogue.h"

enum { WEFT_PRODUCT_A, WEFT_PRODUCT_B, WEFT_PRODUCT_RESIDUAL, WEFT_PRODUCT_OUTPUT, WEFT_PRODUCT_MATRICES };

// Batch axes that only `a` moves along are merged into the rows where the strides allow.
typedef struct weft_product {
  int64_t m, n, k;  // n counts the columns of b, so a gate's output has n / 2.
  weft_loop_t batch;
  int64_t row_strides[WEFT_PRODUCT_MATRICES], column_strides[WEFT_PRODUCT_MATRICES];
} weft_product_t;

// With no residual, pass the output in its place.
weft_product_t weft_product_describe(const weft_layout_t *a, const weft_layout_t *b, const weft_layout_t *residual,
                                     const weft_layout_t *output);

enum { WEFT_PANEL_WIDTH = 16 };
typedef weft_number_t weft_panel_row_t[WEFT_PANEL_WIDTH];

// The inner loop of the CPU's products and convolutions: row[depth] times panel[depth][WEFT_PANEL_WIDTH].
void weft_panel_multiply(weft_dtype_t dtype, int64_t depth, const weft_number_t *row, weft_panel_row_t *panel,
                         weft_number_t *out_sums);

weft_status_t weft_product_gradient(const weft_backward_t *backward);

// The type of a times b, both of rank 2 or more. Messages show the first two inputs of `node`.
weft_status_t weft_product_type(const weft_ir_node_t *node, const weft_type_t *a, const weft_type_t *b,
                                weft_type_t *out_type);

// The description of a laid-out node.
static inline weft_product_t weft_product_of(const weft_ir_node_t *node) {
  return weft_product_describe(weft_operand_layout(node, 0), weft_operand_layout(node, 1), weft_residual_layout(node),
                               weft_output_layout(node));
}
