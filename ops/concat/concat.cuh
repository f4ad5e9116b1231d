// Concat: each row of the grid copies one part, WIDTH elements a thread.
#pragma once

#include "capture/device/kernel.cuh"
#include "capture/device/word_run.cuh"

template <class T, int WIDTH, int RANK, int PARTS>
struct concat {
  typedef raw_run<sizeof(T) * WIDTH> moved;

  struct {
    T *output;
    const T *input;
    loop<RANK, 2> space;
  } parts[PARTS];

  struct move {
    moved *to;
    const moved *from;
    bool exists;
  };

  __device__ __forceinline__ move fetch() const {
    const auto &part = parts[blockIdx.y];
    auto at = part.space.locate(team<1>::item());
    move own = {(moved *)(part.output + at.of[0]), (const moved *)(part.input + at.of[1]),
                team<1>::item() < part.space.size};
    settle(own.from, own.to);
    return own;
  }

  __device__ __forceinline__ void run(const move &own) const {
    if (own.exists) *own.to = *own.from;
  }
};
