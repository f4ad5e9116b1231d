// Attention on tensor cores, built for the latency of short sequences and of decoding.
//
// The queries that share a head of keys are the rows of one matrix, token by token, so grouped heads read their keys
// once. A warp takes a tile of 16 rows, 64 columns of the values, and a share of the keys, over which it keeps a
// running softmax. Keys and values go straight from global memory into fragments, 16 bytes a load. That works because a
// product does not care in which order it sums the depth, nor in which it gives its columns. So a short sequence costs
// one round trip to memory, and one barrier, at which the warps that share a tile merge their sums.
#pragma once

#include "capture/device/tensor_core.cuh"
#include "ops/attention/attention.cuh"

// In a fragment, a lane has the rows quad() and quad() + 8, and the columns 2 * seat() and the next of each 8.
template <class T, int DEPTH, bool HAS_ENDS>
struct attention_by_tiles : attention_in_parts<T> {
  static constexpr int WARPS = 8, COLUMNS = 64;
  static constexpr int RUNS = (DEPTH + 31) / 32;  // Loads a lane, for a row of queries or keys.
  i64 key_heads, rows, row_blocks;                // The last two are for each head of keys.
  i64 split_bits;                                 // 1 << split_bits warps share a tile.

  // Bytes from one key to the next; and keys from one of a warp's spans to the next.
  alignas(8) u32 key_bytes;
  alignas(8) u32 value_bytes;
  alignas(8) int span_step;

  using eight = pack<u32, 4>;

  // These hold offsets, because a pointer read from memory is no longer known to be global.
  struct row_place {
    i64 query, mask;
    typename attention_in_parts<T>::destination to;
  };

  struct block_place {
    i64 key, value;
    u32 rows, column, part;  // How many rows it has, and its first column.
  };

  struct place {
    int first, end;  // The warp takes spans of 16 keys at even steps between these.
    const T *queries[2], *key, *value;
    const int *row_end;  // Of the row whose place the thread found. Null if there is none.
    u32 row;             // The upper of the lane's two, within the block.
    bool has_values;
  };

  struct span {
    eight keys[2][RUNS], values[4];
    T mask[2][4];
  };

  // sums[j][2 * half + i] is for the column 16 * seat() + 8 * i + j. The totals are over this lane's keys alone.
  struct running {
    f32 largest[2], total[2], sums[8][4];
  };

  // Padded so that neither side of the merge has bank conflicts.
  struct partial {
    pack<f32, 4> sums[16][COLUMNS / 4 + 4];
    f32 largest[16], total[16];
  };

  // A warp's shared memory. Each lane keeps its fragments of the queries there, which spares their registers.
  union room {
    eight queries[2][RUNS][32];
    partial result;
  };

  // The places are found ahead of the wait. Were they left in registers, the compiler would put the work off.
  struct memory {
    room rooms[WARPS];
    row_place rows[16 * WARPS];
    int ends[16 * WARPS];  // Of the keys that each row sees.
    block_place block;
  };

  static __device__ __forceinline__ memory &shared() { return *(memory *)dynamic_shared(); }
  static __device__ __forceinline__ room &own_room() { return shared().rooms[threadIdx.x / 32]; }
  static __device__ __forceinline__ int quad() { return threadIdx.x % 32 / 4; }
  static __device__ __forceinline__ int seat() { return threadIdx.x % 4; }

  static __device__ __forceinline__ eight load(const T *at, bool is_inside) {
    eight items = {};
    if (is_inside) items = *(const eight *)at;
    return items;
  }

  // One instruction, because the stride has 32 bits.
  static __device__ __forceinline__ const T *at_key(const T *start, u32 key, u32 bytes) {
    return (const T *)((const char *)start + (u64)key * bytes);
  }

  static __device__ __forceinline__ bool has_run(int run) {
    return 32 * run + 32 <= DEPTH || 32 * run + 8 * seat() < DEPTH;
  }

  // The last rows come first, because a causal mask leaves them the most to do. A row past the last repeats it, and is
  // never stored. Gives where the end of the thread's row lies.
  __device__ __forceinline__ const int *find_places(memory &out) const {
    const u32 height = 16 * WARPS >> split_bits, slices = ((u32)this->width + COLUMNS - 1) / COLUMNS;
    if (threadIdx.x >= height) return nullptr;
    u32 batch = blockIdx.x, part = blockIdx.y;
    const u32 first = ((u32)row_blocks - 1 - take_digit(batch, row_blocks)) * height;
    const u32 key_head = take_digit(batch, key_heads), column = take_digit(part, slices) * COLUMNS;
    u32 token = min(first + threadIdx.x, (u32)rows - 1);
    const u32 head = key_head * (u32)this->group + take_digit(token, this->group);
    out.rows[threadIdx.x] = {this->query.offset(batch, head, token), this->mask.offset(batch, head, token),
                             this->destination_of(batch, head, token, part)};
    out.ends[threadIdx.x] = this->keys_for(token);
    if (threadIdx.x == 0) {
      out.block = {this->key.offset(batch, key_head), this->value.offset(batch, key_head) + column,
                   min(height, (u32)rows - first), column, part};
    }
    return HAS_ENDS ? this->ends.row(batch, 0, token) : nullptr;
  }

