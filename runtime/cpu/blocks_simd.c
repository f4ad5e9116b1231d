// Moving and converting small blocks of elements.
#include "runtime/cpu/blocks.h"

#include "runtime/cpu/functions.h"

typedef float four_t __attribute__((vector_size(4 * sizeof(float))));

WEFT_INLINE void transpose_fours(float *to, int64_t to_pitch, const float *from, int64_t from_pitch) {
  four_t q[4];
  WEFT_UNROLL for (int i = 0; i < 4; i++) memcpy(&q[i], from + i * from_pitch, sizeof *q);
  four_t p[] = {{q[0][0], q[1][0], q[0][1], q[1][1]},
                {q[2][0], q[3][0], q[2][1], q[3][1]},
                {q[0][2], q[1][2], q[0][3], q[1][3]},
                {q[2][2], q[3][2], q[2][3], q[3][3]}};
  four_t r[] = {{p[0][0], p[0][1], p[1][0], p[1][1]},
                {p[0][2], p[0][3], p[1][2], p[1][3]},
                {p[2][0], p[2][1], p[3][0], p[3][1]},
                {p[2][2], p[2][3], p[3][2], p[3][3]}};
  WEFT_UNROLL for (int i = 0; i < 4; i++) memcpy(to + i * to_pitch, &r[i], sizeof *r);
}

// With a constant size, each memcpy is one instruction.
WEFT_INLINE void move_each(size_t size, char *to, weft_block_strides_t to_strides, const char *from,
                           weft_block_strides_t from_strides, int64_t rows, int64_t columns) {
  int64_t step = (int64_t)size;
  for (int64_t row = 0; row < rows; row++) {
    char *target = to + row * to_strides.row * step;
    const char *source = from + row * from_strides.row * step;
    for (int64_t i = 0; i < columns; i++)
      memcpy(target + i * to_strides.column * step, source + i * from_strides.column * step, size);
  }
}

// The source's rows are consecutive, and the target's columns.
static void transpose_floats(float *to, int64_t to_pitch, const float *from, int64_t from_pitch, int64_t rows,
                             int64_t columns) {
  int64_t whole_rows = rows / 4 * 4;
  int64_t whole_columns = columns / 4 * 4;
  for (int64_t row = 0; row < whole_rows; row += 4) {
    for (int64_t i = 0; i < whole_columns; i += 4)
      transpose_fours(to + row * to_pitch + i, to_pitch, from + i * from_pitch + row, from_pitch);
  }
  for (int64_t i = whole_columns; i < columns; i++) {
    for (int64_t row = 0; row < whole_rows; row++) to[row * to_pitch + i] = from[i * from_pitch + row];
  }
  for (int64_t row = whole_rows; row < rows; row++) {
    for (int64_t i = 0; i < columns; i++) to[row * to_pitch + i] = from[i * from_pitch + row];
  }
}

static bool move_floats(float *to, int64_t pitch, const float *from, weft_block_strides_t strides, int64_t rows,
                        int64_t columns) {
  if (strides.column == 1) {
    for (int64_t row = 0; row < rows; row++) weft_floats_copy(to + row * pitch, from + row * strides.row, columns);
  } else if (strides.column == 0) {
    for (int64_t row = 0; row < rows; row++) {
      weft_vector_t value = weft_splat(from[row * strides.row]);
      for (int64_t i = 0; i < columns; i += WEFT_LANES) weft_store_some(to + row * pitch + i, value, columns - i);
    }
  } else if (strides.row == 1) {
    transpose_floats(to, pitch, from, strides.column, rows, columns);
  } else {
    return false;
  }
  return true;
}

void weft_block_move(size_t size, void *to, weft_block_strides_t to_strides, const void *from,
                     weft_block_strides_t from_strides, int64_t rows, int64_t columns) {
  if (!columns) return;
  if (size == sizeof(float) && to_strides.column == 1 &&
      move_floats(to, to_strides.row, from, from_strides, rows, columns))
    return;
  if (to_strides.column == 1 && from_strides.column == 1) {
    for (int64_t row = 0, step = (int64_t)size; row < rows; row++)
      memcpy((char *)to + row * to_strides.row * step, (const char *)from + row * from_strides.row * step,
             columns * size);
    return;
  }
  switch (size) {
    case 1: move_each(1, to, to_strides, from, from_strides, rows, columns); break;
    case 2: move_each(2, to, to_strides, from, from_strides, rows, columns); break;
    case 4: move_each(4, to, to_strides, from, from_strides, rows, columns); break;
    default: move_each(8, to, to_strides, from, from_strides, rows, columns);
  }
}

