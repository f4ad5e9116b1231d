// ONNX's quantised operators, and those that ONNX Runtime's quantiser writes. Each QLinear one is spelt as its float
// operator between `dequantize` and `quantize`, so that one set of fusions serves both formats.
#include "runtime/formats/onnx/operators.h"
#include "runtime/ir/graph/attribute.h"

#define WINDOW "kernel_shape strides pads dilations auto_pad"

static weft_status_t linear(weft_onnx_call_t *call) {
  int64_t code = weft_onnx_integer(call, "output_dtype", 0);
  weft_dtype_t dtype;
  if (code) WEFT_TRY(weft_onnx_dtype(code, &dtype));
  if (code) weft_onnx_set_attribute(call, WEFT_INT("to", dtype));
  return weft_onnx_forward(call);
}

static void quantize_dynamically(weft_onnx_call_t *call, weft_value_t *out_values) {
  weft_value_t x = weft_onnx_input(call, 0);
  weft_node_spec_t spec = {.struct_size = sizeof spec,
                           .op = "dynamic_quantize",
                           .name = weft_onnx_node_name(call->node),
                           .inputs = &x,
                           .input_count = 1,
                           .output_count = 3};
  weft_graph_add_node(call->graph, &spec, out_values);
}

static weft_status_t dynamic(weft_onnx_call_t *call) {
  weft_value_t outputs[3];
  quantize_dynamically(call, outputs);
  for (size_t i = 0; i < WEFT_MIN(call->node->n_output, WEFT_COUNT(outputs)); i++) call->outputs[i] = outputs[i];
  return WEFT_OK;
}

// The float32 of the input at `first`, whose scale and zero point follow it.
static weft_value_t dequantized(weft_onnx_call_t *call, size_t first, int64_t axis) {
  weft_value_t scale = weft_onnx_input(call, first + 1);
  weft_value_t inputs[] = {weft_onnx_input(call, first),
                           weft_onnx_apply(call, "cast", &WEFT_INT("to", WEFT_F32), &scale, 1),
                           weft_onnx_input(call, first + 2)};
  return weft_onnx_apply(call, "dequantize", &WEFT_INT("axis", axis), inputs, WEFT_COUNT(inputs));
}

// Quantises the result by the input at `scale` and the next. With no zero point it has the type of the input at `like`.
static weft_status_t give_quantized(weft_onnx_call_t *call, weft_value_t y, size_t scale, size_t like) {
  weft_value_t zero = weft_onnx_input(call, scale + 1);
  if (!zero) zero = weft_onnx_number(call, 0, weft_onnx_input(call, like));
  call->outputs[0] = WEFT_ONNX_APPLY(call, "quantize", y, weft_onnx_input(call, scale), zero);
  return WEFT_OK;
}

// The call's op and attributes on other inputs.
static weft_value_t apply_op(weft_onnx_call_t *call, const weft_value_t *inputs, size_t count) {
  weft_node_spec_t spec = {.struct_size = sizeof spec,
                           .op = call->op,
                           .name = weft_onnx_node_name(call->node),
                           .inputs = inputs,
                           .input_count = count,
                           .attributes = call->attributes.items,
                           .attribute_count = call->attributes.count,
                           .output_count = 1};
  weft_value_t output;
  weft_graph_add_node(call->graph, &spec, &output);
  return output;
}

// An integer bias counts in the product of the two factors' scales.
static weft_value_t bias_of(weft_onnx_call_t *call, size_t index) {
  weft_value_t bias = weft_onnx_input(call, index);
  if (!bias) return WEFT_NONE;
  weft_value_t scale = WEFT_ONNX_APPLY(call, "mul", weft_onnx_input(call, 1), weft_onnx_input(call, 4));
  return WEFT_ONNX_APPLY(call, "mul", weft_onnx_apply(call, "cast", &WEFT_INT("to", WEFT_F32), &bias, 1), scale);
}

