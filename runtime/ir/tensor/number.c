// Loads, stores and conversions for every element type, the two 16-bit float formats included.
#include "runtime/ir/tensor/number.h"

#include <math.h>
#include <string.h>

#include "runtime/ir/tensor/coded.h"

static uint32_t float_bits(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

static float bits_float(uint32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static uint32_t shift_to_nearest_even(uint32_t bits, int by) {
  return (bits + (1U << (by - 1)) - 1 + (bits >> by & 1)) >> by;
}

// Rounds to odd, so that rounding again to 16 bits gives what rounding once would.
static float to_odd_float(double number) {
  float nearest = (float)number;
  if (nearest == number || isnan(number)) return nearest;
  return bits_float((float_bits(nearest) - (fabsf(nearest) > fabs(number))) | 1);
}

enum { F16_REBIAS = (127 - 15) << 23, F16_INFINITY = 0x7c00, F16_SMALLEST_NORMAL = 0x0400 };

static double from_f16(uint16_t half) {
  uint32_t magnitude = half & 0x7fffU;
  float value = bits_float((magnitude << 13) + F16_REBIAS);
  if (magnitude < F16_SMALLEST_NORMAL) value = (float)magnitude * 0x1p-24F;
  if (magnitude >= F16_INFINITY) value = magnitude == F16_INFINITY ? INFINITY : NAN;
  return bits_float(float_bits(value) | (half & 0x8000U) << 16);
}

static inline uint16_t float_to_f16(float number) {
  uint32_t sign = float_bits(number) >> 16 & 0x8000U;
  float magnitude = fabsf(number);
  // The last place of 0.5 is that of a subnormal, so the sum rounds to one.
  if (magnitude < 0x1p-14F) return (uint16_t)(sign | (float_bits(magnitude + 0.5F) - float_bits(0.5F)));
  if (magnitude < 0x1p16F) return (uint16_t)(sign | shift_to_nearest_even(float_bits(magnitude) - F16_REBIAS, 13));
  return (uint16_t)(sign | (isnan(magnitude) ? 0x7e00U : F16_INFINITY));
}

static uint16_t to_f16(double number) {
  return float_to_f16(to_odd_float(number));
}

static double from_bf16(uint16_t half) {
  return bits_float((uint32_t)half << 16);
}

static inline uint16_t float_to_bf16(float number) {
  return isnan(number) ? 0x7fc0 : (uint16_t)shift_to_nearest_even(float_bits(number), 16);
}

static uint16_t to_bf16(double number) {
  return float_to_bf16(to_odd_float(number));
}

static uint8_t truth(uint64_t number) {
  return number != 0;
}

static weft_number_t load_coded(weft_dtype_t dtype, const void *data, int64_t index) {
  if (!weft_dtype_is_coded(dtype)) return (weft_number_t){0};
  weft_code_format_t format = weft_code_format(dtype);
  float value = weft_code_value(format, weft_code_at(format.bits, data, index));
  if (weft_dtype_class(dtype) == WEFT_CLASS_REAL) return (weft_number_t){.real = value};
  return (weft_number_t){.integer = (int64_t)value};
}

static void store_coded(weft_dtype_t dtype, void *data, int64_t index, weft_number_t number) {
  if (!weft_dtype_is_coded(dtype)) return;
  weft_code_format_t format = weft_code_format(dtype);
  bool is_real = weft_dtype_class(dtype) == WEFT_CLASS_REAL;
  float value = is_real ? to_odd_float(number.real) : (float)(uint8_t)number.natural;
  weft_code_put(format.bits, data, index, weft_code_of(format, value, true, WEFT_ROUND_NEAREST));
}

// Each row: the type, its C type, its member of weft_number_t, and the conversions out of and into storage.
#define EACH_DTYPE(ROW)                                    \
  ROW(WEFT_F16, uint16_t, real, from_f16, to_f16)          \
  ROW(WEFT_BF16, uint16_t, real, from_bf16, to_bf16)       \
  ROW(WEFT_F32, float, real, (double), (float))            \
  ROW(WEFT_F64, double, real, (double), (double))          \
  ROW(WEFT_I8, int8_t, integer, (int64_t), (int8_t))       \
  ROW(WEFT_I16, int16_t, integer, (int64_t), (int16_t))    \
  ROW(WEFT_I32, int32_t, integer, (int64_t), (int32_t))    \
  ROW(WEFT_I64, int64_t, integer, (int64_t), (int64_t))    \
  ROW(WEFT_U8, uint8_t, natural, (uint64_t), (uint8_t))    \
  ROW(WEFT_U16, uint16_t, natural, (uint64_t), (uint16_t)) \
  ROW(WEFT_U32, uint32_t, natural, (uint64_t), (uint32_t)) \
  ROW(WEFT_U64, uint64_t, natural, (uint64_t), (uint64_t)) \
  ROW(WEFT_BOOL, uint8_t, natural, truth, truth)

void weft_numbers_load(weft_dtype_t dtype, const void *data, int64_t offset, int64_t stride, int64_t count,
                       weft_number_t *out_numbers) {
#define LOAD(id, stored, member, decode, encode)                                                                     \
  case id:                                                                                                           \
    for (int64_t i = 0; i < count; i++) out_numbers[i].member = decode(((const stored *)data)[offset + i * stride]); \
    break;
  switch (dtype) {
    EACH_DTYPE(LOAD)
    case WEFT_DTYPE_UNKNOWN: memset(out_numbers, 0, count * sizeof *out_numbers); break;
    default:
      for (int64_t i = 0; i < count; i++) out_numbers[i] = load_coded(dtype, data, offset + i * stride);
  }
}

void weft_numbers_store(weft_dtype_t dtype, void *data, int64_t offset, int64_t stride, int64_t count,
                        const weft_number_t *numbers) {
#define STORE(id, stored, member, decode, encode)                                                          \
  case id:                                                                                                 \
    for (int64_t i = 0; i < count; i++) ((stored *)data)[offset + i * stride] = encode(numbers[i].member); \
    break;
  switch (dtype) {
    EACH_DTYPE(STORE)
    case WEFT_DTYPE_UNKNOWN: break;
    default:
      for (int64_t i = 0; i < count; i++) store_coded(dtype, data, offset + i * stride, numbers[i]);
  }
}

bool weft_elements_move(weft_dtype_t from_dtype, const void *from, int64_t from_stride, weft_dtype_t to_dtype, void *to,
                        int64_t to_stride, int64_t count) {
#define MOVE(source, target, encode)                                                                                   \
  for (int64_t i = 0; i < count; i++) ((target *)to)[i * to_stride] = encode(((const source *)from)[i * from_stride]); \
  return true
  if (from_dtype == WEFT_F32 && to_dtype == WEFT_F16) {
    MOVE(float, uint16_t, float_to_f16);
  }
  if (from_dtype == WEFT_F32 && to_dtype == WEFT_BF16) {
    MOVE(float, uint16_t, float_to_bf16);
  }
  if (from_dtype != to_dtype || weft_dtype_bits(to_dtype) < 8) return false;
  size_t size = weft_dtype_size(to_dtype);
  if (from_stride == 1 && to_stride == 1) return memmove(to, from, count * size);
  switch (size) {
    case 1: MOVE(uint8_t, uint8_t, );
    case 2: MOVE(uint16_t, uint16_t, );
    case 4: MOVE(uint32_t, uint32_t, );
    default: MOVE(uint64_t, uint64_t, );
  }
}

static weft_number_t real_to_integer(double real, weft_dtype_t to) {
  if (to == WEFT_BOOL) return (weft_number_t){.natural = real != 0};
  if (isnan(real)) return (weft_number_t){.integer = 0};
  if (real < 0x1p63) return (weft_number_t){.integer = real > -0x1p63 ? (int64_t)real : INT64_MIN};
  if (to != WEFT_U64) return (weft_number_t){.integer = INT64_MAX};
  return (weft_number_t){.natural = real < 0x1p64 ? (uint64_t)real : UINT64_MAX};
}

void weft_numbers_convert(weft_dtype_t from, weft_dtype_t to, int64_t count, weft_number_t *numbers) {
  weft_class_t source = weft_dtype_class(from);
  if ((source == WEFT_CLASS_REAL) == (weft_dtype_class(to) == WEFT_CLASS_REAL)) return;
  for (weft_number_t *number = numbers; number < numbers + count; number++) {
    if (source == WEFT_CLASS_REAL) {
      *number = real_to_integer(number->real, to);
    } else {
      number->real = source == WEFT_CLASS_SIGNED ? (double)number->integer : (double)number->natural;
    }
  }
}

bool weft_elements_equal(const weft_tensor_t *a, const weft_tensor_t *b, int64_t index) {
  int bits = (int)weft_dtype_bits(a->type.dtype);
  if (bits < 8) return weft_code_at(bits, a->data, index) == weft_code_at(bits, b->data, index);
  size_t size = weft_dtype_size(a->type.dtype);
  return memcmp((const char *)a->data + index * size, (const char *)b->data + index * size, size) == 0;
}

weft_number_t weft_number_at(weft_dtype_t dtype, const void *data, int64_t offset, weft_dtype_t as) {
  weft_number_t number;
  weft_numbers_load(dtype, data, offset, 0, 1, &number);
  weft_numbers_convert(dtype, as, 1, &number);
  return number;
}

double weft_tensor_get(const weft_tensor_t *tensor, int64_t index) {
  return weft_number_at(tensor->type.dtype, tensor->data, index, WEFT_F64).real;
}

void weft_tensor_set(const weft_tensor_t *tensor, int64_t index, double value) {
  weft_number_t number = {.real = value};
  weft_numbers_convert(WEFT_F64, tensor->type.dtype, 1, &number);
  weft_numbers_store(tensor->type.dtype, tensor->data, index, 0, 1, &number);
}
