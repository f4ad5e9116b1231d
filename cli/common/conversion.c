// Converting through long double, which holds every value of every element type.
#include "common/conversion.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static long double value_at(const weft_tensor_t *tensor, int64_t index) {
  if (tensor->type.dtype == WEFT_I64) return (long double)((const int64_t *)tensor->data)[index];
  if (tensor->type.dtype == WEFT_U64) return (long double)((const uint64_t *)tensor->data)[index];
  return weft_tensor_get(tensor, index);
}

// False if the element does not then hold the value.
static bool store(const weft_tensor_t *tensor, int64_t index, long double value) {
  if (weft_dtype_is_float(tensor->type.dtype)) {
    weft_tensor_set(tensor, index, (double)value);
    return !isfinite(value) || isfinite(weft_tensor_get(tensor, index));
  }
  if (weft_dtype_is_coded(tensor->type.dtype)) {
    weft_tensor_set(tensor, index, (double)value);
    return value_at(tensor, index) == value || (isnan(value) && isnan(value_at(tensor, index)));
  }
  if (!(value >= -0x1p63L && value < 0x1p64L)) return false;
  uint64_t bits = value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value;
  size_t size = weft_dtype_size(tensor->type.dtype);
  memcpy((char *)tensor->data + index * size, &bits, size);
  return value_at(tensor, index) == value && (tensor->type.dtype != WEFT_BOOL || bits <= 1);
}

bool convert_elements(const char *subject, const weft_tensor_t *from, const weft_tensor_t *to) {
  for (int64_t i = 0, count = weft_type_count(&from->type); i < count; i++) {
    long double value = value_at(from, i);
    if (store(to, i, value)) continue;
    return fail("%s must be %s, which cannot hold the %.*Lg at index %" PRId64 " of the %s given", subject,
                weft_dtype_name(to->type.dtype), weft_dtype_is_float(from->type.dtype) ? 9 : 20, value, i,
                weft_dtype_name(from->type.dtype));
  }
  return true;
}
