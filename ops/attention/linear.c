// linear_attention(query, key, value, state?, decay?, beta?), as in ONNX, with a few steps for each token. It is gated
// if it has a decay, and follows the delta rule if it has a beta.
#include <inttypes.h>
#include <math.h>

#include "ops/arrange/spelling.h"

enum { QUERY, KEY, VALUE, STATE, DECAY, BETA, INPUTS };
enum { MOST_TOKENS = 4096 };

typedef struct sizes {
  int64_t batch, tokens, heads, group, keys, values;  // A group of queries shares each head of the keys.
} sizes_t;

// An input is [batch, tokens, width], with either width.
static weft_status_t expect_tokens(const weft_ir_node_t *node, uint32_t index, const sizes_t *sizes, int64_t width,
                                   int64_t other_width) {
  if (!weft_input(node, index)) return WEFT_OK;
  const weft_type_t *type = &node->inputs[index]->type;
  WEFT_EXPECT(type->rank == 3 && type->dims[0] == sizes->batch && type->dims[1] == sizes->tokens &&
                  (type->dims[2] == width || type->dims[2] == other_width),
              "input %u, %s, does not fit the queries %s and the heads", index, WEFT_SHOW_INPUT(node, index),
              WEFT_SHOW_INPUT(node, QUERY));
  return weft_expect_float(node, index);
}

static weft_status_t read_sizes(const weft_ir_node_t *node, sizes_t *out_sizes) {
  const weft_type_t *query = &node->inputs[QUERY]->type;
  const weft_type_t *value = &node->inputs[VALUE]->type;
  int64_t query_heads = weft_attribute_int(node->attributes, "q_num_heads", 0);
  int64_t heads = weft_attribute_int(node->attributes, "kv_num_heads", 0);
  WEFT_EXPECT(heads > 0 && query_heads > 0 && query_heads % heads == 0,
              "%" PRId64 " heads of queries cannot share %" PRId64 " of keys", query_heads, heads);
  WEFT_EXPECT(query->rank == 3 && value->rank == 3 && query->dims[2] >= query_heads,
              "%s and %s are not [batch, tokens, heads * size]", WEFT_SHOW_INPUT(node, QUERY),
              WEFT_SHOW_INPUT(node, VALUE));
  sizes_t sizes = {query->dims[0],        query->dims[1], heads, query_heads / heads, query->dims[2] / query_heads,
                   value->dims[2] / heads};
  WEFT_REQUIRE(sizes.tokens && sizes.tokens <= MOST_TOKENS, WEFT_ERROR_UNSUPPORTED,
               "takes 1 to %d tokens at once, not %" PRId64 ": pass its state from piece to piece", MOST_TOKENS,
               sizes.tokens);
  WEFT_TRY(expect_tokens(node, QUERY, &sizes, query_heads * sizes.keys, -1));
  WEFT_TRY(expect_tokens(node, KEY, &sizes, heads * sizes.keys, -1));
  WEFT_TRY(expect_tokens(node, VALUE, &sizes, heads * sizes.values, -1));
  WEFT_TRY(expect_tokens(node, DECAY, &sizes, heads * sizes.keys, heads));
  WEFT_TRY(expect_tokens(node, BETA, &sizes, heads, 1));
  weft_type_t state = WEFT_TYPE(query->dtype, sizes.batch, heads, sizes.keys, sizes.values);
  WEFT_EXPECT(!weft_input(node, STATE) || weft_shapes_equal(&node->inputs[STATE]->type, &state),
              "the state %s is not shaped as %s", WEFT_SHOW_INPUT(node, STATE), WEFT_SHOW(node->graph, &state));
  *out_sizes = sizes;
  return WEFT_OK;
}

