// The bits of the coded types, and the numbers that they stand for. This file is both C and CUDA C.
#pragma once

#ifdef __cplusplus
#define WEFT_CODE_FUNCTION __device__ __forceinline__
#else
#include <math.h>
#include <stdbool.h>
#define WEFT_CODE_FUNCTION static inline
#endif

enum {
  WEFT_CODE_UNSIGNED,
  WEFT_CODE_SIGNED,
  WEFT_CODE_POWER,             // Only an exponent. All ones is NaN.
  WEFT_CODE_FINITE,            // A float with no NaN and no infinity.
  WEFT_CODE_NO_INFINITY,       // The largest magnitude is NaN.
  WEFT_CODE_NO_NEGATIVE_ZERO,  // Its code is NaN instead, and there is no infinity.
  WEFT_CODE_IEEE,
};

// How a number becomes a power of two. Every other float type rounds to the nearest, and then to even.
enum { WEFT_ROUND_UP, WEFT_ROUND_DOWN, WEFT_ROUND_NEAREST };

typedef struct weft_code_format {
  int kind, bits, fraction_bits, bias;
} weft_code_format_t;

WEFT_CODE_FUNCTION int weft_code_at(int bits, const void *data, long long index) {
  return ((const unsigned char *)data)[index * bits >> 3] >> (index * bits & 7) & ((1 << bits) - 1);
}

WEFT_CODE_FUNCTION float weft_code_value(weft_code_format_t format, int code) {
  int sign = (1 << format.bits) / 2;
  if (format.kind == WEFT_CODE_UNSIGNED) return (float)code;
  if (format.kind == WEFT_CODE_SIGNED) return (float)((code ^ sign) - sign);
  float infinity = ldexpf(1, 128);
  float not_a_number = infinity * 0;
  if (format.kind == WEFT_CODE_POWER) return code == 0xff ? not_a_number : ldexpf(1, code - format.bias);
  int magnitude = code & (sign - 1);
  int unit = 1 << format.fraction_bits;
  int exponent = magnitude < unit ? 1 : magnitude >> format.fraction_bits;
  float size = ldexpf((float)(magnitude - (exponent - 1) * unit), exponent - format.bias - format.fraction_bits);
  if (format.kind == WEFT_CODE_NO_INFINITY && magnitude == sign - 1) return not_a_number;
  if (format.kind == WEFT_CODE_NO_NEGATIVE_ZERO && code == sign) return not_a_number;
  if (format.kind == WEFT_CODE_IEEE && magnitude >= sign - unit)
    size = magnitude == sign - unit ? infinity : not_a_number;
  return code & sign ? -size : size;
}

// The sign is dropped. An infinity becomes NaN, and zero the least power.
WEFT_CODE_FUNCTION int weft_power_code(weft_code_format_t format, float size, bool saturates, int rounding) {
  if (!(size < ldexpf(1, 128))) return 0xff;
  if (size <= ldexpf(1, -format.bias)) return 0;
  int exponent;
  float fraction = frexpf(size, &exponent);
  bool rises = rounding == WEFT_ROUND_UP ? fraction > 0.5F : rounding == WEFT_ROUND_NEAREST && fraction >= 0.75F;
  int code = exponent - 1 + format.bias + rises;
  return code == 0xff && saturates ? 0xfe : code;
}

// An integer type truncates and wraps. A float past the range saturates if asked to, or if it has no other choice.
WEFT_CODE_FUNCTION int weft_code_of(weft_code_format_t format, float value, bool saturates, int rounding) {
  int sign = (1 << format.bits) / 2;
  float size = fabsf(value);
  if (format.kind <= WEFT_CODE_SIGNED) return size < 0x1p31F ? (int)value & (2 * sign - 1) : 0;
  if (format.kind == WEFT_CODE_POWER) return weft_power_code(format, size, saturates, rounding);
  bool has_one_zero = format.kind == WEFT_CODE_NO_NEGATIVE_ZERO;
  int negative = copysignf(1, value) < 0 ? sign : 0;
  if (!(size >= 0)) return has_one_zero || format.kind == WEFT_CODE_FINITE ? sign : negative | (sign - 1);
  int largest = sign - 1 - (format.kind == WEFT_CODE_NO_INFINITY);
  if (format.kind == WEFT_CODE_IEEE) largest -= 1 << format.fraction_bits;
  // The exponent is that of the least normal number for all below it, and is bounded for all far too large.
  int exponent;
  size = fminf(size, 0x1p20F);
  frexpf(fmaxf(size, ldexpf(1, 1 - format.bias)), &exponent);
  int magnitude = (int)rintf(ldexpf(size, format.fraction_bits + 1 - exponent)) +
                  ((exponent + format.bias - 2) << format.fraction_bits);
  if (magnitude > largest) magnitude = saturates || format.kind == WEFT_CODE_FINITE ? largest : largest + 1;
  return has_one_zero && !magnitude ? 0 : negative | magnitude;
}
