// Reductions: a team for each output element.
#pragma once

#include "capture/device/kernel.cuh"

template <class Input, class Output, class Combine, int KEPT, int FOLDED, int TEAM>
struct reduce {
  typedef typename Combine::T T;
  Output *output;
  const Input *input;
  loop<KEPT, 2> kept;
  loop<FOLDED, 1> folded;
  i64 start;  // The bits of a double, for a float type.
  i64 averages;
  overflow_alarm alarm;

  __device__ void run() const {
    if (team<TEAM>::item() >= kept.size) return;
    auto at = kept.locate(team<TEAM>::item());
    T result = is_real<T> ? (T)__longlong_as_double(start) : (T)start;
    for (i64 i = team<TEAM>::member(); i < folded.size; i += TEAM) {
      result = Combine()(result, convert<T>(alarm(input[at.of[1] + folded.locate(i).of[0]])));
    }
    result = team<TEAM>::fold(result, Combine());
    if (averages && (is_real<T> || folded.size)) result /= (T)folded.size;
    if (team<TEAM>::member() == 0) output[at.of[0]] = convert<Output>(result);
  }
};
