// The fused norm of rows that no one block holds in registers. One pass finds their moments, and a second writes them.
#pragma once

#include "ops/reduce/rows.cuh"

// x is the sum of PARTS arrays. GIVEN has a bit for each operand that is not left out.
template <class Rows, class X, class Scale, class Bias, class Residual, class Shift, class Y, class Sum, bool CENTERS,
          int PARTS, u32 GIVEN>
struct long_norm {
  typedef wide<X> T;
  typedef typename Rows::place place;
  typedef typename Rows::turn turn;
  enum { X_AT, SCALE_AT, BIAS_AT, RESIDUAL_AT, SHIFT_AT, Y_AT, SUM_AT };

  Rows rows;
  const X *x;
  const Scale *scale;
  const Bias *bias;
  const Residual *residual;
  const Shift *shift;
  Y *y;
  Sum *sum;
  i64 part_stride;
  f64 epsilon;
  overflow_alarm alarm;

  // The squares are of distances from the mean, so a row far from 0 loses no digits. Without CENTERS the mean stays 0.
  struct alignas(16) moments {
    T count, mean, squares;
  };

  struct merge {
    __device__ __forceinline__ moments operator()(moments a, moments b) const {
      T count = a.count + b.count;
      if constexpr (!CENTERS) return {count, 0, a.squares + b.squares};
      T distance = b.mean - a.mean;
      T moved = distance * (b.count / fmax(count, (T)1));
      return {count, a.mean + moved, a.squares + b.squares + moved * a.count * distance};
    }
  };

  static __device__ constexpr bool has(int operand) { return GIVEN >> operand & 1; }

  __device__ __forceinline__ place fetch() const { return rows.find(); }

  // Zeros beyond the stretch.
  __device__ __forceinline__ void add_terms(const place &here, turn mine, T *values) const {
    auto first = rows.template load<X_AT>(x, here, mine);
    auto shifts = rows.template load<SHIFT_AT>(shift, here, mine, has(SHIFT_AT));
    auto residuals = rows.template load<RESIDUAL_AT>(residual, here, mine, has(RESIDUAL_AT));
#pragma unroll
    for (int i = 0; i < Rows::ITEMS; i++) values[i] = first[i];
#pragma unroll(sizeof(T) > 4 ? 1 : 4)
    for (int part = 1; part < PARTS; part++) {
      auto next = rows.template load<X_AT>(x + part * part_stride, here, mine);
#pragma unroll
      for (int i = 0; i < Rows::ITEMS; i++) values[i] += next[i];
    }
#pragma unroll
    for (int i = 0; i < Rows::ITEMS; i++) {
      if constexpr (has(SHIFT_AT)) values[i] += convert<T>(shifts[i]);
      if constexpr (has(RESIDUAL_AT)) values[i] += convert<T>(residuals[i]);
    }
  }

  __device__ __forceinline__ moments measure(const place &here, turn mine, const T *values) const {
    moments found = {};
#pragma unroll
    for (int i = 0; i < Rows::ITEMS; i++) {
      if (i % Rows::WIDTH == 0 && Rows::holds(here, mine, i)) found.count += Rows::WIDTH;
      if constexpr (CENTERS) found.mean += values[i];
    }
    if constexpr (CENTERS) found.mean /= fmax(found.count, (T)1);
#pragma unroll
    for (int i = 0; i < Rows::ITEMS; i++) {
      if (Rows::holds(here, mine, i)) found.squares += (values[i] - found.mean) * (values[i] - found.mean);
    }
    return found;
  }

  __device__ __forceinline__ moments measure_stretch(const place &here) const {
    moments seen = {};
    int done = 0;
#pragma unroll 1
    do {
      T values[Rows::ITEMS];
      add_terms(here, Rows::interleaved(done), values);
      seen = merge()(seen, measure(here, Rows::interleaved(done), values));
    } while ((done += Rows::STEP) < here.length);
    return seen;
  }

  __device__ __forceinline__ void write(const place &here, moments row) const {
    T factor = rsqrt(alarm.from<X, Residual>(row.squares) / row.count + (T)epsilon);
#pragma unroll 1
    for (int done = 0; done < here.length; done += Rows::STEP) {
      turn mine = Rows::interleaved(done);
      auto scales = rows.template load<SCALE_AT>(scale, here, mine, has(SCALE_AT));
      auto biases = rows.template load<BIAS_AT>(bias, here, mine, has(BIAS_AT));
      T values[Rows::ITEMS];
      add_terms(here, mine, values);
      if constexpr (has(SUM_AT))
        rows.template store<SUM_AT>(sum, here, mine, [&](int i) { return alarm(convert<Sum>(values[i])); });
      rows.template store<Y_AT>(y, here, mine, [&](int i) {
        T gain = has(SCALE_AT) ? convert<T>(scales[i]) : 1;
        return alarm(convert<Y>((values[i] - row.mean) * factor * gain + convert<T>(biases[i])));
      });
    }
  }

  __device__ __forceinline__ void run(place here) const {
    moments row =
        Rows::STAGE == MERGED_RESULTS ? rows.collect(here, rows.parts, moments{}, merge()) : measure_stretch(here);
    row = Rows::fold(row, merge());
    if constexpr (Rows::STAGE == PARTIAL_RESULTS) {
      rows.leave(here, row);
    } else {
      write(here, row);
    }
  }
};
