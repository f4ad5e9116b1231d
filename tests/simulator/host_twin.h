// The part of CUDA C++ that kernels use, for the host compiler. It is included ahead of each kernel's source.
#pragma once

#include "narrow_floats.h"
#include "twin_interface.h"

#define __CUDACC__ 1
#define __CUDACC_RTC__ 1
#define __global__
#define __device__
#define __host__
#define __constant__
#define __grid_constant__
#define __launch_bounds__(...)
#define __forceinline__ inline
#define __noinline__
#define __align__(bytes) __attribute__((aligned(bytes)))

// The simulator poisons a library's thread-local storage before each launch. AddressSanitizer does not guard that
// storage, so under it the check for overruns replaces the one for reads of unwritten memory.
#ifdef WEFT_TWIN_SANITIZED
#define __shared__ static
#else
#define __shared__ static thread_local
#endif

using size_t = decltype(sizeof 0);
extern "C" void *memcpy(void *to, const void *from, size_t bytes);
extern "C" void *memset(void *to, int value, size_t bytes);
extern "C" int printf(const char *format, ...);

static const weft_twin::Index &threadIdx = weft_twin_place.thread;
static const weft_twin::Index &blockIdx = weft_twin_place.block;
static const weft_twin::Index &blockDim = weft_twin_place.block_size;
static const weft_twin::Index &gridDim = weft_twin_place.grid_size;
constexpr int warpSize = 32;

namespace weft_twin {

template <class T>
struct Same {
  using type = T;
};

template <auto kernel>
struct Trampoline;

template <class... Parameters, void (*kernel)(Parameters...)>
struct Trampoline<kernel> {
  // Unpacks one argument for each type that is left.
  template <class... Left>
  struct Unpack {
    static void call(void *const *, Parameters &...unpacked) { kernel(unpacked...); }
  };
  template <class Next, class... Left>
  struct Unpack<Next, Left...> {
    template <class... Done>
    static void call(void *const *arguments, Done &...unpacked) {
      Unpack<Left...>::call(arguments + 1, unpacked..., *static_cast<Next *>(*arguments));
    }
  };

  static void call(void *const *arguments) { Unpack<Parameters...>::call(arguments); }
  static constexpr unsigned sizes[] = {sizeof(Parameters)..., 0};
  static constexpr unsigned alignments[] = {alignof(Parameters)..., 0};
  static constexpr Signature signature = {call, sizeof...(Parameters), sizes, alignments};
};

inline unsigned lane() {
  return (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) % 32;
}

// Reads from `source` if that is among the `width` lanes of this one's group, and else keeps `value`.
template <class T>
T shuffle(unsigned mask, T value, unsigned source, unsigned width) {
  static_assert(sizeof value <= 8);
  unsigned long long bits = 0;
  __builtin_memcpy(&bits, &value, sizeof value);
  bits = weft_twin_collective(Collective::shuffle, mask, bits, source / width == lane() / width ? source : lane());
  __builtin_memcpy(&value, &bits, sizeof value);
  return value;
}

struct SourceLocation {
  const char *file;
  unsigned line;
};

}  // namespace weft_twin

// Gives the calling thread its copy of the thread-local storage, so that it can be poisoned.
extern "C" __attribute__((visibility("default"))) void *weft_twin_touch_shared() {
  __shared__ char anchor;
  return &anchor;
}

// Called by the code that -fsanitize=alignment adds.
extern "C" __attribute__((no_sanitize("alignment"), used)) void weft_twin_misaligned(
    const weft_twin::SourceLocation *where) asm("__ubsan_handle_type_mismatch_v1");
void weft_twin_misaligned(const weft_twin::SourceLocation *where) {
  weft_twin_trap("a misaligned access", where->file, where->line);
}

// clang-format off
// The twins of capture/device/primitives.cuh.
inline void wait_for_producers() { weft_twin_wait(); }
inline void prefetch_to_l2(const void *) {}
inline void conceal(unsigned &) {}
inline float larger_or_nan(float a, float b) { return b > a || b != b ? b : a; }
inline float f16_bits_to_float(unsigned short bits) { return weft_twin::from_f16(bits); }
inline unsigned short float_to_f16_bits(float value) { return weft_twin::to_f16(value); }
inline unsigned short float_to_bf16_bits(float value) { return weft_twin::to_bf16(value); }

