// Resampling: a thread for each output element.
#pragma once

#include "capture/device/kernel.cuh"

template <class Output, class Data, class Real, int AXES, int RANK>
struct resample {
  Output *output;
  const Data *data;
  struct {
    const i64 *starts;
    const Real *weights;
    i64 taps, size, stride;
  } axes[AXES];
  loop<RANK, 4> space;
  overflow_alarm alarm;

  template <int A>
  __device__ __forceinline__ Real blend(const i64 *positions, i64 offset) const {
    if constexpr (A == AXES) {
      return convert<Real>(data[offset]);
    } else {
      i64 start = axes[A].starts[positions[A]];
      const Real *weights = axes[A].weights + positions[A] * axes[A].taps;
      Real sum = -0.0;
      for (int tap = 0; tap < axes[A].taps; tap++) {
        i64 at = start + tap < 0 ? 0 : start + tap < axes[A].size ? start + tap : axes[A].size - 1;
        if (weights[tap] != 0) sum += weights[tap] * blend<A + 1>(positions, offset + at * axes[A].stride);
      }
      return sum;
    }
  }

  __device__ void run() const {
    if (team<1>::item() >= space.size) return;
    auto at = space.locate(team<1>::item());
    output[at.of[0]] = convert<Output>(alarm.from<Data>(blend<0>(at.of + 2, at.of[1])));
  }
};