WEFT_INLINE float float_of_half(uint32_t half) {
  uint32_t magnitude = half & 0x7fff;
  uint32_t bits = (magnitude << 13) + (magnitude >= 0x7c00 ? 224U << 23 : 112U << 23);
  if (magnitude < 0x400) bits = weft_bits_of_float((float)(int32_t)magnitude * 0x1p-24F);
  return weft_float_of_bits(bits | (half & 0x8000) << 16);
}

// Drops `count` low bits, to the nearest and then to even.
WEFT_INLINE uint32_t rounded(uint32_t bits, int count) {
  return (bits + (1U << (count - 1)) - 1 + (bits >> count & 1)) >> count;
}

// The last place of 0.5 is worth a half's smallest number, so adding it rounds a subnormal one.
WEFT_INLINE uint32_t half_of_float(float x) {
  float size = fabsf(x);
  uint32_t half = rounded(weft_bits_of_float(size) - (112U << 23), 13);
  half = size < 0x1p-14F ? weft_bits_of_float(size + 0.5F) - weft_bits_of_float(0.5F) : half;
  half = size >= 65520 ? 0x7c00 : half;
  return (isnan(x) ? 0x7e00 : half) | (weft_bits_of_float(x) >> 16 & 0x8000);
}

#define CONVERTER(name, from_type, to_type, expression)         \
  static void name(int64_t count, const void *from, void *to) { \
    WEFT_VECTORIZE for (int64_t i = 0; i < count; i++) {        \
      from_type x = ((const from_type *)from)[i];               \
      ((to_type *)to)[i] = (to_type)(expression);               \
    }                                                           \
  }

CONVERTER(from_f16, uint16_t, float, float_of_half(x))
CONVERTER(from_bf16, uint16_t, float, weft_float_of_bits((uint32_t)x << 16))
CONVERTER(from_bool, uint8_t, float, x != 0)
CONVERTER(from_u8, uint8_t, float, x)
CONVERTER(from_i8, int8_t, float, x)
CONVERTER(from_i32, int32_t, float, x)
CONVERTER(from_i64, int64_t, float, x)
CONVERTER(to_f16, float, uint16_t, half_of_float(x))
CONVERTER(to_bf16, float, uint16_t, isnan(x) ? 0x7fc0 : rounded(weft_bits_of_float(x), 16))
// A float of 2^31 or more ends in a zero byte, and one past 64 bits saturates first.
CONVERTER(to_byte, float, uint8_t, x >= 0x1p63F ? -1 : (int32_t)(fabsf(x) < 0x1p31F ? x : 0))
CONVERTER(to_bool, float, uint8_t, x != 0)

weft_convert_function_t *weft_converter(weft_dtype_t from, weft_dtype_t to) {
  static weft_convert_function_t *const to_floats[WEFT_BOOL + 1] = {
      [WEFT_F16] = from_f16, [WEFT_BF16] = from_bf16, [WEFT_BOOL] = from_bool, [WEFT_I8] = from_i8,
      [WEFT_U8] = from_u8,   [WEFT_I32] = from_i32,   [WEFT_I64] = from_i64};
  static weft_convert_function_t *const from_floats[WEFT_BOOL + 1] = {
      [WEFT_F16] = to_f16, [WEFT_BF16] = to_bf16, [WEFT_BOOL] = to_bool, [WEFT_I8] = to_byte, [WEFT_U8] = to_byte};
  if (weft_dtype_is_coded(from) || weft_dtype_is_coded(to)) return NULL;
  if (from == WEFT_F32) return from_floats[to];
  return to == WEFT_F32 ? to_floats[from] : NULL;
}
