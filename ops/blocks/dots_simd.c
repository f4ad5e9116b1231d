// Products straight from the codes on the CPU: of a few rows in float32, or of any number rounded to int8.
//
// The depth is cut into runs of one or two groups, each within a block. A run adds scale * (dot - zero * sum), where
// the dot is of the inputs with the bare codes, and the sum is of the inputs alone.
#include "ops/blocks/columns_simd.h"
#include "ops/epilogue/finish_simd.h"

enum { TILE_ROWS = WEFT_LANES == 16 ? 8 : 4, MOST_FLOAT_ROWS = 3, MOST_ROWS = 32, MOST_COLUMNS = 256 };
enum { FETCHED_WORDS = 512 };  // How far ahead codes are fetched.

typedef enum method {
  BY_FLOATS,
  BY_PAIRS,  // AVX2 sums products of bytes in 16 bits, which hold a run of codes of up to 4 bits.
  BY_QUADS,  // VNNI sums them in 32 bits.
} method_t;

// Of one row's run.
typedef struct terms {
  float scale, sum;
} terms_t;

typedef struct dotting {
  weft_block_matrix_t matrix;
  weft_finish_t finish;
  method_t method;
  int64_t groups_per_run, runs, runs_per_block;
  weft_parts_t rows, columns;
  size_t inputs_offset, terms_offset;  // In the scratch, which starts with the sums.
} dotting_t;

// Some rows as the kernels read them. Both the inputs' groups and the terms take turns by row.
typedef struct tile {
  char *inputs;
  terms_t *terms;
  int rows;  // 1, or half or all of TILE_ROWS. Those past the product's last repeat it.
} tile_t;

WEFT_INLINE int64_t group_bytes(const dotting_t *self) {
  return WEFT_CODE_GROUP * (int64_t)(self->method == BY_FLOATS ? sizeof(float) : 1);
}

WEFT_INLINE tile_t tile_at(const dotting_t *self, char *scratch, int64_t row, int64_t rows) {
  int height = rows - row > TILE_ROWS / 2 ? TILE_ROWS : TILE_ROWS / 2;
  return (tile_t){scratch + self->inputs_offset + row * self->runs * self->groups_per_run * group_bytes(self),
                  (terms_t *)(scratch + self->terms_offset) + row * self->runs,
                  self->method == BY_FLOATS || rows - row == 1 ? 1 : height};
}

WEFT_INLINE void fetch_ahead(const uint32_t *codes) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): it may pass the end.
  __builtin_prefetch((const void *)((uintptr_t)codes + FETCHED_WORDS * sizeof *codes));
}

// A code is converted where it lies in its half of the word, so its sum is too large by a power of two.
WEFT_INLINE weft_vector_t dot_floats(int bits, const uint32_t *codes, const float *x, int64_t groups) {
  enum { HALF = 16 };
  weft_vector_t sums[HALF / 2] = {0};
  for (int64_t group = 0; group < groups; group++) {
    WEFT_UNROLL for (int word = 0; word < bits / 2; word++, codes += WEFT_INTERLEAVED_ROWS) {
      fetch_ahead(codes);
      weft_words_t words = weft_load_words(codes, 0);
      WEFT_UNROLL for (int bit = 0; bit < 32; bit += bits) {
        weft_words_t placed = words >> bit / HALF * HALF & (WEFT_BIT(bits) - 1) << bit % HALF;
        sums[bit % HALF / bits] += weft_words_to_floats(placed) * *x++;
      }
    }
  }
  WEFT_UNROLL for (int bit = bits; bit < HALF; bit += bits) sums[0] += sums[bit / bits] * (1 / (float)WEFT_BIT(bit));
  return sums[0];
}

WEFT_INLINE void sum_floats(int bits, const dotting_t *self, const weft_block_columns_t *columns, tile_t tile,
                            weft_vector_t *out_sums) {
  weft_vector_t total = {0};
  int64_t groups = self->groups_per_run;
  for (int64_t block = 0, run = 0; run < self->runs; block++) {
    weft_vector_t scales = weft_load_scales(columns, block);
    weft_vector_t zeros = weft_load_zeros(&self->matrix, columns, bits, block);
    for (int64_t end = WEFT_MIN(run + self->runs_per_block, self->runs); run < end; run++) {
      weft_vector_t dot =
          dot_floats(bits, columns->of[WEFT_BLOCKS_CODES] + run * groups * bits / 2 * WEFT_INTERLEAVED_ROWS,
                     (const float *)tile.inputs + run * groups * WEFT_CODE_GROUP, groups);
      total += scales * (dot - zeros * tile.terms[run].sum);
    }
  }
  *out_sums = total;
}

