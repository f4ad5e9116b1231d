// Integer products on the CPU, whose a is unsigned. Each tile of sums is finished while it is in the nearest cache:
//
//   sum of (a - za)(b - zb) = sum of a b - za * sum of b - zb * sum of (a - za)
#include "ops/integer/lowerings_simd.h"
#include "ops/integer/quads_simd.h"

typedef uint8_t bytes_t __attribute__((vector_size(WEFT_LANES)));

enum { MOST_ROWS = 192, MOST_ROW_BYTES = 256 << 10 };

typedef struct multiplying {
  weft_integer_product_t product;
  weft_finish_t finish;
  weft_quad_function_t *multiply;
  weft_parts_t rows, columns;
  bool has_a_zero, has_b_zeros;
} multiplying_t;

// What all rows of a panel share.
typedef struct terms {
  weft_words_t offsets[WEFT_TILE_VECTORS], zeros[WEFT_TILE_VECTORS];
  weft_vector_t scales[WEFT_TILE_VECTORS], biases[WEFT_TILE_VECTORS];
} terms_t;

// A tile's place among the results.
typedef struct place {
  int64_t position, rows, columns;
  const uint32_t *row_sums;
  const float *residual;  // At `position`; or NULL.
  void *output;           // At the start.
} place_t;

static uint32_t zero_of_a(const multiplying_t *self, const weft_task_t *task) {
  return self->has_a_zero ? *(const uint8_t *)task->operands[WEFT_INTEGER_A_ZERO] : 0;
}

static void find_terms(const multiplying_t *self, const weft_task_t *task, const uint32_t *column_sums, int64_t first,
                       terms_t *out_terms) {
  *out_terms = (terms_t){0};
  for (int64_t v = 0, column = first; v < WEFT_TILE_VECTORS && column < self->product.n; v++, column += WEFT_LANES) {
    int64_t left = self->product.n - column;
    out_terms->offsets[v] = weft_load_words(column_sums + v * WEFT_LANES) * zero_of_a(self, task);
    if (self->has_b_zeros)
      out_terms->zeros[v] =
          (weft_words_t)weft_load_some((const float *)task->operands[WEFT_INTEGER_B_ZEROS] + column, left);
    if (!self->product.is_scaled) continue;
    out_terms->scales[v] = *(const float *)task->operands[WEFT_INTEGER_A_SCALE] *
                           weft_load_some((const float *)task->operands[WEFT_INTEGER_B_SCALES] + column, left);
    if (self->finish.bias >= 0)
      out_terms->biases[v] = weft_load_some((const float *)task->operands[WEFT_INPUT_BIAS] + column, left);
  }
}

// Adding 1.5 * 2^23 rounds a small float to an integer, which is then its low bits.
WEFT_INLINE void store_result(const weft_integer_product_t *product, weft_vector_t y, void *output, int64_t position,
                              int64_t count) {
  if (!product->requantizes) {
    weft_store_some((float *)output + position, y, count);
    return;
  }
  y = weft_larger(y * product->inverse_scale, weft_splat(product->lowest - product->output_zero));
  y = weft_smaller(y, weft_splat(product->highest - product->output_zero)) + 0x1.8p23F;
  bytes_t bytes = __builtin_convertvector((weft_mask_t)y + (int32_t)product->output_zero, bytes_t);
  if (count >= WEFT_LANES) {
    memcpy((uint8_t *)output + position, &bytes, sizeof bytes);
  } else {
    for (int64_t i = 0; i < count; i++) ((uint8_t *)output)[position + i] = bytes[i];
  }
}

// The figures are copied, as the compiler must otherwise read them again after each store of bytes.
WEFT_INLINE void finish_tile(const multiplying_t *self, const terms_t *terms, place_t place, weft_words_t *sums) {
  const weft_integer_product_t product = self->product;
  const bool is_late = self->finish.is_late;
  const bool clamps = self->finish.clamps;
  const bool has_b_zeros = self->has_b_zeros;
  const float *residual = self->finish.adds_residual_late ? NULL : place.residual;
  const weft_vector_t low = weft_splat(self->finish.low);
  const weft_vector_t high = weft_splat(self->finish.high);
  for (int64_t r = 0; r < place.rows; r++) {
    WEFT_UNROLL for (int64_t v = 0; v < WEFT_TILE_VECTORS; v++) {
      int64_t left = place.columns - v * WEFT_LANES;
      int64_t at = r * product.n + v * WEFT_LANES;
      if (left <= 0) break;
      weft_words_t sum = sums[r * WEFT_TILE_VECTORS + v] - terms->offsets[v];
      if (has_b_zeros) sum -= terms->zeros[v] * place.row_sums[r];
      weft_vector_t y = (weft_vector_t)sum;
      if (product.is_scaled)
        y = __builtin_convertvector((weft_mask_t)sum, weft_vector_t) * terms->scales[v] + terms->biases[v];
      if (residual) y += weft_load_some(residual + at, left);
      if (clamps) y = weft_smaller(high, weft_larger(low, y));
      if (is_late) {
        weft_store((float *)&sums[r * WEFT_TILE_VECTORS + v], y);
      } else {
        store_result(&product, y, place.output, place.position + at, left);
      }
    }
  }
  if (!is_late) return;
  weft_rows_t results = {(float *)sums, WEFT_PANEL};
  weft_finish_late(&self->finish, results, &(weft_destination_t){NULL, {(float *)place.residual, product.n}, results},
                   place.rows, place.columns);
  for (int64_t r = 0; r < place.rows; r++) {
    for (int64_t i = 0; i < place.columns; i += WEFT_LANES) {
      store_result(&product, weft_load(results.data + r * WEFT_PANEL + i), place.output,
                   place.position + r * product.n + i, place.columns - i);
    }
  }
}

