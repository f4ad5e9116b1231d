// What a bundle's generated kernel needs. Each row of its table has a run of blocks to itself.
#pragma once

#include "ops/elementwise/elementwise.cuh"

// As in bundle_cuda.c. A thread's share of elements lie a block apart, so no size or address need be a multiple of any.
constexpr int BUNDLE_THREADS = 256, SHARE = 4;

// A loop in 32-bit figures, of which many fit a kernel's arguments.
template <int RANK, int COUNT>
struct alignas(8) short_loop {
  struct {
    u32 size;
    int strides[COUNT];
  } axes[RANK];

  struct offsets {
    int of[COUNT];
  };

  __device__ __forceinline__ offsets locate(u32 position) const {
    offsets at = {};
#pragma unroll
    for (int axis = RANK - 1; axis >= 0; axis--) {
      int coordinate = axis ? position % axes[axis].size : position;
      if (axis) position /= axes[axis].size;
#pragma unroll
      for (int i = 0; i < COUNT; i++) at.of[i] += coordinate * axes[axis].strides[i];
    }
    return at;
  }
};

template <class Row, int COUNT>
__device__ __forceinline__ const Row &own_row(const Row (&rows)[COUNT]) {
  int found = 0;
#pragma unroll
  for (int left = COUNT; left > 1; left -= left / 2) {
    if (rows[found + left / 2].first_block <= blockIdx.x) found += left / 2;
  }
  return rows[found];
}

// Calls visit(i, position) for each element of this thread's share.
template <class Row, class Visit>
__device__ __forceinline__ void for_share(const Row &row, Visit visit) {
  u32 first = (blockIdx.x - row.first_block) * (BUNDLE_THREADS * SHARE) + threadIdx.x;
#pragma unroll
  for (int i = 0; i < SHARE; i++) {
    if (first + i * BUNDLE_THREADS < row.size) visit(i, first + i * BUNDLE_THREADS);
  }
}
