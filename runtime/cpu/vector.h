// For the files named *_simd.c, each of which is compiled once for every instruction set: its vectors of floats.
#pragma once

#include <math.h>
#include <string.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "runtime/cpu/job.h"

// Follows the declaration of what such files share, and gives each instruction set's copy a symbol of its own.
#define WEFT_SIMD(name) __asm__(#name "_" WEFT_INSTRUCTION_SET)

#define WEFT_INLINE static inline __attribute__((always_inline))
#define WEFT_UNROLL _Pragma("GCC unroll 16")

// The loop's turns do not depend on each other.
#define WEFT_VECTORIZE _Pragma("omp simd")

#if defined(__AVX512F__)
#define WEFT_LANES 16
#elif defined(__AVX2__)
#define WEFT_LANES 8
#else
#define WEFT_LANES 4
#endif

typedef float weft_vector_t __attribute__((vector_size(WEFT_LANES * sizeof(float))));
typedef int32_t weft_mask_t __attribute__((vector_size(WEFT_LANES * sizeof(float))));

WEFT_INLINE weft_vector_t weft_splat(float x) {
  return x - (weft_vector_t){0};
}

WEFT_INLINE weft_vector_t weft_load(const float *from) {
  weft_vector_t vector;
  memcpy(&vector, from, sizeof vector);
  return vector;
}

WEFT_INLINE void weft_store(float *to, weft_vector_t vector) {
  memcpy(to, &vector, sizeof vector);
}

#if defined(__AVX2__) && !defined(__AVX512F__)
WEFT_INLINE __m256i weft_first_lanes(int64_t count) {
  return _mm256_cmpgt_epi32(_mm256_set1_epi32((int)count), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}
#endif

// These two touch only the first `count` floats, or a whole vector if that is fewer. The other lanes load as 0.
WEFT_INLINE weft_vector_t weft_load_some(const float *from, int64_t count) {
  if (count >= WEFT_LANES) return weft_load(from);
#if defined(__AVX512F__)
  return _mm512_maskz_loadu_ps((__mmask16)((1U << count) - 1), from);
#elif defined(__AVX2__)
  return _mm256_maskload_ps(from, weft_first_lanes(count));
#else
  weft_vector_t vector = {0};
  memcpy(&vector, from, count * sizeof *from);
  return vector;
#endif
}

WEFT_INLINE void weft_store_some(float *to, weft_vector_t vector, int64_t count) {
  if (count >= WEFT_LANES) {
    weft_store(to, vector);
    return;
  }
#if defined(__AVX512F__)
  _mm512_mask_storeu_ps(to, (__mmask16)((1U << count) - 1), vector);
#elif defined(__AVX2__)
  _mm256_maskstore_ps(to, weft_first_lanes(count), vector);
#else
  memcpy(to, &vector, count * sizeof *to);
#endif
}

WEFT_INLINE weft_vector_t weft_select(weft_mask_t mask, weft_vector_t yes, weft_vector_t no) {
  return (weft_vector_t)((mask & (weft_mask_t)yes) | (~mask & (weft_mask_t)no));
}

// These two give b if either is NaN.
WEFT_INLINE weft_vector_t weft_larger(weft_vector_t a, weft_vector_t b) {
#if defined(__AVX512F__)
  return (weft_vector_t)_mm512_max_ps(a, b);
#elif defined(__AVX2__)
  return (weft_vector_t)_mm256_max_ps(a, b);
#else
  return weft_select(a > b, a, b);
#endif
}

WEFT_INLINE weft_vector_t weft_smaller(weft_vector_t a, weft_vector_t b) {
#if defined(__AVX512F__)
  return (weft_vector_t)_mm512_min_ps(a, b);
#elif defined(__AVX2__)
  return (weft_vector_t)_mm256_min_ps(a, b);
#else
  return weft_select(a < b, a, b);
#endif
}

// sum + a * b, in the register of `sum`. Left to itself, GCC moves a tile's sums between registers and spills some.
WEFT_INLINE weft_vector_t weft_accumulate(weft_vector_t sum, weft_vector_t a, weft_vector_t b) {
#ifdef __FMA__
  __asm__ volatile("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
  return sum;
#else
  return sum + a * b;
#endif
}

// Every bit is set in the first `count` lanes.
WEFT_INLINE weft_mask_t weft_lanes_below(int64_t count) {
  weft_mask_t numbers;
  WEFT_UNROLL for (int i = 0; i < WEFT_LANES; i++) numbers[i] = i;
  return numbers < (int32_t)WEFT_MIN(count, WEFT_LANES);
}

// Each lane changes places with the one `distance` away, which is a power of two.
WEFT_INLINE weft_vector_t weft_swap_lanes(weft_vector_t x, int distance) {
#ifdef __clang__
  weft_vector_t swapped;
  WEFT_UNROLL for (int i = 0; i < WEFT_LANES; i++) swapped[i] = x[i ^ distance];
  return swapped;
#else
  weft_mask_t sources;
  WEFT_UNROLL for (int i = 0; i < WEFT_LANES; i++) sources[i] = i ^ distance;
  return __builtin_shuffle(x, sources);
#endif
}

// These two go by halves. Going lane by lane, as the compiler's own reductions do, takes most of a short row's time.
WEFT_INLINE float weft_lane_sum(weft_vector_t x) {
  WEFT_UNROLL for (int i = __builtin_ctz(WEFT_LANES); i--;) x += weft_swap_lanes(x, 1 << i);
  return x[0];
}

// No lane may be NaN.
WEFT_INLINE float weft_largest_lane(weft_vector_t x) {
  WEFT_UNROLL for (int i = __builtin_ctz(WEFT_LANES); i--;) x = weft_larger(x, weft_swap_lanes(x, 1 << i));
  return x[0];
}
