// How threads and blocks share the rows of a reduction, softmax, scan or norm. ops/reduce/rows.h is the host's side.
#pragma once

#include "capture/device/kernel.cuh"
#include "capture/device/word_run.cuh"

// One kernel takes whole rows. Or else a first leaves a partial result for each stretch, and a second merges those.
enum row_stage { WHOLE_ROWS, PARTIAL_RESULTS, MERGED_RESULTS };

// TEAM threads share a stretch of a row. LANES neighbouring threads are in different teams, on neighbouring rows. A
// thread loads a batch of DEPTH packs before it uses any. A pack is WIDTH elements of a row, or with PACKS_ROWS one
// element of WIDTH rows. STILL has a bit for each operand that has one value for a whole pack, and DENSE for each
// whose rows have no gaps.
template <row_stage THIS_STAGE, int ROWS, int ROW, int COUNT, int LANES, int TEAM, int PACK_WIDTH, int BATCH_DEPTH,
          bool PACKS_ROWS, u32 STILL, u32 DENSE>
struct shared_rows {
  static constexpr row_stage STAGE = THIS_STAGE;
  static constexpr int WIDTH = PACK_WIDTH, DEPTH = BATCH_DEPTH, ITEMS = WIDTH * DEPTH;
  static constexpr int STEP = TEAM * DEPTH;            // The packs of a team's batch.
  static constexpr int HELD = PACKS_ROWS ? WIDTH : 1;  // The rows that a thread works on.
  static constexpr int SPAN = TEAM * LANES, WARPS = SPAN / 32;
  static constexpr int GROUPS = SPAN < 128 ? 128 / SPAN : 1;  // Of SPAN threads, in a block.

  loop<ROWS, COUNT> starts;
  loop<ROW, COUNT> row;  // Counts packs.
  i64 stretch, parts;
  i64 pitch;  // How far the second operand moves from one row of a pack to the next.
  void *partials;

  // A team's stretch. Every thread of a block has the same `begin` and `length`, so loops over them may synchronise.
  struct place {
    typename loop<ROWS, COUNT>::offsets start;  // Of the row, or of the stretch if the row has one axis.
    i64 begin;
    int slot;           // Of the row's first partial result.
    int length, limit;  // The limit is the length, or 0 for a team beyond the last row.
    bool is_inside;
  };

  // The packs of one batch that a thread takes, counted from the start of the stretch.
  struct turn {
    int first, spacing;

    __device__ __forceinline__ int operator[](int pack) const { return first + pack * spacing; }
  };

  template <class Element, int OPERAND>
  struct batch {
    static constexpr bool IS_STILL = STILL >> OPERAND & 1;
    word_run<Element, IS_STILL ? 1 : WIDTH> packs[DEPTH];

    __device__ __forceinline__ Element stored(int i) const { return packs[i / WIDTH].stored(IS_STILL ? 0 : i % WIDTH); }
    __device__ __forceinline__ wide<Element> operator[](int i) const { return widen(stored(i)); }
  };

  static __device__ __forceinline__ int member() { return threadIdx.x / LANES % TEAM; }

  // Members take packs in turn, which reads best; or each takes consecutive ones, for work that depends on the order.
  static __device__ __forceinline__ turn interleaved(int done) { return {done + member(), TEAM}; }
  static __device__ __forceinline__ turn consecutive(int done) { return {done + member() * DEPTH, 1}; }

  static __device__ __forceinline__ bool holds(const place &here, turn mine, int item) {
    return item / WIDTH * mine.spacing < here.limit - mine.first;
  }

  __device__ __forceinline__ place find() const {
    place here;
    i64 index = ((i64)blockIdx.x * GROUPS + (GROUPS > 1 ? threadIdx.x / SPAN : 0)) * LANES + threadIdx.x % LANES;
    here.is_inside = index < starts.size;
    here.start = starts.locate(index);
    here.slot = (int)(LANES > 1 ? index : index * parts);
    here.begin = STAGE == WHOLE_ROWS ? 0 : blockIdx.y * stretch;
    here.length = (int)min(stretch, (i64)row.size - here.begin);
    here.limit = here.is_inside ? here.length : 0;
    if constexpr (decltype(row)::AXES == 1) {
      auto skipped = row.locate(here.begin);
#pragma unroll
      for (int i = 0; i < COUNT; i++) here.start.of[i] += skipped.of[i];
    }
    // A limit is never negative. But the assembler moves the wait ahead of all arithmetic that no branch depends on.
    if (here.limit >> 31 & ((STAGE == MERGED_RESULTS ? here.slot : 0) | (int)here.start.of[0])) __trap();
    return here;
  }

  template <int OPERAND, class Element>
  __device__ __forceinline__ Element *address(Element *array, const place &here, turn mine, int pack) const {
    array += here.start.of[OPERAND];
    if constexpr (DENSE >> OPERAND & 1) {
      return array + (i64)mine.first * WIDTH + pack * mine.spacing * WIDTH;
    } else if constexpr (decltype(row)::AXES == 1) {
      return array + row.locate(mine.first).of[OPERAND] + pack * row.locate(mine.spacing).of[OPERAND];
    } else {
      return array + row.locate(here.begin + mine[pack]).of[OPERAND];
    }
  }