static void sum_rows(const uint8_t *a, int64_t rows, int64_t depth, uint32_t zero, uint32_t *out_sums) {
  for (int64_t r = 0; r < rows; r++) {
    uint32_t sum = 0;
    for (int64_t i = 0; i < depth; i++) sum += a[r * depth + i];
    out_sums[r] = sum - zero * (uint32_t)depth;
  }
}

static void product_task(const void *parameters, weft_task_t *task) {
  const multiplying_t *self = parameters;
  int64_t depth = self->product.k;
  int64_t words = weft_quad_panel_words(depth);
  int64_t block = task->index / self->columns.parts;
  weft_range_t rows = weft_part(&self->rows, block);
  weft_range_t columns = weft_part(&self->columns, task->index % self->columns.parts);
  const uint8_t *a = (const uint8_t *)task->operands[0] + rows.first * depth;
  uint32_t *row_sums = task->scratch;
  if (self->has_b_zeros && task->held != block) sum_rows(a, rows.count, depth, zero_of_a(self, task), row_sums);
  task->held = block;
  weft_words_t sums[WEFT_TILE_ROWS * WEFT_TILE_VECTORS] = {0};
  for (int64_t column = columns.first; column < columns.first + columns.count; column += WEFT_PANEL) {
    weft_quad_tile_t tile = {.panel = (const uint32_t *)task->operands[1] + column / WEFT_PANEL * words,
                             .depth = depth,
                             .columns = WEFT_MIN(self->product.n - column, WEFT_PANEL),
                             .sums = sums};
    terms_t terms;
    find_terms(self, task, tile.panel + words - WEFT_PANEL, column, &terms);
    // The first tiles fetch the next panel between them.
    size_t fetched = column + WEFT_PANEL < self->product.n ? 0 : words * sizeof *tile.panel;
    for (int64_t row = 0; row < rows.count; row += WEFT_TILE_ROWS) {
      tile.a = a + row * depth;
      tile.rows = WEFT_MIN(rows.count - row, WEFT_TILE_ROWS);
      tile.ahead = fetched < words * sizeof *tile.panel ? (const char *)(tile.panel + words) + fetched
                                                        : (const char *)tile.panel;
      fetched += (size_t)(depth / 4) * WEFT_CACHE_LINE;
      self->multiply(&tile);
      place_t place = {(rows.first + row) * self->product.n + column, tile.rows, tile.columns, row_sums + row,
                       .output = task->operands[self->finish.output]};
      if (self->finish.residual >= 0)
        place.residual = (const float *)task->operands[WEFT_INPUT_RESIDUAL] + place.position;
      finish_tile(self, &terms, place, sums);
    }
  }
}

// A block's rows stay in the cache while the panels pass them.
static void product_plan(weft_jobs_t *jobs) {
  multiplying_t self = {.product = weft_integer_product_of(jobs->node),
                        .finish = weft_finish_plan(jobs),
                        .multiply = weft_quad_function(),
                        .has_a_zero = weft_input(jobs->node, WEFT_INTEGER_A_ZERO),
                        .has_b_zeros = weft_input(jobs->node, WEFT_INTEGER_B_ZEROS)};
  int64_t m = self.product.m;
  int64_t wanted = weft_jobs_wanted_tasks(jobs);
  int64_t most_rows = WEFT_MIN(WEFT_MAX(MOST_ROW_BYTES / self.product.k, 8L * WEFT_TILE_ROWS), MOST_ROWS);
  int64_t row_parts = weft_divide_up(m, most_rows);
  self.columns = weft_parts(self.product.n, WEFT_PANEL, weft_divide_up(wanted, row_parts));
  int64_t finer = WEFT_MIN(weft_divide_up(wanted, self.columns.parts), m / (2L * WEFT_TILE_ROWS));
  self.rows = weft_parts(m, WEFT_TILE_ROWS, WEFT_MAX(row_parts, finer));
  weft_jobs_add(jobs, product_task, &self, sizeof self, self.rows.parts * self.columns.parts,
                weft_largest_part(&self.rows) * sizeof(uint32_t));
}

const weft_lowering_t weft_integer_product_by_quads = WEFT_CPU_LOWERING("quads", NULL, product_plan);