// `x` is a whole run.
static void copy_run(const dotting_t *self, const float *x, char *to, terms_t *out_terms) {
  int64_t count = self->groups_per_run * WEFT_CODE_GROUP;
  float sum = 0;
  _Pragma("omp simd reduction(+ : sum)") for (int64_t i = 0; i < count; i++) sum += ((float *)to)[i] = x[i];
  *out_terms = (terms_t){1, sum};
}

#ifdef __AVX2__

#if WEFT_LANES == 16
#define INTRINSIC(name, a, b) ((weft_words_t)_mm512_##name((__m512i)(a), (__m512i)(b)))
#else
#define INTRINSIC(name, a, b) ((weft_words_t)_mm256_##name((__m256i)(a), (__m256i)(b)))
#endif

// Adds the products of each lane's four codes with four inputs.
WEFT_INLINE weft_words_t add_bytes(method_t method, weft_words_t sums, weft_words_t codes, const char *inputs) {
#if WEFT_LANES == 16
  if (method == BY_QUADS) {
    __asm__("vpdpbusd %2%{1to16%}, %1, %0" : "+v"(sums) : "v"(codes), "m"(*(const char(*)[4])inputs));
    return sums;
  }
#endif
  (void)method;
  uint32_t four;
  memcpy(&four, inputs, sizeof four);
  sums = INTRINSIC(add_epi16, sums, INTRINSIC(maddubs_epi16, codes, four + (weft_words_t){0}));
  __asm__("" : "+v"(sums));  // Otherwise GCC puts off the additions, and spills the products.
  return sums;
}

WEFT_INLINE void add_group(int bits, method_t method, int rows, const uint32_t *codes, const char *inputs,
                           weft_words_t *dots) {
  WEFT_UNROLL for (int word = 0; word < bits / 2; word++, codes += WEFT_INTERLEAVED_ROWS) {
    if (rows == 1) fetch_ahead(codes);
    weft_words_t words = weft_load_words(codes, 0);
    WEFT_UNROLL for (int bit = 0; bit < 8; bit += bits, inputs += 4) {
      weft_words_t bytes = words >> bit & (WEFT_BIT(bits) - 1) * 0x01010101U;
      WEFT_UNROLL for (int64_t r = 0; r < rows; r++) dots[r] =
          add_bytes(method, dots[r], bytes, inputs + r * WEFT_CODE_GROUP);
    }
  }
}

WEFT_INLINE void sum_rows(int bits, method_t method, int rows, const dotting_t *self,
                          const weft_block_columns_t *columns, tile_t tile, weft_vector_t *out_sums) {
  weft_vector_t totals[TILE_ROWS] = {0};
  const uint32_t *codes = columns->of[WEFT_BLOCKS_CODES];
  for (int64_t block = 0, run = 0; run < self->runs; block++) {
    for (int64_t end = WEFT_MIN(run + self->runs_per_block, self->runs); run < end; run++, tile.terms += rows) {
      weft_words_t dots[TILE_ROWS] = {0};
      WEFT_UNROLL for (int group = 0; group < 2; group++) {
        if (group && self->groups_per_run == 1) break;
        add_group(bits, method, rows, codes, tile.inputs, dots);
        codes += (int64_t)bits / 2 * WEFT_INTERLEAVED_ROWS;
        tile.inputs += (int64_t)rows * WEFT_CODE_GROUP;
      }
      weft_vector_t scales = weft_load_scales(columns, block);
      weft_vector_t zeros = weft_load_zeros(&self->matrix, columns, bits, block);
      WEFT_UNROLL for (int r = 0; r < rows; r++) {
        if (method == BY_PAIRS) dots[r] = INTRINSIC(madd_epi16, dots[r], 0x10001 + (weft_words_t){0});
        totals[r] += (weft_words_to_floats(dots[r]) - zeros * tile.terms[r].sum) * (scales * tile.terms[r].scale);
      }
    }
  }
  WEFT_UNROLL for (int r = 0; r < rows; r++) out_sums[r] = totals[r];
}

WEFT_INLINE void sum_bytes(int bits, method_t method, const dotting_t *self, const weft_block_columns_t *columns,
                           tile_t tile, weft_vector_t *out_sums) {
  switch (tile.rows) {
    case 1: sum_rows(bits, method, 1, self, columns, tile, out_sums); break;
    case TILE_ROWS / 2: sum_rows(bits, method, TILE_ROWS / 2, self, columns, tile, out_sums); break;
    default: sum_rows(bits, method, TILE_ROWS, self, columns, tile, out_sums);
  }
}

