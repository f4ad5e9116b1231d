/** Element types, tensor types and dense tensors in host memory. */
#ifndef WEFT_TENSOR_H
#define WEFT_TENSOR_H

#include "weft/status.h"

WEFT_BEGIN_DECLS

typedef enum weft_dtype {
  WEFT_DTYPE_UNKNOWN = 0, /**< Not known until the dimensions are bound. */
  WEFT_F16 = 1,
  WEFT_BF16 = 2,
  WEFT_F32 = 3,
  WEFT_F64 = 4,
  WEFT_I8 = 5,
  WEFT_I16 = 6,
  WEFT_I32 = 7,
  WEFT_I64 = 8,
  WEFT_U8 = 9,
  WEFT_U16 = 10,
  WEFT_U32 = 11,
  WEFT_U64 = 12,
  WEFT_BOOL = 13, /**< One byte. */

  /*
   * The coded types, which are ONNX's. They can be cast, moved, quantised to and dequantised, but not computed on.
   * Those of under 8 bits share bytes, with the first element in the lowest bits.
   */
  WEFT_F8E4M3FN = 14,
  WEFT_F8E4M3FNUZ = 15,
  WEFT_F8E5M2 = 16,
  WEFT_F8E5M2FNUZ = 17,
  WEFT_F8E8M0 = 18,
  WEFT_F4E2M1 = 19,
  WEFT_I4 = 20,
  WEFT_U4 = 21,
  WEFT_I2 = 22,
  WEFT_U2 = 23,
} weft_dtype_t;

enum {
  WEFT_MAX_RANK = 8,
  WEFT_RANK_UNKNOWN = -1, /**< Not known until the dimensions are bound. */
  WEFT_DIM_UNKNOWN = -1,  /**< Any size. Dimensions below this one are symbols: see weft_graph_symbol(). */
};

typedef struct weft_type {
  weft_dtype_t dtype;
  int32_t rank; /**< 0 is a scalar. */
  int64_t dims[WEFT_MAX_RANK];
} weft_type_t;

/** A type from one or more dimensions, in C: WEFT_TYPE(WEFT_F32, batch, 784). */
#define WEFT_TYPE(dtype, ...) \
  ((weft_type_t){dtype, (int32_t)(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)), {__VA_ARGS__}})

/** Elements in row-major order with no gaps, in host memory. The type has no unknown part. */
typedef struct weft_tensor {
  weft_type_t type;
  void *data;
} weft_tensor_t;

/** "f32", "i64", "bool" and so on; "?" for anything else. */
WEFT_API const char *weft_dtype_name(weft_dtype_t dtype);

/** Bytes an element, rounded up; 0 for an unknown type. */
WEFT_API size_t weft_dtype_size(weft_dtype_t dtype);

/** Bits an element; 0 for an unknown type. */
WEFT_API size_t weft_dtype_bits(weft_dtype_t dtype);

/** One of the types from WEFT_F8E4M3FN on. */
WEFT_API bool weft_dtype_is_coded(weft_dtype_t dtype);

/** One of the four float types that ops compute on, so not a coded one. */
WEFT_API bool weft_dtype_is_float(weft_dtype_t dtype);

/** The number of elements; -1 if the shape has an unknown part or the product passes 2^48. */
WEFT_API int64_t weft_type_count(const weft_type_t *type);

/** The size of a dense tensor; 0 where weft_type_count() is -1. */
WEFT_API size_t weft_type_bytes(const weft_type_t *type);

/** The element at a row-major index, which must be in range. Integers past 2^53 are rounded. */
WEFT_API double weft_tensor_get(const weft_tensor_t *tensor, int64_t index);

/** Stores an element. Floats round to nearest, and coded ones saturate; integers truncate towards zero. */
WEFT_API void weft_tensor_set(const weft_tensor_t *tensor, int64_t index, double value);

WEFT_END_DECLS
#endif
