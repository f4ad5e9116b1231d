// Questions about element types and shapes, whose dimensions may be symbolic or unknown.
#pragma once

#include "runtime/base/text.h"
#include "weft/graph.h"

#define WEFT_UNKNOWN_TYPE ((weft_type_t){.rank = WEFT_RANK_UNKNOWN})
#define WEFT_MAX_COUNT ((int64_t)1 << 48)

// The text of a type, for a message.
#define WEFT_SHOW(graph, type) (weft_type_label(graph, type).text)

// How an element is held while it is computed on.
typedef enum weft_class { WEFT_CLASS_REAL, WEFT_CLASS_SIGNED, WEFT_CLASS_UNSIGNED } weft_class_t;

weft_class_t weft_dtype_class(weft_dtype_t dtype);

static inline bool weft_dtype_is_byte_integer(weft_dtype_t dtype) {
  return dtype == WEFT_I8 || dtype == WEFT_U8;
}

// The least and the largest value of an integer type of up to 32 bits.
static inline double weft_dtype_lowest(weft_dtype_t dtype) {
  return weft_dtype_class(dtype) == WEFT_CLASS_SIGNED ? (double)-((int64_t)1 << (weft_dtype_bits(dtype) - 1)) : 0;
}

static inline double weft_dtype_highest(weft_dtype_t dtype) {
  return weft_dtype_lowest(dtype) + (double)(((int64_t)1 << weft_dtype_bits(dtype)) - 1);
}

// Reads the element type that an attribute gives as a number. False if it is none.
bool weft_dtype_from_integer(int64_t number, weft_dtype_t *out_dtype);

static inline bool weft_dtype_is_half(weft_dtype_t dtype) {
  return dtype == WEFT_F16 || dtype == WEFT_BF16;
}

// The type in which sums of `dtype` are kept.
static inline weft_dtype_t weft_dtype_widened(weft_dtype_t dtype) {
  return weft_dtype_is_half(dtype) ? WEFT_F32 : dtype;
}

// The element type and the rank are known.
static inline bool weft_type_is_ranked(const weft_type_t *type) {
  return type->dtype != WEFT_DTYPE_UNKNOWN && type->rank != WEFT_RANK_UNKNOWN;
}

// Everything is known.
bool weft_type_is_static(const weft_type_t *type);

// Refuses a type that is out of range in any field, or too large.
weft_status_t weft_type_check(const weft_type_t *type);
weft_status_t weft_tensor_check(const weft_tensor_t *tensor);

bool weft_shapes_equal(const weft_type_t *a, const weft_type_t *b);

static inline bool weft_types_equal(const weft_type_t *a, const weft_type_t *b) {
  return a->dtype == b->dtype && weft_shapes_equal(a, b);
}

// The two could be equal once the dimensions are bound.
static inline bool weft_dims_agree(int64_t a, int64_t b) {
  return a == b || a < 0 || b < 0;
}

// Widens `shape` by NumPy's rules so that `other` broadcasts to it. False if they cannot agree.
bool weft_shape_broadcast(weft_type_t *shape, const weft_type_t *other);

// `part` could broadcast to `whole` without changing it.
bool weft_shape_fits(const weft_type_t *part, const weft_type_t *whole);

// The product of dimensions `begin` up to `end` of a static shape.
int64_t weft_shape_product(const weft_type_t *type, int32_t begin, int32_t end);

// A dimension counted from the end: 1 is the last.
static inline int64_t weft_dim_from_end(const weft_type_t *type, int32_t position) {
  return type->dims[type->rank - position];
}

// Appends bytes that are equal for two ranked types just if the types are.
void weft_type_append_key(const weft_type_t *type, weft_text_t *key);

// Turns a possibly negative axis into an index below `rank`, or fails.
weft_status_t weft_axis_resolve(int64_t axis, int32_t rank, int32_t *out_axis);

// As weft_type_label(). `symbols` is NULL, or has for each axis the name of its dimension or NULL.
weft_label_t weft_type_spell(const weft_type_t *type, const char *const *symbols);
