// ONNX's random operators. A node's draws follow from its own key and from one state, which each launch advances.
#include "runtime/formats/onnx/compose.h"
#include "weft/state.h"

static weft_value_t word_literal(weft_onnx_call_t *call, uint64_t word) {
  return weft_graph_literal(call->graph, &(weft_tensor_t){{.dtype = WEFT_U64}, &word});
}

// It advances by a large odd number, so that sessions that are set to neighbouring values never meet.
static weft_value_t random_state(weft_onnx_call_t *call) {
  static const char name[] = "onnx.random";
  weft_value_t state = weft_graph_find_state(call->graph, name);
  if (state) return state;
  state = weft_graph_state(call->graph, name, &(weft_tensor_t){{.dtype = WEFT_U64}, NULL});
  weft_update_state(call->graph, state, WEFT_ONNX_APPLY(call, "add", state, word_literal(call, 0x9e3779b97f4a7c15)));
  return state;
}

// The attribute "seed" as bits, or else the FNV-1a hash of the output's name, which no other node has.
static uint64_t key_of(weft_onnx_call_t *call) {
  const weft_onnx_attribute_t *integer = weft_onnx_attribute(call, "seed", WEFT_ONNX_KIND(INT));
  const weft_onnx_attribute_t *real = weft_onnx_attribute(call, "seed", WEFT_ONNX_KIND(FLOAT));
  if (integer) return (uint64_t)integer->i;
  if (real) {
    uint32_t bits;
    memcpy(&bits, &real->f, sizeof bits);
    return bits;
  }
  uint64_t key = 0xcbf29ce484222325;
  for (const char *at = weft_onnx_frame_name(call->scope->frame, call->node->output[0]); *at; at++)
    key = (key ^ (uint8_t)*at) * 0x100000001b3;
  return key;
}

static weft_status_t make_seed(weft_onnx_call_t *call, weft_value_t *out_seed) {
  WEFT_REQUIRE(!call->scope->depth, WEFT_ERROR_UNSUPPORTED,
               "random numbers cannot be drawn inside a subgraph: draw them outside, and pass them in");
  weft_value_t key = WEFT_ONNX_APPLY(call, "scramble", word_literal(call, key_of(call)));
  *out_seed = WEFT_ONNX_APPLY(call, "bitwise_xor", random_state(call), key);
  return WEFT_OK;
}

// Draws with the call's op. `dtype` is that of the result, which is unknown if it is to be the input's.
static weft_status_t draw(weft_onnx_call_t *call, weft_value_t shape, weft_dtype_t dtype, weft_value_t *out_draws) {
  weft_value_t seed = WEFT_NONE;
  WEFT_TRY(make_seed(call, &seed));
  *out_draws = WEFT_ONNX_APPLY_WITH(call, call->op, "to", dtype == WEFT_F64 ? WEFT_F64 : WEFT_F32, shape, seed);
  return WEFT_OK;
}

static weft_status_t give_as(weft_onnx_call_t *call, weft_value_t result, weft_dtype_t dtype) {
  call->outputs[0] = dtype ? WEFT_ONNX_APPLY_WITH(call, "cast", "to", dtype, result)
                           : WEFT_ONNX_APPLY(call, "cast_like", result, weft_onnx_input(call, 0));
  return WEFT_OK;
}

// The forms that end in "Like" take their shape, and by default their element type, from an input.
static weft_status_t draw_scaled(weft_onnx_call_t *call, double scale, double offset) {
  weft_value_t shape;
  weft_dtype_t dtype = WEFT_F32;
  if (strstr(call->entry->name, "Like")) {
    WEFT_TRY(weft_onnx_expect_inputs(call, 1));
    shape = WEFT_ONNX_APPLY(call, "shape", weft_onnx_input(call, 0));
    dtype = weft_value_type(call->graph, weft_onnx_input(call, 0)).dtype;
  } else {
    const weft_onnx_attribute_t *dims = weft_onnx_attribute(call, "shape", WEFT_ONNX_KIND(INTS));
    WEFT_REQUIRE(dims, WEFT_ERROR_FORMAT, "it has no shape");
    shape = weft_integers(call->graph, dims->ints, dims->n_ints);
  }
  WEFT_TRY(weft_onnx_dtype_attribute(call, "dtype", &dtype));
  WEFT_REQUIRE(!dtype || weft_dtype_is_float(dtype), WEFT_ERROR_FORMAT, "it draws floats, not %s",
               weft_dtype_name(dtype));
  weft_value_t draws = WEFT_NONE;
  WEFT_TRY(draw(call, shape, dtype, &draws));
  if (scale != 1) draws = weft_onnx_with_number(call, "mul", draws, scale);
  if (offset != 0) draws = weft_onnx_with_number(call, "add", draws, offset);
  return give_as(call, draws, dtype);
}

static weft_status_t normal(weft_onnx_call_t *call) {
  return draw_scaled(call, weft_onnx_real(call, "scale", 1), weft_onnx_real(call, "mean", 0));
}

static weft_status_t uniform(weft_onnx_call_t *call) {
  double low = weft_onnx_real(call, "low", 0);
  return draw_scaled(call, weft_onnx_real(call, "high", 1) - low, low);
}

