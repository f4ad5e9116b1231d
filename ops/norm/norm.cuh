// The fused norm: a team for each row, which it reads once and holds in registers, PACKS packs of WIDTH to a thread.
#pragma once

#include "capture/device/kernel.cuh"
#include "capture/device/word_run.cuh"

// x is the sum of PARTS arrays. If IS_SETTLED, the scale, the bias and the shift are read before the wait.
template <class X, class Scale, class Bias, class Residual, class Shift, class Y, class Sum, bool CENTERS,
          bool IS_SETTLED, int PARTS, int RANK, int TEAM, int PACKS, int WIDTH>
struct row_norm {
  typedef wide<X> T;
  enum { X_AT, SCALE_AT, BIAS_AT, RESIDUAL_AT, SHIFT_AT, Y_AT, SUM_AT, OPERANDS };

  const X *x;
  const Scale *scale;  // This and the next three, and `sum`, may be null.
  const Bias *bias;
  const Residual *residual;
  const Shift *shift;
  Y *y;
  Sum *sum;
  loop<RANK, OPERANDS> rows;
  i64 width, part_stride, strides[OPERANDS];
  f64 epsilon;
  overflow_alarm alarm;

  // A thread's share of a row, as stored. Every load is issued before the first conversion, which would wait for it, so
  // their latencies overlap.
  template <class Element>
  struct share {
    word_run<Element, WIDTH> packs[PACKS];

    __device__ __forceinline__ T operator[](int i) const { return convert<T>(packs[i / WIDTH][i % WIDTH]); }
  };

  struct row {
    typename loop<RANK, OPERANDS>::offsets start;
    share<Scale> scales;
    share<Bias> biases;
    share<Shift> shifts;
  };

  static constexpr int ITEMS = PACKS * WIDTH;
  static __device__ __forceinline__ int column(int pack) { return (team<TEAM>::member() + pack * TEAM) * WIDTH; }

  __device__ __forceinline__ i64 offset(const row &here, int operand, int pack) const {
    return here.start.of[operand] + (WIDTH > 1 ? column(pack) : column(pack) * strides[operand]);
  }

  // Zeros beyond the row, and for an operand that is left out.
  template <class Element>
  __device__ __forceinline__ share<Element> load(const Element *array, const row &here, int operand) const {
    share<Element> loaded = {};
#pragma unroll
    for (int i = 0; i < PACKS; i++) {
      if (array) loaded.packs[i].load(array + offset(here, operand, i), column(i) < (int)width);
    }
    return loaded;
  }

  template <class Element>
  __device__ __forceinline__ void store(Element *array, const row &here, int operand, const T *values) const {
#pragma unroll
    for (int i = 0; i < PACKS; i++) {
      pack<Element, WIDTH> stored;
#pragma unroll
      for (int j = 0; j < WIDTH; j++) stored.items[j] = convert<Element>(values[i * WIDTH + j]);
      if (column(i) >= (int)width) continue;
      *(pack<Element, WIDTH> *)(array + offset(here, operand, i)) = stored;
#pragma unroll
      for (int j = 0; j < WIDTH; j++) alarm(stored.items[j]);
    }
  }

  __device__ __forceinline__ void load_weights(row &here) const {
    here.scales = load(scale, here, SCALE_AT);
    here.biases = load(bias, here, BIAS_AT);
    if constexpr (PARTS > 1) here.shifts = load(shift, here, SHIFT_AT);
  }

  __device__ __forceinline__ row fetch() const {
    row here = {rows.locate(team<TEAM>::item())};
    if (IS_SETTLED && team<TEAM>::item() < rows.size) load_weights(here);
    return here;
  }

  __device__ __forceinline__ void add_terms(row &here, T *values) const {
    share<X> parts[PARTS];
#pragma unroll
    for (int part = 0; part < PARTS; part++) parts[part] = load(x + part * part_stride, here, X_AT);
    share<Residual> residuals = load(residual, here, RESIDUAL_AT);
    if constexpr (!IS_SETTLED) load_weights(here);
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
      values[i] = parts[0][i];
#pragma unroll
      for (int part = 1; part < PARTS; part++) values[i] += parts[part][i];
      if constexpr (PARTS > 1) values[i] += here.shifts[i];
      values[i] += residuals[i];
    }
  }

  __device__ __forceinline__ void run(row here) const {
    if (team<TEAM>::item() >= rows.size) return;
    T values[ITEMS];
    add_terms(here, values);
    if (sum) store(sum, here, SUM_AT, values);
    T mean = 0;
    if constexpr (CENTERS) {
#pragma unroll
      for (int i = 0; i < ITEMS; i++) mean += values[i];
      mean = team<TEAM>::sum(mean) / (T)width;
    }
    T squares = 0;
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
      values[i] -= mean;
      if (column(i / WIDTH) < (int)width) squares += values[i] * values[i];
    }
    T factor = rsqrt(alarm.from<X, Residual>(team<TEAM>::sum(squares)) / (T)width + (T)epsilon);
#pragma unroll
    for (int i = 0; i < ITEMS; i++) values[i] = values[i] * factor * (scale ? here.scales[i] : 1) + here.biases[i];
    store(y, here, Y_AT, values);
  }
};
