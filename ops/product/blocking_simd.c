// Cutting a product into blocks. A slice of a panel stays in the cache while a block's rows pass it, and the rows stay
// there while its panels pass them.
#include "ops/product/panels_simd.h"

enum { MOST_ROWS = 192, MOST_COLUMNS = 128, MOST_DEPTH = 512, MOST_GATHERED_BYTES = 256 << 10 };

weft_blocking_t weft_blocking_plan(const weft_jobs_t *jobs, int64_t count, int64_t m, int64_t n, int64_t k,
                                   bool gathers) {
  int64_t most_rows = MOST_ROWS;
  if (gathers)
    most_rows = WEFT_MIN(most_rows,
                         WEFT_MAX(MOST_GATHERED_BYTES / (int64_t)sizeof(float) / WEFT_MAX(k, 1), 8L * WEFT_TILE_ROWS));
  int64_t row_parts = weft_divide_up(m, most_rows);
  int64_t column_parts = weft_divide_up(n, MOST_COLUMNS);
  // For more tasks the longer side is cut first, since each part reads all that lies along the other.
  int64_t wanted = weft_divide_up(weft_jobs_wanted_tasks(jobs), count);
  int64_t most_row_parts = WEFT_MAX(weft_divide_up(m, WEFT_TILE_ROWS) / 2, 1);
  if (m > n)
    row_parts = WEFT_MAX(row_parts, WEFT_MIN(weft_divide_up(wanted, column_parts), weft_divide_up(most_row_parts, 2)));
  column_parts = WEFT_MAX(column_parts, WEFT_MIN(weft_divide_up(wanted, row_parts), weft_divide_up(n, WEFT_PANEL)));
  row_parts = WEFT_MAX(row_parts, weft_divide_up(weft_divide_up(jobs->threads, count), column_parts));
  weft_blocking_t blocking = {.rows = weft_parts(m, WEFT_TILE_ROWS, WEFT_MIN(row_parts, most_row_parts)),
                              .columns = weft_parts(n, WEFT_PANEL, column_parts),
                              .depths = weft_parts(k, 16, m > WEFT_TILE_ROWS ? weft_divide_up(k, MOST_DEPTH) : 1),
                              .finish = weft_finish_plan(jobs)};
  if (blocking.finish.is_late || blocking.depths.parts > 1)
    blocking.scratch_bytes = weft_largest_part(&blocking.rows) * weft_largest_part(&blocking.columns) * sizeof(float);
  return blocking;
}

void weft_multiply_block(const weft_blocking_t *blocking, weft_rows_t a, int64_t rows, const float *packed,
                         weft_range_t columns, const weft_destination_t *to, void *scratch) {
  const weft_finish_t *finish = &blocking->finish;
  int64_t depth = blocking->depths.items;
  int64_t end = columns.first + columns.count;
  weft_rows_t sums = {scratch, weft_round_up(columns.count, WEFT_LANES)};
  for (int64_t part = 0; part < blocking->depths.parts; part++) {
    weft_range_t slice = weft_part(&blocking->depths, part);
    bool is_last = part + 1 == blocking->depths.parts;
    const float *after =
        is_last ? packed + end * depth : packed + columns.first * depth + (slice.first + slice.count) * WEFT_PANEL;
    for (int64_t column = columns.first; column < end; column += WEFT_PANEL) {
      weft_destination_t here = weft_destination_from(finish, to, 0, column);
      weft_rows_t own_sums = {sums.data + (column - columns.first), sums.pitch};
      weft_panel_product_t product = {.a = weft_rows_from(a, 0, slice.first),
                                      .panel = packed + column * depth + slice.first * weft_panel_pitch(end - column),
                                      .rows = rows,
                                      .depth = slice.count,
                                      .columns = WEFT_MIN(end - column, WEFT_PANEL),
                                      .residual = here.residual,
                                      .output = is_last && !finish->is_late ? here.output : own_sums,
                                      .finish = is_last ? finish : NULL};
      if (rows > WEFT_TILE_ROWS) product.ahead = column + WEFT_PANEL < end ? product.panel + WEFT_PANEL * depth : after;
      _Alignas(WEFT_CACHE_LINE) float bias[WEFT_PANEL];
      if (part) {
        product.start = own_sums;
      } else if (here.bias) {
        for (int64_t i = 0; i < product.columns; i += WEFT_LANES)
          weft_store(bias + i, weft_load_some(here.bias + i, product.columns - i));
        product.start.data = bias;
      }
      // Partial sums are kept in whole vectors, since that is how they are read again.
      if (!is_last) product.columns = weft_panel_pitch(product.columns);
      weft_multiply_panel(&product);
    }
  }
  if (!finish->is_late) return;
  weft_destination_t block = weft_destination_from(finish, to, 0, columns.first);
  weft_finish_late(finish, sums, &block, rows, columns.count);
}