extern "C" inline void cudaGraphSetConditional(unsigned long long handle, unsigned value) {
  weft_twin_set_conditional(handle, value);
}

inline void __trap(const char *file = __builtin_FILE(), unsigned line = __builtin_LINE()) {
  weft_twin_trap("a trap", file, line);
}

inline void __threadfence() {}
inline void __syncthreads(int line = __builtin_LINE()) { weft_twin_barrier(line); }
inline void __syncwarp(unsigned mask = ~0U) { weft_twin_collective(weft_twin::Collective::synchronize, mask, 0, 0); }
inline unsigned __ballot_sync(unsigned mask, int vote) {
  return weft_twin_collective(weft_twin::Collective::ballot, mask, vote != 0, 0);
}
inline int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) == mask; }
inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }

template <class T> T __shfl_sync(unsigned mask, T value, unsigned source, unsigned width = 32) {
  return weft_twin::shuffle(mask, value, weft_twin::lane() / width * width + source % width, width);
}
template <class T> T __shfl_xor_sync(unsigned mask, T value, unsigned flip, unsigned width = 32) {
  const unsigned source = weft_twin::lane() ^ flip % 32;  // It may lie in an earlier group, but not in a later one.
  return weft_twin::shuffle(mask, value, source, source < weft_twin::lane() ? 32 : width);
}
template <class T> T __shfl_down_sync(unsigned mask, T value, unsigned delta, unsigned width = 32) {
  return weft_twin::shuffle(mask, value, weft_twin::lane() + delta, width);
}
template <class T> T __shfl_up_sync(unsigned mask, T value, unsigned delta, unsigned width = 32) {
  return weft_twin::shuffle(mask, value, weft_twin::lane() - delta, width);
}

// Threads switch only at barriers and warp operations, so plain accesses are atomic.
template <class T> T atomicExch(T *at, typename weft_twin::Same<T>::type value) { T old = *at; *at = value; return old; }
template <class T, class U> T atomicAdd(T *at, U value) { return atomicExch(at, *at + T(value)); }
template <class T, class U> T atomicOr(T *at, U value) { return atomicExch(at, *at | T(value)); }
template <class T, class U> T atomicMax(T *at, U value) { return atomicExch(at, *at < T(value) ? T(value) : *at); }
template <class T, class U> T atomicMin(T *at, U value) { return atomicExch(at, *at > T(value) ? T(value) : *at); }
template <class T, class U, class V> T atomicCAS(T *at, U expected, V value) {
  return atomicExch(at, *at == T(expected) ? T(value) : *at);
}
template <class T> T __ldg(const T *at) { return *at; }

inline unsigned __float_as_uint(float x) { return weft_twin::bit_cast<unsigned>(x); }
inline int __float_as_int(float x) { return weft_twin::bit_cast<int>(x); }
inline float __uint_as_float(unsigned x) { return weft_twin::bit_cast<float>(x); }
inline float __int_as_float(int x) { return weft_twin::bit_cast<float>(x); }
inline double __longlong_as_double(long long x) { return weft_twin::bit_cast<double>(x); }
inline long long __double_as_longlong(double x) { return weft_twin::bit_cast<long long>(x); }
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline unsigned __byte_perm(unsigned low, unsigned high, unsigned choice) {
  const unsigned long long bytes = static_cast<unsigned long long>(high) << 32 | low;
  unsigned chosen = 0;
  for (int i = 0; i < 4; i++) chosen |= (bytes >> 8 * (choice >> 4 * i & 7) & 0xff) << 8 * i;
  return chosen;
}
inline unsigned __umulhi(unsigned x, unsigned y) { return static_cast<unsigned long long>(x) * y >> 32; }
inline unsigned long long __umul64hi(unsigned long long x, unsigned long long y) { return __uint128_t{x} * y >> 64; }

