// The operators of ai.onnx.ml that scale, fill in, encode and pick features.
#include <math.h>

#include "runtime/formats/onnx/operators/ml/scores.h"

// Doubles are scaled before they are narrowed.
static weft_status_t scaler(weft_onnx_call_t *call) {
  WEFT_TRY(weft_onnx_expect_inputs(call, 1));
  weft_value_t offsets;
  weft_value_t scales;
  WEFT_TRY(weft_onnx_table_literal(call, "offset", &offsets));
  WEFT_TRY(weft_onnx_table_literal(call, "scale", &scales));
  weft_value_t x = weft_onnx_input(call, 0);
  weft_dtype_t dtype = weft_value_type(call->graph, x).dtype == WEFT_F64 ? WEFT_F64 : WEFT_F32;
  x = WEFT_ONNX_APPLY_WITH(call, "cast", "to", dtype, x);
  if (offsets) x = WEFT_ONNX_APPLY(call, "sub", x, weft_onnx_cast(call, offsets, dtype));
  if (scales) x = WEFT_ONNX_APPLY(call, "mul", x, weft_onnx_cast(call, scales, dtype));
  call->outputs[0] = weft_onnx_cast(call, x, WEFT_F32);
  return WEFT_OK;
}

// A row whose norm is 0 stays as it is.
static weft_status_t normalizer(weft_onnx_call_t *call) {
  static const char *const reductions[] = {"reduce_max", "reduce_l1", "reduce_l2"};
  WEFT_TRY(weft_onnx_expect_inputs(call, 1));
  int norm = 0;
  WEFT_TRY(weft_onnx_choice(call, "norm", (const char *const[]){"MAX", "L1", "L2", NULL}, &norm));
  weft_value_t x = weft_onnx_cast(call, weft_onnx_input(call, 0), WEFT_F32);
  weft_value_t norms = weft_onnx_reduce(call, reductions[norm], x, -1);
  call->outputs[0] = WEFT_ONNX_APPLY(call, "where", weft_onnx_with_number(call, "equal", norms, 0), x,
                                     WEFT_ONNX_APPLY(call, "div", x, norms));
  return WEFT_OK;
}

static weft_status_t imputer(weft_onnx_call_t *call) {
  WEFT_TRY(weft_onnx_expect_inputs(call, 1));
  weft_value_t reals;
  weft_value_t integers;
  WEFT_TRY(weft_onnx_table_literal(call, "imputed_value_floats", &reals));
  WEFT_TRY(weft_onnx_table_literal(call, "imputed_value_int64s", &integers));
  WEFT_REQUIRE(!reals != !integers, WEFT_ERROR_FORMAT, "it needs values to impute, either floats or integers");
  double real = weft_onnx_real(call, "replaced_value_float", 0);
  int64_t integer = weft_onnx_integer(call, "replaced_value_int64", 0);
  weft_value_t x = weft_onnx_input(call, 0);
  weft_value_t sought = reals ? weft_scalar(call->graph, WEFT_F64, real) : WEFT_ONNX_LIST(call, integer);
  weft_value_t is_missing = reals && isnan(real)
                                ? WEFT_ONNX_APPLY(call, "is_nan", x)
                                : WEFT_ONNX_APPLY(call, "equal", x, WEFT_ONNX_APPLY(call, "cast_like", sought, x));
  call->outputs[0] =
      WEFT_ONNX_APPLY(call, "where", is_missing, WEFT_ONNX_APPLY(call, "cast_like", reals ? reals : integers, x), x);
  return WEFT_OK;
}

static weft_status_t binarizer(weft_onnx_call_t *call) {
  WEFT_TRY(weft_onnx_expect_inputs(call, 1));
  weft_value_t x = weft_onnx_input(call, 0);
  weft_value_t exact = weft_value_type(call->graph, x).dtype == WEFT_F32 ? x : weft_onnx_cast(call, x, WEFT_F64);
  weft_value_t is_over = weft_onnx_with_number(call, "greater", exact, weft_onnx_real(call, "threshold", 0));
  call->outputs[0] = WEFT_ONNX_APPLY(call, "cast_like", is_over, x);
  return WEFT_OK;
}

// A list counts as one row.
static weft_status_t array_feature_extractor(weft_onnx_call_t *call) {
  WEFT_TRY(weft_onnx_expect_inputs(call, 2));
  weft_value_t places = WEFT_ONNX_APPLY(call, "reshape", weft_onnx_input(call, 1), WEFT_ONNX_LIST(call, -1));
  weft_value_t picked = WEFT_ONNX_APPLY_WITH(call, "gather", "axis", -1, weft_onnx_input(call, 0), places);
  call->outputs[0] = WEFT_ONNX_APPLY(call, "expand", picked, WEFT_ONNX_LIST(call, 1, 1));
  return WEFT_OK;
}

