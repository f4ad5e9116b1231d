// What ONNX Runtime's optimiser writes, spelt as exporters do so that the same fusions apply.
#include "runtime/formats/onnx/operators.h"
#include "runtime/ir/graph/attribute.h"

// x plus one of the node's inputs, if that is given.
static weft_value_t plus_input(weft_onnx_call_t *call, weft_value_t x, size_t index) {
  weft_value_t term = weft_onnx_input(call, index);
  return term ? WEFT_ONNX_APPLY(call, "add", x, term) : x;
}

static weft_value_t times(weft_onnx_call_t *call, weft_value_t x, double factor) {
  return WEFT_ONNX_APPLY(call, "mul", x, weft_onnx_number(call, factor, x));
}

static weft_status_t biased_activation(weft_onnx_call_t *call) {
  call->outputs[0] = WEFT_ONNX_APPLY(call, call->op, plus_input(call, weft_onnx_input(call, 0), 1));
  return WEFT_OK;
}

static weft_status_t quick_gelu(weft_onnx_call_t *call) {
  weft_value_t x = weft_onnx_input(call, 0);
  weft_value_t gate = WEFT_ONNX_APPLY(call, "sigmoid", times(call, x, weft_onnx_real(call, "alpha", 1.702)));
  call->outputs[0] = WEFT_ONNX_APPLY(call, "mul", x, gate);
  return WEFT_OK;
}

static weft_value_t factor(weft_onnx_call_t *call, size_t index, const char *transposes) {
  weft_value_t x = weft_onnx_input(call, index);
  if (!weft_onnx_integer(call, transposes, 0)) return x;
  return weft_onnx_apply(call, "einsum", &WEFT_STRING("equation", "...ij->...ji"), &x, 1);
}

static weft_status_t fused_matmul(weft_onnx_call_t *call) {
  WEFT_REQUIRE(!weft_onnx_integer(call, "transBatchA", 0) && !weft_onnx_integer(call, "transBatchB", 0),
               WEFT_ERROR_UNSUPPORTED, "transBatchA and transBatchB are not supported");
  weft_value_t a = factor(call, 0, "transA");
  weft_value_t b = factor(call, 1, "transB");
  call->outputs[0] = times(call, WEFT_ONNX_APPLY(call, "matmul", a, b), weft_onnx_real(call, "alpha", 1));
  return WEFT_OK;
}

static weft_status_t attention(weft_onnx_call_t *call) {
  enum { X, WEIGHTS, BIAS, MASK, PAST, ATTENTION_BIAS };
  static const char *const refused[] = {"do_rotary", "past_present_share_buffer"};
  for (size_t i = 0; i < WEFT_COUNT(refused); i++) {
    WEFT_REQUIRE(!weft_onnx_integer(call, refused[i], 0), WEFT_ERROR_UNSUPPORTED, "%s is not supported", refused[i]);
  }
  weft_value_t product = WEFT_ONNX_APPLY(call, "matmul", weft_onnx_input(call, X), weft_onnx_input(call, WEIGHTS));
  weft_value_t inputs[] = {plus_input(call, product, BIAS), weft_onnx_input(call, MASK), weft_onnx_input(call, PAST),
                           weft_onnx_input(call, ATTENTION_BIAS)};
  call->inputs.count = 0;
  for (size_t i = 0; i < WEFT_COUNT(inputs); i++) weft_onnx_set_input(call, i, inputs[i]);
  if (weft_onnx_needs_output(call, 1)) call->forwarded_outputs = 2;
  return weft_onnx_forward(call);
}

// Norms

static double epsilon_of(weft_onnx_call_t *call) {
  return weft_onnx_real(call, "epsilon", 1e-12);
}

static weft_value_t normalize(weft_onnx_call_t *call, weft_value_t x, weft_value_t scale, weft_value_t bias) {
  return weft_onnx_apply(call, call->op, &WEFT_FLOAT("epsilon", epsilon_of(call)), (weft_value_t[]){x, scale, bias},
                         bias ? 3 : 2);
}

static weft_value_t cast(weft_onnx_call_t *call, weft_value_t x, weft_dtype_t dtype) {
  return weft_onnx_apply(call, "cast", &WEFT_INT("to", dtype), &x, 1);
}

static weft_value_t reduce_rows(weft_onnx_call_t *call, const char *op, weft_value_t x, bool keeps_axis) {
  weft_value_t inputs[] = {x, weft_integers(call->graph, &(int64_t){-1}, 1)};
  return weft_onnx_apply(call, op, &WEFT_INT("keepdims", keeps_axis), inputs, 2);
}

// Outputs 1 and 2: the mean of each row and the inverse of its deviation.
static void add_statistics(weft_onnx_call_t *call, weft_value_t sum, bool centers) {
  weft_value_t x = cast(call, sum, WEFT_F32);
  if (centers) {
    call->outputs[1] = reduce_rows(call, "reduce_mean", x, true);
    x = WEFT_ONNX_APPLY(call, "sub", x, call->outputs[1]);
  }
  if (!weft_onnx_needs_output(call, 2)) return;
  weft_value_t variance = reduce_rows(call, "reduce_mean", WEFT_ONNX_APPLY(call, "mul", x, x), true);
  variance = WEFT_ONNX_APPLY(call, "add", variance, weft_scalar(call->graph, WEFT_F32, epsilon_of(call)));
  call->outputs[2] = WEFT_ONNX_APPLY(call, "reciprocal", WEFT_ONNX_APPLY(call, "sqrt", variance));
}

