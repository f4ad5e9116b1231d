// Gather: a thread for each WIDTH output elements that share their indices. A bad index gives zero and raises the
// fault.
#pragma once

#include "capture/device/kernel.cuh"
#include "capture/device/word_run.cuh"

template <class T, class Index, int WIDTH, int RANK, int DEPTH>
struct gather {
  typedef raw_run<sizeof(T) * WIDTH> moved;

  T *output;
  const T *data;
  const Index *indices;
  loop<RANK, 3> space;
  i64 index_stride, sizes[8], strides[8];
  fault bad_index;

  struct move {
    moved *to;
    const T *from;  // Where every index is 0.
    const Index *tuple;
    bool exists;
  };

  __device__ __forceinline__ move fetch() const {
    auto at = space.locate(team<1>::item());
    move own = {(moved *)(output + at.of[0]), data + at.of[1], indices + at.of[2], team<1>::item() < space.size};
    settle(own.tuple, own.from, own.to);
    return own;
  }

  __device__ __forceinline__ void run(const move &own) const {
    if (!own.exists) return;
    bool is_inside = true;
    u64 offset = 0;
#pragma unroll
    for (int level = 0; level < DEPTH; level++) {
      i64 index = own.tuple[level * index_stride];
      u64 position = index < 0 ? index + sizes[level] : index;
      is_inside &= position < (u64)sizes[level];
      offset += position * strides[level];
    }
    if (!is_inside) bad_index.raise();
    *own.to = is_inside ? *(const moved *)(own.from + (i64)offset) : moved();
  }
};