  // Reads no global memory.
  __device__ __forceinline__ place fetch() const {
    const int *end = find_places(shared());
    __syncthreads();
    const block_place block = shared().block;
    const u32 warp = threadIdx.x / 32, tile = warp >> split_bits, row = 16 * tile + quad();
    place at;
    at.first = 16 * (((block.part - tile) << split_bits) + warp);
    at.end = 16 * tile >= block.rows ? 0 : HAS_ENDS ? (int)this->keys : shared().ends[16 * tile + 15];
    at.queries[0] = this->query.data + shared().rows[row].query + 8 * seat();
    at.queries[1] = this->query.data + shared().rows[row + 8].query + 8 * seat();
    at.key = this->key.data + block.key + 8 * seat();
    at.value = this->value.data + block.value + 8 * quad();
    at.row_end = end;
    at.row = row;
    at.has_values = block.column + 8 * quad() < (u32)this->width;
    return at;
  }

  static __device__ __forceinline__ void request_queries(const place &at) {
#pragma unroll
    for (int i = 0; i < 2 * RUNS; i++) {
      const int half = i % 2, run = i / 2;
      copy_async(&own_room().queries[half][run][threadIdx.x % 32], at.queries[half] + 32 * run, has_run(run));
    }
    commit_copies();
  }

  // The key behind the ith of a lane's four columns in a span.
  static __device__ __forceinline__ int own_key(int first, int i) {
    return first + i / 2 * 8 + 2 * seat() + i % 2;
  }

  // A mask's rows are dense, or have one element for all the keys.
  __device__ __forceinline__ void load_mask(T (&out)[2][4], const place &at, int first) const {
#pragma unroll
    for (int i = 0; i < 8; i++) out[i / 4][i % 4] = T();
    if (!this->mask.data) return;
#pragma unroll
    for (int half = 0; half < 2; half++) {
      const T *row = this->mask.data + shared().rows[at.row + 8 * half].mask, *own = row + own_key(first, 0);
#pragma unroll
      for (int i = 0; i < 4; i++) {
        if (!this->mask_key_stride) out[half][i] = *row;
        if (this->mask_key_stride && own_key(first, i) < at.end) out[half][i] = own[i / 2 * 8 + i % 2];
      }
    }
  }

  // The mask comes last, because it has the most instructions for its bytes. A key past the end repeats the last, and
  // its score is dropped.
  __device__ __forceinline__ void load_span(span &out, const place &at, int first) const {
#pragma unroll
    for (int half = 0; half < 2; half++) {
      const T *key = at_key(at.key, min(first + 8 * half + quad(), at.end - 1), key_bytes);
#pragma unroll
      for (int run = 0; run < RUNS; run++) out.keys[half][run] = load(key + 32 * run, has_run(run));
    }
#pragma unroll
    for (int i = 0; i < 4; i++) {
      const int key = own_key(first, i);
      out.values[i] = load(at_key(at.value, key, value_bytes), key < at.end && at.has_values);
    }
    load_mask(out.mask, at, first);
  }

  // Gives, for each of the lane's two rows, the scores of its four keys.
  __device__ __forceinline__ void score(f32 (&out)[2][4], const span &loaded, const place &at, int first) const {
    f32 dots[2][4] = {};
#pragma unroll
    for (int run = 0; run < RUNS; run++) {
      const eight upper = own_room().queries[0][run][threadIdx.x % 32];
      const eight lower = own_room().queries[1][run][threadIdx.x % 32];
#pragma unroll
      for (int i = 0; i < 4; i += 2) {
        const u32 a[4] = {upper.items[i], lower.items[i], upper.items[i + 1], lower.items[i + 1]};
#pragma unroll
        for (int n = 0; n < 2; n++)
          multiply_fragments<T>(dots[n], a, loaded.keys[n][run].items[i], loaded.keys[n][run].items[i + 1]);
      }
    }
#pragma unroll
    for (int half = 0; half < 2; half++) {
#pragma unroll
      for (int i = 0; i < 4; i++) {
        const f32 masked = (f32)this->scale * dots[i / 2][2 * half + i % 2] + widen(loaded.mask[half][i]);
        out[half][i] = own_key(first, i) < shared().ends[at.row + 8 * half] ? masked : negative_infinity<f32>();
      }
    }
  }

  // Shrinks the running sums to suit the largest score so far.
  static __device__ __forceinline__ void rescale(running &own, const f32 (&scores)[2][4]) {
#pragma unroll
    for (int half = 0; half < 2; half++) {
      f32 grown = own.largest[half];
#pragma unroll
      for (int i = 0; i < 4; i++) grown = fmax(grown, scores[half][i]);
      grown = fmax(grown, __shfl_xor_sync(~0U, grown, 1));
      grown = fmax(grown, __shfl_xor_sync(~0U, grown, 2));
      const f32 shrink = softmax_weight(own.largest[half], grown);
      own.largest[half] = grown;
      own.total[half] *= shrink;
#pragma unroll
      for (int j = 0; j < 8; j++) own.sums[j][2 * half] *= shrink, own.sums[j][2 * half + 1] *= shrink;
    }
  }

