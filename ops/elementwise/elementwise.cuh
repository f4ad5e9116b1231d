// The two ways in which an element-wise kernel gives each thread WIDTH items. Operand 0 is the output. A `share` says
// which of a thread's items exist.
#pragma once

#include "capture/device/kernel.cuh"
#include "ops/elementwise/functions.cuh"

// The items are neighbours in every operand but those of the mask STANDING, which have one element for them all.
template <int RANK, int COUNT, int ITEMS, u32 STANDING>
struct in_runs {
  static constexpr int WIDTH = ITEMS;
  typedef bool share;

  loop<RANK, COUNT> runs;

  __device__ __forceinline__ auto locate(share &own) const {
    own = team<1>::item() < runs.size;
    return runs.locate(team<1>::item());
  }

  static __device__ __forceinline__ bool is_idle(share own) { return !own; }
  static __device__ __forceinline__ bool holds(share, int) { return true; }

  template <int OPERAND, class T>
  __device__ __forceinline__ pack<T, WIDTH> load(const T *first, share) const {
    if constexpr (STANDING >> OPERAND & 1) {
      pack<T, WIDTH> copies;
#pragma unroll
      for (int i = 0; i < WIDTH; i++) copies.items[i] = *first;
      return copies;
    } else {
      return *(const pack<T, WIDTH> *)first;
    }
  }

  template <int OPERAND, class T>
  static __device__ __forceinline__ void arrange(pack<T, WIDTH> &) {}

  template <class T>
  __device__ __forceinline__ void store(T *first, share, const pack<T, WIDTH> &values) const {
    *(pack<T, WIDTH> *)first = values;
  }
};

// A block takes a square tile, and a warp every eighth of its rows. The operands of the mask TURNED lie along the
// columns, so a warp reads columns of them, and the block then turns them in shared memory.
template <int RANK, int COUNT, u32 TURNED>
struct in_tiles {
  static constexpr int SIDE = 32, WARPS = 8, WIDTH = SIDE / WARPS;

  // How many rows, and how many columns, lie from this thread's first item to the edge.
  struct share {
    int rows, columns;
  };

  loop<RANK, COUNT + 2> corners;  // Over the operands, and then the row and the column.
  i64 rows, columns, row_strides[COUNT], column_strides[COUNT];

  __device__ __forceinline__ auto locate(share &own) const {
    int lane = threadIdx.x % SIDE, warp = threadIdx.x / SIDE;
    auto at = corners.locate(blockIdx.x);
    int height = (int)min(rows - at.of[COUNT], (i64)SIDE), width = (int)min(columns - at.of[COUNT + 1], (i64)SIDE);
    own = {lane < width ? height - warp : 0, lane < height ? width - warp : 0};
#pragma unroll
    for (int i = 0; i < COUNT; i++)
      at.of[i] +=
          (TURNED >> i & 1 ? lane : warp) * row_strides[i] + (TURNED >> i & 1 ? warp : lane) * column_strides[i];
    return at;
  }

  static __device__ __forceinline__ bool is_idle(share) {
    return false;
  }
  static __device__ __forceinline__ bool holds(share own, int item) {
    return item * WARPS < own.rows;
  }

  template <int OPERAND, class T>
  __device__ __forceinline__ pack<T, WIDTH> load(const T *first, share own) const {
    constexpr bool IS_TURNED = TURNED >> OPERAND & 1;
    pack<T, WIDTH> values = {};
#pragma unroll
    for (int i = 0; i < WIDTH; i++) {
      if (i * WARPS < (IS_TURNED ? own.columns : own.rows))
        values.items[i] = first[i * WARPS * (IS_TURNED ? column_strides : row_strides)[OPERAND]];
    }
    return values;
  }

  // Operands of one type share a tile. Its padding puts the elements of a column in different banks.
  template <class T>
  static __device__ __forceinline__ void turn(pack<T, WIDTH> &values, bool is_first) {
    __shared__ T tile[SIDE][SIDE + 1];
    int lane = threadIdx.x % SIDE, warp = threadIdx.x / SIDE;
    if (!is_first) __syncthreads();
#pragma unroll
    for (int i = 0; i < WIDTH; i++) tile[warp + i * WARPS][lane] = values.items[i];
    __syncthreads();
#pragma unroll
    for (int i = 0; i < WIDTH; i++) values.items[i] = tile[lane][warp + i * WARPS];
  }

  template <int OPERAND, class T>
  static __device__ __forceinline__ void arrange(pack<T, WIDTH> &values) {
    if constexpr (TURNED >> OPERAND & 1) turn(values, TURNED % (1U << OPERAND) == 0);
  }

  template <class T>
  __device__ __forceinline__ void store(T *first, share own, const pack<T, WIDTH> &values) const {
#pragma unroll
    for (int i = 0; i < WIDTH; i++) {
      if (holds(own, i)) first[i * WARPS * row_strides[0]] = values.items[i];
    }
  }
};
