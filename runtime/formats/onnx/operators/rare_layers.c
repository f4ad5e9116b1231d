// Activations, normalisations and pools that few models have, spelt with common ops.
#include "runtime/formats/onnx/compose.h"
#include "runtime/ir/tensor/type.h"

static weft_value_t zero_unless(weft_onnx_call_t *call, weft_value_t condition, weft_value_t x) {
  return WEFT_ONNX_APPLY(call, "where", condition, x, weft_onnx_number(call, 0, x));
}

static weft_status_t thresholded_relu(weft_onnx_call_t *call) {
  WEFT_TRY(weft_onnx_expect_inputs(call, 1));
  weft_value_t x = weft_onnx_input(call, 0);
  call->outputs[0] = zero_unless(call, weft_onnx_with_number(call, "greater", x, weft_onnx_real(call, "alpha", 1)), x);
  return WEFT_OK;
}

// Integers are shrunk as doubles, since the bias need not be whole.
static weft_status_t shrink(weft_onnx_call_t *call) {
  WEFT_TRY(weft_onnx_expect_inputs(call, 1));
  weft_value_t given = weft_onnx_input(call, 0);
  weft_value_t x =
      weft_dtype_is_float(weft_value_type(call->graph, given).dtype) ? given : weft_onnx_cast(call, given, WEFT_F64);
  double bias = weft_onnx_real(call, "bias", 0);
  double limit = weft_onnx_real(call, "lambd", 0.5);
  weft_value_t y =
      zero_unless(call, weft_onnx_with_number(call, "greater", x, limit), weft_onnx_with_number(call, "sub", x, bias));
  y = WEFT_ONNX_APPLY(call, "where", weft_onnx_with_number(call, "less", x, -limit),
                      weft_onnx_with_number(call, "add", x, bias), y);
  call->outputs[0] = WEFT_ONNX_APPLY(call, "cast_like", y, given);
  return WEFT_OK;
}

// Before opset 13 it works on all the axes from `axis` on, as if they were one.
static weft_status_t hardmax(weft_onnx_call_t *call) {
  WEFT_TRY(weft_onnx_expect_inputs(call, 1));
  weft_value_t given = weft_onnx_input(call, 0);
  bool flattens = call->opset < 13;
  int64_t axis = weft_onnx_integer(call, "axis", flattens ? 1 : -1);
  weft_value_t x = flattens ? WEFT_ONNX_APPLY_WITH(call, "flatten", "axis", axis, given) : given;
  if (flattens) axis = 1;
  weft_value_t places = WEFT_ONNX_APPLY_WITH(call, "arg_max", "axis", axis, x);
  places = WEFT_ONNX_APPLY(call, "squeeze", places, WEFT_ONNX_LIST(call, axis));
  weft_value_t levels = WEFT_ONNX_APPLY(call, "cast_like", WEFT_ONNX_LIST(call, 0, 1), x);
  weft_value_t y =
      WEFT_ONNX_APPLY_WITH(call, "one_hot", "axis", axis, places, weft_onnx_dimension(call, x, axis), levels);
  call->outputs[0] = WEFT_ONNX_APPLY_WITH(call, "reshape", "allowzero", 1, y, WEFT_ONNX_APPLY(call, "shape", given));
  return WEFT_OK;
}

// 16-bit floats would lose their squares and sums.
static weft_value_t widened(weft_onnx_call_t *call, weft_value_t x) {
  weft_dtype_t dtype = weft_value_type(call->graph, x).dtype;
  return dtype ? weft_onnx_cast(call, x, weft_dtype_widened(dtype)) : x;
}

static weft_status_t mean_variance_normalization(weft_onnx_call_t *call) {
  WEFT_TRY(weft_onnx_expect_inputs(call, 1));
  weft_value_t x = widened(call, weft_onnx_input(call, 0));
  weft_value_t axes = weft_onnx_input(call, 1) ? weft_onnx_input(call, 1) : WEFT_ONNX_LIST(call, 0, 2, 3);
  weft_value_t centred = WEFT_ONNX_APPLY(call, "sub", x, WEFT_ONNX_APPLY(call, "reduce_mean", x, axes));
  weft_value_t variance = WEFT_ONNX_APPLY(call, "reduce_mean", WEFT_ONNX_APPLY(call, "mul", centred, centred), axes);
  weft_value_t deviation = weft_onnx_with_number(call, "add", WEFT_ONNX_APPLY(call, "sqrt", variance), 1e-9);
  call->outputs[0] =
      WEFT_ONNX_APPLY(call, "cast_like", WEFT_ONNX_APPLY(call, "div", centred, deviation), weft_onnx_input(call, 0));
  return WEFT_OK;
}