// The scale and the zero point of weights may each be one number, or one for each channel.
static void match_weight_parameters(weft_onnx_call_t *call, size_t scale) {
  weft_value_t values[] = {weft_onnx_input(call, scale), weft_onnx_input(call, scale + 1)};
  if (!values[0] || !values[1]) return;
  weft_type_t types[] = {weft_value_type(call->graph, values[0]), weft_value_type(call->graph, values[1])};
  for (size_t i = 0; i < 2; i++) {
    if (weft_type_count(&types[i]) != 1 || weft_type_count(&types[1 - i]) == 1) continue;
    weft_onnx_set_input(call, scale + i,
                        WEFT_ONNX_APPLY(call, "expand", values[i], WEFT_ONNX_APPLY(call, "shape", values[1 - i])));
  }
}

static weft_status_t matmul(weft_onnx_call_t *call) {
  match_weight_parameters(call, 4);
  weft_value_t factors[] = {dequantized(call, 0, -2), dequantized(call, 3, -1)};
  return give_quantized(call, apply_op(call, factors, 2), 6, 0);
}

static weft_status_t conv(weft_onnx_call_t *call) {
  match_weight_parameters(call, 4);
  weft_value_t inputs[] = {dequantized(call, 0, 1), dequantized(call, 3, 0), bias_of(call, 8)};
  return give_quantized(call, apply_op(call, inputs, WEFT_COUNT(inputs)), 6, 0);
}

// The bias is scaled by alpha too. With no scale for the output, that is float.
static weft_status_t gemm(weft_onnx_call_t *call) {
  match_weight_parameters(call, 4);
  weft_onnx_set_attribute(call, WEFT_FLOAT("beta", weft_onnx_real(call, "alpha", 1)));
  weft_value_t inputs[] = {dequantized(call, 0, 0), dequantized(call, 3, !weft_onnx_integer(call, "transB", 0)),
                           bias_of(call, 6)};
  call->outputs[0] = apply_op(call, inputs, WEFT_COUNT(inputs));
  return weft_onnx_input(call, 7) ? give_quantized(call, call->outputs[0], 7, 0) : WEFT_OK;
}

static weft_status_t binary(weft_onnx_call_t *call) {
  weft_value_t inputs[] = {dequantized(call, 0, 0), dequantized(call, 3, 0)};
  return give_quantized(call, apply_op(call, inputs, 2), 6, 0);
}

static weft_status_t unary(weft_onnx_call_t *call) {
  weft_value_t x = dequantized(call, 0, 0);
  return give_quantized(call, apply_op(call, &x, 1), 3, 0);
}

static weft_status_t leaky_relu(weft_onnx_call_t *call) {
  weft_value_t inputs[] = {dequantized(call, 0, 0),
                           weft_scalar(call->graph, WEFT_F32, weft_onnx_real(call, "alpha", 0.01))};
  return give_quantized(call, apply_op(call, inputs, 2), 3, 0);
}

static weft_status_t softmax(weft_onnx_call_t *call) {
  weft_onnx_set_attribute(call, WEFT_INT("axis", weft_onnx_integer(call, "axis", -1)));
  if (weft_onnx_integer(call, "opset", 13) < 13)
    weft_onnx_set_attribute(call,
                            (weft_attribute_t){.name = "flatten", .kind = WEFT_ATTRIBUTE_BOOL, .as.boolean = true});
  return unary(call);
}

static weft_value_t rearranged(weft_onnx_call_t *call, const char *equation, weft_value_t x) {
  return weft_onnx_apply(call, "einsum", &WEFT_STRING("equation", equation), &x, 1);
}

static weft_status_t pool(weft_onnx_call_t *call) {
  if (!weft_onnx_integer(call, "channels_last", 0)) return unary(call);
  weft_value_t x = rearranged(call, "n...c->nc...", dequantized(call, 0, 0));
  return give_quantized(call, rearranged(call, "nc...->n...c", apply_op(call, &x, 1)), 3, 0);
}

// The output's scale and zero point come first.
static weft_status_t concat(weft_onnx_call_t *call) {
  size_t count = call->inputs.count / 3;
  WEFT_REQUIRE(count, WEFT_ERROR_FORMAT, "it has nothing to join");
  weft_value_t *parts = WEFT_NEW(&call->reader->pool, weft_value_t, count);
  WEFT_CHECK_MEMORY(parts);
  for (size_t i = 0; i < count; i++) parts[i] = dequantized(call, 2 + 3 * i, 0);
  return give_quantized(call, apply_op(call, parts, count), 0, 2);
}

