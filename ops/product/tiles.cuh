// A 16-bit product on tensor cores with a block for each tile of the output. Matches weft_tiles_describe().
//
// Both factors pass through rings of stages in shared memory. The weights' ring is the longer, and is filled before the
// wait. The warps' sums then meet in shared memory, from where each thread finishes a run of neighbouring columns.
#pragma once

#include "capture/device/tensor_core.cuh"
#include "ops/epilogue/epilogue.cuh"

// Where the left factor's elements lie. A row has an `origin` and a position along the sum has a `reach`; together they
// give an offset, or padding.
struct matrix_rows {
  i64 stride;

  typedef int origin;
  __device__ __forceinline__ origin origin_of(int row) const { return row * (int)stride; }
  __device__ __forceinline__ int reach_of(int position) const { return position; }
  __device__ __forceinline__ int offset(origin from, int reach) const { return from + reach; }
  __device__ __forceinline__ bool is_inside(origin, int) const { return true; }
};

// A stage is DEPTH deep, and the left factor has STAGES of them. Warps that share a part of the tile each take a slice
// of every stage.
template <class T, class Activation, class Rows, int ROWS, int COLUMNS, int WARP_ROWS, int WARP_COLUMNS, int DEPTH,
          int STAGES>
struct tiled_product {
  typedef typename Activation::result result;

  const T *x, *weights;
  result *output;
  epilogue<T, Activation> finish;
  i64 row_count, column_count, depth;
  i64 weight_stride, output_stride, residual_strides[2];
  struct {
    i64 x, weights, residual, output;
  } batch_strides;
  i64 weight_stages, stores_runs;
  divisor row_tiles;
  Rows rows;

  static constexpr int THREADS = 256, PARTS = ROWS / WARP_ROWS * (COLUMNS / WARP_COLUMNS);
  static constexpr int SLICES = THREADS / 32 / PARTS, SLICE_DEPTH = DEPTH / SLICES;

  // A thread copies the same chunk of 16 bytes in each of its lines.
  static constexpr int LINE_BYTES = DEPTH * 2, CHUNKS = DEPTH / 8, LINES_AT_ONCE = THREADS / CHUNKS;
  static constexpr int X_STAGE_BYTES = ROWS * LINE_BYTES, WEIGHT_STAGE_BYTES = COLUMNS * LINE_BYTES;
  static_assert(CHUNKS >= 8 && SLICE_DEPTH % 32 == 0 && ROWS % LINES_AT_ONCE == 0 && COLUMNS % LINES_AT_ONCE == 0);

  // The padding puts the four rows that half a warp writes in different banks.
  static constexpr int RUN = 4, RUNS = ROWS * COLUMNS / RUN, SUM_STRIDE = COLUMNS + 8;
  static constexpr int RUNS_EACH = (RUNS + THREADS - 1) / THREADS, BATCH = RUNS_EACH < 4 ? RUNS_EACH : 4;
  static_assert(SUM_STRIDE % 16 == 8);

  typedef f32 warp_sums[WARP_ROWS / 16][WARP_COLUMNS / 8][4];

  struct place {
    int row, column;
  };

  struct tile : place {
    typename Rows::origin origins[ROWS / LINES_AT_ONCE];
  };

  struct run_terms {
    typename epilogue<T, Activation>::terms of[RUN];
  };

  // Chunks are permuted by line, so that the eight lines of a matrix lie in different banks.
  static __device__ __forceinline__ char *chunk_at(char *stage, u32 line, u32 chunk) {
    return stage + line * LINE_BYTES + (chunk ^ line % 8) * 16;
  }

  static __device__ __forceinline__ int batch_offset(i64 stride) { return (int)blockIdx.y * (int)stride; }
  static __device__ __forceinline__ int copied_line(int i) { return threadIdx.x / CHUNKS + i * LINES_AT_ONCE; }
  static __device__ __forceinline__ int copied_position(int step) { return step * DEPTH + threadIdx.x % CHUNKS * 8; }
  static __device__ __forceinline__ char *x_stage(int step) { return dynamic_shared() + step % STAGES * X_STAGE_BYTES; }

  static __device__ __forceinline__ char *weight_stage(int stage) {
    return dynamic_shared() + STAGES * X_STAGE_BYTES + stage * WEIGHT_STAGE_BYTES;
  }

  __device__ __forceinline__ const T *weights_at(int column, int position) const {
    return weights + (batch_offset(batch_strides.weights) + column * (int)weight_stride + position);
  }