// Pools

static weft_status_t raise_magnitudes(weft_onnx_call_t *call, weft_value_t *out_powers) {
  WEFT_TRY(weft_onnx_expect_inputs(call, 1));
  int64_t order = weft_onnx_integer(call, "p", 2);
  WEFT_REQUIRE(order > 0, WEFT_ERROR_FORMAT, "its p must be positive");
  weft_value_t magnitudes = WEFT_ONNX_APPLY(call, "abs", widened(call, weft_onnx_input(call, 0)));
  *out_powers = weft_onnx_with_number(call, "pow", magnitudes, (double)order);
  return WEFT_OK;
}

static weft_status_t give_root(weft_onnx_call_t *call, weft_value_t sums, weft_value_t like) {
  weft_value_t root = weft_onnx_with_number(call, "pow", sums, 1 / (double)weft_onnx_integer(call, "p", 2));
  call->outputs[0] = WEFT_ONNX_APPLY(call, "cast_like", root, like);
  return WEFT_OK;
}

static weft_status_t global_lp_pool(weft_onnx_call_t *call) {
  weft_value_t powers = WEFT_NONE;
  WEFT_TRY(raise_magnitudes(call, &powers));
  weft_value_t count = WEFT_ONNX_APPLY(call, "reduce_prod", WEFT_ONNX_APPLY_WITH(call, "shape", "start", 2, powers));
  weft_value_t means = WEFT_ONNX_APPLY(call, "global_average_pool", powers);
  return give_root(call, WEFT_ONNX_APPLY(call, "mul", means, WEFT_ONNX_APPLY(call, "cast_like", count, means)),
                   weft_onnx_input(call, 0));
}

// A mean is turned into a sum by the window's size. The last window of `ceil_mode` may pass the padding, and would
// then be divided by less, so the means are of a longer input, cut back to the shape that the given one has.
static weft_status_t lp_pool(weft_onnx_call_t *call) {
  const weft_onnx_attribute_t *window = weft_onnx_attribute(call, "kernel_shape", WEFT_ONNX_KIND(INTS));
  const weft_onnx_attribute_t *strides = weft_onnx_attribute(call, "strides", WEFT_ONNX_KIND(INTS));
  WEFT_REQUIRE(window && window->n_ints + 2 <= WEFT_MAX_RANK, WEFT_ERROR_FORMAT,
               "it needs a kernel_shape of 1 to 3 sizes");
  weft_value_t x = weft_onnx_input(call, 0);
  weft_value_t powers = WEFT_NONE;
  WEFT_TRY(raise_magnitudes(call, &powers));
  weft_onnx_set_attribute(call, weft_onnx_integer_attribute("count_include_pad", 1));
  weft_onnx_set_input(call, 0, powers);
  WEFT_TRY(weft_onnx_forward(call));
  bool is_explicit = strcmp(weft_onnx_string(call, "auto_pad", "NOTSET"), "NOTSET") == 0;
  if (is_explicit && weft_onnx_integer(call, "ceil_mode", 0) && strides && strides->n_ints == window->n_ints) {
    size_t rank = window->n_ints + 2;
    int64_t pads[2 * WEFT_MAX_RANK] = {0};
    memcpy(pads + rank + 2, strides->ints, strides->n_ints * sizeof *pads);
    weft_value_t shape = WEFT_ONNX_APPLY(call, "shape", call->outputs[0]);
    weft_onnx_set_input(call, 0, WEFT_ONNX_APPLY(call, "pad", powers, weft_integers(call->graph, pads, 2 * rank)));
    WEFT_TRY(weft_onnx_forward(call));
    call->outputs[0] = WEFT_ONNX_APPLY(call, "slice", call->outputs[0], weft_integers(call->graph, pads, rank), shape);
  }
  double taps = 1;
  for (size_t i = 0; i < window->n_ints; i++) taps *= (double)window->ints[i];
  return give_root(call, weft_onnx_with_number(call, "mul", call->outputs[0], taps), x);
}

