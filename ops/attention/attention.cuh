// What the attention kernels share, and those that need no tensor cores.
#pragma once

#include "capture/device/kernel.cuh"

// A tensor [B, H, S, ...].
template <class T>
struct token_rows {
  T *data;
  i64 batch_stride, head_stride, stride;

  __device__ __forceinline__ i64 offset(u32 batch, u32 head, i64 token = 0) const {
    return batch * batch_stride + head * head_stride + token * stride;
  }

  __device__ __forceinline__ T *row(u32 batch, u32 head, i64 token = 0) const {
    return data + offset(batch, head, token);
  }
};

// Every length and option is an argument, so that one kernel serves any sequence.
template <class T>
struct attention_operands {
  token_rows<const T> query, key, value, mask;  // The mask may be null.
  token_rows<const int> ends;                   // So may these.
  token_rows<T> output;
  i64 mask_key_stride;
  i64 heads, group;  // Of queries: in all, and for each head of keys.
  i64 queries, keys, width;
  i64 is_causal, is_guarded;
  f64 scale;

  // How many keys the queries up to this one see.
  __device__ __forceinline__ int keys_for(int last_query) const {
    return is_causal ? min((int)keys, last_query + 1) : (int)keys;
  }

  // A softmax that is NaN has a total of 0 or NaN.
  __device__ __forceinline__ f32 normalised(f32 sum, f32 total) const {
    return is_guarded && !(total > 0) ? 0 : sum * (1 / total);
  }
};

// Takes the last digit off a number of mixed radices.
__device__ __forceinline__ u32 take_digit(u32 &number, u32 radix) {
  u32 digit = number % radix;
  number /= radix;
  return digit;
}

// exp(score - largest), which is 0 for a hidden score even if all are hidden.
__device__ __forceinline__ f32 softmax_weight(f32 score, f32 largest) {
  return __expf(score - (largest == negative_infinity<f32>() ? 0 : largest));
}

// Several blocks may each take a part of a query's keys. They then leave their running softmaxes in the workspace, and
// `attention_join` gives the result.
template <class T>
struct attention_in_parts : attention_operands<T> {
  struct alignas(8) weighting {
    f32 largest, total;
  };

  i64 parts;
  f32 *part_sums;              // [B, H, S, parts, width].
  weighting *part_weightings;  // [B, H, S, parts].

  // Where a block puts what it finds for a query.
  struct destination {
    i64 offset;  // In the output.
    u32 slot;    // In the workspace.
  };

  __device__ __forceinline__ destination destination_of(u32 batch, u32 head, u32 token, u32 part) const {
    const u32 row = (batch * (u32)this->heads + head) * (u32)this->queries + token;
    return {this->output.offset(batch, head, token), row * (u32)parts + part};
  }

  template <int COUNT>
  __device__ __forceinline__ void deliver(const destination &to, u32 column, weighting weights,
                                          const pack<f32, COUNT> &sums) const {
    if (parts == 1) return finish(to.offset + column, weights.total, sums);
    *(pack<f32, COUNT> *)(part_sums + (to.slot * (u32)this->width + column)) = sums;
    if (column == 0) part_weightings[to.slot] = weights;
  }

  template <int COUNT>
  __device__ __forceinline__ void finish(i64 offset, f32 total, const pack<f32, COUNT> &sums) const {
    pack<T, COUNT> result;
#pragma unroll
    for (int i = 0; i < COUNT; i++) result.items[i] = convert<T>(this->normalised(sums.items[i], total));
    *(pack<T, COUNT> *)(this->output.data + offset) = result;
  }
};

// A warp takes 8 columns of a query's result, as two packs of four. 16 lanes share the parts of each pack, and load
// them all before they wait for any.
template <class T>
struct attention_join : attention_in_parts<T> {
  static constexpr int MOST_PARTS = 64, LOADS = MOST_PARTS / 16;
  using weighting = typename attention_in_parts<T>::weighting;