  // Zeros beyond the stretch, and unless `is_given`.
  template <int OPERAND, class Element>
  __device__ __forceinline__ batch<Element, OPERAND> load(const Element *array, const place &here, turn mine,
                                                          bool is_given = true) const {
    batch<Element, OPERAND> loaded;
#pragma unroll
    for (int i = 0; i < DEPTH; i++)
      loaded.packs[i].load(address<OPERAND>(array, here, mine, i), is_given && holds(here, mine, i * WIDTH));
    return loaded;
  }

  // Stores `element(item)` for each item of the batch that is inside the stretch.
  template <int OPERAND, class Element, class Make>
  __device__ __forceinline__ void store(Element *array, const place &here, turn mine, Make element) const {
#pragma unroll
    for (int i = 0; i < DEPTH; i++) {
      if (!holds(here, mine, i * WIDTH)) continue;
      pack<Element, WIDTH> stored;
#pragma unroll
      for (int j = 0; j < WIDTH; j++) stored.items[j] = element(i * WIDTH + j);
      *(pack<Element, WIDTH> *)address<OPERAND>(array, here, mine, i) = stored;
    }
  }

  template <class State>
  static __device__ __forceinline__ State exchange(State state, int distance) {
    u32 words[(sizeof(State) + 3) / 4] = {};
    memcpy(words, &state, sizeof state);
#pragma unroll
    for (u32 &word : words) word = __shfl_xor_sync(~0U, word, distance);
    memcpy(&state, words, sizeof state);
    return state;
  }

  // Merges within each group of THREADS threads. The earlier state comes first, so all round alike.
  template <int THREADS, class State, class Merge>
  static __device__ __forceinline__ State fold_in_warp(State state, Merge merge) {
#pragma unroll
    for (int distance = LANES; distance < THREADS; distance *= 2) {
      State other = exchange(state, distance);
      bool is_later = threadIdx.x & distance;
      state = merge(is_later ? other : state, is_later ? state : other);
    }
    return state;
  }

  // Gives every thread of the block the states of all its warps, by warp and then lane.
  template <class State>
  static __device__ __forceinline__ const State *publish(State state) {
    __shared__ State states[WARPS * LANES];
    __syncthreads();  // An earlier call's may still be in use.
    if (threadIdx.x % 32 < LANES) states[threadIdx.x / 32 * LANES + threadIdx.x % 32] = state;
    __syncthreads();
    return states;
  }

  // Merges the members' states, in an order that never varies. Every thread must call this, and each gets the result.
  template <class State, class Merge>
  static __device__ __forceinline__ State fold(State state, Merge merge) {
    state = fold_in_warp<(SPAN < 32 ? SPAN : 32)>(state, merge);
    if constexpr (WARPS > 1) {
      constexpr int THREADS = WARPS * LANES < 32 ? WARPS * LANES : 32;
      const State *states = publish(state) + threadIdx.x % THREADS;
      state = states[0];
#pragma unroll
      for (int i = THREADS; i < WARPS * LANES; i += THREADS) state = merge(state, states[i]);
      state = fold_in_warp<THREADS>(state, merge);
    }
    return state;
  }

  // Gives `total` merged with the states of the earlier members, and moves `total` past those of all members.
  template <class State, class Merge>
  static __device__ __forceinline__ State prefix(State &total, State state, State identity, Merge merge) {
    State before = identity;
#pragma unroll
    for (int distance = LANES; distance < SPAN && distance < 32; distance *= 2) {
      State other = exchange(state, distance);
      if (threadIdx.x & distance) before = merge(other, before);
      state = merge(state, other);
    }
    State start = total;
    if constexpr (WARPS > 1) {
      const State *states = publish(state) + threadIdx.x % LANES;
#pragma unroll
      for (int warp = 0; warp < WARPS; warp++) {
        if (warp == threadIdx.x / 32) start = total;
        total = merge(total, states[warp * LANES]);
      }
    } else {
      total = merge(total, state);
    }
    return merge(start, before);
  }

  // Partial results lie as the elements do, so that neighbouring threads read neighbouring ones.
  __device__ __forceinline__ int part_pitch() const {
    return LANES > 1 ? (int)starts.size : 1;
  }

  template <class State>
  __device__ __forceinline__ void leave(const place &here, State state) const {
    if (here.is_inside && member() == 0) ((State *)partials)[here.slot + blockIdx.y * part_pitch()] = state;
  }

  // Merges this member's share of what the row's first `count` stretches left.
  template <class State, class Merge>
  __device__ __forceinline__ State collect(const place &here, int count, State identity, Merge merge) const {
    constexpr int AT_ONCE = LANES > 1 && sizeof(State) <= 32 ? 4 : 2;
    const State *next = (const State *)partials + (here.slot + member() * part_pitch());
    int remaining = here.limit ? count - member() : 0;
    State state = identity;
#pragma unroll 1
    do {
      State left[AT_ONCE];
#pragma unroll
      for (int i = 0; i < AT_ONCE; i++, next += TEAM * part_pitch()) {
        left[i] = identity;
        if (i * TEAM < remaining) left[i] = *next;
      }
#pragma unroll
      for (int i = 0; i < AT_ONCE; i++) state = merge(state, left[i]);
    } while ((remaining -= AT_ONCE * TEAM) > 0);
    return state;
  }
};
