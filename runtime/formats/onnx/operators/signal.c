// ONNX's Fourier transforms, windows and mel filters, and the phase of a spectrum.
#include "runtime/formats/onnx/compose.h"
#include "weft/precision.h"

// The quiet bins of a spectrum would drown in the rounding of a 16-bit product.
static weft_status_t transform(weft_onnx_call_t *call) {
  WEFT_TRY(weft_onnx_forward(call));
  if (weft_graph_status(call->graph) == WEFT_OK)
    weft_node_set_precision(call->graph, weft_value_producer(call->graph, call->outputs[0]), WEFT_PRECISION_FP32);
  return WEFT_OK;
}

// Before opset 20 the axis is an attribute, with another default.
static weft_status_t dft(weft_onnx_call_t *call) {
  if (call->opset < 20) weft_onnx_set_input(call, 2, WEFT_ONNX_LIST(call, weft_onnx_integer(call, "axis", 1)));
  return transform(call);
}

// Input `index` of the node that gives a value, if that has this op. Else WEFT_NONE.
static weft_value_t operand_of(const weft_graph_t *graph, weft_value_t value, const char *op, size_t index) {
  weft_node_t node = weft_value_producer(graph, value);
  return node && strcmp(weft_node_op(graph, node), op) == 0 ? weft_node_input(graph, node, index) : WEFT_NONE;
}

static bool is_spectrum(const weft_graph_t *graph, weft_value_t value) {
  static const char *const moves[] = {"gather", "transpose", "slice", "squeeze", "reshape"};
  for (size_t i = 0; i < WEFT_COUNT(moves);) {
    weft_value_t source = operand_of(graph, value, moves[i], 0);
    if (source) value = source;
    i = source ? 0 : i + 1;
  }
  return operand_of(graph, value, "stft", 0) || operand_of(graph, value, "dft", 0);
}

// PyTorch spells an angle as where(x < 0, where(y > 0, a + pi, a - pi), a), with a = atan(y / x). That is NaN at the
// origin, and -pi where y is 0. A transform's sums often cancel exactly here, where other runtimes leave some rounding,
// so those points get the angles that PyTorch gives them.
static weft_status_t where(weft_onnx_call_t *call) {
  weft_graph_t *graph = call->graph;
  weft_value_t behind = weft_onnx_input(call, 1);
  weft_value_t angle = weft_onnx_input(call, 2);
  weft_value_t slope = operand_of(graph, angle, "atan", 0);
  weft_value_t y = operand_of(graph, slope, "div", 0);
  weft_value_t x = operand_of(graph, slope, "div", 1);
  weft_value_t is_above = operand_of(graph, behind, "where", 0);
  if (!x || operand_of(graph, weft_onnx_input(call, 0), "less", 0) != x ||
      operand_of(graph, is_above, "greater", 0) != y || !is_spectrum(graph, x) || !is_spectrum(graph, y))
    return weft_onnx_forward(call);
  weft_value_t is_real = weft_onnx_with_number(call, "equal", y, 0);
  weft_onnx_set_input(call, 1,
                      WEFT_ONNX_APPLY(call, "where", WEFT_ONNX_APPLY(call, "or", is_above, is_real),
                                      operand_of(graph, behind, "where", 1), operand_of(graph, behind, "where", 2)));
  weft_onnx_set_input(call, 2, WEFT_ONNX_APPLY(call, "where", is_real, y, angle));
  return weft_onnx_forward(call);
}

static weft_status_t give_as_asked(weft_onnx_call_t *call, weft_value_t table) {
  weft_dtype_t dtype = WEFT_F32;
  WEFT_TRY(weft_onnx_dtype_attribute(call, "output_datatype", &dtype));
  call->outputs[0] = weft_onnx_cast(call, table, dtype);
  return WEFT_OK;
}

// The sum of terms[i] * cos(i * angle), over one turn.
static weft_status_t cosine_window(weft_onnx_call_t *call, const double *terms, size_t count) {
  const double turn = 6.283185307179586;
  WEFT_TRY(weft_onnx_expect_inputs(call, 1));
  weft_value_t size = weft_onnx_input(call, 0);
  weft_value_t period = weft_onnx_cast(call, size, WEFT_F64);
  if (!weft_onnx_integer(call, "periodic", 1)) period = weft_onnx_with_number(call, "sub", period, 1);
  weft_value_t turns =
      WEFT_ONNX_APPLY(call, "div", weft_onnx_cast(call, weft_onnx_count_to(call, size), WEFT_F64), period);
  weft_value_t sum = weft_scalar(call->graph, WEFT_F64, terms[0]);
  for (size_t i = 1; i < count; i++) {
    weft_value_t wave = WEFT_ONNX_APPLY(call, "cos", weft_onnx_with_number(call, "mul", turns, turn * (double)i));
    sum = WEFT_ONNX_APPLY(call, "add", sum, weft_onnx_with_number(call, "mul", wave, terms[i]));
  }
  return give_as_asked(call, sum);
}

