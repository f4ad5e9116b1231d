// Copies elements as plain words, with a thread for each.
#pragma once

#include "capture/device/kernel.cuh"

template <class Word, int RANK>
struct copy_bits {
  Word *output;
  const Word *input;
  loop<RANK, 2> space;

  __device__ __forceinline__ typename loop<RANK, 2>::offsets fetch() const {
    const auto at = space.locate(team<1>::item());
    settle(output + at.of[0], at.of[1]);
    return at;
  }

  __device__ __forceinline__ void run(const typename loop<RANK, 2>::offsets &at) const {
    if (team<1>::item() < space.size) output[at.of[0]] = input[at.of[1]];
  }
};
