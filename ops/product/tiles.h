// The host's side of the tensor-core kernel in tiles.cuh, which products and convolutions share.
#pragma once

#include "ops/product/product.h"

enum { WEFT_TILES_CAPABILITY = 80, WEFT_TILES_MOST_VARIANTS = 4 };

// A laid-out node seen as a product of input 0 with the weights in input 1.
typedef struct weft_tiling {
  weft_product_t product;
  // Each variant has the likeliest tile, of those left, for one of these row counts. They stand in for the real count,
  // so that a variant stays the same kernel when that changes.
  int64_t typical_rows[WEFT_TILES_MOST_VARIANTS];
} weft_tiling_t;

// The types, weights and output suit the kernel. How input 0 lies within its 16-byte chunks is the caller's to check.
bool weft_tiles_fit(const weft_ir_node_t *node, const weft_product_t *product);

uint32_t weft_tiles_variants(const weft_tiling_t *tiling);

// Describes the kernel but for its last arguments: those of `rows`, a device type in `header`. Yields true.
bool weft_tiles_describe(weft_kernel_t *kernel, const weft_tiling_t *tiling, const char *header, const char *rows);
