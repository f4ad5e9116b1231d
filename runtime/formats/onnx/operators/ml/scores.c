// The tables, transforms and labels of ai.onnx.ml.
#include "runtime/formats/onnx/operators/ml/scores.h"

weft_status_t weft_onnx_table(weft_onnx_call_t *call, const char *name, weft_tensor_t *out_table) {
  const char *long_name = weft_pool_format(&call->reader->pool, "%s_as_tensor", name);
  WEFT_CHECK_MEMORY(long_name);
  const weft_onnx_attribute_t *reals = weft_onnx_attribute(call, name, WEFT_ONNX_KIND(FLOATS));
  const weft_onnx_attribute_t *integers = weft_onnx_attribute(call, name, WEFT_ONNX_KIND(INTS));
  const weft_onnx_attribute_t *tensor = weft_onnx_attribute(call, name, WEFT_ONNX_KIND(TENSOR));
  if (!tensor) tensor = weft_onnx_attribute(call, long_name, WEFT_ONNX_KIND(TENSOR));
  *out_table = (weft_tensor_t){WEFT_TYPE(WEFT_F32, 0), NULL};
  if (reals) *out_table = (weft_tensor_t){WEFT_TYPE(WEFT_F32, (int64_t)reals->n_floats), reals->floats};
  if (integers) *out_table = (weft_tensor_t){WEFT_TYPE(WEFT_I64, (int64_t)integers->n_ints), integers->ints};
  if (!tensor || !tensor->t) return WEFT_OK;
  weft_onnx_contents_t contents;
  WEFT_TRY(weft_onnx_contents(call->reader, tensor->t, &contents));
  *out_table = (weft_tensor_t){WEFT_TYPE(contents.tensor.type.dtype, weft_type_count(&contents.tensor.type)),
                               contents.tensor.data};
  return WEFT_OK;
}

weft_status_t weft_onnx_table_literal(weft_onnx_call_t *call, const char *name, weft_value_t *out_value) {
  weft_tensor_t table;
  WEFT_TRY(weft_onnx_table(call, name, &table));
  *out_value = table.type.dims[0] ? weft_graph_literal(call->graph, &table) : WEFT_NONE;
  return WEFT_OK;
}

weft_status_t weft_onnx_features(weft_onnx_call_t *call, weft_dtype_t dtype, weft_value_t *out_features) {
  WEFT_TRY(weft_onnx_expect_inputs(call, 1));
  *out_features =
      WEFT_ONNX_APPLY_WITH(call, "flatten", "axis", -1, weft_onnx_cast(call, weft_onnx_input(call, 0), dtype));
  return WEFT_OK;
}

weft_status_t weft_onnx_read_transform(weft_onnx_call_t *call, weft_onnx_transform_t *out_transform) {
  static const char *const words[] = {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT", NULL};
  int choice = 0;
  WEFT_TRY(weft_onnx_choice(call, "post_transform", words, &choice));
  *out_transform = (weft_onnx_transform_t)choice;
  return WEFT_OK;
}

// Winitzki's approximation of the inverse error function, which ONNX's reference has too.
static weft_value_t probit(weft_onnx_call_t *call, weft_value_t chances) {
  const double a = 0.147;
  const double pi = 3.141592653589793;
  weft_value_t x = weft_onnx_with_number(call, "sub", weft_onnx_with_number(call, "mul", chances, 2), 1);
  weft_value_t rest = WEFT_ONNX_APPLY(call, "sub", weft_onnx_number(call, 1, x), WEFT_ONNX_APPLY(call, "mul", x, x));
  weft_value_t log = WEFT_ONNX_APPLY(call, "log", rest);
  weft_value_t middle = weft_onnx_with_number(call, "add", weft_onnx_with_number(call, "mul", log, 0.5), 2 / (pi * a));
  weft_value_t square = WEFT_ONNX_APPLY(call, "sub", WEFT_ONNX_APPLY(call, "mul", middle, middle),
                                        weft_onnx_with_number(call, "div", log, a));
  square = weft_onnx_with_number(call, "mul",
                                 WEFT_ONNX_APPLY(call, "sub", WEFT_ONNX_APPLY(call, "sqrt", square), middle), 2);
  return WEFT_ONNX_APPLY(call, "mul", WEFT_ONNX_APPLY(call, "sign", x), WEFT_ONNX_APPLY(call, "sqrt", square));
}

// A score of 0 stays 0, and takes no share from the others.
static weft_value_t softmax_of_nonzeros(weft_onnx_call_t *call, weft_value_t scores) {
  weft_value_t is_zero = weft_onnx_with_number(call, "less_equal", WEFT_ONNX_APPLY(call, "abs", scores), 1e-7);
  weft_value_t masked = WEFT_ONNX_APPLY(call, "where", is_zero, weft_onnx_number(call, -1e30, scores), scores);
  return WEFT_ONNX_APPLY_WITH(call, "softmax", "axis", 1, masked);
}

weft_value_t weft_onnx_transform_scores(weft_onnx_call_t *call, weft_value_t scores, weft_onnx_transform_t transform) {
  switch (transform) {
    case WEFT_ONNX_TRANSFORM_SOFTMAX: return WEFT_ONNX_APPLY_WITH(call, "softmax", "axis", 1, scores);
    case WEFT_ONNX_TRANSFORM_LOGISTIC: return WEFT_ONNX_APPLY(call, "sigmoid", scores);
    case WEFT_ONNX_TRANSFORM_SOFTMAX_ZERO: return softmax_of_nonzeros(call, scores);
    case WEFT_ONNX_TRANSFORM_PROBIT: return probit(call, scores);
    default: return scores;
  }
}

weft_status_t weft_onnx_read_labels(weft_onnx_call_t *call, const char *name, weft_value_t *out_labels,
                                    int64_t *out_count) {
  const weft_onnx_attribute_t *integers = weft_onnx_attribute(call, name, WEFT_ONNX_KIND(INTS));
  const weft_onnx_attribute_t *strings = weft_onnx_attribute(call, "classlabels_strings", WEFT_ONNX_KIND(STRINGS));
  bool has_integers = integers && integers->n_ints;
  WEFT_REQUIRE(has_integers || (strings && strings->n_strings), WEFT_ERROR_FORMAT, "it has no class labels");
  WEFT_REQUIRE(has_integers || !weft_onnx_needs_output(call, 0), WEFT_ERROR_UNSUPPORTED,
               "its labels are strings, which weft does not have: train it on integer labels, or take its scores "
               "alone with --keep \"%.100s\"",
               call->node->output[call->node->n_output - 1]);
  *out_count = (int64_t)(has_integers ? integers->n_ints : strings->n_strings);
  *out_labels = has_integers ? weft_integers(call->graph, integers->ints, integers->n_ints) : WEFT_NONE;
  return WEFT_OK;
}

void weft_onnx_give_classes(weft_onnx_call_t *call, weft_value_t labels, weft_value_t scores,
                            weft_onnx_transform_t transform) {
  if (weft_onnx_needs_output(call, 0)) {
    weft_value_t best = WEFT_ONNX_APPLY(call, "squeeze", WEFT_ONNX_APPLY_WITH(call, "arg_max", "axis", 1, scores),
                                        WEFT_ONNX_LIST(call, 1));
    call->outputs[0] = WEFT_ONNX_APPLY(call, "gather", labels, best);
  }
  if (weft_onnx_needs_output(call, 1))
    call->outputs[1] = weft_onnx_cast(call, weft_onnx_transform_scores(call, scores, transform), WEFT_F32);
}