static weft_status_t bernoulli(weft_onnx_call_t *call) {
  WEFT_TRY(weft_onnx_expect_inputs(call, 1));
  weft_value_t chances = weft_onnx_cast(call, weft_onnx_input(call, 0), WEFT_F32);
  weft_dtype_t dtype = WEFT_DTYPE_UNKNOWN;
  WEFT_TRY(weft_onnx_dtype_attribute(call, "dtype", &dtype));
  weft_value_t draws = WEFT_NONE;
  WEFT_TRY(draw(call, WEFT_ONNX_APPLY(call, "shape", chances), WEFT_F32, &draws));
  return give_as(call, WEFT_ONNX_APPLY(call, "less", draws, chances), dtype);
}

// A sample is the number of classes whose running sum of chances a draw reaches. The draw is scaled by the last sum,
// and has fewer digits, so it never reaches that.
static weft_status_t multinomial(weft_onnx_call_t *call) {
  WEFT_TRY(weft_onnx_expect_inputs(call, 1));
  weft_dtype_t dtype = WEFT_I32;
  WEFT_TRY(weft_onnx_dtype_attribute(call, "dtype", &dtype));
  weft_value_t scores = weft_onnx_cast(call, weft_onnx_input(call, 0), WEFT_F32);
  weft_value_t samples = WEFT_ONNX_LIST(call, weft_onnx_integer(call, "sample_size", 1), 1);
  weft_value_t shape = WEFT_ONNX_APPLY_WITH(call, "concat", "axis", 0, weft_onnx_dimension(call, scores, 0), samples);
  weft_value_t draws = WEFT_NONE;
  WEFT_TRY(draw(call, shape, WEFT_F32, &draws));
  weft_value_t chances = weft_onnx_cast(call, WEFT_ONNX_APPLY_WITH(call, "softmax", "axis", 1, scores), WEFT_F64);
  weft_value_t sums =
      weft_onnx_unsqueeze(call, WEFT_ONNX_APPLY(call, "cumulative_sum", chances, WEFT_ONNX_LIST(call, 1)), 1);
  weft_value_t marks = WEFT_ONNX_APPLY(call, "mul", weft_onnx_cast(call, draws, WEFT_F64),
                                       weft_onnx_slice(call, sums, 2, -1, INT64_MAX));
  weft_value_t reached = weft_onnx_cast(call, WEFT_ONNX_APPLY(call, "less_equal", sums, marks), WEFT_I32);
  return give_as(call, WEFT_ONNX_APPLY_WITH(call, "reduce_sum", "keepdims", 0, reached, WEFT_ONNX_LIST(call, 2)),
                 dtype);
}

static bool is_literal_zero(const weft_graph_t *graph, weft_value_t value) {
  if (weft_value_kind(graph, value) != WEFT_VALUE_LITERAL) return false;
  weft_tensor_t tensor = {weft_value_type(graph, value), (void *)weft_value_data(graph, value)};
  return weft_type_count(&tensor.type) == 1 && weft_tensor_get(&tensor, 0) == 0;
}

// The mask is where the same draws keep a tensor of ones. A subgraph has no seed, so it can only be out of training.
static weft_status_t dropout(weft_onnx_call_t *call) {
  WEFT_TRY(weft_onnx_expect_inputs(call, 1));
  weft_value_t x = weft_onnx_input(call, 0);
  weft_value_t training = weft_onnx_input(call, 2);
  weft_value_t ratio = weft_onnx_input(call, 1);
  weft_value_t seed = WEFT_NONE;
  bool may_drop = training && !is_literal_zero(call->graph, training);
  if (may_drop && !ratio) ratio = weft_scalar(call->graph, WEFT_F32, 0.5);
  if (may_drop && !call->scope->depth && !is_literal_zero(call->graph, ratio)) WEFT_TRY(make_seed(call, &seed));
  call->outputs[0] = may_drop ? WEFT_ONNX_APPLY_WITH(call, "dropout", "obeys_mode", 1, x, ratio, training, seed)
                              : WEFT_ONNX_APPLY(call, "identity", x);
  if (!weft_onnx_needs_output(call, 1)) return WEFT_OK;
  weft_value_t one = weft_scalar(call->graph, WEFT_F32, 1);
  weft_value_t mask = WEFT_ONNX_APPLY(call, "constant_of_shape", WEFT_ONNX_APPLY(call, "shape", x), one);
  if (seed) mask = WEFT_ONNX_APPLY_WITH(call, "dropout", "obeys_mode", 1, mask, ratio, training, seed);
  call->outputs[1] =
      call->opset < 10 ? WEFT_ONNX_APPLY(call, "cast_like", mask, x) : weft_onnx_cast(call, mask, WEFT_BOOL);
  return WEFT_OK;
}

const weft_onnx_operator_t weft_onnx_random_operators[] = {
    {"Bernoulli", .op = "random_uniform", .translate = bernoulli},
    {"Dropout", .ignored = "ratio seed is_test", .translate = dropout},
    {"Multinomial", .op = "random_uniform", .translate = multinomial},
    {"RandomNormal", .op = "random_normal", .translate = normal},
    {"RandomNormalLike", .op = "random_normal", .translate = normal},
    {"RandomUniform", .op = "random_uniform", .translate = uniform},
    {"RandomUniformLike", .op = "random_uniform", .translate = uniform},
    {0},
};
