// ONNX's element-wise operators.
#include <float.h>
#include <math.h>

#include "runtime/formats/onnx/operators.h"

// Before opset 7 the second operand could line up with any axis of the first. Trailing dimensions of 1 make NumPy's
// rule do the same.
static weft_value_t line_up(weft_onnx_call_t *call, weft_value_t a, weft_value_t b, int64_t axis) {
  weft_attribute_t start = weft_onnx_integer_attribute("start", axis);
  weft_attribute_t first_axis = weft_onnx_integer_attribute("axis", 0);
  weft_value_t covered = WEFT_ONNX_APPLY(call, "shape", weft_onnx_apply(call, "shape", &start, &a, 1));
  weft_value_t dims = WEFT_ONNX_APPLY(call, "shape", b);
  weft_value_t missing = WEFT_ONNX_APPLY(call, "sub", covered, WEFT_ONNX_APPLY(call, "shape", dims));
  weft_value_t ones = WEFT_ONNX_APPLY(call, "constant_of_shape", missing, weft_scalar(call->graph, WEFT_I64, 1));
  weft_value_t padded = weft_onnx_apply(call, "concat", &first_axis, (weft_value_t[]){dims, ones}, 2);
  return WEFT_ONNX_APPLY(call, "reshape", b, padded);
}

static weft_status_t binary(weft_onnx_call_t *call) {
  if (call->opset < 7) {
    bool broadcasts = weft_onnx_integer(call, "broadcast", 0) != 0;
    const weft_onnx_attribute_t *axis = weft_onnx_attribute(call, "axis", WEFT_ONNX_KIND(INT));
    if (broadcasts && axis) {
      weft_onnx_set_input(call, 1, line_up(call, weft_onnx_input(call, 0), weft_onnx_input(call, 1), axis->i));
    }
  }
  return weft_onnx_forward(call);
}

static weft_status_t power(weft_onnx_call_t *call) {
  if (call->opset >= 12) call->op = "mixed_pow";
  return binary(call);
}

static weft_status_t modulo(weft_onnx_call_t *call) {
  if (weft_onnx_integer(call, "fmod", 0)) call->op = "fmod";
  return weft_onnx_forward(call);
}

static weft_status_t bit_shift(weft_onnx_call_t *call) {
  const char *direction = weft_onnx_string(call, "direction", "");
  bool is_left = strcmp(direction, "LEFT") == 0;
  WEFT_REQUIRE(is_left || strcmp(direction, "RIGHT") == 0, WEFT_ERROR_FORMAT,
               "direction is \"%s\", and must be \"LEFT\" or \"RIGHT\"", direction);
  call->op = is_left ? "shift_left" : "shift_right";
  return weft_onnx_forward(call);
}

static weft_status_t is_inf(weft_onnx_call_t *call) {
  bool negative = weft_onnx_integer(call, "detect_negative", 1) != 0;
  bool positive = weft_onnx_integer(call, "detect_positive", 1) != 0;
  if (negative && positive) return weft_onnx_forward(call);
  double sought = negative ? -INFINITY : INFINITY;
  if (!negative && !positive) sought = NAN;  // Nothing equals it.
  weft_value_t x = weft_onnx_input(call, 0);
  call->outputs[0] = WEFT_ONNX_APPLY(call, "equal", x, weft_onnx_number(call, sought, x));
  return WEFT_OK;
}

static weft_status_t variadic(weft_onnx_call_t *call) {
  weft_value_t result = weft_onnx_input(call, 0);
  for (size_t i = 1; i < call->inputs.count; i++) {
    result = WEFT_ONNX_APPLY(call, call->op, result, weft_onnx_input(call, i));
  }
  call->outputs[0] = call->inputs.count > 1 ? result : WEFT_ONNX_APPLY(call, "identity", result);
  return WEFT_OK;
}

static weft_status_t mean(weft_onnx_call_t *call) {
  WEFT_TRY(variadic(call));
  weft_value_t sum = call->outputs[0];
  call->outputs[0] = WEFT_ONNX_APPLY(call, "div", sum, weft_onnx_number(call, (double)call->inputs.count, sum));
  return WEFT_OK;
}

// A float attribute as a scalar of the first input's type.
static weft_value_t coefficient(weft_onnx_call_t *call, const char *name, float fallback) {
  return weft_onnx_number(call, weft_onnx_real(call, name, fallback), weft_onnx_input(call, 0));
}

static weft_status_t clip(weft_onnx_call_t *call) {
  weft_value_t x = weft_onnx_input(call, 0);
  weft_value_t low = call->opset < 11 ? coefficient(call, "min", -FLT_MAX) : weft_onnx_input(call, 1);
  weft_value_t high = call->opset < 11 ? coefficient(call, "max", FLT_MAX) : weft_onnx_input(call, 2);
  if (low && high) {
    call->outputs[0] = WEFT_ONNX_APPLY(call, "clip", x, low, high);
  } else if (low || high) {
    call->outputs[0] = WEFT_ONNX_APPLY(call, low ? "max" : "min", x, low ? low : high);
  } else {
    call->outputs[0] = WEFT_ONNX_APPLY(call, "identity", x);
  }
  return WEFT_OK;
}

static weft_status_t gelu(weft_onnx_call_t *call) {
  const char *form = weft_onnx_string(call, "approximate", "none");
  bool approximate = strcmp(form, "tanh") == 0;
  WEFT_REQUIRE(approximate || strcmp(form, "none") == 0, WEFT_ERROR_FORMAT,
               "approximate is \"%s\", and must be \"none\" or \"tanh\"", form);
  if (approximate) call->op = "gelu_tanh";
  return weft_onnx_forward(call);
}

