// The table of element types, and arithmetic on shapes.
#include "runtime/ir/tensor/type.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const struct dtype_row {
  const char *name;
  size_t bits;
  weft_class_t class;
} dtypes[] = {
    [WEFT_DTYPE_UNKNOWN] = {"?", 0, WEFT_CLASS_UNSIGNED},
    [WEFT_F16] = {"f16", 16, WEFT_CLASS_REAL},
    [WEFT_BF16] = {"bf16", 16, WEFT_CLASS_REAL},
    [WEFT_F32] = {"f32", 32, WEFT_CLASS_REAL},
    [WEFT_F64] = {"f64", 64, WEFT_CLASS_REAL},
    [WEFT_I8] = {"i8", 8, WEFT_CLASS_SIGNED},
    [WEFT_I16] = {"i16", 16, WEFT_CLASS_SIGNED},
    [WEFT_I32] = {"i32", 32, WEFT_CLASS_SIGNED},
    [WEFT_I64] = {"i64", 64, WEFT_CLASS_SIGNED},
    [WEFT_U8] = {"u8", 8, WEFT_CLASS_UNSIGNED},
    [WEFT_U16] = {"u16", 16, WEFT_CLASS_UNSIGNED},
    [WEFT_U32] = {"u32", 32, WEFT_CLASS_UNSIGNED},
    [WEFT_U64] = {"u64", 64, WEFT_CLASS_UNSIGNED},
    [WEFT_BOOL] = {"bool", 8, WEFT_CLASS_UNSIGNED},
    [WEFT_F8E4M3FN] = {"f8e4m3fn", 8, WEFT_CLASS_REAL},
    [WEFT_F8E4M3FNUZ] = {"f8e4m3fnuz", 8, WEFT_CLASS_REAL},
    [WEFT_F8E5M2] = {"f8e5m2", 8, WEFT_CLASS_REAL},
    [WEFT_F8E5M2FNUZ] = {"f8e5m2fnuz", 8, WEFT_CLASS_REAL},
    [WEFT_F8E8M0] = {"f8e8m0", 8, WEFT_CLASS_REAL},
    [WEFT_F4E2M1] = {"f4e2m1", 4, WEFT_CLASS_REAL},
    [WEFT_I4] = {"i4", 4, WEFT_CLASS_SIGNED},
    [WEFT_U4] = {"u4", 4, WEFT_CLASS_UNSIGNED},
    [WEFT_I2] = {"i2", 2, WEFT_CLASS_SIGNED},
    [WEFT_U2] = {"u2", 2, WEFT_CLASS_UNSIGNED},
};

static const struct dtype_row *row(weft_dtype_t dtype) {
  return &dtypes[(size_t)dtype < WEFT_COUNT(dtypes) ? dtype : WEFT_DTYPE_UNKNOWN];
}

const char *weft_dtype_name(weft_dtype_t dtype) {
  return row(dtype)->name;
}

size_t weft_dtype_size(weft_dtype_t dtype) {
  return (row(dtype)->bits + 7) / 8;
}

size_t weft_dtype_bits(weft_dtype_t dtype) {
  return row(dtype)->bits;
}

bool weft_dtype_is_coded(weft_dtype_t dtype) {
  return dtype > WEFT_BOOL && (size_t)dtype < WEFT_COUNT(dtypes);
}

bool weft_dtype_from_integer(int64_t number, weft_dtype_t *out_dtype) {
  bool is_type = number > WEFT_DTYPE_UNKNOWN && number < (int64_t)WEFT_COUNT(dtypes);
  *out_dtype = is_type ? (weft_dtype_t)number : WEFT_DTYPE_UNKNOWN;
  return is_type;
}

weft_class_t weft_dtype_class(weft_dtype_t dtype) {
  return row(dtype)->class;
}

bool weft_dtype_is_float(weft_dtype_t dtype) {
  return row(dtype)->class == WEFT_CLASS_REAL && !weft_dtype_is_coded(dtype);
}

// Leaves out empty and unknown dimensions, so that strides cannot overflow either.
static bool is_too_large(const weft_type_t *type) {
  int64_t count = 1;
  for (int32_t i = 0; i < type->rank; i++) {
    if (__builtin_mul_overflow(count, WEFT_MAX(type->dims[i], 1), &count) || count > WEFT_MAX_COUNT) return true;
  }
  return false;
}

int64_t weft_type_count(const weft_type_t *type) {
  if (type->rank < 0 || type->rank > WEFT_MAX_RANK || is_too_large(type)) return -1;
  for (int32_t i = 0; i < type->rank; i++) {
    if (type->dims[i] < 0) return -1;
  }
  return weft_shape_product(type, 0, type->rank);
}

size_t weft_type_bytes(const weft_type_t *type) {
  int64_t count = weft_type_count(type);
  return count < 0 ? 0 : ((size_t)count * weft_dtype_bits(type->dtype) + 7) / 8;
}