  static __device__ __forceinline__ f32 sum_over_parts(f32 value) {
#pragma unroll
    for (int distance = 2; distance < 32; distance *= 2) value += __shfl_xor_sync(~0U, value, distance);
    return value;
  }

  __device__ __forceinline__ void run() const {
    const u32 column = (blockIdx.y * blockDim.x + threadIdx.x) / 32 * 8 + threadIdx.x % 2 * 4;
    if (column >= (u32)this->width) return;
    weighting weights[LOADS];
    pack<f32, 4> loaded[LOADS] = {}, sums = {};
    f32 largest = negative_infinity<f32>(), total = 0;
#pragma unroll
    for (int k = 0; k < LOADS; k++) {
      const u32 part = 16 * k + team<32>::member() / 2, slot = blockIdx.x * (u32)this->parts + part;
      weights[k] = {negative_infinity<f32>(), 0};
      if (part >= (u32)this->parts) continue;
      weights[k] = this->part_weightings[slot];
      loaded[k] = *(const pack<f32, 4> *)(this->part_sums + (slot * (u32)this->width + column));
    }
#pragma unroll
    for (int k = 0; k < LOADS; k++) largest = fmax(largest, weights[k].largest);
    largest = team<32>::largest(largest);
#pragma unroll
    for (int k = 0; k < LOADS; k++) {
      const f32 share = softmax_weight(weights[k].largest, largest);
      total += share * weights[k].total;
#pragma unroll
      for (int i = 0; i < 4; i++) sums.items[i] += share * loaded[k].items[i];
    }
    total = sum_over_parts(total);
#pragma unroll
    for (int i = 0; i < 4; i++) sums.items[i] = sum_over_parts(sums.items[i]);
    u32 batch = blockIdx.x;
    const u32 token = take_digit(batch, this->queries), head = take_digit(batch, this->heads);
    if (team<32>::member() < 2) this->finish(this->output.offset(batch, head, token) + column, total, sums);
  }
};

// A block for each query and part. A crew of LANES lanes reads a key or a value in one go, eight elements a lane, and
// each crew keeps a running softmax over its share of the keys. The block merges those at the end.
template <class T, int LANES, int THREADS>
struct attention_by_query : attention_in_parts<T> {
  static constexpr int CREWS = THREADS / LANES;
  static constexpr int KEYS = 4;  // That a crew loads before it waits for any.
  i64 depth;

  struct place {
    u32 batch, head, token;
    const T *query, *key, *value, *mask;  // The first three at the lane's columns.
    const int *end;
  };

  struct eight {
    static constexpr int RUN = 16 / sizeof(T);
    pack<T, RUN> runs[8 / RUN];

    __device__ __forceinline__ f32 operator[](int i) const { return widen(runs[i / RUN].items[i % RUN]); }
  };

  struct running {
    f32 largest, total, sums[8];
  };

  static __device__ __forceinline__ eight load(const T *at, bool is_inside) {
    eight items = {};
    if (is_inside) items = *(const eight *)at;
    return items;
  }

  static __device__ __forceinline__ f32 dot(const eight &a, const eight &b) {
    f32 sum = 0;
#pragma unroll
    for (int i = 0; i < 8; i++) sum += a[i] * b[i];
#pragma unroll
    for (int distance = LANES / 2; distance; distance /= 2) sum += __shfl_xor_sync(~0U, sum, distance);
    return sum;
  }

  static __device__ __forceinline__ int own_column() {
    return threadIdx.x % LANES * 8;
  }

  // Reads no memory.
  __device__ __forceinline__ place fetch() const {
    place at = {blockIdx.x};
    at.token = take_digit(at.batch, this->queries);
    at.head = take_digit(at.batch, this->heads);
    at.query = this->query.row(at.batch, at.head, at.token) + own_column();
    at.key = this->key.row(at.batch, at.head / (u32)this->group) + own_column();
    at.value = this->value.row(at.batch, at.head / (u32)this->group) + own_column();
    at.mask = this->mask.data ? this->mask.row(at.batch, at.head, at.token) : nullptr;
    at.end = this->ends.data ? this->ends.row(at.batch, 0, at.token) : nullptr;
    return at;
  }