// A list of `count` integers, each `otherwise` if the attribute is absent.
static weft_value_t listed(weft_onnx_call_t *call, const char *name, size_t count, int64_t otherwise) {
  const weft_onnx_attribute_t *list = weft_onnx_attribute(call, name, WEFT_ONNX_KIND(INTS));
  if (list) return weft_integers(call->graph, list->ints, list->n_ints);
  return WEFT_ONNX_APPLY(call, "expand", WEFT_ONNX_LIST(call, otherwise), WEFT_ONNX_LIST(call, (int64_t)count));
}

static weft_value_t unpooled_shape(weft_onnx_call_t *call, const weft_onnx_attribute_t *window) {
  weft_value_t x = weft_onnx_input(call, 0);
  int64_t axes = (int64_t)window->n_ints;
  weft_value_t pads = listed(call, "pads", 2 * window->n_ints, 0);
  weft_value_t sizes = weft_onnx_with_number(call, "sub", WEFT_ONNX_APPLY_WITH(call, "shape", "start", 2, x), 1);
  sizes = WEFT_ONNX_APPLY(call, "mul", sizes, listed(call, "strides", window->n_ints, 1));
  sizes = WEFT_ONNX_APPLY(call, "add", sizes, weft_integers(call->graph, window->ints, window->n_ints));
  sizes = WEFT_ONNX_APPLY(call, "sub", sizes, weft_onnx_slice(call, pads, 0, 0, axes));
  sizes = WEFT_ONNX_APPLY(call, "sub", sizes, weft_onnx_slice(call, pads, 0, axes, INT64_MAX));
  return WEFT_ONNX_APPLY_WITH(call, "concat", "axis", 0, WEFT_ONNX_APPLY_WITH(call, "shape", "end", 2, x), sizes);
}

// Where the node is given a shape, ONNX's reference counts the indices in the shape that it would have had, and pads
// the result. PyTorch counts them in the given one.
static weft_status_t max_unpool(weft_onnx_call_t *call) {
  const weft_onnx_attribute_t *window = weft_onnx_attribute(call, "kernel_shape", WEFT_ONNX_KIND(INTS));
  WEFT_REQUIRE(window, WEFT_ERROR_FORMAT, "it has no kernel_shape");
  WEFT_TRY(weft_onnx_expect_inputs(call, 2));
  weft_value_t x = weft_onnx_input(call, 0);
  weft_value_t given = weft_onnx_input(call, 2);
  weft_value_t shape = unpooled_shape(call, window);
  if (given && strcmp(call->reader->producer, "pytorch") == 0) shape = given;
  weft_value_t flat = WEFT_ONNX_LIST(call, -1);
  weft_value_t y = WEFT_ONNX_APPLY(call, "constant_of_shape", WEFT_ONNX_APPLY(call, "reduce_prod", shape),
                                   weft_onnx_number(call, 0, x));
  weft_value_t places = WEFT_ONNX_APPLY(call, "reshape", weft_onnx_input(call, 1), flat);
  y = WEFT_ONNX_APPLY(call, "scatter_elements", y, places, WEFT_ONNX_APPLY(call, "reshape", x, flat));
  call->outputs[0] = WEFT_ONNX_APPLY_WITH(call, "reshape", "allowzero", 1, y, shape);
  if (!given || given == shape) return WEFT_OK;
  weft_value_t growth = WEFT_ONNX_APPLY(call, "sub", given, shape);
  weft_value_t pads =
      WEFT_ONNX_APPLY_WITH(call, "concat", "axis", 0, weft_onnx_with_number(call, "mul", growth, 0), growth);
  call->outputs[0] = WEFT_ONNX_APPLY(call, "pad", call->outputs[0], pads);
  return WEFT_OK;
}

const weft_onnx_operator_t weft_onnx_rare_layer_operators[] = {
    {"GlobalLpPool", .translate = global_lp_pool},
    {"Hardmax", .translate = hardmax},
    {"LpPool", .op = "average_pool", .passed = "kernel_shape strides pads dilations auto_pad ceil_mode",
     .translate = lp_pool},
    {"MaxUnpool", .translate = max_unpool},
    {"MeanVarianceNormalization", .lifted = "axes", .translate = mean_variance_normalization},
    {"Shrink", .translate = shrink},
    {"ThresholdedRelu", .translate = thresholded_relu},
    {0},
};
