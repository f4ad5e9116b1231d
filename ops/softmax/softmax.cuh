// Softmax and its logarithm. One pass finds a row's largest element and sum together, and a second writes it.
#pragma once

#include "ops/reduce/rows.cuh"

template <class Rows, class Input, class Output, bool IS_LOGARITHM>
struct softmax {
  typedef wide<Input> T;
  typedef typename Rows::place place;
  typedef typename Rows::turn turn;
  typedef typename Rows::template batch<Input, 0> batch;
  Rows rows;
  const Input *input;
  Output *output;
  overflow_alarm alarm;

  struct alignas(2 * sizeof(T)) weights {
    T largest, sum;  // The sum is that of exp(x - largest).

    // Elements that are all masked weigh nothing, and must not spoil the rest of their row.
    __device__ __forceinline__ T weigh(T x) const { return exp(x - (largest == negative_infinity<T>() ? 0 : largest)); }

    __device__ __forceinline__ weights raised_to(T bound) const {
      weights raised = {fmax(largest, bound), 0};
      return {raised.largest, sum * raised.weigh(largest)};
    }
  };

  __device__ __forceinline__ place fetch() const { return rows.find(); }

  __device__ __forceinline__ weights take(weights seen, const place &here, turn mine, const batch &x) const {
    T values[Rows::ITEMS];
    T largest = negative_infinity<T>();
#pragma unroll
    for (int i = 0; i < Rows::ITEMS; i++) {
      if constexpr (IS_LOGARITHM) alarm(x.stored(i));  // Softmax gives 0 for what overflows downwards, which is right.
      values[i] = Rows::holds(here, mine, i) ? x[i] : negative_infinity<T>();
      largest = fmax(largest, values[i]);
    }
    seen = seen.raised_to(largest);
#pragma unroll
    for (int i = 0; i < Rows::ITEMS; i++) seen.sum += seen.weigh(values[i]);
    return seen;
  }

  __device__ __forceinline__ weights weigh_row(const place &here, const batch &first) const {
    weights seen = {negative_infinity<T>(), 0};
    if constexpr (Rows::STAGE == MERGED_RESULTS) {
      seen = rows.collect(here, rows.parts, seen, [](weights a, weights b) {
        a = a.raised_to(b.largest);
        return weights{a.largest, a.sum + b.sum * a.weigh(b.largest)};
      });
    } else {
      seen = take(seen, here, Rows::interleaved(0), first);
#pragma unroll 1
      for (int done = Rows::STEP; done < here.length; done += Rows::STEP)
        seen = take(seen, here, Rows::interleaved(done), rows.template load<0>(input, here, Rows::interleaved(done)));
    }
    seen = seen.raised_to(Rows::fold(seen.largest, [](T a, T b) { return fmax(a, b); }));
    return {seen.largest, Rows::fold(seen.sum, [](T a, T b) { return a + b; })};
  }

  // The first batch, which is often the only one, stays in registers between the passes.
  __device__ __forceinline__ void run(place here) const {
    batch x = rows.template load<0>(input, here, Rows::interleaved(0));
    weights row = weigh_row(here, x);
    if constexpr (Rows::STAGE == PARTIAL_RESULTS) {
      rows.leave(here, row);
    } else {
      if (here.is_inside) alarm.from<Input>(row.sum + row.largest);
      T share = IS_LOGARITHM ? log(row.sum) : 1 / row.sum;
#pragma unroll 1
      for (int done = 0; done < here.length; done += Rows::STEP) {
        if (done) x = rows.template load<0>(input, here, Rows::interleaved(done));
        rows.template store<1>(output, here, Rows::interleaved(done), [&](int i) {
          T below = x[i] - row.largest;
          return IS_LOGARITHM ? alarm(convert<Output>(below - share)) : convert<Output>(exp(below) * share);
        });
      }
    }
  }
};

// Follows cuDNN's softmax, which gives zeros for a row of -inf alone, where the formula gives NaN. A warp takes a row.
template <class T>
struct masked_rows {
  const T *input;
  T *output;
  i64 rows, width, stride;

  __device__ __forceinline__ i64 fetch() const {
    i64 row = team<32>::item();
    i64 start = row / stride * stride * width + row % stride;
    settle(input, start);
    return start;
  }

  __device__ __forceinline__ void run(i64 start) const {
    if (team<32>::item() >= rows) return;
    for (i64 done = 0; done < width; done += 32) {
      i64 i = min(done + team<32>::member(), width - 1);
      if (team<32>::sum(widen(input[start + i * stride]) != negative_infinity<f32>() ? 1 : 0)) return;
    }
    for (i64 i = team<32>::member(); i < width; i += 32)
      output[start + i * stride] = convert<T>(__uint_as_float(0x7fc00000U));
  }
};