static weft_status_t hann_window(weft_onnx_call_t *call) {
  return cosine_window(call, (double[]){0.5, -0.5}, 2);
}

static weft_status_t hamming_window(weft_onnx_call_t *call) {
  return cosine_window(call, (double[]){25.0 / 46, -21.0 / 46}, 2);
}

static weft_status_t blackman_window(weft_onnx_call_t *call) {
  return cosine_window(call, (double[]){0.42, -0.5, 0.08}, 3);
}

enum { MEL_BANDS, MEL_LENGTH, MEL_RATE, MEL_LOWEST, MEL_HIGHEST, MEL_INPUTS };

// The bins in which the triangles start, peak and end. They are evenly spaced in log(1 + hertz / 700).
static weft_value_t mel_corners(weft_onnx_call_t *call, const weft_value_t *figures) {
  const double knee = 700;
  weft_value_t ends[2];
  for (int i = 0; i < 2; i++) {
    weft_value_t ratio = weft_onnx_with_number(call, "div", figures[MEL_LOWEST + i], knee);
    ends[i] = WEFT_ONNX_APPLY(call, "log", weft_onnx_with_number(call, "add", ratio, 1));
  }
  weft_value_t count = weft_onnx_with_number(call, "add", figures[MEL_BANDS], 2);
  weft_value_t step = WEFT_ONNX_APPLY(call, "div", WEFT_ONNX_APPLY(call, "sub", ends[1], ends[0]), count);
  weft_value_t steps = weft_onnx_cast(call, weft_onnx_count_to(call, count), WEFT_F64);
  weft_value_t mels = WEFT_ONNX_APPLY(call, "add", WEFT_ONNX_APPLY(call, "mul", steps, step), ends[0]);
  weft_value_t ratios = weft_onnx_with_number(call, "sub", WEFT_ONNX_APPLY(call, "exp", mels), 1);
  weft_value_t hertz = weft_onnx_with_number(call, "mul", ratios, knee);
  weft_value_t scaled = WEFT_ONNX_APPLY(call, "mul", hertz, weft_onnx_with_number(call, "add", figures[MEL_LENGTH], 1));
  return WEFT_ONNX_APPLY(call, "floor", WEFT_ONNX_APPLY(call, "div", scaled, figures[MEL_RATE]));
}

static weft_status_t mel_weight_matrix(weft_onnx_call_t *call) {
  WEFT_TRY(weft_onnx_expect_inputs(call, MEL_INPUTS));
  weft_value_t figures[MEL_INPUTS];
  for (size_t i = 0; i < MEL_INPUTS; i++) figures[i] = weft_onnx_cast(call, weft_onnx_input(call, i), WEFT_F64);
  weft_value_t corners = mel_corners(call, figures);
  weft_value_t start = weft_onnx_slice(call, corners, 0, 0, -2);
  weft_value_t peak = weft_onnx_slice(call, corners, 0, 1, -1);
  weft_value_t end = weft_onnx_slice(call, corners, 0, 2, INT64_MAX);
  weft_value_t count =
      weft_onnx_with_number(call, "add", weft_onnx_with_number(call, "div", figures[MEL_LENGTH], 2), 1);
  weft_value_t bins = weft_onnx_unsqueeze(call, weft_onnx_cast(call, weft_onnx_count_to(call, count), WEFT_F64), 1);
  // A side is at least one bin wide, so the peak is always 1.
  weft_value_t foot = WEFT_ONNX_APPLY(call, "where", WEFT_ONNX_APPLY(call, "less", bins, peak), start, end);
  weft_value_t width =
      weft_onnx_with_number(call, "max", WEFT_ONNX_APPLY(call, "abs", WEFT_ONNX_APPLY(call, "sub", foot, peak)), 1);
  weft_value_t height =
      WEFT_ONNX_APPLY(call, "sub", width, WEFT_ONNX_APPLY(call, "abs", WEFT_ONNX_APPLY(call, "sub", bins, peak)));
  return give_as_asked(call, WEFT_ONNX_APPLY(call, "relu", WEFT_ONNX_APPLY(call, "div", height, width)));
}

const weft_onnx_operator_t weft_onnx_signal_operators[] = {
    {"BlackmanWindow", .translate = blackman_window},
    {"DFT", .op = "dft", .passed = "inverse onesided", .translate = dft},
    {"HammingWindow", .translate = hamming_window},
    {"HannWindow", .translate = hann_window},
    {"MelWeightMatrix", .translate = mel_weight_matrix},
    {"STFT", .op = "stft", .passed = "onesided", .translate = transform},
    {"Where", .op = "where", .translate = where},
    {0},
};
