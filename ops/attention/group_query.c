// Attention as ONNX Runtime's GroupQueryAttention has it. Each sequence fills the cache from its first row, and says
// which of its keys is the last. The cache grows to the total length, unless it is longer already.
#include <inttypes.h>

#include "ops/attention/heads.h"

enum {
  QUERY,
  KEY,
  VALUE,
  PAST_KEY = WEFT_GROUP_QUERY_PAST,
  PAST_VALUE,
  LAST_KEYS,
  TOTAL,
  COSINES,
  SINES,
  POSITIONS,
  SCORE_BIAS,
  SINKS,
  QUERY_NORM,
  KEY_NORM
};

typedef struct sizes {
  int64_t batch, tokens, heads, key_heads, head, total, capacity;
} sizes_t;

static int64_t option(const weft_ir_node_t *node, const char *name) {
  return weft_attribute_int(node->attributes, name, 0);
}

static weft_status_t group_query_check(const weft_ir_node_t *node) {
  int64_t heads = option(node, "num_heads");
  int64_t key_heads = option(node, "kv_num_heads");
  WEFT_EXPECT(key_heads > 0 && heads > 0 && heads <= INT32_MAX && heads % key_heads == 0,
              "num_heads must be a positive multiple of kv_num_heads");
  WEFT_EXPECT(weft_input(node, LAST_KEYS) && weft_input(node, TOTAL), "needs seqlens_k and total_sequence_length");
  WEFT_EXPECT(!weft_input(node, KEY) == !weft_input(node, VALUE), "needs both a key and a value, or neither");
  WEFT_EXPECT(!weft_input(node, PAST_KEY) == !weft_input(node, PAST_VALUE),
              "needs both past keys and past values, or neither");
  WEFT_EXPECT(!option(node, "do_rotary") || (weft_input(node, COSINES) && weft_input(node, SINES)),
              "do_rotary needs the tables of cosines and sines");
  WEFT_EXPECT(weft_attribute_int(node->attributes, "local_window_size", -1),
              "local_window_size is 0, which hides every key");
  return WEFT_OK;
}

static weft_status_t find_sizes(const weft_ir_node_t *node, sizes_t *out_sizes) {
  sizes_t sizes = {.heads = option(node, "num_heads"), .key_heads = option(node, "kv_num_heads")};
  weft_type_t heads;
  WEFT_EXPECT(node->inputs[QUERY]->type.rank == 3, "the query is %s, not [B,S,H*D]", WEFT_SHOW_INPUT(node, QUERY));
  WEFT_TRY(weft_heads_type(node, QUERY, sizes.heads + (weft_input(node, KEY) ? 0 : 2 * sizes.key_heads), &heads));
  sizes.batch = heads.dims[0], sizes.tokens = heads.dims[2], sizes.head = heads.dims[3];
  double total;
  WEFT_EXPECT(weft_literal_scalar(node->inputs[TOTAL], &total) && total >= 0 && total <= INT32_MAX,
              "total_sequence_length is not one length");
  sizes.capacity = sizes.total = (int64_t)total;
  WEFT_EXPECT(sizes.tokens <= sizes.total, "has %" PRId64 " new tokens, but a total length of %" PRId64, sizes.tokens,
              sizes.total);
  for (uint32_t i = PAST_KEY; i <= PAST_VALUE && weft_input(node, i); i++) {
    const weft_type_t *past = &node->inputs[i]->type;
    WEFT_EXPECT(past->rank == 4, "the past is %s, not [B,H,P,D]", WEFT_SHOW_INPUT(node, i));
    sizes.capacity =
        past->dims[2] < 0 || sizes.capacity < 0 ? WEFT_DIM_UNKNOWN : WEFT_MAX(sizes.capacity, past->dims[2]);
  }
  *out_sizes = sizes;
  return WEFT_OK;
}

static weft_type_t cache_type(const weft_ir_node_t *node, const sizes_t *sizes) {
  weft_dtype_t dtype = node->inputs[weft_input(node, PAST_KEY) ? PAST_KEY : QUERY]->type.dtype;
  return WEFT_TYPE(dtype, sizes->batch, sizes->key_heads, sizes->capacity, sizes->head);
}

