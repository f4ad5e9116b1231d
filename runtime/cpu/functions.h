// Float functions with no branch, table or call, so that a loop over one is vectorised. Each is right to within 1e-6 of
// its value, and keeps infinities and NaN as the C library does. The coefficients are minimax fits.
#pragma once

#include "runtime/cpu/vector.h"

WEFT_INLINE float weft_float_of_bits(uint32_t bits) {
  float x;
  memcpy(&x, &bits, sizeof x);
  return x;
}

WEFT_INLINE uint32_t weft_bits_of_float(float x) {
  uint32_t bits;
  memcpy(&bits, &x, sizeof bits);
  return bits;
}

WEFT_INLINE float weft_power_of_two(int32_t exponent) {
  return weft_float_of_bits((uint32_t)(exponent + 127) << 23);
}

// Gives f and n for which exp(x) = (1 + f) 2^n. Adding 1.5 * 2^23 leaves a rounded integer in the low bits.
WEFT_INLINE float weft_exp_parts(float x, int32_t *out_exponent) {
  float shifted = x * 1.44269504F + 0x1.8p23F;
  float n = shifted - 0x1.8p23F;
  float r = x - n * 0x1.62e4p-1F - n * 0x1.7f7d1cp-20F;
  *out_exponent = (int32_t)(weft_bits_of_float(shifted) - weft_bits_of_float(0x1.8p23F));
  return r +
         r * r * (0.499999982F + r * (0.166665435F + r * (0.0416672004F + r * (0.00836653829F + r * 0.00138825181F))));
}

WEFT_INLINE float weft_within(float x, float low, float high) {
  x = x < low ? low : x;
  return x > high ? high : x;
}

// The power is applied in two halves, so that the result overflows and underflows by itself.
WEFT_INLINE float weft_expf(float x) {
  int32_t n;
  float fraction = weft_exp_parts(weft_within(x, -104, 89), &n);
  return (1 + fraction) * weft_power_of_two(n >> 1) * weft_power_of_two(n - (n >> 1));
}

// For softmax, where x <= 0. It gives 0 well before a subnormal number, on which many CPUs are very slow.
WEFT_INLINE float weft_exp_of_negative(float x) {
  int32_t n;
  float fraction = weft_exp_parts(x, &n);
  return x < -69 ? 0 : (1 + fraction) * weft_power_of_two(n);
}

WEFT_INLINE float weft_expm1f(float x) {
  int32_t n;
  return fabsf(x) < 0.34F ? weft_exp_parts(x, &n) : weft_expf(x) - 1;
}

WEFT_INLINE float weft_tanhf(float x) {
  float t = x * x;
  float above = 1 + t * (0.133803731F + t * (0.00349481275F + t * (2.05963006e-05F + t * 1.33368821e-08F)));
  float below = 1 + t * (0.467136885F + t * (0.0258740333F + t * (0.000328436596F + t * 7.76929755e-07F)));
  return t > 81 ? copysignf(1, x) : weft_within(x * above / below, -1, 1);
}

WEFT_INLINE float weft_erff(float x) {
  float t = x * x;
  float above =
      1.12837915F +
      t * (0.190407036F + t * (0.0527488036F + t * (0.00376564281F + t * (0.000284883551F + t * 2.05008607e-06F))));
  float below =
      1 + t * (0.502076583F + t * (0.114109352F + t * (0.0149692681F + t * (0.00116254224F + t * 3.80917457e-05F))));
  return t > 15.3F ? copysignf(1, x) : weft_within(x * above / below, -1, 1);
}

// With x = m 2^n and m near 1, log(m) is twice the inverse hyperbolic tangent of (m - 1) / (m + 1).
WEFT_INLINE float weft_logf(float x) {
  bool is_subnormal = x < 0x1p-126F;
  uint32_t bits = weft_bits_of_float(is_subnormal ? x * 0x1p23F : x);
  int32_t n = (int32_t)(bits - weft_bits_of_float(0.70710678F)) >> 23;
  float m = weft_float_of_bits(bits - ((uint32_t)n << 23));
  float s = (m - 1) / (m + 1);
  float t = s * s;
  float series = s * (2 + t * (2.0F / 3 + t * (2.0F / 5 + t * (2.0F / 7 + t * (2.0F / 9)))));
  float y = ((float)n - (is_subnormal ? 23.0F : 0)) * 0.693147181F + series;
  y = x < INFINITY ? y : x;
  y = x == 0 ? -INFINITY : y;
  return x < 0 ? NAN : y;
}

// The quotient makes up for the rounding of 1 + x.
WEFT_INLINE float weft_log1pf(float x) {
  float sum = 1 + x;
  float y = weft_logf(sum) * (x / (sum - 1));
  y = sum == 1 ? x : y;
  return x == INFINITY ? x : y;
}

#define WEFT_LARGEST_QUICK_ANGLE 1e6F

// The sine of an angle up to that size, plus a phase of 0 or 1/2 times pi. The multiples of pi come off in double.
WEFT_INLINE float weft_shifted_sinf(float x, float phase) {
  float shifted = x * 0.318309886F + phase + 0x1.8p23F;
  double turns = shifted - 0x1.8p23F - phase;
  float r = (float)(x - turns * 0x1.921fb544p1 - turns * 0x1.0b4611a626331p-33);
  float t = r * r;
  float high = 1.0F / 362880 + t * (-2.5052108e-8F + t * 1.6059044e-10F);
  float y = r * (1 + t * (-1.0F / 6 + t * (1.0F / 120 + t * (-1.0F / 5040 + t * high))));
  return weft_float_of_bits(weft_bits_of_float(y) ^ weft_bits_of_float(shifted) << 31);
}
