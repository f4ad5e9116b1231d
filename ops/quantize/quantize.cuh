// The kernels that decode, encode and quantise dynamically. All their operands are row-major.
#pragma once

#include "capture/device/kernel.cuh"
#include "ops/quantize/range.cuh"

// Two ways to read an element as float32: from an array of an ordinary type, and from one of a coded type.
template <class T>
struct plain {
  const T *data;

  __device__ __forceinline__ f32 operator[](i64 index) const { return (f32)widen(data[index]); }
};

template <int KIND, int BITS, int FRACTION_BITS, int BIAS>
struct coded {
  static constexpr int IN_BYTE = 8 / BITS;

  u8 *data;

  static __device__ __forceinline__ weft_code_format_t format() { return {KIND, BITS, FRACTION_BITS, BIAS}; }

  __device__ __forceinline__ f32 operator[](i64 index) const {
    return weft_code_value(format(), weft_code_at(BITS, data, index));
  }
};

// A thread for each element. See weft_decoding_t.
template <class Codes, class Scales, class T, class Index>
struct decoding {
  Codes x;
  Scales scales;
  Codes zeros;
  const u32 *rows;
  T *output;
  divisor length, inner, block, row_size;
  i64 outer_stride, block_stride, inner_stride, row_count, count;

  __device__ __forceinline__ void run() const {
    if (team<1>::item() >= count) return;
    Index source = (Index)team<1>::item();
    if (rows) {
      Index column = row_size.split(source);
      source = (Index)(min((i64)rows[source], row_count - 1) * row_size.value) + column;
    }
    Index outer = source;
    Index within = inner.split(outer);
    Index place = length.split(outer);
    block.split(place);
    i64 at = outer * outer_stride + place * block_stride + within * inner_stride;
    output[team<1>::item()] = convert<T>((x[source] - (zeros.data ? zeros[at] : 0)) * (scales.data ? scales[at] : 1));
  }
};

// A thread for each byte.
template <class From, class To>
struct encoding {
  From x;
  To output;
  i64 count, saturates, rounding;

  __device__ __forceinline__ void run() const {
    i64 first = team<1>::item() * To::IN_BYTE;
    if (first >= count) return;
    int byte = 0;
#pragma unroll
    for (int i = 0; i < To::IN_BYTE; i++) {
      if (first + i < count)
        byte |= weft_code_of(To::format(), x[first + i], saturates, (int)rounding) << i * To::format().bits;
    }
    output.data[team<1>::item()] = (u8)byte;
  }
};

// How far some numbers reach below zero, and above it.
template <int THREADS>
__device__ __forceinline__ pack<f32, 2> fold_reach(f32 below, f32 above) {
  below = team<THREADS>::largest(below);
  return {{below, team<THREADS>::largest(above)}};
}

// The first half of dynamic quantisation: each block leaves the reach of its share.
template <int THREADS, int ITEMS>
struct ranging {
  const f32 *x;
  pack<f32, 2> *parts;
  i64 count, part_count;

  struct share {
    const f32 *first;
    i64 left;
  };

  __device__ __forceinline__ share fetch() const {
    i64 first = (i64)blockIdx.x * THREADS * ITEMS + threadIdx.x;
    share own = {x + first, count - first};
    settle(own.first, own.left);
    return own;
  }

  __device__ __forceinline__ void run(share own) const {
    f32 below = 0, above = 0;
    const int stride = (int)part_count * THREADS * ITEMS;
#pragma unroll 1
    for (; own.left > 0; own.first += stride, own.left -= stride) {
      f32 values[ITEMS];
#pragma unroll
      for (int i = 0; i < ITEMS; i++) values[i] = i * THREADS < own.left ? own.first[i * THREADS] : 0;
#pragma unroll
      for (int i = 0; i < ITEMS; i++) {
        below = fmaxf(below, -values[i]);
        above = fmaxf(above, values[i]);
      }
    }
    pack<f32, 2> reach = fold_reach<THREADS>(below, above);
    if (!threadIdx.x) parts[blockIdx.x] = reach;
  }
};

// The second half: each block folds the parts, of which there are at most THREADS, and quantises its share.
template <int THREADS, int ITEMS>
struct stepping {
  const f32 *x;
  const pack<f32, 2> *parts;
  u8 *output;
  f32 *scale;
  u8 *zero;
  i64 count, part_count, lowest;

  __device__ __forceinline__ void run() const {
    i64 first = (i64)blockIdx.x * THREADS * ITEMS + threadIdx.x;
    pack<f32, 2> reach = threadIdx.x < part_count ? parts[threadIdx.x] : pack<f32, 2>{};
    f32 values[ITEMS];
#pragma unroll
    for (int i = 0; i < ITEMS; i++) values[i] = first + i * THREADS < count ? x[first + i * THREADS] : 0;
    reach = fold_reach<THREADS>(reach.items[0], reach.items[1]);
    weft_steps_t steps = weft_steps_over(-reach.items[0], reach.items[1]);
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
      if (first + i * THREADS < count) output[first + i * THREADS] = (u8)(weft_step_of(steps, values[i]) + lowest);
    }
    if (first) return;
    *scale = steps.scale;
    *zero = (u8)((int)steps.zero + lowest);
  }
};
