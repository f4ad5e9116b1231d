// A product of a few rows with a matrix in blocks, which is unpacked in registers. Its work is divided as that of
// `matvec`, and with FETCHES the first codes, their scales and the bias are loaded while the producer still runs.
//
// A run of WIDTH codes adds scale * (dot - zero * sum), where the sum is of the inputs alone and so serves all columns.
#pragma once

#include "ops/blocks/blocks.cuh"
#include "ops/product/matvec.cuh"

template <class T, class Matrix, class Activation, int ROWS, int COLUMNS, int WARPS, int LOADS, bool FETCHES>
struct block_matvec {
  static constexpr int WIDTH = 8;
  typedef matvec<T, T, Activation, 1, ROWS, COLUMNS, WARPS, LOADS, WIDTH, FETCHES> division;

  Matrix matrix;
  const T *x;
  T *output;
  epilogue<T, Activation> finish;
  i64 rows;

  struct weights {
    code_run<Matrix::CODE_BITS, WIDTH> codes[LOADS][COLUMNS];
    typename Matrix::terms terms[LOADS][COLUMNS];
    int blocks[LOADS];
    T bias, next_bias;  // The second is for a gate.
  };

  // Past an edge it reads the last run or column again. The inputs there are zeros, or the sum is not stored.
  __device__ __forceinline__ void load_runs(int start, weights &held) const {
#pragma unroll
    for (int load = 0; load < LOADS; load++) {
      int k = min(division::position(start, load), (int)matrix.depth - WIDTH);
      held.blocks[load] = matrix.block_of(k);
#pragma unroll
      for (int j = 0; j < COLUMNS; j++) {
        i64 column = min(team<division::TEAM>::item() * COLUMNS + j, matrix.rows - 1);
        held.codes[load][j] = matrix.template load_codes<WIDTH>(column, k);
        held.terms[load][j] = matrix.load_terms(column, held.blocks[load]);
      }
    }
  }

  __device__ __forceinline__ weights load_first() const {
    weights held;
    load_runs(0, held);
    i64 column = division::own_column();
    held.bias = finish.load_bias(min(column, matrix.rows - 1));
    held.next_bias = Activation::is_gated ? finish.load_bias(min(column + 1, matrix.rows - 1)) : T{};
    return held;
  }

  __device__ __forceinline__ weights fetch() const {
    return FETCHES ? load_first() : weights{};
  }

  __device__ __forceinline__ void accumulate(int start, const weights &held, f32 (&sums)[division::SUMS]) const {
    word_run<T, WIDTH> inputs[LOADS][ROWS];
#pragma unroll
    for (int i = 0; i < LOADS * ROWS; i++) {
      int k = division::position(start, i / ROWS), row = i % ROWS;
      inputs[i / ROWS][row].load(x + (row * (int)matrix.depth + k),
                                 k < (int)matrix.depth && (row <= ROWS / 2 || row < (int)rows));
    }
#pragma unroll
    for (int load = 0; load < LOADS; load++) {
#pragma unroll
      for (int row = 0; row < ROWS; row++) {
        f32 input_sum = inputs[load][row][0];
#pragma unroll
        for (int item = 1; item < WIDTH; item++) input_sum += inputs[load][row][item];
#pragma unroll
        for (int j = 0; j < COLUMNS; j++) {
          f32 dot = -matrix.zero_of(held.terms[load][j], held.blocks[load]) * input_sum;
#pragma unroll
          for (int item = 0; item < WIDTH; item++)
            dot += inputs[load][row][item] * matrix.code_at(held.codes[load][j], item);
          sums[row * COLUMNS + j] += widen(held.terms[load][j].scale) * dot;
        }
      }
    }
  }

  __device__ __forceinline__ void run(weights held) const {
    if constexpr (!FETCHES) held = load_first();
    i64 column = division::own_column(), offset = division::own_row() * matrix.rows + column;
    bool stores = team<division::TEAM>::member() < 32 && threadIdx.x % division::LANES_PER_SUM == 0 &&
                  division::own_row() < rows && column < matrix.rows;
    T residual = stores ? finish.load_residual(offset) : T{};

    f32 sums[division::SUMS] = {};
#pragma unroll 1
    for (int start = 0;;) {
      accumulate(start, held, sums);
      start += LOADS * division::TEAM * WIDTH;
      if (start >= (int)matrix.depth) break;
      load_runs(start, held);
    }
    f32 sum = division::total(sums);

    if constexpr (Activation::is_gated) {
      f32 value = __shfl_xor_sync(~0U, sum, division::LANES_PER_SUM);
      if (stores && column % 2 == 0)
        output[offset / 2] = finish.gate(sum, {held.bias, {}}, value, {held.next_bias, {}});
    } else if (stores) {
      output[offset] = finish(sum, {held.bias, residual});
    }
  }
};