  __device__ __forceinline__ void copy_weights(const tile &here, int step, int stage) const {
    int position = copied_position(step);
#pragma unroll
    for (int i = 0; i < COLUMNS / LINES_AT_ONCE; i++) {
      int column = here.column + copied_line(i);
      copy_async(chunk_at(weight_stage(stage), copied_line(i), threadIdx.x % CHUNKS), weights_at(column, position),
                 column < (int)column_count && position < (int)depth);
    }
  }

  __device__ __forceinline__ void copy_x(const tile &here, int step) const {
    int position = copied_position(step);
    auto reach = rows.reach_of(position);
#pragma unroll
    for (int i = 0; i < ROWS / LINES_AT_ONCE; i++) {
      bool exists = here.row + copied_line(i) < (int)row_count && position < (int)depth;
      copy_async(chunk_at(x_stage(step), copied_line(i), threadIdx.x % CHUNKS),
                 x + (batch_offset(batch_strides.x) + rows.offset(here.origins[i], reach)),
                 exists & rows.is_inside(here.origins[i], reach));
    }
  }

  // Starts the weights that the ring has no room for on their way to L2, up to a share that it can hold.
  __device__ __forceinline__ void prefetch_weights(const tile &here) const {
    constexpr int CACHE_LINE = 128 / sizeof(T), SHARE = (256 << 10) / sizeof(T);
    int first = (int)weight_stages * DEPTH;
    u32 count = (min((int)depth - first, SHARE / COLUMNS) + CACHE_LINE - 1) / CACHE_LINE * COLUMNS;
#pragma unroll 1
    for (u32 i = threadIdx.x; i < count; i += THREADS) {
      int column = here.column + i % COLUMNS;
      if (column < (int)column_count) prefetch_to_l2(weights_at(column, first + i / COLUMNS * CACHE_LINE));
    }
  }

  __device__ __forceinline__ tile fetch() const {
    tile here;
    int index = blockIdx.x;
    here.row = row_tiles.split(index) * ROWS;
    here.column = index * COLUMNS;
#pragma unroll 1
    for (int step = 0; step < (int)weight_stages; step++) copy_weights(here, step, step);
    commit_copies();
    if (here.row == 0 && weight_stages * DEPTH < depth) prefetch_weights(here);
#pragma unroll
    for (int i = 0; i < ROWS / LINES_AT_ONCE; i++) {
      here.origins[i] = rows.origin_of(here.row + copied_line(i));
      settle(x, rows.offset(here.origins[i], {}));
    }
    return here;
  }

  static __device__ __forceinline__ int slice() {
    return threadIdx.x / 32 / PARTS;
  }

  // Of this warp's part, within the tile.
  static __device__ __forceinline__ place corner() {
    int part = threadIdx.x / 32 % PARTS;
    return {part % (ROWS / WARP_ROWS) * WARP_ROWS, part / (ROWS / WARP_ROWS) * WARP_COLUMNS};
  }

  static __device__ __forceinline__ void multiply_stage(char *left, char *right, warp_sums &sums) {
    u32 lane = threadIdx.x % 32;
#pragma unroll
    for (int position = 0; position < SLICE_DEPTH; position += 32) {
      u32 chunk = (slice() * SLICE_DEPTH + position) / 8;
      u32 b[WARP_COLUMNS / 8][4];
#pragma unroll
      for (int j = 0; j < WARP_COLUMNS / 8; j++)
        load_matrices(b[j], chunk_at(right + (corner().column + j * 8) * LINE_BYTES, lane % 8, chunk + lane / 8));
#pragma unroll
      for (int half = 0; half < 2; half++) {
#pragma unroll
        for (int i = 0; i < WARP_ROWS / 16; i++) {
          u32 a[4];
          load_matrices(a,
                        chunk_at(left + (corner().row + i * 16) * LINE_BYTES, lane % 16, chunk + half * 2 + lane / 16));
#pragma unroll
          for (int j = 0; j < WARP_COLUMNS / 8; j++)
            multiply_fragments<T>(sums[i][j], a, b[j][half * 2], b[j][half * 2 + 1]);
        }
      }
    }
  }

  // Each step commits one group of copies, so the one that it needs is always the same distance back. Weights travel in
  // that group or an earlier one, because their ring holds the whole depth or at least STAGES.
  __device__ __forceinline__ void multiply(const tile &here, warp_sums &sums) const {
#pragma unroll 1
    for (int step = 0, stage = 0; step * DEPTH < (int)depth; step++) {
      await_copies<STAGES - 1>();
      __syncthreads();
      multiply_stage(x_stage(step), weight_stage(stage), sums);
      if ((step + STAGES) * DEPTH < (int)depth) {
        __syncthreads();
        copy_x(here, step + STAGES);
        if ((step + (int)weight_stages) * DEPTH < (int)depth) copy_weights(here, step + (int)weight_stages, stage);
      }
      commit_copies();
      if (++stage == (int)weight_stages) stage = 0;
    }
  }