  // Element j of two rows, as one register of a fragment.
  static __device__ __forceinline__ u32 column_pair(const eight &upper, const eight &lower, int j) {
    return __byte_perm(upper.items[j / 2], lower.items[j / 2], j % 2 ? 0x7632 : 0x5410);
  }

  // The total is of the weights as rounded, so that those which multiply the values sum to 1.
  static __device__ __forceinline__ void accumulate(running &own, const f32 (&scores)[2][4], const eight (&values)[4]) {
    u32 a[4];
#pragma unroll
    for (int i = 0; i < 4; i++) {
      const int half = i % 2, key = i / 2 * 2;
      a[i] = fragment_pair<T>(softmax_weight(scores[half][key], own.largest[half]),
                              softmax_weight(scores[half][key + 1], own.largest[half]));
      own.total[half] += widen(T{(u16)a[i]}) + widen(T{(u16)(a[i] >> 16)});
    }
#pragma unroll
    for (int j = 0; j < 8; j++)
      multiply_fragments<T>(own.sums[j], a, column_pair(values[0], values[1], j), column_pair(values[2], values[3], j));
  }

  __device__ __forceinline__ running attend(const place &at) const {
    running own = {{negative_infinity<f32>(), negative_infinity<f32>()}};
    request_queries(at);
    for (int first = at.first; first < at.end; first += span_step) {
      span loaded;
      f32 scores[2][4];
      load_span(loaded, at, first);
      __syncwarp();  // Or the compiler puts off loading the values until the keys have come.
      await_copies<0>();
      score(scores, loaded, at, first);
      rescale(own, scores);
      accumulate(own, scores, loaded.values);
    }
    await_copies<0>();  // A warp may have had no keys.
    return own;
  }

  // A row's pack 4 * i + seat holds the columns from 16 * seat + 4 * i on.
  static __device__ __forceinline__ void publish(partial &out, const running &own) {
#pragma unroll
    for (int half = 0; half < 2; half++) {
      const int row = 8 * half + quad();
      f32 total = own.total[half] + __shfl_xor_sync(~0U, own.total[half], 1);
      total += __shfl_xor_sync(~0U, total, 2);
      if (seat() == 0) out.largest[row] = own.largest[half], out.total[row] = total;
#pragma unroll
      for (int i = 0; i < 4; i++) {
        const int j = i % 2 * 4, c = 2 * half + i / 2;
        out.sums[row][4 * i + seat()] = {{own.sums[j][c], own.sums[j + 1][c], own.sums[j + 2][c], own.sums[j + 3][c]}};
      }
    }
  }

  // Each thread finishes four columns of one row of each tile.
  template <int SPLITS>
  __device__ __forceinline__ void merge() const {
    const u32 line = threadIdx.x / 16, slot = threadIdx.x % 16;
    const u32 column = shared().block.column + slot % 4 * 16 + slot / 4 * 4, end = shared().block.rows;
    if (column >= (u32)this->width) return;
    const room *rooms = shared().rooms;
#pragma unroll 1
    for (u32 row = line; row < end; row += 16, rooms += SPLITS) {
      f32 largest = negative_infinity<f32>(), total = 0;
      pack<f32, 4> sums = {};
#pragma unroll
      for (int s = 0; s < SPLITS; s++) largest = fmax(largest, rooms[s].result.largest[line]);
#pragma unroll
      for (int s = 0; s < SPLITS; s++) {
        const f32 weight = softmax_weight(rooms[s].result.largest[line], largest);
        const pack<f32, 4> found = rooms[s].result.sums[line][slot];
        total += weight * rooms[s].result.total[line];
#pragma unroll
        for (int i = 0; i < 4; i++) sums.items[i] += weight * found.items[i];
      }
      this->deliver(shared().rows[row].to, column, {largest, total}, sums);
    }
  }

  // The ends are in global memory, so they narrow the places only after the wait.
  static __device__ __forceinline__ void obey_ends(place &at) {
    int *ends = shared().ends;
    if (at.row_end) ends[threadIdx.x] = min(ends[threadIdx.x], *at.row_end);
    __syncthreads();
    int last = ends[at.row / 16 * 16 + threadIdx.x % 16];
#pragma unroll
    for (int distance = 1; distance < 16; distance *= 2) last = max(last, __shfl_xor_sync(~0U, last, distance));
    at.end = min(at.end, last);
  }

  __device__ __forceinline__ void run(place at) const {
    if constexpr (HAS_ENDS) obey_ends(at);
    const running own = attend(at);
    __syncwarp();  // The result takes the place of other lanes' queries.
    publish(own_room().result, own);
    __syncthreads();
    switch (split_bits) {
      case 0: return merge<1>();
      case 1: return merge<2>();
      case 2: return merge<4>();
      default: return merge<8>();
    }
  }
};
