// Moving and converting small blocks of elements. Strides count elements.
#pragma once

#include "runtime/cpu/vector.h"

typedef struct weft_block_strides {
  int64_t row, column;
} weft_block_strides_t;

// Copies rows by columns of elements of `size` bytes. It transposes or broadcasts as the strides say.
void weft_block_move(size_t size, void *to, weft_block_strides_t to_strides, const void *from,
                     weft_block_strides_t from_strides, int64_t rows, int64_t columns) WEFT_SIMD(weft_block_move);

// Converts consecutive elements of one type to another.
typedef void weft_convert_function_t(int64_t count, const void *from, void *to);

// For pairs of float32 and a type that is common beside it. NULL for any other.
weft_convert_function_t *weft_converter(weft_dtype_t from, weft_dtype_t to) WEFT_SIMD(weft_converter);

WEFT_INLINE int64_t weft_index_at(weft_dtype_t dtype, const void *indices, int64_t at) {
  return dtype == WEFT_I64 ? ((const int64_t *)indices)[at] : weft_number_at(dtype, indices, at, WEFT_I64).integer;
}

WEFT_INLINE void weft_floats_copy(float *to, const float *from, int64_t count) {
  for (int64_t i = 0; i < count; i += WEFT_LANES)
    weft_store_some(to + i, weft_load_some(from + i, count - i), count - i);
}

// A line of floats as consecutive ones: where it lies, or else copied into `room`.
WEFT_INLINE const float *weft_line_read(const float *from, int64_t stride, int64_t count, float *room) {
  if (stride == 1) return from;
  for (int64_t i = 0; i < count; i++) room[i] = from[i * stride];
  return room;
}

// Where to make a line that weft_line_write() will then put in its place.
WEFT_INLINE float *weft_line_room(float *to, int64_t stride, float *room) {
  return stride == 1 ? to : room;
}

WEFT_INLINE void weft_line_write(float *to, int64_t stride, int64_t count, const float *line) {
  for (int64_t i = 0; line != to && i < count; i++) to[i * stride] = line[i];
}
