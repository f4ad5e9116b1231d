// Reading a matrix in blocks, and the kernel that unpacks its rows. runtime/ir/graph/blocks.h describes the format.
#pragma once

#include "capture/device/kernel.cuh"

// WIDTH neighbouring codes, which one instruction loads.
template <int BITS, int WIDTH>
struct code_run {
  static constexpr int BYTES = WIDTH * BITS / 8;
  typedef typename either<(BYTES >= 4), u32, typename either<BYTES == 2, u16, u8>::type>::type word;
  typedef pack<word, BYTES / sizeof(word)> loaded;

  loaded words;
};

// Stands for zero points that are left out.
struct no_zeros {};

// Matches add_matrix() in blocks_cuda.c. Zero is u8, a float type or no_zeros. Index holds a position along a row.
template <int BITS, class Scale, class Zero, class Index>
struct block_matrix {
  static constexpr int CODE_BITS = BITS;

  const u8 *codes;
  const Scale *scales;
  const Zero *zeros;
  i64 code_pitch, scale_pitch, zero_pitch;
  i64 rows, depth;
  divisor block_size;
  i64 units;  // The bits of the float 2^23. As a second constant it would cost each code another instruction.

  // A block's scale and zero point as they are loaded.
  struct terms {
    Scale scale;
    Zero zero;
  };

  __device__ __forceinline__ Index block_of(Index position) const {
    block_size.split(position);
    return position;
  }

  template <int WIDTH>
  __device__ __forceinline__ code_run<BITS, WIDTH> load_codes(i64 row, Index position) const {
    return {*(const typename code_run<BITS, WIDTH>::loaded *)(codes + row * code_pitch + byte_of(position))};
  }

  __device__ __forceinline__ terms load_terms(i64 row, Index block) const {
    terms loaded = {scales[row * scale_pitch + block]};
    if constexpr (!is_same<Zero, no_zeros>)
      loaded.zero = zeros[row * zero_pitch + (is_same<Zero, u8> ? byte_of(block) : block)];
    return loaded;
  }

  static __device__ __forceinline__ Index byte_of(Index index) { return index >> (BITS == 8 ? 0 : BITS == 4 ? 1 : 2); }

  // A conversion runs at a fraction of an addition's rate. So the code, where it lies in its half of a word, becomes
  // the low end of a float whose exponent makes that the units.
  template <int WIDTH>
  __device__ __forceinline__ f32 code_at(const code_run<BITS, WIDTH> &run, int i) const {
    int bit = i * BITS % 16;
    u32 half = (u32)run.words.items[i * BITS / 32] >> (i * BITS % 32 - bit);
    return __uint_as_float((half & ((1U << BITS) - 1) << bit) | ((u32)units - (bit << 23))) - (f32)(1 << (23 - bit));
  }

  static __device__ __forceinline__ f32 code_in(u8 byte, Index index) {
    return (f32)(byte >> (u32)index * BITS % 8 & ((1U << BITS) - 1));
  }

  static __device__ __forceinline__ f32 zero_of(terms loaded, Index block) {
    if constexpr (is_same<Zero, no_zeros>) {
      return 1 << (BITS - 1);
    } else if constexpr (is_same<Zero, u8>) {
      return code_in(loaded.zero, block);
    } else {
      return widen(loaded.zero);
    }
  }
};

// A thread for each WIDTH elements, which share a block. A bad index gives zeros and raises the fault. With FETCHES
// there are no indices, and the elements are unpacked while the producer still runs.
template <class T, class Matrix, class Index, int WIDTH, int RANK, bool FETCHES>
struct gather_blocks {
  Matrix matrix;
  T *output;
  const Index *indices;  // Null: every row in turn.
  loop<RANK, 2> space;   // Over the output's row, and the position along it.
  fault bad_index;
  overflow_alarm alarm;

  struct place {
    i64 row, position;
    pack<T, WIDTH> values;
  };

  __device__ __forceinline__ pack<T, WIDTH> unpack(i64 row, i64 position) const {
    auto block = matrix.block_of(position);
    auto terms = matrix.load_terms(row, block);
    f32 scale = widen(terms.scale), zero = matrix.zero_of(terms, block);
    pack<T, WIDTH> values;
    if constexpr (WIDTH == 1) {
      f32 code = matrix.code_in(matrix.codes[row * matrix.code_pitch + matrix.byte_of(position)], position);
      values.items[0] = convert<T>((code - zero) * scale);
    } else {
      auto codes = matrix.template load_codes<WIDTH>(row, position);
#pragma unroll
      for (int i = 0; i < WIDTH; i++) values.items[i] = convert<T>((matrix.code_at(codes, i) - zero) * scale);
    }
    return values;
  }

  __device__ __forceinline__ place fetch() const {
    auto at = space.locate(team<1>::item());
    place own = {at.of[0], at.of[1]};
    if (FETCHES && team<1>::item() < space.size) own.values = unpack(own.row, own.position);
    settle(output, own.row, own.position);
    return own;
  }

  __device__ __forceinline__ void run(place own) const {
    if (team<1>::item() >= space.size) return;
    if constexpr (!FETCHES) {
      i64 row = indices ? indices[own.row] : own.row;
      if (row < 0) row += matrix.rows;
      if ((u64)row < (u64)matrix.rows) {
        own.values = unpack(row, own.position);
      } else {
        bad_index.raise();
      }
    }
    *(pack<T, WIDTH> *)(output + own.row * matrix.depth + own.position) = own.values;
#pragma unroll
    for (int i = 0; i < WIDTH; i++) alarm(own.values.items[i]);
  }
};