// Reads whichever of an encoder's lists of numbers is there.
static weft_status_t read_either(weft_onnx_call_t *call, const char *role, weft_tensor_t *out_table) {
  static const char *const kinds[] = {"int64s", "floats", "tensor"};
  for (size_t i = 0; i < WEFT_COUNT(kinds); i++) {
    const char *name = weft_pool_format(&call->reader->pool, "%s_%s", role, kinds[i]);
    WEFT_CHECK_MEMORY(name);
    WEFT_TRY(weft_onnx_table(call, name, out_table));
    if (out_table->type.dims[0]) return WEFT_OK;
  }
  return weft_fail(WEFT_ERROR_UNSUPPORTED,
                   "its %s are not numbers, and weft has no strings: encode them outside the model", role);
}

// Each element looks up the number of the last key that it equals, or 0 for the default. NaN is a key like any other.
static weft_status_t label_encoder(weft_onnx_call_t *call) {
  WEFT_TRY(weft_onnx_expect_inputs(call, 1));
  weft_tensor_t keys;
  weft_tensor_t values;
  weft_value_t fallback;
  WEFT_TRY(read_either(call, "keys", &keys));
  WEFT_TRY(read_either(call, "values", &values));
  WEFT_REQUIRE(keys.type.dims[0] == values.type.dims[0], WEFT_ERROR_FORMAT, "its keys and values differ in number");
  WEFT_TRY(weft_onnx_table_literal(call, "default_tensor", &fallback));
  float real = (float)weft_onnx_real(call, "default_float", -0.0);
  int64_t integer = weft_onnx_integer(call, "default_int64", -1);
  if (!fallback && !weft_dtype_is_float(values.type.dtype)) fallback = WEFT_ONNX_LIST(call, integer);
  if (!fallback) fallback = weft_graph_literal(call->graph, &(weft_tensor_t){WEFT_TYPE(WEFT_F32, 1), &real});
  weft_value_t x = weft_onnx_unsqueeze(call, weft_onnx_input(call, 0), -1);
  weft_value_t sought = weft_graph_literal(call->graph, &keys);
  weft_value_t matches = WEFT_ONNX_APPLY(call, "equal", x, sought);
  if (weft_dtype_is_float(keys.type.dtype)) {
    weft_value_t are_nan =
        WEFT_ONNX_APPLY(call, "and", WEFT_ONNX_APPLY(call, "is_nan", x), WEFT_ONNX_APPLY(call, "is_nan", sought));
    matches = WEFT_ONNX_APPLY(call, "or", matches, are_nan);
  }
  weft_value_t numbers = weft_onnx_with_number(call, "add", WEFT_ONNX_APPLY(call, "positions", sought), 1);
  numbers = WEFT_ONNX_APPLY(call, "mul", weft_onnx_cast(call, matches, WEFT_I64), numbers);
  numbers = WEFT_ONNX_APPLY_WITH(call, "reduce_max", "keepdims", 0, numbers, WEFT_ONNX_LIST(call, -1));
  weft_value_t table = WEFT_ONNX_APPLY_WITH(
      call, "concat", "axis", 0, weft_onnx_slice(call, weft_onnx_cast(call, fallback, values.type.dtype), 0, 0, 1),
      weft_graph_literal(call->graph, &values));
  call->outputs[0] = WEFT_ONNX_APPLY(call, "gather", table, numbers);
  return WEFT_OK;
}

// Without `zeros` an unknown category must fail the launch, which it does as an index out of range.
static weft_status_t one_hot_encoder(weft_onnx_call_t *call) {
  WEFT_TRY(weft_onnx_expect_inputs(call, 1));
  weft_tensor_t categories;
  WEFT_TRY(read_either(call, "cats", &categories));
  weft_value_t x = weft_onnx_unsqueeze(call, weft_onnx_cast(call, weft_onnx_input(call, 0), WEFT_I64), -1);
  weft_value_t y =
      weft_onnx_cast(call, WEFT_ONNX_APPLY(call, "equal", x, weft_graph_literal(call->graph, &categories)), WEFT_F32);
  if (!weft_onnx_integer(call, "zeros", 1)) {
    weft_value_t is_unknown = weft_onnx_with_number(call, "equal", weft_onnx_reduce(call, "reduce_max", y, -1), 0);
    weft_value_t one = weft_onnx_cast(call, WEFT_ONNX_LIST(call, 1), WEFT_F32);
    y = WEFT_ONNX_APPLY(call, "mul", y,
                        WEFT_ONNX_APPLY(call, "gather", one, weft_onnx_cast(call, is_unknown, WEFT_I64)));
  }
  call->outputs[0] = y;
  return WEFT_OK;
}

const weft_onnx_operator_t weft_onnx_feature_operators[] = {
    {"ArrayFeatureExtractor", .translate = array_feature_extractor},
    {"Binarizer", .translate = binarizer},
    {"Imputer", .translate = imputer},
    {"LabelEncoder", .ignored = "default_string", .translate = label_encoder},
    {"Normalizer", .translate = normalizer},
    {"OneHotEncoder", .translate = one_hot_encoder},
    {"Scaler", .translate = scaler},
    {0},
};