static weft_status_t group_query_infer(const weft_ir_node_t *node) {
  sizes_t sizes = {0};
  WEFT_TRY(find_sizes(node, &sizes));
  const weft_type_t *last_keys = &node->inputs[LAST_KEYS]->type;
  WEFT_EXPECT(weft_dtype_class(last_keys->dtype) == WEFT_CLASS_SIGNED &&
                  weft_dims_agree(weft_type_count(last_keys), sizes.batch),
              "seqlens_k is %s, not an integer for each sequence", WEFT_SHOW_INPUT(node, LAST_KEYS));
  if (option(node, "do_rotary")) {
    const weft_type_t *table = &node->inputs[COSINES]->type;
    WEFT_EXPECT(table->rank == 2 && table->dims[1] && (table->dims[0] < 0 || table->dims[0] >= sizes.total),
                "the rotary table %s does not reach a total length of %" PRId64, WEFT_SHOW_INPUT(node, COSINES),
                sizes.total);
  }
  *weft_output_type(node) = WEFT_TYPE(node->inputs[QUERY]->type.dtype, sizes.batch, sizes.tokens,
                                      sizes.head < 0 ? WEFT_DIM_UNKNOWN : sizes.heads * sizes.head);
  for (uint32_t i = KEY; i < node->output_count; i++) node->outputs[i]->type = cache_type(node, &sizes);
  return WEFT_OK;
}

// The query, the key or the value as [B, S, H * D].
static weft_ir_value_t *take_part(weft_graph_t *graph, const weft_ir_node_t *node, const sizes_t *sizes,
                                  uint32_t which) {
  if (weft_input(node, KEY)) return node->inputs[which];
  const int64_t bounds[] = {0, sizes->heads, sizes->heads + sizes->key_heads, sizes->heads + 2 * sizes->key_heads};
  return weft_build_slice(graph, node->inputs[QUERY], 2, bounds[which] * sizes->head, bounds[which + 1] * sizes->head);
}

static weft_ir_value_t *normalize(weft_graph_t *graph, const weft_ir_node_t *node, const sizes_t *sizes, uint32_t which,
                                  weft_ir_value_t *x) {
  weft_ir_value_t *scale = weft_input(node, QUERY_NORM + which);
  if (!scale) return x;
  double epsilon = weft_attribute_float(node->attributes, which == QUERY ? "q_norm_epsilon" : "k_norm_epsilon",
                                        weft_attribute_float(node->attributes, "qk_norm_epsilon", 1e-6));
  weft_type_t heads = WEFT_TYPE(x->type.dtype, sizes->batch, sizes->tokens,
                                which == QUERY ? sizes->heads : sizes->key_heads, sizes->head);
  weft_ir_value_t *y = WEFT_BUILD_WITH(graph, rms_norm, WEFT_ATTRIBUTES(WEFT_FLOAT("epsilon", epsilon)),
                                       weft_build_reshape(graph, x, &heads), scale);
  return weft_build_reshape(graph, y, &x->type);
}

// A token that the cache has no room for is reported where it is written, so here it takes the table's last row.
static weft_ir_value_t *find_positions(weft_graph_t *graph, const weft_ir_node_t *node, const sizes_t *sizes,
                                       weft_ir_value_t *past_lengths) {
  weft_ir_value_t *given = weft_input(node, POSITIONS);
  if (given && sizes->tokens < sizes->total) return given;
  // A first prompt counts on from its first position.
  if (given)
    return weft_build_slice(
        graph, weft_build_reshape(graph, given, &WEFT_TYPE(WEFT_I64, weft_type_count(&given->type))), 0, 0, 1);
  weft_ir_value_t *starts = weft_build_reshape(graph, past_lengths, &WEFT_TYPE(WEFT_I64, sizes->batch, 1));
  weft_ir_value_t *positions = WEFT_BUILD(graph, add, starts, weft_positions(graph, 0, sizes->tokens));
  int64_t rows = node->inputs[COSINES]->type.dims[0];
  return rows < sizes->capacity ? positions
                                : weft_build_with_number(graph, &weft_op_min, positions, (double)(rows - 1));
}

static weft_ir_value_t *turn(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t *x, int64_t heads,
                             weft_ir_value_t *positions) {
  const weft_attribute_t *attributes =
      WEFT_ATTRIBUTES(WEFT_INT("num_heads", heads), WEFT_INT("interleaved", option(node, "rotary_interleaved")),
                      WEFT_INT("rotary_embedding_dim", 2 * node->inputs[COSINES]->type.dims[1]));
  return WEFT_BUILD_WITH(graph, rotary_embedding, attributes, x, node->inputs[COSINES], node->inputs[SINES], positions);
}

