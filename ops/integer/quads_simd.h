// The inner product of the CPU's integer products: rows of unsigned bytes, read where they lie, times a panel of signed
// ones.
//
// A quad is four bytes that follow each other along the summed axis. A packed matrix is a run of panels, each
// [quads + 1][WEFT_PANEL] words, padded with zeros. The last row has the sum of each column.
#pragma once

#include "ops/product/panels_simd.h"

typedef uint32_t weft_words_t __attribute__((vector_size(WEFT_LANES * sizeof(uint32_t))));

WEFT_INLINE weft_words_t weft_load_words(const void *from) {
  weft_words_t words;
  memcpy(&words, from, sizeof words);
  return words;
}

WEFT_INLINE int64_t weft_quad_panel_words(int64_t depth) {
  return (weft_divide_up(depth, 4) + 1) * WEFT_PANEL;
}

typedef struct weft_quad_tile {
  const uint8_t *a;  // Rows of `depth` bytes, with no gaps.
  const uint32_t *panel;
  int64_t rows, depth, columns;  // At most WEFT_TILE_ROWS and WEFT_PANEL.
  const char *ahead;             // One cache line from here on is fetched for each quad.
  weft_words_t *sums;            // [rows][WEFT_TILE_VECTORS].
} weft_quad_tile_t;

typedef void weft_quad_function_t(const weft_quad_tile_t *tile);

// The quickest that the processor can run. All are exact.
weft_quad_function_t *weft_quad_function(void) WEFT_SIMD(weft_quad_function);
