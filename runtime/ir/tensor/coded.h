// The host's side of the coded types: the format of each, and writing an element that shares its byte.
#pragma once

#include "runtime/ir/tensor/codes.cuh"
#include "runtime/ir/tensor/type.h"

// Of a coded type.
static inline weft_code_format_t weft_code_format(weft_dtype_t dtype) {
  static const weft_code_format_t formats[] = {
      [WEFT_F8E4M3FN] = {WEFT_CODE_NO_INFINITY, 8, 3, 7},
      [WEFT_F8E4M3FNUZ] = {WEFT_CODE_NO_NEGATIVE_ZERO, 8, 3, 8},
      [WEFT_F8E5M2] = {WEFT_CODE_IEEE, 8, 2, 15},
      [WEFT_F8E5M2FNUZ] = {WEFT_CODE_NO_NEGATIVE_ZERO, 8, 2, 16},
      [WEFT_F8E8M0] = {WEFT_CODE_POWER, 8, 0, 127},
      [WEFT_F4E2M1] = {WEFT_CODE_FINITE, 4, 1, 1},
      [WEFT_I4] = {WEFT_CODE_SIGNED, 4, 0, 0},
      [WEFT_U4] = {WEFT_CODE_UNSIGNED, 4, 0, 0},
      [WEFT_I2] = {WEFT_CODE_SIGNED, 2, 0, 0},
      [WEFT_U2] = {WEFT_CODE_UNSIGNED, 2, 0, 0},
  };
  return formats[dtype];
}

static inline void weft_code_put(int bits, void *data, int64_t index, int code) {
  uint8_t *byte = (uint8_t *)data + index * bits / 8;
  int shift = (int)(index * bits % 8);
  *byte = (uint8_t)((*byte & ~(((1 << bits) - 1) << shift)) | code << shift);
}