#define WEFT_TWIN_UNARY(name)                                    \
  inline double name(double x) { return __builtin_##name(x); }   \
  inline float name(float x) { return __builtin_##name##f(x); }  \
  inline float name##f(float x) { return __builtin_##name##f(x); }
#define WEFT_TWIN_BINARY(name)                                                \
  inline double name(double x, double y) { return __builtin_##name(x, y); }   \
  inline float name(float x, float y) { return __builtin_##name##f(x, y); }   \
  inline float name##f(float x, float y) { return __builtin_##name##f(x, y); }
#define WEFT_TWIN_TEST(name)                                  \
  inline bool name(double x) { return __builtin_##name(x); }  \
  inline bool name(float x) { return __builtin_##name(x); }
#define WEFT_TWIN_VECTORS(name, T)                     \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; };   \
  struct alignas(sizeof(T) < 8 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; }; \
  inline name##2 make_##name##2(T x, T y) { return {x, y}; } \
  inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }

WEFT_TWIN_UNARY(exp) WEFT_TWIN_UNARY(exp2) WEFT_TWIN_UNARY(expm1) WEFT_TWIN_UNARY(sqrt) WEFT_TWIN_UNARY(cbrt)
WEFT_TWIN_UNARY(log) WEFT_TWIN_UNARY(log2) WEFT_TWIN_UNARY(log10) WEFT_TWIN_UNARY(log1p)
WEFT_TWIN_UNARY(erf) WEFT_TWIN_UNARY(erfc) WEFT_TWIN_UNARY(fabs) WEFT_TWIN_UNARY(nearbyint)
WEFT_TWIN_UNARY(rint) WEFT_TWIN_UNARY(round) WEFT_TWIN_UNARY(floor) WEFT_TWIN_UNARY(ceil) WEFT_TWIN_UNARY(trunc)
WEFT_TWIN_UNARY(sin) WEFT_TWIN_UNARY(cos) WEFT_TWIN_UNARY(tan)
WEFT_TWIN_UNARY(asin) WEFT_TWIN_UNARY(acos) WEFT_TWIN_UNARY(atan)
WEFT_TWIN_UNARY(sinh) WEFT_TWIN_UNARY(cosh) WEFT_TWIN_UNARY(tanh)
WEFT_TWIN_UNARY(asinh) WEFT_TWIN_UNARY(acosh) WEFT_TWIN_UNARY(atanh)
WEFT_TWIN_BINARY(pow) WEFT_TWIN_BINARY(fmod) WEFT_TWIN_BINARY(fmax) WEFT_TWIN_BINARY(fmin)
WEFT_TWIN_BINARY(atan2) WEFT_TWIN_BINARY(copysign) WEFT_TWIN_BINARY(hypot)
WEFT_TWIN_TEST(isnan) WEFT_TWIN_TEST(isinf) WEFT_TWIN_TEST(isfinite) WEFT_TWIN_TEST(signbit)
WEFT_TWIN_VECTORS(uchar, unsigned char) WEFT_TWIN_VECTORS(ushort, unsigned short)
WEFT_TWIN_VECTORS(int, int) WEFT_TWIN_VECTORS(uint, unsigned)
WEFT_TWIN_VECTORS(float, float) WEFT_TWIN_VECTORS(double, double)

inline double fma(double x, double y, double z) { return __builtin_fma(x, y, z); }
inline float fma(float x, float y, float z) { return __builtin_fmaf(x, y, z); }
inline float fmaf(float x, float y, float z) { return fma(x, y, z); }
extern "C" float ldexpf(float x, int exponent);
extern "C" float frexpf(float x, int *out_exponent);
inline double pow(double x, int y) { return pow(x, double(y)); }
inline float pow(float x, int y) { return pow(x, float(y)); }
inline double rsqrt(double x) { return 1 / sqrt(x); }
inline float rsqrt(float x) { return 1 / sqrt(x); }
inline float rsqrtf(float x) { return rsqrt(x); }
inline float __expf(float x) { return exp(x); }
inline float __logf(float x) { return log(x); }
inline float __fdividef(float x, float y) { return x / y; }

// As in fmin and fmax, a NaN loses to a number.
template <class T, class U> auto min(T x, U y) -> decltype(x + y) { return y < x || x != x ? y : x; }
template <class T, class U> auto max(T x, U y) -> decltype(x + y) { return y > x || x != x ? y : x; }
template <class T> auto abs(T x) -> decltype(+x) { return x <= 0 ? 0 - x : x; }
// clang-format on

#include "tensor_core_twin.h"
