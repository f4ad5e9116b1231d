// The layers that mix tokens in place of plain attention: CausalConvWithState, LinearAttention and FlexAttention.
#include "runtime/formats/onnx/compose.h"
#include "runtime/formats/onnx/import.h"
#include "runtime/ir/tensor/type.h"

static weft_status_t causal_conv(weft_onnx_call_t *call) {
  enum { X, WEIGHT, BIAS, STATE };
  WEFT_TRY(weft_onnx_expect_inputs(call, 2));
  int activates = 0;
  WEFT_TRY(weft_onnx_choice(call, "activation", (const char *const[]){"none", "silu", "swish", NULL}, &activates));
  weft_value_t x = weft_onnx_input(call, X);
  weft_value_t weight = weft_onnx_input(call, WEIGHT);
  weft_value_t state = weft_onnx_input(call, STATE);
  weft_type_t type = weft_value_type(call->graph, weight);
  WEFT_REQUIRE(type.rank == 3 && type.dims[0] > 0 && type.dims[2] > 0, WEFT_ERROR_UNSUPPORTED,
               "its weight is %s, and needs a fixed shape [channels, 1, taps]", WEFT_SHOW(call->graph, &type));
  int64_t kept = type.dims[2] - 1;
  x = state ? WEFT_ONNX_APPLY_WITH(call, "concat", "axis", 2, state, x)
            : WEFT_ONNX_APPLY(call, "pad", x, WEFT_ONNX_LIST(call, 0, 0, kept, 0, 0, 0));
  weft_value_t y = WEFT_ONNX_APPLY_WITH(call, "conv", "group", type.dims[0], x, weight, weft_onnx_input(call, BIAS));
  call->outputs[0] = activates ? WEFT_ONNX_APPLY(call, "silu", y) : y;
  if (weft_onnx_needs_output(call, 1)) call->outputs[1] = weft_onnx_slice(call, x, 2, -kept, kept ? INT64_MAX : 0);
  return WEFT_OK;
}

static weft_status_t linear_attention(weft_onnx_call_t *call) {
  enum { DECAY = 4, BETA };
  static const char *const rules[] = {"gated_delta", "gated", "delta", "linear", NULL};
  int rule = 0;
  WEFT_TRY(weft_onnx_choice(call, "update_rule", rules, &rule));
  bool is_gated = strstr(rules[rule], "gated") != NULL;
  bool is_delta = strstr(rules[rule], "delta") != NULL;
  WEFT_REQUIRE(
      is_gated == (weft_onnx_input(call, DECAY) != WEFT_NONE) && is_delta == (weft_onnx_input(call, BETA) != WEFT_NONE),
      WEFT_ERROR_FORMAT, "the rule \"%s\" takes %s decay and %s beta", rules[rule], is_gated ? "a" : "no",
      is_delta ? "a" : "no");
  call->forwarded_outputs = 1 + weft_onnx_needs_output(call, 1);
  return weft_onnx_forward(call);
}

// Applies the subgraph in an attribute, if there is one. Its nodes join the call's own graph.
static weft_status_t modify(weft_onnx_call_t *call, const char *attribute, weft_value_t *x) {
  if (!weft_onnx_attribute(call, attribute, WEFT_ONNX_KIND(GRAPH))) return WEFT_OK;
  weft_onnx_scope_t *const *inner = call->vertex->inner.items;
  while (strcmp((*inner)->attribute, attribute) != 0) inner++;
  weft_onnx_scope_t *scope = *inner;
  WEFT_REQUIRE(scope->graph->n_input == 1 && scope->outputs.count == 1, WEFT_ERROR_FORMAT,
               "its %s needs one input and one output", attribute);
  weft_onnx_lookup(scope, scope->graph->input[0]->name)->value = *x;
  for (size_t i = 0; i < scope->captures.count; i++) {
    const char *name = scope->captures.items[i];
    weft_onnx_lookup(scope, name)->value = weft_onnx_lookup(call->scope, name)->value;
  }
  WEFT_TRY(weft_onnx_import(scope, call->graph));
  *x = weft_onnx_lookup(scope, scope->outputs.items[0])->value;
  return WEFT_OK;
}

