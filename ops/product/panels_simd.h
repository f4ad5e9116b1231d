// The inner product of the CPU's products, convolutions and attention: rows, read where they lie, times a panel.
//
// A packed matrix [depth, columns] is a run of panels, each [depth][WEFT_PANEL]. The last is narrower, if fewer whole
// vectors hold its columns, and is padded with zeros.
#pragma once

#include "ops/epilogue/finish_simd.h"
#include "runtime/cpu/blocks.h"

// The sums of one tile fill most of the vector registers.
enum { WEFT_TILE_ROWS = 6, WEFT_TILE_VECTORS = WEFT_LANES == 16 ? 4 : 2, WEFT_PANEL = WEFT_TILE_VECTORS * WEFT_LANES };

WEFT_INLINE int64_t weft_panel_pitch(int64_t columns_left) {
  return WEFT_MIN(weft_round_up(columns_left, WEFT_LANES), WEFT_PANEL);
}

WEFT_INLINE int64_t weft_packed_count(int64_t depth, int64_t columns) {
  return depth * weft_round_up(columns, WEFT_LANES);
}

void weft_pack_panels(float *to, const float *from, weft_block_strides_t strides, int64_t depth, int64_t columns)
    WEFT_SIMD(weft_pack_panels);

// output = finish(start + a panel + residual), without the late part.
typedef struct weft_panel_product {
  weft_rows_t a;
  const float *panel;
  int64_t rows, depth, columns;
  weft_rows_t start;  // Of whole vectors. NULL: zeros.
  weft_rows_t residual, output;
  const weft_finish_t *finish;  // NULL: none.
  const float *ahead;           // The panel that comes next, to be fetched meanwhile; or NULL.
} weft_panel_product_t;

void weft_multiply_panel(const weft_panel_product_t *product) WEFT_SIMD(weft_multiply_panel);

// A product of [m, k] with a packed [k, n], cut into blocks for the caches and the threads.
typedef struct weft_blocking {
  weft_parts_t rows, columns, depths;
  weft_finish_t finish;
  size_t scratch_bytes;
} weft_blocking_t;

// `count` says how many such products the node has. With `gathers`, each block's rows will be copied together first.
weft_blocking_t weft_blocking_plan(const weft_jobs_t *jobs, int64_t count, int64_t m, int64_t n, int64_t k,
                                   bool gathers) WEFT_SIMD(weft_blocking_plan);

// `a` and `to` start at the block's first row and at column 0.
void weft_multiply_block(const weft_blocking_t *blocking, weft_rows_t a, int64_t rows, const float *packed,
                         weft_range_t columns, const weft_destination_t *to, void *scratch)
    WEFT_SIMD(weft_multiply_block);
