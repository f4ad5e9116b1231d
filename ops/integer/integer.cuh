// The kernels of integer products, whose factors are signed, and the one that makes their patches.
#pragma once

#include "ops/epilogue/epilogue.cuh"

// The operands of an integer product, and what becomes of each sum. Matches add_operands().
template <class Result, class Activation>
struct integer_operands {
  const i8 *a, *b, *a_zero;
  const i32 *b_zeros;
  const f32 *a_scale, *b_scales;
  const i32 *column_sums;
  Result *output;
  epilogue<f32, Activation> finish;
  i64 n, k;
  f64 inverse_scale, output_zero, lowest, highest;

  __device__ __forceinline__ i32 zero_of_a() const { return a_zero ? *a_zero : 0; }

  __device__ __forceinline__ void store(i32 sum, i64 position, i64 column) const {
    if constexpr (is_same<Result, i32>) {
      output[position] = sum;
    } else {
      f32 scaled = fmaf((f32)sum, *a_scale * b_scales[column], finish.load_bias(column));
      f32 y = finish(scaled, {0, finish.load_residual(position)});
      if constexpr (is_same<Result, f32>) {
        output[position] = y;
      } else {
        f32 step = rintf(y * (f32)inverse_scale) + (f32)output_zero;
        output[position] = (Result)(i32)fminf(fmaxf(step, (f32)lowest), (f32)highest);
      }
    }
  }
};

// A warp for each result. It takes any sizes.
template <class Result, class Activation>
struct integer_product {
  integer_operands<Result, Activation> own;
  i64 count;

  __device__ __forceinline__ void run() const {
    i64 position = team<32>::item();
    if (position >= count) return;
    i64 column = position % own.n;
    const i8 *a = own.a + position / own.n * own.k, *b = own.b + column * own.k;
    i32 a_zero = own.zero_of_a(), b_zero = own.b_zeros ? own.b_zeros[column] : 0;
    u32 sum = 0;
    for (i64 i = team<32>::member(); i < own.k; i += 32) sum += (u32)((a[i] - a_zero) * (b[i] - b_zero));
    sum = team<32>::sum(sum);
    if (!team<32>::member()) own.store((i32)sum, position, column);
  }
};

// Takes the zero points off a library's sums of a times b, and finishes them. A block has some columns of one row,
// which it sums first if b has zero points. Rows are whole words.
template <class Result, class Activation, int THREADS>
struct integer_finishing {
  integer_operands<Result, Activation> own;
  const u32 *sums;
  divisor blocks_in_row;

  __device__ __forceinline__ u32 sum_of_row(i64 row) const {
    auto *quads = (const pack<i8, 4> *)(own.a + row * own.k);
    u32 sum = 0;
    for (i64 i = threadIdx.x; i < own.k / 4; i += THREADS) {
      pack<i8, 4> quad = quads[i];
      sum += (u32)(quad.items[0] + quad.items[1] + quad.items[2] + quad.items[3]);
    }
    return team<THREADS>::sum(sum);
  }

  __device__ __forceinline__ void run() const {
    int row = (int)blockIdx.x;
    i64 column = (i64)blocks_in_row.split(row) * THREADS + threadIdx.x;
    u32 a_zero = (u32)own.zero_of_a();
    u32 row_sum = own.b_zeros ? sum_of_row(row) - a_zero * (u32)own.k : 0;
    if (column >= own.n) return;
    i64 position = row * own.n + column;
    u32 sum = sums[position];
    if (own.a_zero) sum -= a_zero * (u32)own.column_sums[column];
    if (own.b_zeros) sum -= (u32)own.b_zeros[column] * row_sum;
    own.store((i32)sum, position, column);
  }
};

// A thread for each WIDTH channels of a tap. Sizes along the channels count such runs, and the axes go from the last.
template <int WIDTH, class Index>
struct patches {
  const pack<u8, WIDTH> *x;
  const u8 *fill;
  pack<u8, WIDTH> *output;
  i64 count;
  divisor depth, channels;
  struct {
    divisor outputs, taps;
    i64 inputs, stride, dilation, before;
  } axes[3];

  __device__ __forceinline__ void run() const {
    if (team<1>::item() >= count) return;
    Index pixel = (Index)team<1>::item();
    Index tap = depth.split(pixel);
    i64 source = channels.split(tap), pitch = channels.value;
    bool is_inside = true;
#pragma unroll
    for (int i = 0; i < 3; i++) {
      i64 at =
          axes[i].outputs.split(pixel) * axes[i].stride + axes[i].taps.split(tap) * axes[i].dilation - axes[i].before;
      is_inside &= at >= 0 && at < axes[i].inputs;
      source += is_inside ? at * pitch : 0;
      pitch *= axes[i].inputs;
    }
    pack<u8, WIDTH> run;
    if (is_inside && !tap) {
      run = x[source + pixel * pitch];
    } else {
#pragma unroll
      for (int i = 0; i < WIDTH; i++) run.items[i] = *fill;
    }
    output[team<1>::item()] = run;
  }
};