// Repeats each head of the keys or values for the queries that share it.
static weft_value_t repeat_heads(weft_onnx_call_t *call, weft_value_t x, weft_value_t query) {
  weft_value_t group =
      WEFT_ONNX_APPLY(call, "div", weft_onnx_dimension(call, query, 1), weft_onnx_dimension(call, x, 1));
  weft_value_t repeats = WEFT_ONNX_APPLY_WITH(call, "concat", "axis", 0, group, WEFT_ONNX_LIST(call, 1, 1));
  weft_value_t shape =
      WEFT_ONNX_APPLY_WITH(call, "concat", "axis", 0, WEFT_ONNX_APPLY_WITH(call, "shape", "end", 2, query),
                           WEFT_ONNX_APPLY_WITH(call, "shape", "start", 2, x));
  return WEFT_ONNX_APPLY(call, "reshape", WEFT_ONNX_APPLY(call, "expand", weft_onnx_unsqueeze(call, x, 2), repeats),
                         shape);
}

static weft_status_t flex_attention(weft_onnx_call_t *call) {
  WEFT_TRY(weft_onnx_expect_inputs(call, 3));
  weft_value_t query = weft_onnx_input(call, 0);
  weft_dtype_t dtype = weft_value_type(call->graph, query).dtype == WEFT_F64 ? WEFT_F64 : WEFT_F32;
  WEFT_TRY(weft_onnx_dtype_attribute(call, "softmax_precision", &dtype));
  const weft_onnx_attribute_t *given = weft_onnx_attribute(call, "scale", WEFT_ONNX_KIND(FLOAT));
  weft_value_t size = weft_onnx_cast(call, weft_onnx_dimension(call, query, 3), WEFT_F64);
  weft_value_t scale =
      given ? weft_scalar(call->graph, WEFT_F64, given->f) : weft_onnx_with_number(call, "pow", size, -0.5);
  // Each factor is scaled by the root, so that a 16-bit product stays in range.
  weft_value_t root = WEFT_ONNX_APPLY(call, "cast_like", WEFT_ONNX_APPLY(call, "sqrt", scale), query);
  weft_value_t keys = repeat_heads(call, WEFT_ONNX_APPLY(call, "mul", weft_onnx_input(call, 1), root), query);
  weft_attribute_t swap = {
      .name = "perm", .kind = WEFT_ATTRIBUTE_INTS, .count = 4, .as.integers = (int64_t[]){0, 1, 3, 2}};
  weft_value_t x = WEFT_ONNX_APPLY(call, "matmul", WEFT_ONNX_APPLY(call, "mul", query, root),
                                   weft_onnx_apply(call, "transpose", &swap, &keys, 1));
  x = weft_onnx_cast(call, x, dtype);
  WEFT_TRY(modify(call, "score_mod", &x));
  x = WEFT_ONNX_APPLY_WITH(call, "softmax", "axis", -1, x);
  WEFT_TRY(modify(call, "prob_mod", &x));
  weft_value_t values = repeat_heads(call, weft_onnx_cast(call, weft_onnx_input(call, 2), dtype), query);
  call->outputs[0] = WEFT_ONNX_APPLY(call, "cast_like", WEFT_ONNX_APPLY(call, "matmul", x, values), query);
  return WEFT_OK;
}

const weft_onnx_operator_t weft_onnx_mixer_operators[] = {
    {"CausalConvWithState", .translate = causal_conv},
    {"LinearAttention", .op = "linear_attention", .passed = "q_num_heads kv_num_heads scale", .ignored = "chunk_size",
     .translate = linear_attention},
    {0},
};

const weft_onnx_operator_t weft_onnx_preview_operators[] = {
    {"FlexAttention", .translate = flex_attention},
    {0},
};
