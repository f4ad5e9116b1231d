// What the references and the kernels of `integer_product` and `patches` share.
#pragma once

#include "ops/epilogue/epilogue.h"
#include "ops/window/window.h"
#include "runtime/ir/graph/integer_product.h"

typedef struct weft_integer_product {
  int64_t m, n, k;
  bool is_scaled, requantizes;
  float inverse_scale, output_zero, lowest, highest;  // Of a result that is quantised again.
} weft_integer_product_t;

weft_integer_product_t weft_integer_product_of(const weft_ir_node_t *node);

weft_window_t weft_patches_window(const weft_ir_node_t *node);

// The layout rules' orders, in which every operand is dense. The product's b lies by columns.
weft_order_t weft_integer_product_order(const weft_ir_node_t *node, uint32_t operand);
weft_order_t weft_patches_order(const weft_ir_node_t *node, uint32_t operand);

// The CPU's form of b: see ops/product/pack.h and ops/integer/quads_simd.h.
extern const weft_op_def_t weft_op_pack_quads;
