// Loads of neighbouring elements that can be in flight together.
#pragma once

#include "capture/device/numbers.cuh"

// WIDTH neighbours, kept as whole words. The compiler would take a pack of 16-bit elements apart straight after a
// conditional load, and so wait for each load before it issues the next.
template <class T, int WIDTH>
struct word_run {
  static constexpr bool IS_PAIRED = (is_same<T, f16> || is_same<T, bf16>)&&WIDTH > 1;
  typedef typename either<IS_PAIRED, u32, T>::type word;
  static constexpr int WORDS = IS_PAIRED ? WIDTH / 2 : WIDTH;
  static constexpr int LOADS = WORDS * sizeof(word) > 16 ? 2 : 1, WORDS_PER_LOAD = WORDS / LOADS;

  pack<word, WORDS_PER_LOAD> parts[LOADS];

  // Zeros unless `is_inside`.
  __device__ __forceinline__ void load(const T *address, bool is_inside) {
#pragma unroll
    for (int i = 0; i < LOADS; i++) {
      parts[i] = {};
      if (is_inside) parts[i] = ((const pack<word, WORDS_PER_LOAD> *)address)[i];
    }
  }

  // The same, with copies of `fill` for zeros.
  __device__ __forceinline__ void load(const T *address, bool is_inside, T fill) {
    static_assert(LOADS == 1);
#pragma unroll
    for (int i = 0; i < WORDS; i++) {
      if constexpr (IS_PAIRED) {
        parts[0].items[i] = fill.bits * 0x10001U;
      } else {
        parts[0].items[i] = fill;
      }
    }
    if (is_inside) parts[0] = *(const pack<word, WORDS> *)address;
  }

  __device__ __forceinline__ T stored(int i) const {
    if constexpr (IS_PAIRED) {
      return T{(u16)(parts[0].items[i / 2] >> i % 2 * 16)};
    } else {
      return parts[i / WORDS_PER_LOAD].items[i % WORDS_PER_LOAD];
    }
  }

  __device__ __forceinline__ wide<T> operator[](int i) const {
    return widen(stored(i));
  }
};

// What one instruction moves, where the elements do not matter.
template <int BYTES>
using raw_run =
    typename either<(BYTES >= 4), pack<u32, (BYTES + 3) / 4>, typename either<BYTES == 2, u16, u8>::type>::type;