static weft_status_t with_alpha(weft_onnx_call_t *call, float fallback) {
  weft_onnx_set_input(call, 1, coefficient(call, "alpha", fallback));
  return weft_onnx_forward(call);
}

static weft_status_t elu(weft_onnx_call_t *call) {
  return with_alpha(call, 1);
}

static weft_status_t leaky_relu(weft_onnx_call_t *call) {
  return with_alpha(call, 0.01F);
}

static weft_status_t selu(weft_onnx_call_t *call) {
  weft_onnx_set_input(call, 2, coefficient(call, "gamma", 1.05070102F));
  return with_alpha(call, 1.67326319F);
}

static weft_status_t hard_sigmoid(weft_onnx_call_t *call) {
  weft_onnx_set_input(call, 2, coefficient(call, "beta", 0.5F));
  return with_alpha(call, 0.2F);
}

// Before opset 7 a list of slopes has one for each channel.
static weft_status_t prelu(weft_onnx_call_t *call) {
  weft_value_t x = weft_onnx_input(call, 0);
  weft_value_t slope = weft_onnx_input(call, 1);
  if (call->opset < 7 && weft_value_type(call->graph, slope).rank == 1 && weft_value_type(call->graph, x).rank != 1) {
    weft_onnx_set_input(call, 1, line_up(call, x, slope, 1));
  }
  return weft_onnx_forward(call);
}

static weft_status_t swish(weft_onnx_call_t *call) {
  double alpha = weft_onnx_real(call, "alpha", 1);
  if (alpha == 1) return weft_onnx_forward(call);
  weft_value_t x = weft_onnx_input(call, 0);
  weft_value_t scaled = WEFT_ONNX_APPLY(call, "mul", x, weft_onnx_number(call, alpha, x));
  call->outputs[0] = WEFT_ONNX_APPLY(call, "mul", x, WEFT_ONNX_APPLY(call, "sigmoid", scaled));
  return WEFT_OK;
}

static weft_status_t cast(weft_onnx_call_t *call) {
  weft_dtype_t dtype;
  WEFT_TRY(weft_onnx_dtype(weft_onnx_integer(call, "to", 0), &dtype));
  weft_onnx_set_attribute(call, weft_onnx_integer_attribute("to", dtype));
  return weft_onnx_forward(call);
}

const weft_onnx_operator_t weft_onnx_elementwise_operators[] = {
    {"Abs", .op = "abs"},
    {"Acos", .op = "acos"},
    {"Acosh", .op = "acosh"},
    {"Add", .op = "add", .translate = binary},
    {"And", .op = "and", .translate = binary},
    {"Asin", .op = "asin"},
    {"Asinh", .op = "asinh"},
    {"Atan", .op = "atan"},
    {"Atanh", .op = "atanh"},
    {"BitShift", .translate = bit_shift},
    {"BitwiseAnd", .op = "bitwise_and"},
    {"BitwiseNot", .op = "bitwise_not"},
    {"BitwiseOr", .op = "bitwise_or"},
    {"BitwiseXor", .op = "bitwise_xor"},
    {"Cast", .op = "cast", .passed = "saturate round_mode", .translate = cast},
    {"CastLike", .op = "cast_like", .passed = "saturate round_mode"},
    {"Ceil", .op = "ceil"},
    {"Celu", .op = "celu", .translate = elu},
    {"Clip", .translate = clip},
    {"Cos", .op = "cos"},
    {"Cosh", .op = "cosh"},
    {"Div", .op = "div", .translate = binary},
    {"Elu", .op = "elu", .translate = elu},
    {"Equal", .op = "equal", .translate = binary},
    {"Erf", .op = "erf"},
    {"Exp", .op = "exp"},
    {"Floor", .op = "floor"},
    {"Gelu", .op = "gelu", .translate = gelu},
    {"Greater", .op = "greater", .translate = binary},
    {"GreaterOrEqual", .op = "greater_equal"},
    {"HardSigmoid", .op = "hard_sigmoid", .translate = hard_sigmoid},
    {"HardSwish", .op = "hard_swish"},
    {"Identity", .op = "identity"},
    {"IsInf", .op = "is_inf", .translate = is_inf},
    {"IsNaN", .op = "is_nan"},
    {"LeakyRelu", .op = "leaky_relu", .translate = leaky_relu},
    {"Less", .op = "less", .translate = binary},
    {"LessOrEqual", .op = "less_equal"},
    {"Log", .op = "log"},
    {"Max", .op = "max", .translate = variadic},
    {"Mean", .op = "add", .translate = mean},
    {"Min", .op = "min", .translate = variadic},
    {"Mish", .op = "mish"},
    {"Mod", .op = "mod", .translate = modulo},
    {"Mul", .op = "mul", .translate = binary},
    {"Neg", .op = "neg"},
    {"Not", .op = "not"},
    {"Or", .op = "or", .translate = binary},
    {"PRelu", .op = "leaky_relu", .translate = prelu},
    {"Pow", .op = "pow", .translate = power},
    {"Reciprocal", .op = "reciprocal"},
    {"Relu", .op = "relu"},
    {"Round", .op = "round"},
    {"Selu", .op = "selu", .translate = selu},
    {"Sigmoid", .op = "sigmoid"},
    {"Sign", .op = "sign"},
    {"Sin", .op = "sin"},
    {"Sinh", .op = "sinh"},
    {"Softplus", .op = "softplus"},
    {"Softsign", .op = "softsign"},
    {"Sqrt", .op = "sqrt"},
    {"Sub", .op = "sub", .translate = binary},
    {"Sum", .op = "add", .translate = variadic},
    {"Swish", .op = "silu", .translate = swish},
    {"Tan", .op = "tan"},
    {"Tanh", .op = "tanh"},
    {"Xor", .op = "xor", .translate = binary},
    {0},
};