// Operands are [batch, tokens, heads, group, keys, values], with 1 for each axis that they lack.
static void spread_inputs(weft_graph_t *graph, const weft_ir_node_t *node, const sizes_t *sizes,
                          weft_ir_value_t **out_inputs) {
  weft_dtype_t wide = weft_dtype_widened(node->inputs[QUERY]->type.dtype);
  for (uint32_t i = 0; i < INPUTS; i++) {
    weft_ir_value_t *x = weft_input(node, i);
    weft_type_t shape = WEFT_TYPE(wide, sizes->batch, i == STATE ? 1 : sizes->tokens, sizes->heads, 1, 1, 1);
    if (i == QUERY) shape.dims[3] = sizes->group;
    if (i != VALUE && i != BETA) shape.dims[4] = sizes->keys;
    if (i == VALUE || i == STATE) shape.dims[5] = sizes->values;
    if (x && i == DECAY) shape.dims[4] = x->type.dims[2] / sizes->heads;
    if (x && i == BETA) shape.dims[2] = x->type.dims[2];
    out_inputs[i] = weft_build_reshape(graph, weft_build_cast(graph, x, wide), &shape);
    if (!x && i == STATE) out_inputs[i] = weft_build_broadcast(graph, weft_build_scalar(graph, wide, 0), &shape);
  }
  if (out_inputs[DECAY]) out_inputs[DECAY] = WEFT_BUILD(graph, exp, out_inputs[DECAY]);
}

static weft_ir_value_t *recall(weft_graph_t *graph, weft_ir_value_t *state, weft_ir_value_t *keys) {
  return weft_build_reduce(graph, &weft_op_reduce_sum, WEFT_BUILD(graph, mul, state, keys), WEFT_BIT(4));
}

static weft_ir_value_t *take_token(weft_graph_t *graph, weft_ir_value_t **inputs, int64_t token) {
  weft_ir_value_t *state = inputs[STATE];
  weft_ir_value_t *key = weft_build_pick(graph, inputs[KEY], 1, token);
  weft_ir_value_t *value = weft_build_pick(graph, inputs[VALUE], 1, token);
  if (inputs[DECAY]) state = WEFT_BUILD(graph, mul, state, weft_build_pick(graph, inputs[DECAY], 1, token));
  if (inputs[BETA]) {
    value = WEFT_BUILD(graph, sub, value, recall(graph, state, key));
    value = WEFT_BUILD(graph, mul, value, weft_build_pick(graph, inputs[BETA], 1, token));
  }
  inputs[STATE] = WEFT_BUILD(graph, add, state, WEFT_BUILD(graph, mul, key, value));
  return recall(graph, inputs[STATE], weft_build_pick(graph, inputs[QUERY], 1, token));
}

static weft_status_t linear_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  sizes_t sizes = {0};
  WEFT_TRY(read_sizes(node, &sizes));
  weft_ir_value_t *inputs[INPUTS];
  spread_inputs(graph, node, &sizes, inputs);
  weft_ir_value_t **results = WEFT_NEW(&graph->pool, weft_ir_value_t *, sizes.tokens);
  WEFT_CHECK_MEMORY(results);
  for (int64_t token = 0; token < sizes.tokens; token++) results[token] = take_token(graph, inputs, token);
  double scale = weft_attribute_float(node->attributes, "scale", 0);
  weft_ir_value_t *y = weft_build_concat(graph, results, (size_t)sizes.tokens, 1);
  y = WEFT_WITH_NUMBER(graph, mul, y, scale != 0 ? scale : 1 / sqrt((double)sizes.keys));
  y = weft_build_cast(graph, y, node->inputs[QUERY]->type.dtype);
  out_values[0] = WEFT_RESHAPE(graph, y, sizes.batch, sizes.tokens, sizes.heads * sizes.group * sizes.values);
  if (node->output_count == 1) return WEFT_OK;
  weft_ir_value_t *state =
      weft_build_cast(graph, inputs[STATE], node->inputs[weft_input(node, STATE) ? STATE : QUERY]->type.dtype);
  out_values[1] = WEFT_RESHAPE(graph, state, sizes.batch, sizes.heads, sizes.keys, sizes.values);
  return WEFT_OK;
}

const weft_op_def_t weft_op_linear_attention = {
    .name = "linear_attention",
    .traits = WEFT_OP_COMPOSITE,
    .required_inputs = 3,
    .optional_inputs = 3,
    .extra_outputs = 1,
    .attributes = "q_num_heads:int kv_num_heads:int scale:float",
    .expand = linear_expand,
};