WEFT_INLINE int32_t fold_lanes(bool takes_largest, __m256i lanes) {
  __m128i four = _mm256_castsi256_si128(lanes);
  __m128i other = _mm256_extracti128_si256(lanes, 1);
  WEFT_UNROLL for (int step = 0; step < 3; step++) {
    four = takes_largest ? _mm_max_epi32(four, other) : _mm_add_epi32(four, other);
    other = step ? _mm_srli_si128(four, 4) : _mm_srli_si128(four, 8);
  }
  return _mm_cvtsi128_si32(four);
}

// Rounds a whole run so that its largest input becomes 127. Sizes are compared as integers, so a NaN wins and spoils
// the result as it should. Each group is put in the order in which add_group() meets its codes.
static void round_run(const dotting_t *self, const float *x, char *to, int64_t pitch, terms_t *out_terms) {
  static const char orders[][WEFT_CODE_GROUP] = {{0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15},
                                                 {0, 2, 4, 6, 1, 3, 5, 7, 8, 10, 12, 14, 9, 11, 13, 15},
                                                 {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}};
  __m128i order = _mm_loadu_si128((const __m128i *)orders[self->matrix.blocks.bits / 4]);
  __m256i sizes = _mm256_setzero_si256();
  for (int64_t i = 0; i < self->groups_per_run * WEFT_CODE_GROUP; i += 8)
    sizes = _mm256_max_epi32(sizes, (__m256i)_mm256_andnot_ps(_mm256_set1_ps(-0.0F), _mm256_loadu_ps(x + i)));
  float largest = _mm_cvtss_f32((__m128)_mm_cvtsi32_si128(fold_lanes(true, sizes)));
  float factor = largest > 0x1p-120F ? 127 / largest : 0;
  __m256i sums = _mm256_setzero_si256();
  for (int64_t group = 0; group < self->groups_per_run; group++, x += WEFT_CODE_GROUP, to += pitch) {
    __m256i low = _mm256_cvtps_epi32(_mm256_loadu_ps(x) * factor);
    __m256i high = _mm256_cvtps_epi32(_mm256_loadu_ps(x + 8) * factor);
    sums = _mm256_add_epi32(sums, _mm256_add_epi32(low, high));
    __m256i shorts = _mm256_permute4x64_epi64(_mm256_packs_epi32(low, high), _MM_SHUFFLE(3, 1, 2, 0));
    __m128i bytes = _mm_packs_epi16(_mm256_castsi256_si128(shorts), _mm256_extracti128_si256(shorts, 1));
    _mm_storeu_si128((__m128i *)to, _mm_shuffle_epi8(bytes, order));
  }
  *out_terms = (terms_t){largest * (1.0F / 127), (float)fold_lanes(false, sums)};
}

#endif

static method_t method_for(const weft_blocks_t *blocks) {
  if (!blocks->rounds_inputs) return BY_FLOATS;
#if WEFT_LANES == 16
  if (__builtin_cpu_supports("avx512vnni")) return BY_QUADS;
#endif
  return WEFT_LANES >= 8 && blocks->bits <= 4 ? BY_PAIRS : BY_FLOATS;
}

static void sum_tile(const dotting_t *self, const weft_block_columns_t *columns, tile_t tile, weft_vector_t *out_sums) {
  int64_t bits = self->matrix.blocks.bits;
  switch (self->method) {
#if WEFT_LANES == 16
    case BY_QUADS: WEFT_WITH_BITS(bits, sum_bytes, BY_QUADS, self, columns, tile, out_sums); break;
#endif
#ifdef __AVX2__
    case BY_PAIRS:
      bits == 4 ? sum_bytes(4, BY_PAIRS, self, columns, tile, out_sums)
                : sum_bytes(2, BY_PAIRS, self, columns, tile, out_sums);
      break;
#endif
    default: WEFT_WITH_BITS(bits, sum_floats, self, columns, tile, out_sums);
  }
}

static void prepare_row(const dotting_t *self, const float *x, tile_t tile, int64_t member) {
  int64_t length = self->groups_per_run * WEFT_CODE_GROUP;
  for (int64_t run = 0; run < self->runs; run++) {
    const float *from = x + run * length;
    int64_t left = self->matrix.blocks.depth - run * length;
    float padded[2 * WEFT_CODE_GROUP];
    if (left < length) from = memcpy(memset(padded, 0, sizeof padded), from, left * sizeof *from);
    char *to = tile.inputs + (run * self->groups_per_run * tile.rows + member) * group_bytes(self);
    terms_t *terms = &tile.terms[run * tile.rows + member];
    if (self->method == BY_FLOATS) copy_run(self, from, to, terms);
#ifdef __AVX2__
    if (self->method != BY_FLOATS) round_run(self, from, to, (int64_t)tile.rows * WEFT_CODE_GROUP, terms);
#endif
  }
}

