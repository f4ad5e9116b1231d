// A matrix product with a thread for each output element. It takes any strides and types.
#pragma once

#include "ops/epilogue/epilogue.cuh"

template <class Input, class T, class Activation, int RANK>
struct product {
  const Input *a;
  const T *b;
  typename Activation::result *output;
  epilogue<T, Activation> finish;
  loop<RANK, 5> space;  // Over a, b, the residual, the output and the column of b.
  i64 depth, a_stride, b_stride, column_stride;

  __device__ __forceinline__ wide<T> dot(const Input *row, const T *column) const {
    wide<T> sum = 0;
    for (i64 k = 0; k < depth; k++) sum += widen(row[k * a_stride]) * widen(column[k * b_stride]);
    return sum;
  }

  __device__ __forceinline__ auto fetch() const {
    auto at = space.locate(team<1>::item());
    settle(a, at.of[0], at.of[1]);
    return at;
  }

  __device__ __forceinline__ void run(const typename loop<RANK, 5>::offsets &at) const {
    if (team<1>::item() >= space.size) return;
    auto terms = finish.load(at.of[4], at.of[2]);
    wide<T> sum = dot(a + at.of[0], b + at.of[1]);
    if constexpr (Activation::is_gated) {
      wide<T> value = dot(a + at.of[0], b + at.of[1] + column_stride);
      output[at.of[3]] = finish.gate(sum, terms, value, finish.load(at.of[4] + 1, 0));
    } else {
      output[at.of[3]] = finish(sum, terms);
    }
  }
};