static weft_status_t where(weft_onnx_call_t *call) {
  weft_value_t inputs[] = {weft_onnx_input(call, 0), dequantized(call, 1, 0), dequantized(call, 4, 0)};
  return give_quantized(call, apply_op(call, inputs, WEFT_COUNT(inputs)), 7, 1);
}

// `a` has the first factor, its scale and its zero point. The rest are the indices of inputs.
static weft_status_t scaled_matmul(weft_onnx_call_t *call, const weft_value_t *a, size_t b_scale, size_t b_zero,
                                   size_t bias) {
  weft_value_t sums =
      WEFT_ONNX_APPLY(call, "integer_matmul", a[0], weft_onnx_input(call, 1), a[2], weft_onnx_input(call, b_zero));
  weft_value_t scale = WEFT_ONNX_APPLY(call, "mul", a[1], weft_onnx_input(call, b_scale));
  weft_value_t real = weft_onnx_apply(call, "cast", &WEFT_INT("to", WEFT_F32), &sums, 1);
  weft_value_t y =
      WEFT_ONNX_APPLY(call, "mul", real, weft_onnx_apply(call, "cast", &WEFT_INT("to", WEFT_F32), &scale, 1));
  y = WEFT_ONNX_APPLY(call, "cast_like", y, scale);
  call->outputs[0] = weft_onnx_input(call, bias) ? WEFT_ONNX_APPLY(call, "add", y, weft_onnx_input(call, bias)) : y;
  return WEFT_OK;
}

static weft_status_t dynamic_matmul(weft_onnx_call_t *call) {
  weft_value_t a[3];
  quantize_dynamically(call, a);
  return scaled_matmul(call, a, 2, 3, 4);
}

static weft_status_t matmul_to_float(weft_onnx_call_t *call) {
  weft_value_t a[] = {weft_onnx_input(call, 0), weft_onnx_input(call, 2), weft_onnx_input(call, 4)};
  return scaled_matmul(call, a, 3, 5, 6);
}

// The division is in float32, whatever "precision" says.
#define LINEAR_OPERATORS                                                                              \
  {"DequantizeLinear", .op = "dequantize", .passed = "axis block_size", .translate = linear}, {       \
    "QuantizeLinear", .op = "quantize", .passed = "axis block_size saturate", .ignored = "precision", \
                      .translate = linear                                                             \
  }

const weft_onnx_operator_t weft_onnx_quantized_operators[] = {
    LINEAR_OPERATORS,
    {"ConvInteger", .op = "integer_conv", .passed = WINDOW " group"},
    {"DynamicQuantizeLinear", .translate = dynamic},
    {"MatMulInteger", .op = "integer_matmul"},
    {"QLinearConv", .op = "conv", .passed = WINDOW " group", .translate = conv},
    {"QLinearMatMul", .op = "matmul", .translate = matmul},
    {0},
};

const weft_onnx_operator_t weft_onnx_microsoft_quantized_operators[] = {
    LINEAR_OPERATORS,
    {"DynamicQuantizeMatMul", .translate = dynamic_matmul},
    {"MatMulIntegerToFloat", .translate = matmul_to_float},
    {"QGemm", .op = "gemm", .passed = "alpha transA transB", .translate = gemm},
    {"QLinearAdd", .op = "add", .translate = binary},
    {"QLinearAveragePool", .op = "average_pool", .passed = WINDOW " ceil_mode count_include_pad", .translate = pool},
    {"QLinearConcat", .op = "concat", .passed = "axis", .translate = concat},
    {"QLinearGlobalAveragePool", .op = "global_average_pool", .translate = pool},
    {"QLinearLeakyRelu", .op = "leaky_relu", .translate = leaky_relu},
    {"QLinearMul", .op = "mul", .translate = binary},
    {"QLinearSigmoid", .op = "sigmoid", .translate = unary},
    {"QLinearSoftmax", .op = "softmax", .translate = softmax},
    {"QLinearWhere", .op = "where", .translate = where},
    {0},
};