bool weft_type_is_static(const weft_type_t *type) {
  return weft_type_is_ranked(type) && weft_type_count(type) >= 0;
}

weft_status_t weft_type_check(const weft_type_t *type) {
  WEFT_REQUIRE((size_t)type->dtype < WEFT_COUNT(dtypes), WEFT_ERROR_ARGUMENT, "%d is not an element type",
               (int)type->dtype);
  WEFT_REQUIRE(type->rank >= WEFT_RANK_UNKNOWN && type->rank <= WEFT_MAX_RANK, WEFT_ERROR_UNSUPPORTED,
               "rank %d is outside 0 to %d", type->rank, WEFT_MAX_RANK);
  WEFT_REQUIRE(!is_too_large(type), WEFT_ERROR_UNSUPPORTED, "%s has over 2^48 elements",
               weft_type_spell(type, NULL).text);
  return WEFT_OK;
}

weft_status_t weft_tensor_check(const weft_tensor_t *tensor) {
  WEFT_REQUIRE(tensor, WEFT_ERROR_ARGUMENT, "the tensor is NULL");
  WEFT_TRY(weft_type_check(&tensor->type));
  WEFT_REQUIRE(weft_type_is_static(&tensor->type), WEFT_ERROR_ARGUMENT, "a tensor cannot have the open type %s",
               weft_type_spell(&tensor->type, NULL).text);
  WEFT_REQUIRE(tensor->data || !weft_type_count(&tensor->type), WEFT_ERROR_ARGUMENT, "the tensor's data is NULL");
  return WEFT_OK;
}

bool weft_shapes_equal(const weft_type_t *a, const weft_type_t *b) {
  return a->rank == b->rank && memcmp(a->dims, b->dims, WEFT_MAX(a->rank, 0) * sizeof *a->dims) == 0;
}

bool weft_shape_broadcast(weft_type_t *shape, const weft_type_t *other) {
  weft_type_t result = {.dtype = shape->dtype, .rank = WEFT_MAX(shape->rank, other->rank)};
  for (int32_t position = 1; position <= result.rank; position++) {
    int64_t a = position <= shape->rank ? weft_dim_from_end(shape, position) : 1;
    int64_t b = position <= other->rank ? weft_dim_from_end(other, position) : 1;
    int64_t *dim = &result.dims[result.rank - position];
    if (a == 1 || b == 1 || a == b) {
      *dim = a == 1 ? b : a;
    } else if (a < 0 || b < 0) {
      *dim = WEFT_MAX(WEFT_MAX(a, b), WEFT_DIM_UNKNOWN);
    } else {
      return false;
    }
  }
  *shape = result;
  return true;
}

bool weft_shape_fits(const weft_type_t *part, const weft_type_t *whole) {
  if (part->rank > whole->rank) return false;
  for (int32_t position = 1; position <= part->rank; position++) {
    int64_t dim = weft_dim_from_end(part, position);
    if (dim != 1 && !weft_dims_agree(dim, weft_dim_from_end(whole, position))) return false;
  }
  return true;
}

int64_t weft_shape_product(const weft_type_t *type, int32_t begin, int32_t end) {
  int64_t product = 1;
  for (int32_t i = begin; i < end; i++) product *= type->dims[i];
  return product;
}

void weft_type_append_key(const weft_type_t *type, weft_text_t *key) {
  weft_text_append_bytes(key, type, offsetof(weft_type_t, dims) + type->rank * sizeof *type->dims);
}

weft_status_t weft_axis_resolve(int64_t axis, int32_t rank, int32_t *out_axis) {
  WEFT_REQUIRE(axis >= -rank && axis < rank, WEFT_ERROR_GRAPH, "axis %" PRId64 " is outside rank %d", axis, rank);
  *out_axis = (int32_t)(axis < 0 ? axis + rank : axis);
  return WEFT_OK;
}

weft_label_t weft_type_spell(const weft_type_t *type, const char *const *symbols) {
  weft_label_t label;
  char *at = label.text;
  at += sprintf(at, "%s[%s", weft_dtype_name(type->dtype), type->rank < 0 ? "..." : "");
  for (int32_t i = 0; i < WEFT_MIN(type->rank, WEFT_MAX_RANK); i++) {
    const char *symbol = symbols ? symbols[i] : NULL;
    if (i) *at++ = ',';
    if (type->dims[i] >= 0) {
      at += sprintf(at, "%" PRId64, type->dims[i]);
      continue;
    }
    // A long name is cut to fit, between characters.
    int length = symbol ? (int)strnlen(symbol, 28) : 1;
    while (symbol && length && (symbol[length] & 0xc0) == 0x80) length--;
    at += sprintf(at, "%.*s", length, symbol ? symbol : "?");
  }
  sprintf(at, "]");
  return label;
}
