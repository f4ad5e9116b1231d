// Short spellings for translations that compose several ops. None needs to know a type while the model is read.
#pragma once

#include "runtime/formats/onnx/operators.h"

#define WEFT_ONNX_VALUES(...) (weft_value_t[]){__VA_ARGS__}, WEFT_COUNT(((weft_value_t[]){__VA_ARGS__}))

// WEFT_ONNX_APPLY with one integer attribute.
#define WEFT_ONNX_APPLY_WITH(call, op, name, integer, ...) \
  weft_onnx_apply_with(call, op, name, integer, WEFT_ONNX_VALUES(__VA_ARGS__))

#define WEFT_ONNX_LIST(call, ...) \
  weft_integers((call)->graph, (int64_t[]){__VA_ARGS__}, WEFT_COUNT(((int64_t[]){__VA_ARGS__})))

static inline weft_value_t weft_onnx_apply_with(weft_onnx_call_t *call, const char *op, const char *name,
                                                int64_t integer, const weft_value_t *inputs, size_t input_count) {
  weft_attribute_t attribute = weft_onnx_integer_attribute(name, integer);
  return weft_onnx_apply(call, op, &attribute, inputs, input_count);
}

// op(x, number), with the number in the type of x.
weft_value_t weft_onnx_with_number(weft_onnx_call_t *call, const char *op, weft_value_t x, double number);

weft_value_t weft_onnx_cast(weft_onnx_call_t *call, weft_value_t x, weft_dtype_t dtype);

// The literal that an attribute of floats lists.
weft_value_t weft_onnx_floats(weft_onnx_call_t *call, const weft_onnx_attribute_t *list);

// The size of an axis, as a list of one.
weft_value_t weft_onnx_dimension(weft_onnx_call_t *call, weft_value_t x, int64_t axis);

// The 64-bit integers from 0 to below `count`, which has one element.
weft_value_t weft_onnx_count_to(weft_onnx_call_t *call, weft_value_t count);

weft_value_t weft_onnx_unsqueeze(weft_onnx_call_t *call, weft_value_t x, int64_t axis);
weft_value_t weft_onnx_slice(weft_onnx_call_t *call, weft_value_t x, int64_t axis, int64_t start, int64_t end);

// Keeps the axis, with size 1.
weft_value_t weft_onnx_reduce(weft_onnx_call_t *call, const char *op, weft_value_t x, int64_t axis);

// Fails unless the node has each of its first `count` inputs.
weft_status_t weft_onnx_expect_inputs(const weft_onnx_call_t *call, size_t count);

// Reads an attribute that names an element type. Leaves `dtype` as it is if there is none.
weft_status_t weft_onnx_dtype_attribute(weft_onnx_call_t *call, const char *name, weft_dtype_t *dtype);

// Reads an attribute as its place in `words`, which ends with NULL. The first is the default.
weft_status_t weft_onnx_choice(weft_onnx_call_t *call, const char *name, const char *const *words, int *out_choice);
