// Strided tensors in host memory: the operands of CPU references.
#pragma once

#include "runtime/ir/tensor/number.h"
#include "runtime/ir/tensor/strides.h"

// An optional operand that is left out has no data.
typedef struct weft_array {
  weft_layout_t layout;
  void *data;  // The start of the storage: `layout.offset` is still to be added.
} weft_array_t;

static inline weft_array_t weft_array_dense(const weft_type_t *type, void *data) {
  return (weft_array_t){weft_layout_dense(type, WEFT_ROW_MAJOR), data};
}

// Reads `count` elements, the first of them `offset` past the array's own.
static inline void weft_array_load(const weft_array_t *array, int64_t offset, int64_t stride, int64_t count,
                                   weft_number_t *out_numbers) {
  weft_numbers_load(array->layout.type.dtype, array->data, array->layout.offset + offset, stride, count, out_numbers);
}

static inline void weft_array_store(const weft_array_t *array, int64_t offset, int64_t stride, int64_t count,
                                    const weft_number_t *numbers) {
  weft_numbers_store(array->layout.type.dtype, array->data, array->layout.offset + offset, stride, count, numbers);
}

static inline weft_number_t weft_array_at(const weft_array_t *array, int64_t offset) {
  weft_number_t number;
  weft_array_load(array, offset, 0, 1, &number);
  return number;
}

// Copies, broadcasting and converting as needed.
void weft_array_copy(const weft_array_t *from, const weft_array_t *to);
