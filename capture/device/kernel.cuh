// What every generated kernel is built from.
//
// A kernel is a struct of 8-byte arguments with a method `run`. The host lists the same arguments in the same order,
// and wraps the struct in an entry point that waits for its producers first. No pointer is __restrict__, because the
// compiler could then move a load ahead of that wait.
//
// A kernel may also have a method `fetch`, whose result `run` takes. It runs ahead of the wait, while the producer
// still does, so it writes no global memory and reads only inputs for which weft_input_is_settled() holds.
#pragma once

#include "capture/device/numbers.cuh"

template <class Kernel>
__device__ __forceinline__ auto enter(const Kernel &kernel, int) -> decltype(kernel.fetch(), void()) {
  auto fetched = kernel.fetch();
  wait_for_producers();
  kernel.run(fetched);
}

template <class Kernel>
__device__ __forceinline__ void enter(const Kernel &kernel, long) {
  wait_for_producers();
  kernel.run();
}

// Has addresses and indices worked out by this point, which is the end of `fetch`. Left to itself, the assembler moves
// the wait ahead of all arithmetic. It keeps a prefetch in its place, and this one, which hardly ever runs and is
// harmless when it does, depends on every value. The address must not be a constant, on which NVRTC crashes.
template <class... Values>
__device__ __forceinline__ void settle(const void *address, Values... values) {
  if (((u32)(u64)address ^ ... ^ (u32)(u64)values) == 0x9e3779b9U) prefetch_to_l2(address);
}

// Matches weft_kernel_divisor(). `split` gives the remainder of a number that is not negative, and leaves the quotient.
struct divisor {
  i64 value;
  u32 multiplier, shift;

  // Three instructions, for a value below 2^31.
  __device__ __forceinline__ int split(int &number) const {
    u32 whole = number;
    number = (int)((u64)whole * multiplier >> shift);
    return (int)(whole - (u32)number * (u32)value);
  }

  // A real division, for any value.
  __device__ __forceinline__ i64 split(i64 &number) const {
    u64 whole = number;
    number = (i64)(whole / (u64)value);
    return (i64)(whole - (u64)number * (u64)value);
  }
};

// An index space, and how far each of COUNT operands moves along each axis. Matches weft_kernel_loop(), which gives
// RANK: the number of axes, negated if a position or an offset needs more than 32 bits.
template <int RANK, int COUNT>
struct loop {
  static constexpr int AXES = RANK < 0 ? -RANK : RANK;
  typedef typename either<(RANK < 0), i64, int>::type index;

  i64 size;
  struct {
    divisor size;
    i64 strides[COUNT];
  } axes[AXES];

  struct offsets {
    i64 of[COUNT];
  };

  // A position past the end is harmless, but its offsets mean nothing.
  __device__ __forceinline__ offsets locate(i64 position) const {
    typedef typename either<(RANK < 0), u64, u32>::type wrapping;
    wrapping sums[COUNT] = {};
    index rest = (index)position;
#pragma unroll
    for (int axis = AXES - 1; axis >= 0; axis--) {
      wrapping coordinate = axis ? axes[axis].size.split(rest) : rest;
#pragma unroll
      for (int i = 0; i < COUNT; i++) sums[i] += coordinate * (wrapping)axes[axis].strides[i];
    }
    offsets at;
#pragma unroll
    for (int i = 0; i < COUNT; i++) at.of[i] = (index)sums[i];
    return at;
  }
};

// SIZE threads that share one item of work: a thread, a warp or a whole block. Matches weft_kernel_spread().
template <int SIZE>
struct team {
  static __device__ __forceinline__ i64 item() { return (i64)blockIdx.x * (blockDim.x / SIZE) + threadIdx.x / SIZE; }
  static __device__ __forceinline__ int member() { return threadIdx.x % SIZE; }

  // Every member must call this, and each gets the result.
  template <class T, class Combine>
  static __device__ __forceinline__ T fold(T value, Combine combine) {
    if constexpr (SIZE >= 32) {
#pragma unroll
      for (int distance = 16; distance; distance /= 2) value = combine(value, __shfl_xor_sync(~0U, value, distance));
    }
    if constexpr (SIZE > 32) {
      __shared__ T parts[SIZE / 32];
      __syncthreads();  // An earlier fold may still be reading them.
      if (threadIdx.x % 32 == 0) parts[threadIdx.x / 32] = value;
      __syncthreads();
      value = parts[0];
#pragma unroll
      for (int i = 1; i < SIZE / 32; i++) value = combine(value, parts[i]);
    }
    return value;
  }

  template <class T>
  static __device__ __forceinline__ T sum(T value) {
    return fold(value, [](T a, T b) { return (T)(a + b); });
  }

  template <class T>
  static __device__ __forceinline__ T largest(T value) {
    return fold(value, [](T a, T b) { return fmax(a, b); });
  }
};

// Where a kernel reports bad data. Matches weft_kernel_fault().
struct fault {
  u32 *word;
  i64 code;

  __device__ void raise() const { *word = (u32)code; }
};

// Where a kernel reports a value that fp16 has spoilt. Matches weft_kernel_alarm().
struct overflow_alarm {
  u32 *word;  // Null if the kernel is not watched.

  __device__ __forceinline__ void watch(f32 value) const {
    if ((__float_as_uint(value) & 0x7f800000U) == 0x7f800000U && word) *word = 1;
  }

  __device__ __forceinline__ void watch(f16 value) const {
    if ((value.bits & 0x7c00) == 0x7c00 && word) *word = 1;
  }

  // Watches a value only if it is stored as fp16, and passes it on.
  template <class T>
  __device__ __forceinline__ T operator()(T value) const {
    if constexpr (is_same<T, f16>) watch(value);
    return value;
  }

  // Watches what was computed from operands of these types, if one of them is fp16.
  template <class... From, class T>
  __device__ __forceinline__ T from(T value) const {
    if constexpr (is_same<T, f32> && (is_same<From, f16> || ...)) watch(value);
    return value;
  }
};
