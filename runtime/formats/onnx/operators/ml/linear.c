// The linear models and the support vector regressor of ai.onnx.ml.
#include <inttypes.h>

#include "runtime/formats/onnx/operators/ml/scores.h"

// An attribute's numbers as a float32 matrix of `rows` rows.
static weft_status_t read_matrix(weft_onnx_call_t *call, const char *name, int64_t rows, weft_value_t *out_matrix) {
  weft_tensor_t table;
  WEFT_TRY(weft_onnx_table(call, name, &table));
  int64_t count = table.type.dims[0];
  WEFT_REQUIRE(rows > 0 && count && count % rows == 0, WEFT_ERROR_FORMAT,
               "its %" PRId64 " %s do not make %" PRId64 " rows", count, name, rows);
  table.type = WEFT_TYPE(table.type.dtype, rows, count / rows);
  *out_matrix = weft_onnx_cast(call, weft_graph_literal(call->graph, &table), WEFT_F32);
  return WEFT_OK;
}

static weft_status_t score_linearly(weft_onnx_call_t *call, int64_t rows, const char *bias_name,
                                    weft_value_t *out_scores) {
  weft_value_t x = WEFT_NONE;
  weft_value_t weight = WEFT_NONE;
  weft_value_t bias = WEFT_NONE;
  WEFT_TRY(weft_onnx_features(call, WEFT_F32, &x));
  WEFT_TRY(read_matrix(call, "coefficients", rows, &weight));
  WEFT_TRY(weft_onnx_table_literal(call, bias_name, &bias));
  *out_scores = WEFT_ONNX_APPLY(call, "linear", x, weight, bias);
  return WEFT_OK;
}

static weft_status_t linear_regressor(weft_onnx_call_t *call) {
  weft_onnx_transform_t transform;
  weft_value_t scores = WEFT_NONE;
  WEFT_TRY(weft_onnx_read_transform(call, &transform));
  WEFT_TRY(score_linearly(call, weft_onnx_integer(call, "targets", 1), "intercepts", &scores));
  call->outputs[0] = weft_onnx_transform_scores(call, scores, transform);
  return WEFT_OK;
}

// Two classes may share one row, which scores the second.
static weft_status_t linear_classifier(weft_onnx_call_t *call) {
  weft_onnx_transform_t transform;
  weft_value_t labels = WEFT_NONE;
  weft_value_t scores = WEFT_NONE;
  int64_t classes = 0;
  weft_tensor_t intercepts;
  WEFT_TRY(weft_onnx_read_transform(call, &transform));
  WEFT_TRY(weft_onnx_read_labels(call, "classlabels_ints", &labels, &classes));
  WEFT_TRY(weft_onnx_table(call, "intercepts", &intercepts));
  bool shares_row = classes == 2 && intercepts.type.dims[0] == 1;
  WEFT_TRY(score_linearly(call, shares_row ? 1 : classes, "intercepts", &scores));
  if (shares_row)
    scores = WEFT_ONNX_APPLY_WITH(call, "concat", "axis", 1, WEFT_ONNX_APPLY(call, "neg", scores), scores);
  weft_onnx_give_classes(call, labels, scores, transform);
  return WEFT_OK;
}

enum { LINEAR, POLYNOMIAL, RADIAL, SIGMOID };
enum { GAMMA, OFFSET, DEGREE, KERNEL_PARAMETERS };

// Gives [rows, vectors].
static weft_value_t apply_kernel(weft_onnx_call_t *call, int kernel, const double *parameters, weft_value_t x,
                                 weft_value_t vectors) {
  if (kernel == RADIAL) {
    weft_value_t gaps = WEFT_ONNX_APPLY(call, "sub", weft_onnx_unsqueeze(call, x, 1), vectors);
    weft_value_t squares =
        WEFT_ONNX_APPLY_WITH(call, "reduce_sum_square", "keepdims", 0, gaps, WEFT_ONNX_LIST(call, 2));
    return WEFT_ONNX_APPLY(call, "exp", weft_onnx_with_number(call, "mul", squares, -parameters[GAMMA]));
  }
  weft_value_t y = WEFT_ONNX_APPLY(call, "linear", x, vectors);
  if (kernel == LINEAR) return y;
  y = weft_onnx_with_number(call, "add", weft_onnx_with_number(call, "mul", y, parameters[GAMMA]), parameters[OFFSET]);
  return kernel == SIGMOID ? WEFT_ONNX_APPLY(call, "tanh", y)
                           : weft_onnx_with_number(call, "pow", y, parameters[DEGREE]);
}

// With no support vectors it is a linear model.
static weft_status_t svm_regressor(weft_onnx_call_t *call) {
  int kernel = LINEAR;
  weft_onnx_transform_t transform;
  weft_tensor_t given;
  WEFT_TRY(weft_onnx_expect_inputs(call, 1));
  WEFT_TRY(
      weft_onnx_choice(call, "kernel_type", (const char *const[]){"LINEAR", "POLY", "RBF", "SIGMOID", NULL}, &kernel));
  WEFT_TRY(weft_onnx_read_transform(call, &transform));
  WEFT_TRY(weft_onnx_table(call, "kernel_params", &given));
  double parameters[KERNEL_PARAMETERS] = {0};
  for (int64_t i = 0; i < WEFT_MIN(given.type.dims[0], KERNEL_PARAMETERS); i++)
    parameters[i] = weft_tensor_get(&given, i);
  int64_t count = weft_onnx_integer(call, "n_supports", 0);
  if (count) {
    weft_value_t x = WEFT_NONE;
    weft_value_t vectors = WEFT_NONE;
    WEFT_TRY(weft_onnx_features(call, WEFT_F32, &x));
    WEFT_TRY(read_matrix(call, "support_vectors", count, &vectors));
    weft_onnx_set_input(call, 0, apply_kernel(call, kernel, parameters, x, vectors));
  }
  weft_value_t y = WEFT_NONE;
  WEFT_TRY(score_linearly(call, 1, "rho", &y));
  if (weft_onnx_integer(call, "one_class", 0))
    y = WEFT_ONNX_APPLY(call, "where", weft_onnx_with_number(call, "greater", y, 0), weft_onnx_number(call, 1, y),
                        weft_onnx_number(call, -1, y));
  call->outputs[0] = weft_onnx_transform_scores(call, y, transform);
  return WEFT_OK;
}

const weft_onnx_operator_t weft_onnx_linear_model_operators[] = {
    {"LinearClassifier", .ignored = "multi_class", .translate = linear_classifier},
    {"LinearRegressor", .translate = linear_regressor},
    {"SVMRegressor", .translate = svm_regressor},
    {0},
};