  __device__ __forceinline__ running attend(const place &from) const {
    const int column = own_column(), end = min(this->keys_for(from.token), from.end ? *from.end : (int)this->keys);
    const T *key = from.key, *value = from.value, *mask = from.mask;
    const eight query = load(from.query, column < depth);
    running own = {negative_infinity<f32>()};
    for (int first = blockIdx.y * KEYS * CREWS; first < end; first += (int)this->parts * KEYS * CREWS) {
      eight keys[KEYS], values[KEYS];
      f32 scores[KEYS], grown = own.largest;
#pragma unroll
      for (int k = 0; k < KEYS; k++) {
        const int at = first + k * CREWS + threadIdx.x / LANES;
        keys[k] = load(key + at * this->key.stride, at < end && column < depth);
        values[k] = load(value + at * this->value.stride, at < end && column < this->width);
        scores[k] = at >= end ? negative_infinity<f32>() : mask ? widen(mask[at * this->mask_key_stride]) : 0;
      }
#pragma unroll
      for (int k = 0; k < KEYS; k++) grown = fmax(grown, scores[k] += (f32)this->scale * dot(query, keys[k]));
      const f32 shrink = softmax_weight(own.largest, grown);
      own.largest = grown;
      own.total *= shrink;
#pragma unroll
      for (int i = 0; i < 8; i++) own.sums[i] *= shrink;
#pragma unroll
      for (int k = 0; k < KEYS; k++) {
        const f32 weight = softmax_weight(scores[k], grown);
        own.total += weight;
#pragma unroll
        for (int i = 0; i < 8; i++) own.sums[i] += weight * values[k][i];
      }
    }
    return own;
  }

  __device__ __forceinline__ void run(const place &at) const {
    __shared__ f32 sums[THREADS / 32][LANES * 8];
    const running own = attend(at);
    const f32 largest = team<THREADS>::largest(own.largest), share = softmax_weight(own.largest, largest);
#pragma unroll
    for (int i = 0; i < 8; i++) {
      f32 sum = own.sums[i] * share;
#pragma unroll
      for (int distance = LANES; distance < 32; distance *= 2) sum += __shfl_xor_sync(~0U, sum, distance);
      if (threadIdx.x % 32 < LANES) sums[threadIdx.x / 32][threadIdx.x % 32 * 8 + i] = sum;
    }
    const f32 total = team<THREADS>::sum(threadIdx.x % LANES ? 0 : own.total * share);
    __syncthreads();
    const auto to = this->destination_of(at.batch, at.head, at.token, blockIdx.y);
    for (int column = threadIdx.x; column < this->width; column += THREADS) {
      f32 sum = 0;
#pragma unroll
      for (int warp = 0; warp < THREADS / 32; warp++) sum += sums[warp][column];
      this->deliver(to, column, {largest, total}, pack<f32, 1>{{sum}});
    }
  }
};

// Follows a library's attention, and writes the result of each query whose every key is masked by -inf.
template <class T>
struct attention_guard : attention_operands<T> {
  i64 rows;

  __device__ void run() const {
    if (team<32>::item() >= rows) return;
    u32 batch = team<32>::item();
    const u32 token = take_digit(batch, this->queries), head = take_digit(batch, this->heads);
    f32 largest = negative_infinity<f32>();
    for (int k = team<32>::member(); k < this->keys_for(token); k += 32) {
      largest = fmax(largest, widen(this->mask.row(batch, head, token)[k * this->mask_key_stride]));
    }
    if (team<32>::largest(largest) != negative_infinity<f32>()) return;
    for (int c = team<32>::member(); c < this->width; c += 32)
      this->output.row(batch, head, token)[c] = convert<T>(this->normalised(0, 0));
  }
};
