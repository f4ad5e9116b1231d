// The rotation of pairs, with a thread for each.
#pragma once

#include "capture/device/kernel.cuh"

template <class To, class From, class Cosine, class Sine, int RANK>
struct rotation {
  To *output;
  const From *x;
  const Cosine *cosines;
  const Sine *sines;
  loop<RANK, 4> pairs;  // Over those four.
  i64 apart[4];         // From a pair's first element to its second.
  overflow_alarm alarm;

  __device__ __forceinline__ void turn(i64 pair) const {
    if (pair >= pairs.size) return;
    using real = wide<From>;
    const auto at = pairs.locate(pair);
    const real a = widen(alarm(x[at.of[1]])), b = widen(alarm(x[at.of[1] + apart[1]]));
    const real first = a * convert<real>(cosines[at.of[2]]) - b * convert<real>(sines[at.of[3]]);
    const real second = b * convert<real>(cosines[at.of[2] + apart[2]]) + a * convert<real>(sines[at.of[3] + apart[3]]);
    output[at.of[0]] = convert<To>(first);
    output[at.of[0] + apart[0]] = convert<To>(second);
  }

  __device__ void run() const { turn(team<1>::item()); }
};

template <class First, class Second>
struct two_rotations {
  First first;
  Second second;

  __device__ void run() const {
    const i64 pair = team<1>::item();
    if (pair < first.pairs.size) return first.turn(pair);
    second.turn(pair - first.pairs.size);
  }
};