// The filled rows of the past, with zeros up to the capacity. A state keeps its other rows, which spares it a copy.
static weft_ir_value_t *make_room(weft_graph_t *graph, weft_ir_value_t *past, weft_ir_value_t *lengths,
                                  weft_type_t type) {
  weft_ir_value_t *zero = weft_build_scalar(graph, type.dtype, 0);
  if (!past) return weft_build_broadcast(graph, zero, &type);
  if (past->kind != WEFT_VALUE_STATE) {
    weft_ir_value_t *is_filled = weft_keys_before(graph, lengths, past->type.dims[2]);
    past = WEFT_BUILD(graph, where, weft_build_swap_axes(graph, is_filled, 2, 3), past, zero);
  }
  type.dims[2] -= past->type.dims[2];
  if (type.dims[2] <= 0) return past;
  return weft_build_concat(graph, (weft_ir_value_t *[]){past, weft_build_broadcast(graph, zero, &type)}, 2, 2);
}

static weft_status_t group_query_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  sizes_t sizes = {0};
  WEFT_TRY(find_sizes(node, &sizes));
  weft_ir_value_t *last_keys = weft_build_reshape(graph, weft_build_cast(graph, node->inputs[LAST_KEYS], WEFT_I64),
                                                  &WEFT_TYPE(WEFT_I64, sizes.batch));
  weft_ir_value_t *counts = weft_build_with_number(graph, &weft_op_add, last_keys, 1);
  // A prompt that is padded on the right has fewer keys than tokens.
  weft_ir_value_t *past_lengths = weft_build_with_number(
      graph, &weft_op_max, weft_build_with_number(graph, &weft_op_sub, counts, (double)sizes.tokens), 0);
  weft_ir_value_t *inputs[] = {[WEFT_ATTENTION_MASK] = weft_input(node, SCORE_BIAS),
                               [WEFT_MULTI_HEAD_KEY_COUNTS] = counts,
                               [WEFT_MULTI_HEAD_PAST_LENGTHS] = past_lengths,
                               [WEFT_MULTI_HEAD_SINKS] = weft_input(node, SINKS)};
  if (!weft_input(node, SINKS) && option(node, "smooth_softmax") == 1)
    inputs[WEFT_MULTI_HEAD_SINKS] = weft_build_scalar(graph, WEFT_F32, 0);
  weft_ir_value_t *positions = option(node, "do_rotary") ? find_positions(graph, node, &sizes, past_lengths) : NULL;
  inputs[VALUE] = take_part(graph, node, &sizes, VALUE);
  for (uint32_t i = QUERY; i <= KEY; i++) {
    inputs[i] = normalize(graph, node, &sizes, i, take_part(graph, node, &sizes, i));
    if (positions) inputs[i] = turn(graph, node, inputs[i], i == QUERY ? sizes.heads : sizes.key_heads, positions);
    inputs[WEFT_MULTI_HEAD_PAST + i] =
        make_room(graph, weft_input(node, PAST_KEY + i), past_lengths, cache_type(node, &sizes));
  }
  double scale = weft_attribute_float(node->attributes, "scale", 0);
  weft_ir_node_t model = {
      .op = &weft_op_multi_head_attention,
      .inputs = inputs,
      .input_count = WEFT_COUNT(inputs),
      .output_count = node->output_count,
      .attributes =
          WEFT_ATTRIBUTES(WEFT_INT("q_num_heads", sizes.heads), WEFT_INT("kv_num_heads", sizes.key_heads),
                          WEFT_INT("is_causal", weft_attribute_int(node->attributes, "causal", 1)),
                          WEFT_INT("window", WEFT_MAX(option(node, "local_window_size"), 0)), WEFT_INT("pad_mask", 1),
                          WEFT_FLOAT("softcap", weft_attribute_float(node->attributes, "softcap", 0)),
                          scale != 0 ? WEFT_FLOAT("scale", scale) : (weft_attribute_t){0}),
  };
  weft_build_node(graph, &model, out_values);
  return WEFT_OK;
}

const weft_op_def_t weft_op_group_query_attention = {
    .name = "group_query_attention",
    .traits = WEFT_OP_COMPOSITE | WEFT_OP_NO_GRADIENT,
    .required_inputs = 1,
    .optional_inputs = KEY_NORM,
    .extra_outputs = 2,
    .static_inputs = WEFT_BIT(TOTAL),
    .attributes =
        "num_heads:int kv_num_heads:int causal:int scale:float softcap:float local_window_size:int do_rotary:int "
        "rotary_interleaved:int smooth_softmax:int qk_norm_epsilon:float q_norm_epsilon:float k_norm_epsilon:float",
    .check = group_query_check,
    .infer = group_query_infer,
    .expand = group_query_expand,
};