  static __device__ __forceinline__ f32 *shared_sum(int slice, place at) {
    return (f32 *)dynamic_shared() + (slice * ROWS + at.row) * SUM_STRIDE + at.column;
  }

  // The sums take the place of the rings.
  static __device__ __forceinline__ void share(const warp_sums &sums) {
    int lane = threadIdx.x % 32;
    f32 *first = shared_sum(slice(), {corner().row + lane / 4, corner().column + lane % 4 * 2});
    __syncthreads();
#pragma unroll
    for (int i = 0; i < WARP_ROWS / 8; i++) {
#pragma unroll
      for (int j = 0; j < WARP_COLUMNS / 8; j++) {
        const f32 *pair = &sums[i / 2][j][i % 2 * 2];
        *(pack<f32, 2> *)(first + i * 8 * SUM_STRIDE + j * 8) = {{pair[0], pair[1]}};
      }
    }
    __syncthreads();
  }

  // Where one of this thread's runs starts within the tile.
  static __device__ __forceinline__ place run_at(int index) {
    u32 run = threadIdx.x + index * THREADS;
    return {(int)(run / (COLUMNS / RUN)), (int)(run % (COLUMNS / RUN) * RUN)};
  }

  // Beyond the output's edges it loads the terms of the edge.
  __device__ __forceinline__ run_terms load_terms(const tile &here, place at) const {
    int row = min(here.row + at.row, (int)row_count - 1);
    int start = batch_offset(batch_strides.residual) + row * (int)residual_strides[0];
    run_terms terms;
#pragma unroll
    for (int i = 0; i < RUN; i++) {
      int column = min(here.column + at.column + i, (int)column_count - 1);
      terms.of[i] = finish.load(column, start + column * (int)residual_strides[1]);
    }
    return terms;
  }

  __device__ __forceinline__ void load_batch(const tile &here, int first, run_terms (&terms)[BATCH]) const {
#pragma unroll
    for (int i = 0; i < BATCH; i++) terms[i] = load_terms(here, run_at(first + i));
  }

  __device__ __forceinline__ void finish_run(const tile &here, place at, const run_terms &terms) const {
    int row = here.row + at.row, column = here.column + at.column;
    if (at.row >= ROWS || row >= (int)row_count || column >= (int)column_count) return;
    auto total = *(const pack<f32, RUN> *)shared_sum(0, at);
#pragma unroll
    for (int other = 1; other < SLICES; other++) {
      auto part = *(const pack<f32, RUN> *)shared_sum(other, at);
#pragma unroll
      for (int i = 0; i < RUN; i++) total.items[i] += part.items[i];
    }
    constexpr int GROUP = Activation::is_gated ? 2 : 1;
    pack<result, RUN / GROUP> results;
#pragma unroll
    for (int i = 0; i < RUN; i += GROUP) {
      if constexpr (Activation::is_gated) {
        results.items[i / 2] = finish.gate(total.items[i], terms.of[i], total.items[i + 1], terms.of[i + 1]);
      } else {
        results.items[i] = finish(total.items[i], terms.of[i]);
      }
    }
    result *target = output + (batch_offset(batch_strides.output) + row * (int)output_stride + column / GROUP);
    if (stores_runs) {
      *(pack<result, RUN / GROUP> *)target = results;
      return;
    }
#pragma unroll
    for (int i = 0; i < RUN / GROUP; i++) {
      if (column + i * GROUP < (int)column_count) target[i] = results.items[i];
    }
  }

  __device__ __forceinline__ void run(const tile &here) const {
#pragma unroll 1
    for (int step = 0; step < STAGES; step++) {
      if (step * DEPTH < (int)depth) copy_x(here, step);
      commit_copies();
    }
    // A small tile loads its terms while the first stage arrives. A large one has no registers for them until later.
    run_terms terms[BATCH];
    if constexpr (RUNS_EACH == BATCH) load_batch(here, 0, terms);
    warp_sums sums = {};
    multiply(here, sums);
    share(sums);
#pragma unroll 1
    for (int first = 0; first < RUNS_EACH; first += BATCH) {
      if constexpr (RUNS_EACH > BATCH) load_batch(here, first, terms);
#pragma unroll
      for (int i = 0; i < BATCH; i++) finish_run(here, run_at(first + i), terms[i]);
    }
  }
};
