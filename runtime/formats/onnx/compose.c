// The parts that compositions share.
#include "runtime/formats/onnx/compose.h"

weft_value_t weft_onnx_with_number(weft_onnx_call_t *call, const char *op, weft_value_t x, double number) {
  return WEFT_ONNX_APPLY(call, op, x, weft_onnx_number(call, number, x));
}

weft_value_t weft_onnx_cast(weft_onnx_call_t *call, weft_value_t x, weft_dtype_t dtype) {
  if (weft_value_type(call->graph, x).dtype == dtype) return x;
  return WEFT_ONNX_APPLY_WITH(call, "cast", "to", dtype, x);
}

weft_value_t weft_onnx_floats(weft_onnx_call_t *call, const weft_onnx_attribute_t *list) {
  return weft_graph_literal(call->graph, &(weft_tensor_t){WEFT_TYPE(WEFT_F32, (int64_t)list->n_floats), list->floats});
}

weft_value_t weft_onnx_dimension(weft_onnx_call_t *call, weft_value_t x, int64_t axis) {
  return WEFT_ONNX_APPLY(call, "gather", WEFT_ONNX_APPLY(call, "shape", x), WEFT_ONNX_LIST(call, axis));
}

weft_value_t weft_onnx_count_to(weft_onnx_call_t *call, weft_value_t count) {
  weft_value_t zero = weft_scalar(call->graph, WEFT_I64, 0);
  weft_value_t one = weft_scalar(call->graph, WEFT_I64, 1);
  return WEFT_ONNX_APPLY(call, "range", zero, weft_onnx_cast(call, count, WEFT_I64), one);
}

weft_value_t weft_onnx_unsqueeze(weft_onnx_call_t *call, weft_value_t x, int64_t axis) {
  return WEFT_ONNX_APPLY(call, "unsqueeze", x, WEFT_ONNX_LIST(call, axis));
}

weft_value_t weft_onnx_slice(weft_onnx_call_t *call, weft_value_t x, int64_t axis, int64_t start, int64_t end) {
  weft_value_t starts = WEFT_ONNX_LIST(call, start);
  weft_value_t ends = WEFT_ONNX_LIST(call, end);
  return WEFT_ONNX_APPLY(call, "slice", x, starts, ends, WEFT_ONNX_LIST(call, axis));
}

weft_value_t weft_onnx_reduce(weft_onnx_call_t *call, const char *op, weft_value_t x, int64_t axis) {
  return WEFT_ONNX_APPLY(call, op, x, WEFT_ONNX_LIST(call, axis));
}

weft_status_t weft_onnx_expect_inputs(const weft_onnx_call_t *call, size_t count) {
  for (size_t i = 0; i < count; i++)
    WEFT_REQUIRE(weft_onnx_input(call, i) != WEFT_NONE, WEFT_ERROR_FORMAT, "its input %zu is missing", i);
  return WEFT_OK;
}

weft_status_t weft_onnx_dtype_attribute(weft_onnx_call_t *call, const char *name, weft_dtype_t *dtype) {
  const weft_onnx_attribute_t *code = weft_onnx_attribute(call, name, WEFT_ONNX_KIND(INT));
  return code ? weft_onnx_dtype(code->i, dtype) : WEFT_OK;
}

weft_status_t weft_onnx_choice(weft_onnx_call_t *call, const char *name, const char *const *words, int *out_choice) {
  const char *word = weft_onnx_string(call, name, words[0]);
  for (*out_choice = 0; words[*out_choice]; ++*out_choice) {
    if (strcmp(words[*out_choice], word) == 0) return WEFT_OK;
  }
  return weft_fail(WEFT_ERROR_FORMAT, "there is no %s \"%.64s\"", name, word);
}
