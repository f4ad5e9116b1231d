// Direct convolution: quick where a filter reads one channel, and right everywhere.
#pragma once

#include "ops/epilogue/epilogue.cuh"
#include "ops/window/window.cuh"

template <class T, class Activation, class Index>
struct conv {
  typedef window<Index, 1> sliding;

  const T *x, *weight;
  T *output;
  epilogue<T, Activation> finish;
  sliding frame;
  i64 weight_strides[5], residual_strides[5];
  i64 channels;  // In one group, as are the filters.
  divisor filters;

  struct fetched {
    typename sliding::place here, corner;
    Index origin;
    const T *filter;
  };

  __device__ __forceinline__ fetched fetch() const {
    fetched own = {frame.locate()};
    auto group = (typename sliding::signed_index)own.here.channel;
    filters.split(group);
    own.corner = frame.corner_of(own.here);
    own.corner.channel = group * (Index)channels;
    own.origin = own.corner.offset(frame.input_strides);
    own.filter = weight + (i64)own.here.channel * weight_strides[0];
    settle(own.filter, own.origin);
    return own;
  }

  __device__ __forceinline__ void add_tap(const fetched &own, const Index (&tap)[3], wide<T> &sum) const {
    const T *pixel = x + frame.offset_of(own.origin, tap, frame.input_strides);
    const T *weights = own.filter + typename sliding::place{0, 0, {tap[0], tap[1], tap[2]}}.offset(weight_strides);
#pragma unroll 4
    for (Index c = 0; c < (Index)channels; c++)
      sum += widen(pixel[(i64)c * frame.input_strides[1]]) * widen(weights[(i64)c * weight_strides[1]]);
  }

  __device__ __forceinline__ void run(const fetched &own) const {
    if (team<1>::item() >= frame.size) return;
    wide<T> sum = 0;
    Index tap[3];
    auto goes_on = [&](int a) { return tap[a] < (Index)frame.axes[a].taps; };
    auto is_inside = [&](int a) { return frame.is_inside(own.corner, a, tap[a]); };
    for (tap[0] = 0; goes_on(0); tap[0]++) {
      for (tap[1] = 0; goes_on(1); tap[1]++) {
#pragma unroll 1
        for (tap[2] = 0; goes_on(2); tap[2]++) {
          if (is_inside(0) & is_inside(1) & is_inside(2)) add_tap(own, tap, sum);
        }
      }
    }
    output[own.here.offset(frame.output_strides)] = finish(sum, own.here.channel, own.here.offset(residual_strides));
  }
};
