// Moving elements between their stored types and the 64-bit numbers that CPU references compute on.
#pragma once

#include "runtime/ir/tensor/type.h"

// The member in use follows the weft_class_t of the element type.
typedef union weft_number {
  double real;
  int64_t integer;
  uint64_t natural;
} weft_number_t;

// Offsets and strides count elements.
void weft_numbers_load(weft_dtype_t dtype, const void *data, int64_t offset, int64_t stride, int64_t count,
                       weft_number_t *out_numbers);
void weft_numbers_store(weft_dtype_t dtype, void *data, int64_t offset, int64_t stride, int64_t count,
                        const weft_number_t *numbers);

// Floats become integers by truncation: NaN gives 0, values past 64 bits saturate, and narrower types wrap.
void weft_numbers_convert(weft_dtype_t from, weft_dtype_t to, int64_t count, weft_number_t *numbers);

// The two tensors, of one type, have the same bits at a row-major index.
bool weft_elements_equal(const weft_tensor_t *a, const weft_tensor_t *b, int64_t index);

// One element, converted as if to the type `as`.
weft_number_t weft_number_at(weft_dtype_t dtype, const void *data, int64_t offset, weft_dtype_t as);

// Copies elements as they are, or narrows float32 to 16 bits: what preparing weights mostly does. False, with nothing
// done, for any other pair of types.
bool weft_elements_move(weft_dtype_t from_dtype, const void *from, int64_t from_stride, weft_dtype_t to_dtype, void *to,
                        int64_t to_stride, int64_t count);
