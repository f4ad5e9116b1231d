// Multiplying rows by a panel, a tile of registers at a time.
#include "ops/product/panels_simd.h"

enum { UNROLLED = 4 };

void weft_pack_panels(float *to, const float *from, weft_block_strides_t strides, int64_t depth, int64_t columns) {
  // Either way the source is read in long runs.
  int64_t chunk = strides.column == 1 ? 16 : depth;
  for (int64_t first = 0; first < depth; first += chunk) {
    int64_t rows = WEFT_MIN(chunk, depth - first);
    for (int64_t column = 0; column < columns; column += WEFT_PANEL) {
      int64_t pitch = weft_panel_pitch(columns - column);
      int64_t width = WEFT_MIN(pitch, columns - column);
      float *panel = to + column * depth + first * pitch;
      if (width < pitch) memset(panel, 0, rows * pitch * sizeof *panel);
      weft_block_move(sizeof *panel, panel, (weft_block_strides_t){pitch, 1},
                      from + first * strides.row + column * strides.column, strides, rows, width);
    }
  }
}

typedef weft_vector_t tile_t[WEFT_TILE_ROWS][WEFT_TILE_VECTORS];

// Lines of the next panel are fetched at an even pace, so that weights arrive from memory while others are multiplied.
typedef struct fetching {
  uintptr_t address, step;
} fetching_t;

WEFT_INLINE void add_terms(int rows, int vectors, weft_vector_t (*sums)[WEFT_TILE_VECTORS], const float *const *a,
                           int64_t k, const float *b) {
  weft_vector_t factors[WEFT_TILE_VECTORS];
  WEFT_UNROLL for (int64_t v = 0; v < vectors; v++) factors[v] = weft_load(b + v * WEFT_LANES);
  WEFT_UNROLL for (int r = 0; r < rows; r++) {
    weft_vector_t factor = weft_splat(a[r][k]);
    WEFT_UNROLL for (int v = 0; v < vectors; v++) sums[r][v] = weft_accumulate(sums[r][v], factor, factors[v]);
  }
}

WEFT_INLINE void store_tile(int rows, int vectors, const weft_panel_product_t *self, int64_t row, tile_t sums) {
  int64_t last = self->columns - (int64_t)(vectors - 1) * WEFT_LANES;
  const weft_finish_t *finish = self->finish;
  if (finish && self->residual.data && !finish->adds_residual_late) {
    WEFT_UNROLL for (int r = 0; r < rows; r++) {
      const float *residual = self->residual.data + (row + r) * self->residual.pitch;
      WEFT_UNROLL for (int64_t v = 0; v < vectors; v++) sums[r][v] +=
          weft_load_some(residual + v * WEFT_LANES, v + 1 < vectors ? WEFT_LANES : last);
    }
  }
  if (finish && finish->clamps) {
    weft_vector_t low = weft_splat(finish->low);
    weft_vector_t high = weft_splat(finish->high);
    WEFT_UNROLL for (int r = 0; r < rows; r++) {
      WEFT_UNROLL for (int v = 0; v < vectors; v++) sums[r][v] = weft_smaller(high, weft_larger(low, sums[r][v]));
    }
  }
  weft_rows_t output = self->output;
  WEFT_UNROLL for (int r = 0; r < rows; r++) {
    WEFT_UNROLL for (int64_t v = 0; v < vectors; v++) weft_store_some(
        output.data + (row + r) * output.pitch + v * WEFT_LANES, sums[r][v], v + 1 < vectors ? WEFT_LANES : last);
  }
}

// One or two rows have too few sums to hide an addition's latency, so they keep two sets.
WEFT_INLINE void multiply_tile(int rows, int vectors, const weft_panel_product_t *self, int64_t row,
                               fetching_t *fetching) {
  int sets = rows <= 2 ? 2 : 1;
  tile_t sums;
  const float *a[WEFT_TILE_ROWS];
  WEFT_UNROLL for (int r = 0; r < rows * sets; r++) {
    WEFT_UNROLL for (int v = 0; v < vectors; v++) sums[r][v] = (weft_vector_t){0};
  }
  WEFT_UNROLL for (int r = 0; r < rows; r++) a[r] = self->a.data + (row + r) * self->a.pitch;
  if (self->start.data) {
    WEFT_UNROLL for (int r = 0; r < rows; r++) {
      WEFT_UNROLL for (int64_t v = 0; v < vectors; v++) sums[r][v] =
          weft_load(self->start.data + (row + r) * self->start.pitch + v * WEFT_LANES);
    }
  }
  const float *b = self->panel;
  int64_t pitch = (int64_t)vectors * WEFT_LANES;
  int64_t k = 0;
  uintptr_t ahead = fetching->address;
  for (uintptr_t step = fetching->step; k + UNROLLED <= self->depth;
       k += UNROLLED, b += UNROLLED * pitch, ahead += step) {
    __builtin_prefetch((const void *)ahead, 0, 2);  // NOLINT(performance-no-int-to-ptr): it may pass the end.
    WEFT_UNROLL for (int i = 0; i < UNROLLED; i++)
        add_terms(rows, vectors, &sums[i % sets ? rows : 0], a, k + i, b + i * pitch);
  }
  fetching->address = ahead;
  for (; k < self->depth; k++, b += pitch) add_terms(rows, vectors, sums, a, k, b);
  WEFT_UNROLL for (int r = 0; r < rows * (sets - 1); r++) {
    WEFT_UNROLL for (int v = 0; v < vectors; v++) sums[r][v] += sums[rows + r][v];
  }
  store_tile(rows, vectors, self, row, sums);
}

// The last two tiles share their rows evenly. So only a product of one or two rows has such a tile, and a result does
// not depend on how rows were divided among threads.
WEFT_INLINE void multiply_tiles(int vectors, const weft_panel_product_t *self) {
  fetching_t fetching = {(uintptr_t)self->panel, 0};
  if (self->ahead) {
    int64_t step =
        weft_divide_up((int64_t)sizeof(weft_vector_t) * UNROLLED * vectors, weft_divide_up(self->rows, WEFT_TILE_ROWS));
    fetching = (fetching_t){(uintptr_t)self->ahead, WEFT_MIN(step, WEFT_CACHE_LINE)};
  }
  for (int64_t row = 0, rows; row < self->rows; row += rows) {
    int64_t left = self->rows - row;
    rows = left > WEFT_TILE_ROWS && left < 2L * WEFT_TILE_ROWS ? (left + 1) / 2 : WEFT_MIN(left, WEFT_TILE_ROWS);
    switch (rows) {
      case 1: multiply_tile(1, vectors, self, row, &fetching); break;
      case 2: multiply_tile(2, vectors, self, row, &fetching); break;
      case 3: multiply_tile(3, vectors, self, row, &fetching); break;
      case 4: multiply_tile(4, vectors, self, row, &fetching); break;
      case 5: multiply_tile(5, vectors, self, row, &fetching); break;
      default: multiply_tile(WEFT_TILE_ROWS, vectors, self, row, &fetching);
    }
  }
}

void weft_multiply_panel(const weft_panel_product_t *product) {
  switch (weft_divide_up(product->columns, WEFT_LANES)) {
    case 1: multiply_tiles(1, product); break;
#if WEFT_LANES == 16
    case 2: multiply_tiles(2, product); break;
    case 3: multiply_tiles(3, product); break;
#endif
    default: multiply_tiles(WEFT_TILE_VECTORS, product);
  }
}