static void prepare_rows(const dotting_t *self, const weft_task_t *task, weft_range_t rows) {
  weft_rows_t x = {task->operands[0], self->matrix.blocks.depth};
  for (int64_t row = 0; row < rows.count;) {
    tile_t tile = tile_at(self, task->scratch, row, rows.count);
    for (int r = 0; r < tile.rows; r++, row++)
      prepare_row(self, weft_rows_from(x, rows.first + WEFT_MIN(row, rows.count - 1), 0).data, tile, r);
  }
}

static void dots_task(const void *parameters, weft_task_t *task) {
  const dotting_t *self = parameters;
  const weft_finish_t *finish = &self->finish;
  int64_t part = task->index / self->columns.parts;
  weft_range_t rows = weft_part(&self->rows, part);
  weft_range_t columns = weft_part(&self->columns, task->index % self->columns.parts);
  if (task->held != part) prepare_rows(self, task, rows);
  task->held = part;
  int64_t width = self->columns.items;
  weft_destination_t whole = weft_destination_of(finish, task, width, width >> finish->is_gated);
  weft_destination_t to = weft_destination_from(finish, &whole, rows.first, columns.first);
  weft_rows_t early = finish->is_late ? (weft_rows_t){task->scratch, columns.count} : to.output;
  weft_vector_t sums[TILE_ROWS] = {0};
  for (int64_t column = 0; column < columns.count; column += WEFT_LANES) {
    weft_block_columns_t parts = weft_block_columns_at(&self->matrix, task, columns.first + column);
    int64_t count = columns.count - column;
    weft_vector_t bias = to.bias ? weft_load_some(to.bias + column, count) : (weft_vector_t){0};
    for (int64_t row = 0; row < rows.count;) {
      tile_t tile = tile_at(self, task->scratch, row, rows.count);
      sum_tile(self, &parts, tile, sums);
      for (int r = 0; r < tile.rows && row < rows.count; r++, row++) {
        weft_finish_vector(finish, sums[r] + bias, weft_any_rows_from(to.residual, row, column).data,
                           weft_rows_from(early, row, column).data, count);
      }
    }
  }
  if (finish->is_late) weft_finish_late(finish, early, &to, rows.count, columns.count);
}

bool weft_block_dots_plan(weft_jobs_t *jobs) {
  dotting_t self = {.matrix = weft_block_matrix_of(jobs->node)};
  const weft_blocks_t *blocks = &self.matrix.blocks;
  int64_t rows = weft_block_product_rows(jobs->node);
  self.method = method_for(blocks);
  if (self.method == BY_FLOATS && rows > MOST_FLOAT_ROWS) return false;
  self.finish = weft_finish_plan(jobs);
  self.groups_per_run = weft_blocks_hold_runs(blocks, 2L * WEFT_CODE_GROUP) ? 2 : 1;
  self.runs = weft_divide_up(blocks->depth, self.groups_per_run * WEFT_CODE_GROUP);
  self.runs_per_block = weft_divide_up(blocks->block_size, self.groups_per_run * WEFT_CODE_GROUP);
  // Every thread prepares the rows that it meets, so threads part by rows first.
  self.rows = weft_parts(rows, TILE_ROWS, WEFT_MAX(weft_divide_up(rows, MOST_ROWS), (int64_t)jobs->threads));
  self.columns = weft_parts(blocks->rows, WEFT_INTERLEAVED_ROWS,
                            WEFT_MAX(weft_divide_up(blocks->rows, MOST_COLUMNS),
                                     weft_divide_up(weft_jobs_wanted_tasks(jobs), self.rows.parts)));
  size_t most_rows = weft_largest_part(&self.rows);
  self.inputs_offset = most_rows * weft_largest_part(&self.columns) * sizeof(float);
  self.terms_offset = self.inputs_offset + most_rows * self.runs * self.groups_per_run * group_bytes(&self);
  weft_jobs_add(jobs, dots_task, &self, sizeof self, self.rows.parts * self.columns.parts,
                self.terms_offset + most_rows * self.runs * sizeof(terms_t));
  return true;
}
