// A recurrence in one launch. A block takes one sequence through every step of one direction, so only its own barrier
// stands between two steps. The states live in the outputs that end with them, and each step's sums in the workspace.
#pragma once

#include "capture/device/kernel.cuh"
#include "ops/recurrent/cell.cuh"

template <class T, class Weight, int KIND, int THREADS>
struct recurrence {
  static constexpr int GATES = KIND == WEFT_CELL_LSTM ? 4 : KIND == WEFT_CELL_RNN ? 1 : 3;
  static constexpr bool IS_QUANTIZED = is_same<Weight, i8>;

  struct function {
    i64 code;
    f64 alpha, beta;
  };

  const T *projected;
  const Weight *weights;
  const i64 *lengths;
  const T *first_hidden, *first_cell, *terms, *scales, *zeros;
  T *output, *last_hidden, *last_cell, *workspace;
  fault bad_length;
  i64 steps, batch, directions, size, strips, reverses, couples;
  f64 clip;
  function functions[2][3];

  __device__ __forceinline__ int direction() const { return (int)(blockIdx.x >= batch); }

  __device__ T apply(int index, T x) const {
    function chosen = direction() ? functions[1][index] : functions[0][index];
    T alpha = (T)chosen.alpha, beta = (T)chosen.beta;
#define FUNCTION_CASE(name, count, default_alpha, default_beta, value) \
  case WEFT_CELL_##name: return value;
    switch (chosen.code) { WEFT_CELL_FUNCTIONS(FUNCTION_CASE, exp, tanh, log1p) }
#undef FUNCTION_CASE
    return x;
  }

  __device__ __forceinline__ T open(int index, T x) const {
    return apply(index, x > (T)clip ? (T)clip : x < (T)-clip ? (T)-clip : x);
  }

  __device__ __forceinline__ T term(i64 j) const {
    return terms ? terms[direction() * size * (KIND == WEFT_CELL_LSTM ? 3 : 1) + j] : 0;
  }

  // Leaves whole numbers of steps from the zero point in `to`. Gives the size of a step.
  __device__ __forceinline__ T quantize(const T *from, T *to) const {
    T low = 0, high = 0;
    for (i64 k = threadIdx.x; k < size; k += THREADS) low = fmin(low, from[k]), high = fmax(high, from[k]);
    low = -team<THREADS>::largest(-low);
    high = team<THREADS>::largest(high);
    T scale = high > low ? (high - low) / 255 : 1;
    T zero = rint(-low / scale);
    for (i64 k = threadIdx.x; k < size; k += THREADS) to[k] = fmin(fmax(rint(from[k] / scale), -zero), 255 - zero);
    __syncthreads();
    return scale;
  }

  // A warp takes a strip, and each of its halves every other row of that.
  __device__ __forceinline__ void multiply(const T *source, T scale, int first_gate, int end_gate, T *sums) const {
    int lane = threadIdx.x % 32, count = (int)strips;
    for (int strip = first_gate * count + threadIdx.x / 32; strip < end_gate * count; strip += THREADS / 32) {
      i64 j = strip % count * WEFT_CELL_STRIP + lane % WEFT_CELL_STRIP;
      i64 column = strip / count * size + min(j, size - 1);
      const Weight *own =
          weights + (direction() * GATES * strips + strip) * size * WEFT_CELL_STRIP + lane % WEFT_CELL_STRIP;
      T zero = 0, sum = 0;
      if constexpr (IS_QUANTIZED) zero = zeros[direction() * GATES * size + column];
#pragma unroll 8
      for (int k = lane / WEFT_CELL_STRIP; k < (int)size; k += 2)
        sum += source[k] * ((T)own[k * WEFT_CELL_STRIP] - zero);
      sum += __shfl_xor_sync(~0U, sum, WEFT_CELL_STRIP);
      if constexpr (IS_QUANTIZED) sum *= scale * scales[direction() * GATES * size + column];
      if (lane < WEFT_CELL_STRIP && j < size) sums[column] = sum;
    }
    __syncthreads();
  }

  // The next hidden state of unit `j`.
  __device__ __forceinline__ T finish(const T *x, const T *sums, i64 j, T hidden, T *cell) const {
    auto total = [&](int gate) { return x[gate * size + j] + sums[gate * size + j]; };
    if constexpr (KIND == WEFT_CELL_RNN) {
      return open(0, total(0));
    } else if constexpr (KIND == WEFT_CELL_LSTM) {
      T c = cell[j];
      T in = open(0, total(0) + term(j) * c);
      T forget = couples ? 1 - in : open(0, total(2) + term(2 * size + j) * c);
      cell[j] = c = forget * c + in * open(1, total(3));
      return open(0, total(1) + term(size + j) * c) * apply(2, c);
    } else {
      T update = open(0, total(0));
      T reset = KIND == WEFT_CELL_GRU ? 1 : open(0, total(1));
      return (1 - update) * open(1, x[2 * size + j] + reset * (sums[2 * size + j] + term(j))) + update * hidden;
    }
  }

  __device__ void run() const {
    i64 row = blockIdx.x - direction() * batch, start = blockIdx.x * size;
    i64 length = lengths ? lengths[row] : steps;
    if (length < 0 || length > steps) {
      bad_length.raise();
      length = 0;
    }
    T *hidden = last_hidden + start, *cell = KIND == WEFT_CELL_LSTM ? last_cell + start : nullptr;
    T *source = workspace + start * (GATES + 1), *sums = source + size;
    for (i64 j = threadIdx.x; j < size; j += THREADS) {
      hidden[j] = first_hidden && length ? first_hidden[start + j] : 0;
      if constexpr (KIND == WEFT_CELL_LSTM) cell[j] = first_cell && length ? first_cell[start + j] : 0;
    }
    for (i64 step = 0; step < steps; step++) {
      i64 time = reverses && direction() + 1 == directions && step < length ? length - 1 - step : step;
      i64 place = ((time * batch + row) * directions + direction()) * size;
      if (step >= length) {
        for (i64 j = threadIdx.x; j < size; j += THREADS) output[place + j] = 0;
        continue;
      }
      const T *x = projected + place * GATES;
      __syncthreads();
      if constexpr (IS_QUANTIZED) {
        multiply(source, quantize(hidden, source), 0, GATES, sums);
      } else {
        multiply(hidden, 1, 0, KIND == WEFT_CELL_GRU ? 2 : GATES, sums);
      }
      if constexpr (KIND == WEFT_CELL_GRU) {
        for (i64 j = threadIdx.x; j < size; j += THREADS) source[j] = hidden[j] * open(0, x[size + j] + sums[size + j]);
        __syncthreads();
        multiply(source, 1, 2, 3, sums);
      }
      for (i64 j = threadIdx.x; j < size; j += THREADS)
        output[place + j] = hidden[j] = finish(x, sums, j, hidden[j], cell);
    }
  }
};