// The bias is added first, so that the product before can take it.
static weft_status_t skip_norm(weft_onnx_call_t *call) {
  bool centers = strcmp(call->op, "layer_norm") == 0;
  weft_value_t biased = plus_input(call, weft_onnx_input(call, 0), centers ? 4 : 3);
  weft_value_t sum = WEFT_ONNX_APPLY(call, "add", biased, weft_onnx_input(call, 1));
  call->outputs[0] = normalize(call, sum, weft_onnx_input(call, 2), centers ? weft_onnx_input(call, 3) : WEFT_NONE);
  if (weft_onnx_needs_output(call, 1) || weft_onnx_needs_output(call, 2)) add_statistics(call, sum, centers);
  if (weft_onnx_needs_output(call, 3)) call->outputs[3] = sum;
  return WEFT_OK;
}

// 0, 1, 2, ... along the tokens of ids[B, S].
static weft_value_t token_positions(weft_onnx_call_t *call, weft_value_t ids) {
  weft_value_t one = weft_scalar(call->graph, WEFT_I64, 1);
  weft_value_t count = WEFT_ONNX_APPLY(call, "gather", WEFT_ONNX_APPLY(call, "shape", ids), one);
  return WEFT_ONNX_APPLY(call, "range", weft_scalar(call->graph, WEFT_I64, 0), count, one);
}

// How many ones each row of the mask has; zeros if there is no mask.
static weft_value_t token_counts(weft_onnx_call_t *call, weft_value_t ids, weft_value_t mask) {
  if (!mask) {
    weft_value_t batch = weft_onnx_apply(call, "shape", &WEFT_INT("end", 1), &ids, 1);
    return WEFT_ONNX_APPLY(call, "constant_of_shape", batch, weft_scalar(call->graph, WEFT_I32, 0));
  }
  weft_value_t is_token = WEFT_ONNX_APPLY(call, "equal", mask, weft_onnx_number(call, 1, mask));
  return reduce_rows(call, "reduce_sum", cast(call, is_token, WEFT_I32), false);
}

static weft_status_t embed_norm(weft_onnx_call_t *call) {
  enum { IDS, SEGMENT_IDS, WORDS, POSITIONS, SEGMENTS, SCALE, BIAS, MASK, POSITION_IDS, INPUTS };
  weft_value_t inputs[INPUTS];
  for (size_t i = 0; i < INPUTS; i++) inputs[i] = weft_onnx_input(call, i);
  if (!inputs[POSITION_IDS]) inputs[POSITION_IDS] = token_positions(call, inputs[IDS]);
  weft_value_t sum = WEFT_ONNX_APPLY(call, "gather", inputs[WORDS], inputs[IDS]);
  sum = WEFT_ONNX_APPLY(call, "add", sum, WEFT_ONNX_APPLY(call, "gather", inputs[POSITIONS], inputs[POSITION_IDS]));
  if (inputs[SEGMENT_IDS])
    sum = WEFT_ONNX_APPLY(call, "add", sum, WEFT_ONNX_APPLY(call, "gather", inputs[SEGMENTS], inputs[SEGMENT_IDS]));
  call->outputs[0] = normalize(call, sum, inputs[SCALE], inputs[BIAS]);
  if (weft_onnx_needs_output(call, 1)) call->outputs[1] = token_counts(call, inputs[IDS], inputs[MASK]);
  if (weft_onnx_needs_output(call, 2)) call->outputs[2] = sum;
  return WEFT_OK;
}

const weft_onnx_operator_t weft_onnx_microsoft_operators[] = {
    {"Attention", .op = "packed_attention",
     .passed = "num_heads unidirectional scale mask_filter_value qkv_hidden_sizes", .ignored = "rotary_embedding_dim",
     .translate = attention},
    {"BiasGelu", .op = "gelu", .translate = biased_activation},
    {"EmbedLayerNormalization", .op = "layer_norm", .ignored = "mask_index_type", .translate = embed_norm},
    {"FastGelu", .op = "gelu_tanh", .translate = biased_activation},
    {"FusedMatMul", .translate = fused_matmul},
    {"Gelu", .op = "gelu"},
    {"QuickGelu", .translate = quick_gelu},
    {"SkipLayerNormalization", .op = "layer_norm", .translate = skip_norm},
    {"SkipSimplifiedLayerNormalization", .op = "rms_norm", .translate = skip_norm},
    {0},
};

// The optimiser puts this in ONNX's own domain.
const weft_onnx_operator_t weft_onnx_microsoft_unprefixed_operators[] = {
    {"SimplifiedLayerNormalization", .op = "rms_norm", .passed = "axis epsilon", .ignored = "stash_type"},
    {0},
};
