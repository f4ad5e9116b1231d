// Tiles of byte products: by VNNI where the processor has it, and otherwise widened to 16 bits, where no sum saturates.
#include "ops/integer/quads_simd.h"

#ifdef __AVX2__
#include <cpuid.h>
#endif

typedef int16_t halves_t __attribute__((vector_size(sizeof(weft_words_t))));

// For each word, the sum of the products of its two halves.
WEFT_INLINE weft_words_t pair_products(halves_t a, halves_t b) {
#if defined(__AVX512F__)
  return (weft_words_t)_mm512_madd_epi16((__m512i)a, (__m512i)b);
#elif defined(__AVX2__)
  return (weft_words_t)_mm256_madd_epi16((__m256i)a, (__m256i)b);
#elif defined(__x86_64__)
  return (weft_words_t)_mm_madd_epi16((__m128i)a, (__m128i)b);
#else
  weft_words_t sums;
  for (int i = 0; i < WEFT_LANES; i++) sums[i] = (uint32_t)(a[2 * i] * b[2 * i] + a[2 * i + 1] * b[2 * i + 1]);
  return sums;
#endif
}

WEFT_INLINE weft_words_t add_quads(weft_words_t sum, weft_words_t a, weft_words_t b, bool by_vnni) {
#if defined(__AVX512F__)
  if (by_vnni) __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
#elif defined(__AVX2__)
  if (by_vnni) __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
#endif
  if (by_vnni) return sum;
  return sum + pair_products((halves_t)(a & 0x00ff00ffU), (halves_t)(b << 8) >> 8) +
         pair_products((halves_t)(a >> 8 & 0x00ff00ffU), (halves_t)b >> 8);
}

// Takes the first `bytes` of each row's quad.
WEFT_INLINE void add_step(weft_words_t sums[][WEFT_TILE_VECTORS], const uint8_t *a, int64_t pitch, size_t bytes,
                          const uint32_t *panel, int rows, int vectors, bool by_vnni) {
  weft_words_t b[WEFT_TILE_VECTORS];
  WEFT_UNROLL for (int64_t v = 0; v < vectors; v++) b[v] = weft_load_words(panel + v * WEFT_LANES);
  WEFT_UNROLL for (int r = 0; r < rows; r++) {
    uint32_t quad = 0;
    memcpy(&quad, a + r * pitch, bytes);
    WEFT_UNROLL for (int v = 0; v < vectors; v++) sums[r][v] =
        add_quads(sums[r][v], quad + (weft_words_t){0}, b[v], by_vnni);
  }
}

WEFT_INLINE void multiply(const weft_quad_tile_t *tile, int64_t first_row, int rows, int vectors, bool by_vnni) {
  weft_words_t sums[WEFT_TILE_ROWS][WEFT_TILE_VECTORS];
  WEFT_UNROLL for (int r = 0; r < rows; r++) {
    WEFT_UNROLL for (int v = 0; v < vectors; v++) sums[r][v] = (weft_words_t){0};
  }
  int64_t depth = tile->depth;
  const uint8_t *a = tile->a + first_row * depth;
  const uint32_t *panel = tile->panel;
  const char *ahead = tile->ahead;
  for (const uint8_t *end = a + depth / 4 * 4; a < end; a += 4, panel += WEFT_PANEL, ahead += WEFT_CACHE_LINE) {
    __builtin_prefetch(ahead, 0, 2);
    add_step(sums, a, depth, 4, panel, rows, vectors, by_vnni);
  }
  WEFT_UNROLL for (int r = 0; r < rows; r++) {
    WEFT_UNROLL for (int v = 0; v < vectors; v++) tile->sums[(first_row + r) * WEFT_TILE_VECTORS + v] = sums[r][v];
  }
}

// The bytes after the last whole quad.
static void add_rest(const weft_quad_tile_t *tile) {
  int64_t whole = tile->depth / 4;
  for (int64_t r = 0; r < tile->rows; r++) {
    add_step((weft_words_t(*)[WEFT_TILE_VECTORS])tile->sums + r, tile->a + r * tile->depth + 4 * whole, 0,
             (size_t)tile->depth % 4, tile->panel + whole * WEFT_PANEL, 1, WEFT_TILE_VECTORS, false);
  }
}

WEFT_INLINE void multiply_rows(const weft_quad_tile_t *tile, int vectors, bool by_vnni) {
  int64_t row = 0;
  if (by_vnni && tile->rows == WEFT_TILE_ROWS) {
    multiply(tile, 0, WEFT_TILE_ROWS, vectors, true);
    return;
  }
  for (; row + 3 <= tile->rows; row += 3) multiply(tile, row, 3, vectors, by_vnni);
  if (tile->rows - row == 2) multiply(tile, row, 2, vectors, by_vnni);
  if (tile->rows - row == 1) multiply(tile, row, 1, vectors, by_vnni);
}

WEFT_INLINE void multiply_tile(const weft_quad_tile_t *tile, bool by_vnni) {
  if (tile->columns <= WEFT_PANEL / 2) {
    multiply_rows(tile, WEFT_TILE_VECTORS / 2, by_vnni);
  } else {
    multiply_rows(tile, WEFT_TILE_VECTORS, by_vnni);
  }
  if (tile->depth % 4) add_rest(tile);
}

static void widened_tile(const weft_quad_tile_t *tile) {
  multiply_tile(tile, false);
}

#ifdef __AVX2__
static void vnni_tile(const weft_quad_tile_t *tile) {
  multiply_tile(tile, true);
}
#endif

#if defined(__AVX2__) && !defined(__AVX512F__)
// A processor with AVX-512 runs this code only if it is told to act as one with plain AVX2. Asking it is slow in a
// virtual machine, so the answer is kept.
static bool has_avx_vnni(void) {
  static _Atomic int known = -1;
  unsigned words[4] = {0};
  if (known < 0) {
    known = !__builtin_cpu_supports("avx512f") && __get_cpuid_count(7, 1, &words[0], &words[1], &words[2], &words[3]) &&
            (words[0] & 1U << 4);
  }
  return known;
}
#endif

weft_quad_function_t *weft_quad_function(void) {
#if defined(__AVX512F__)
  if (__builtin_cpu_supports("avx512vnni")) return vnni_tile;
#elif defined(__AVX2__)
  if (has_avx_vnni()) return vnni_tile;
#endif
  return widened_tile;
}
