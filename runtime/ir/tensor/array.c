// Copying between strided arrays.
#include "runtime/ir/tensor/array.h"

static void *address_of(const weft_array_t *array, int64_t offset) {
  return (char *)array->data + (array->layout.offset + offset) * (int64_t)weft_dtype_size(array->layout.type.dtype);
}

void weft_array_copy(const weft_array_t *from, const weft_array_t *to) {
  weft_dtype_t from_dtype = from->layout.type.dtype;
  weft_dtype_t to_dtype = to->layout.type.dtype;
  weft_layout_t layouts[] = {to->layout, weft_layout_broadcast(&from->layout, &to->layout.type)};
  weft_loop_t loop = weft_loop_over(layouts, 2);
  for (weft_run_t run = {0}; weft_loop_next(&loop, &run);) {
    if (weft_elements_move(from_dtype, address_of(from, run.offsets[1]), run.strides[1], to_dtype,
                           address_of(to, run.offsets[0]), run.strides[0], run.length))
      continue;
    weft_number_t numbers[WEFT_MAX_RUN];
    weft_array_load(from, run.offsets[1], run.strides[1], run.length, numbers);
    weft_numbers_convert(from_dtype, to_dtype, run.length, numbers);
    weft_array_store(to, run.offsets[0], run.strides[0], run.length, numbers);
  }
}
