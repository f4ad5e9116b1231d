// The element types under their weft names, and conversions that agree with the CPU's.
#pragma once

#include "capture/device/primitives.cuh"

struct f16 {
  unsigned short bits;
};
struct bf16 {
  unsigned short bits;
};
typedef float f32;
typedef double f64;
typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long long u64;

template <class A, class B>
constexpr bool is_same = false;
template <class A>
constexpr bool is_same<A, A> = true;

template <bool CONDITION, class Then, class Else>
struct either {
  typedef Then type;
};
template <class Then, class Else>
struct either<false, Then, Else> {
  typedef Else type;
};

template <class T>
constexpr bool is_real = is_same<T, f32> || is_same<T, f64>;

// 16-bit floats are computed on as f32, and every other type as itself.
__device__ __forceinline__ f32 widen(f16 value) {
  return f16_bits_to_float(value.bits);
}

__device__ __forceinline__ f32 widen(bf16 value) {
  return __uint_as_float((u32)value.bits << 16);
}

template <class T>
__device__ __forceinline__ T widen(T value) {
  return value;
}

template <class T>
using wide = decltype(widen(T()));

template <class To, class From>
__device__ __forceinline__ To convert(From stored) {
  wide<From> value = widen(stored);
  if constexpr (is_same<To, f16>) {
    return {float_to_f16_bits((f32)value)};
  } else if constexpr (is_same<To, bf16>) {
    return {float_to_bf16_bits((f32)value)};
  } else if constexpr (is_same<To, bool>) {
    return value != 0;
  } else if constexpr (is_real<wide<From>> && !is_real<To>) {
    const wide<From> limit = 9223372036854775808.0;
    if (value != value) return 0;
    if (value < limit) return (To)(value > -limit ? (i64)value : -0x7fffffffffffffffLL - 1);
    if (!is_same<To, u64>) return (To)0x7fffffffffffffffLL;
    return (To)(value < 2 * limit ? (u64)value : ~0ULL);
  } else {
    return (To)value;
  }
}

template <class T>
__device__ __forceinline__ T negative_infinity() {
  return (T)__uint_as_float(0xff800000U);
}

// Elements that one instruction loads or stores.
template <class T, int COUNT>
struct alignas(sizeof(T) * COUNT) pack {
  T items[COUNT];
};
