// Multi-head attention as ONNX defines it: grouped heads, masks, and a cache of past keys and values.
//
// Given the lengths of the past, the cache is a buffer: the new keys and values are written after that many of its
// rows, and the present has its shape. With the attribute "window", a causal query sees only that many keys.
#include <math.h>

#include "ops/attention/attention.h"
#include "ops/attention/heads.h"

enum { QUERY, KEY, VALUE, MASK, PAST_KEY = WEFT_MULTI_HEAD_PAST, PAST_VALUE, KEY_COUNTS, PAST_LENGTHS, SINKS };
enum { RESULT, PRESENT_KEY, PRESENT_VALUE, SCORES };

typedef struct shapes {
  weft_type_t heads[VALUE + 1];    // The first three inputs as [B, H, S, D].
  weft_type_t present[VALUE + 1];  // The key and the value after their past.
  weft_type_t scores;
} shapes_t;

static int64_t option(const weft_ir_node_t *node, const char *name) {
  return weft_attribute_int(node->attributes, name, 0);
}

static weft_status_t find_heads(const weft_ir_node_t *node, weft_type_t *out_heads) {
  int64_t count = option(node, "q_num_heads");
  WEFT_TRY(weft_heads_type(node, QUERY, count, &out_heads[QUERY]));
  count = weft_attribute_int(node->attributes, "kv_num_heads", count);
  for (uint32_t i = KEY; i <= VALUE; i++) WEFT_TRY(weft_heads_type(node, i, count, &out_heads[i]));
  const int64_t *query = out_heads[QUERY].dims;
  const int64_t *key = out_heads[KEY].dims;
  bool fits = weft_dims_agree(query[0], key[0]) && weft_dims_agree(query[3], key[3]) &&
              (weft_dims_agree(query[1], key[1]) || (key[1] && query[1] % key[1] == 0));
  for (int32_t i = 0; i < 3; i++) fits = fits && weft_dims_agree(key[i], out_heads[VALUE].dims[i]);
  WEFT_EXPECT(fits, "needs query[B,G*H,S,D], key[B,H,T,D] and value[B,H,T,E], but the heads are %s, %s and %s",
              WEFT_SHOW(node->graph, &out_heads[QUERY]), WEFT_SHOW(node->graph, &out_heads[KEY]),
              WEFT_SHOW(node->graph, &out_heads[VALUE]));
  return WEFT_OK;
}

static weft_status_t add_past(const weft_ir_node_t *node, uint32_t input, weft_type_t *present) {
  const weft_type_t *past = &node->inputs[input]->type;
  bool is_buffer = weft_input(node, PAST_LENGTHS);
  bool fits = past->rank == 4 && (past->dtype == present->dtype || (is_buffer && weft_dtype_is_float(past->dtype))) &&
              weft_dims_agree(past->dims[2], node->inputs[PAST_KEY]->type.dims[2]);
  for (int32_t i = 0; fits && i < 4; i++) fits = i == 2 || weft_dims_agree(past->dims[i], present->dims[i]);
  WEFT_EXPECT(fits, "the past %s does not go before %s", WEFT_SHOW_INPUT(node, input), WEFT_SHOW(node->graph, present));
  int64_t *length = &present->dims[2];
  *length = *length < 0 || past->dims[2] < 0 ? WEFT_DIM_UNKNOWN : *length + past->dims[2];
  if (is_buffer) *present = *past;
  return WEFT_OK;
}

static weft_status_t find_shapes(const weft_ir_node_t *node, shapes_t *out_shapes) {
  WEFT_TRY(find_heads(node, out_shapes->heads));
  WEFT_EXPECT(!weft_input(node, PAST_KEY) == !weft_input(node, PAST_VALUE),
              "needs both past keys and past values, or neither");
  WEFT_EXPECT(weft_input(node, PAST_KEY) || !weft_input(node, PAST_LENGTHS), "has the lengths of a past, but no past");
  for (uint32_t i = KEY; i <= VALUE; i++) {
    out_shapes->present[i] = out_shapes->heads[i];
    if (weft_input(node, PAST_KEY)) WEFT_TRY(add_past(node, i - KEY + PAST_KEY, &out_shapes->present[i]));
  }
  out_shapes->scores = out_shapes->heads[QUERY];
  out_shapes->scores.dims[3] = out_shapes->present[KEY].dims[2];
  return WEFT_OK;
}

// How many keys at the end the mask hides by not reaching them.
static int64_t keys_past_mask(const weft_ir_node_t *node, const weft_type_t *scores) {
  const weft_type_t *mask = &node->inputs[MASK]->type;
  if (!option(node, "pad_mask") || !mask->rank) return 0;
  return WEFT_MAX(scores->dims[3] - weft_dim_from_end(mask, 1), 0);
}

static weft_status_t check_masks(const weft_ir_node_t *node, const weft_type_t *scores) {
  if (weft_input(node, MASK)) {
    weft_type_t mask = node->inputs[MASK]->type;
    if (keys_past_mask(node, scores)) mask.dims[mask.rank - 1] = 1;
    WEFT_EXPECT(weft_shape_fits(&mask, scores), "the mask %s does not broadcast to the scores %s",
                WEFT_SHOW_INPUT(node, MASK), WEFT_SHOW(node->graph, scores));
  }
  const weft_ir_value_t *counts = weft_input(node, KEY_COUNTS);
  WEFT_EXPECT(!counts || (weft_dtype_class(counts->type.dtype) == WEFT_CLASS_SIGNED && counts->type.rank == 1 &&
                          weft_dims_agree(counts->type.dims[0], scores->dims[0])),
              "%s is not a count of keys for each sequence", WEFT_SHOW_INPUT(node, KEY_COUNTS));
  const weft_ir_value_t *lengths = weft_input(node, PAST_LENGTHS);
  WEFT_EXPECT(!lengths || (weft_dtype_class(lengths->type.dtype) == WEFT_CLASS_SIGNED &&
                           weft_shape_fits(&lengths->type, &WEFT_TYPE(WEFT_I64, scores->dims[0]))),
              "%s is not a length of the past for each sequence", WEFT_SHOW_INPUT(node, PAST_LENGTHS));
  const weft_ir_value_t *sinks = weft_input(node, SINKS);
  WEFT_EXPECT(!sinks || weft_shape_fits(&sinks->type, &WEFT_TYPE(WEFT_F32, scores->dims[1])),
              "%s is not a sink for each head", WEFT_SHOW_INPUT(node, SINKS));
  WEFT_EXPECT(!option(node, "window") || (option(node, "window") > 0 && option(node, "is_causal")),
              "a window must be positive and causal");
  return WEFT_OK;
}

static weft_status_t multi_head_infer(const weft_ir_node_t *node) {
  shapes_t shapes = {0};
  WEFT_TRY(find_shapes(node, &shapes));
  WEFT_TRY(check_masks(node, &shapes.scores));
  int64_t stage = option(node, "qk_matmul_output_mode");
  WEFT_EXPECT(stage >= 0 && stage < WEFT_SCORE_STAGES, "qk_matmul_output_mode must be 0, 1, 2 or 3");
  weft_type_t result = node->inputs[QUERY]->type;
  int64_t width = shapes.heads[VALUE].dims[3];
  if (result.rank == 3 && width >= 0) {
    WEFT_EXPECT(!__builtin_mul_overflow(width, shapes.scores.dims[1], &width), "the result is too large");
  }
  result.dims[result.rank - 1] = width;
  const weft_type_t types[] = {result, shapes.present[KEY], shapes.present[VALUE], shapes.scores};
  for (uint32_t i = 0; i < node->output_count; i++) node->outputs[i]->type = types[i];
  return WEFT_OK;
}

// An additive mask that also hides what is not `visible`. `mask` may be NULL.
static weft_ir_value_t *hide(weft_graph_t *graph, weft_ir_value_t *mask, weft_ir_value_t *visible, weft_dtype_t dtype) {
  return WEFT_BUILD(graph, where, visible, mask ? mask : weft_build_scalar(graph, dtype, 0),
                    weft_build_scalar(graph, dtype, -INFINITY));
}

static weft_ir_value_t *given_mask(weft_graph_t *graph, const weft_ir_node_t *node, const weft_type_t *scores) {
  weft_ir_value_t *mask = weft_input(node, MASK);
  if (!mask) return NULL;
  weft_type_t rest = mask->type;
  mask = mask->type.dtype == WEFT_BOOL ? hide(graph, NULL, mask, scores->dtype)
                                       : weft_build_cast(graph, mask, scores->dtype);
  if (!keys_past_mask(node, scores)) return mask;
  rest.dims[rest.rank - 1] = keys_past_mask(node, scores);
  weft_ir_value_t *parts[] = {mask,
                              weft_build_broadcast(graph, weft_build_scalar(graph, scores->dtype, -INFINITY), &rest)};
  return weft_build_concat(graph, parts, 2, -1);
}

static weft_ir_value_t *column_from(weft_graph_t *graph, int64_t start, int64_t count) {
  return weft_build_reshape(graph, weft_positions(graph, start, count), &WEFT_TYPE(WEFT_I64, count, 1));
}

// Each query's place among the keys, as a column. Queries follow the past or, where only the keys are counted, are the
// last of those that count.
static weft_ir_value_t *query_positions(weft_graph_t *graph, const weft_ir_node_t *node, int64_t queries) {
  weft_ir_value_t *lengths = weft_input(node, PAST_LENGTHS);
  weft_ir_value_t *base = lengths ? lengths : weft_input(node, KEY_COUNTS);
  if (base)
    return WEFT_BUILD(graph, add, column_from(graph, lengths ? 0 : -queries, queries), weft_by_sequence(graph, base));
  return column_from(graph, weft_input(node, PAST_KEY) ? node->inputs[PAST_KEY]->type.dims[2] : 0, queries);
}

static bool counts_keys(const weft_ir_node_t *node) {
  return weft_input(node, KEY_COUNTS) || weft_input(node, PAST_LENGTHS);
}

// The layer is causal as the attention op is, with the first query at the first key.
static bool is_plainly_causal(const weft_ir_node_t *node) {
  return option(node, "is_causal") && !weft_input(node, PAST_KEY) && !counts_keys(node);
}

// Where each query's keys end, if only a launch can tell. Else NULL.
static weft_ir_value_t *find_ends(weft_graph_t *graph, const weft_ir_node_t *node, const shapes_t *shapes) {
  if (!counts_keys(node)) return NULL;
  weft_ir_value_t *counts = weft_input(node, KEY_COUNTS);
  weft_ir_value_t *ends = weft_by_sequence(graph, counts ? counts : node->inputs[PAST_LENGTHS]);
  if (!counts) ends = weft_build_with_number(graph, &weft_op_add, ends, (double)shapes->heads[KEY].dims[2]);
  if (option(node, "is_causal")) {
    weft_ir_value_t *rows = query_positions(graph, node, shapes->scores.dims[2]);
    ends = WEFT_BUILD(graph, min, ends, weft_build_with_number(graph, &weft_op_add, rows, 1));
  }
  ends = weft_build_with_number(graph, &weft_op_max, weft_build_with_number(graph, &weft_op_min, ends, INT32_MAX), 0);
  return weft_build_cast(graph, ends, WEFT_I32);
}

// Everything else that hides a key, as one additive mask; NULL if nothing does.
static weft_ir_value_t *whole_mask(weft_graph_t *graph, const weft_ir_node_t *node, const weft_type_t *scores) {
  int64_t keys = scores->dims[3];
  int64_t window = option(node, "window");
  weft_ir_value_t *mask = given_mask(graph, node, scores);
  // A decoder's single step sees every key.
  bool hides_later = option(node, "is_causal") && weft_input(node, PAST_KEY) && !counts_keys(node) &&
                     keys > node->inputs[PAST_KEY]->type.dims[2] + 1;
  bool hides_earlier = window && window < keys;
  if (!hides_later && !hides_earlier) return mask;
  weft_ir_value_t *rows = query_positions(graph, node, scores->dims[2]);
  weft_ir_value_t *columns = weft_positions(graph, 0, keys);
  if (hides_later) mask = hide(graph, mask, WEFT_BUILD(graph, less_equal, columns, rows), scores->dtype);
  if (!hides_earlier) return mask;
  weft_ir_value_t *before = weft_build_with_number(graph, &weft_op_sub, rows, (double)window);
  return hide(graph, mask, WEFT_BUILD(graph, greater, columns, before), scores->dtype);
}

// The keys or the values, after their past.
static weft_ir_value_t *remember(weft_graph_t *graph, const weft_ir_node_t *node, uint32_t input,
                                 const weft_type_t *heads) {
  weft_ir_value_t *past = weft_input(node, input - KEY + PAST_KEY);
  weft_ir_value_t *fresh = weft_heads_split(graph, node->inputs[input], heads);
  if (!past) return fresh;
  if (!weft_input(node, PAST_LENGTHS)) return weft_build_concat(graph, (weft_ir_value_t *[]){past, fresh}, 2, 2);
  weft_ir_value_t *rows = weft_build_broadcast(graph, query_positions(graph, node, heads->dims[2]), heads);
  return WEFT_BUILD_WITH(graph, scatter_elements,
                         WEFT_ATTRIBUTES(WEFT_INT("axis", 2), WEFT_STRING("fault", WEFT_CACHE_IS_FULL)), past, rows,
                         weft_build_cast(graph, fresh, past->type.dtype));
}

static weft_ir_value_t *attend(weft_graph_t *graph, const weft_ir_node_t *node, const weft_type_t *scores,
                               weft_ir_value_t **inputs, weft_ir_value_t **out_values) {
  bool may_hide_all = weft_input(node, MASK) || counts_keys(node);
  bool is_double = option(node, "softmax_dtype") == WEFT_F64;
  weft_attention_formula_t formula = {
      .dtype = is_double ? WEFT_F64 : weft_dtype_widened(scores->dtype),
      .scale = weft_attribute_float(node->attributes, "scale", 1 / sqrt((double)inputs[QUERY]->type.dims[3])),
      .softcap = weft_attribute_float(node->attributes, "softcap", 0),
      .is_causal = is_plainly_causal(node),
      .is_guarded = may_hide_all && weft_attribute_int(node->attributes, "guard", 1),
      .sinks = weft_input(node, SINKS),
  };
  if (node->output_count <= SCORES && !is_double && !formula.sinks && formula.softcap <= 0 && formula.scale > 0) {
    const weft_attribute_t *attributes =
        WEFT_ATTRIBUTES(WEFT_FLOAT("scale", formula.scale), WEFT_INT("causal", formula.is_causal),
                        WEFT_INT("guard", formula.is_guarded));
    return weft_build(graph, &weft_op_attention, attributes, inputs, WEFT_ATTENTION_INPUTS);
  }
  weft_ir_value_t *stages[WEFT_SCORE_STAGES];
  weft_ir_value_t *result = weft_attention_spell(graph, &formula, inputs, stages);
  if (node->output_count > SCORES)
    out_values[SCORES] = weft_build_cast(graph, stages[option(node, "qk_matmul_output_mode")], scores->dtype);
  return weft_build_cast(graph, result, scores->dtype);
}

static weft_status_t multi_head_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  shapes_t shapes = {0};
  WEFT_TRY(find_shapes(node, &shapes));
  weft_ir_value_t *inputs[WEFT_ATTENTION_INPUTS] = {weft_heads_split(graph, node->inputs[QUERY], &shapes.heads[QUERY])};
  for (uint32_t i = KEY; i <= VALUE; i++) {
    weft_ir_value_t *present = remember(graph, node, i, &shapes.heads[i]);
    if (i - KEY + PRESENT_KEY < node->output_count) out_values[i - KEY + PRESENT_KEY] = present;
    inputs[i] = weft_build_cast(graph, present, shapes.scores.dtype);
  }
  inputs[MASK] = whole_mask(graph, node, &shapes.scores);
  inputs[WEFT_ATTENTION_ENDS] = find_ends(graph, node, &shapes);
  weft_ir_value_t *result = attend(graph, node, &shapes.scores, inputs, out_values);
  out_values[RESULT] = weft_heads_merge(graph, result, weft_output_type(node));
  return WEFT_OK;
}

const weft_op_def_t weft_op_multi_head_attention = {
    .name = "multi_head_attention",
    .traits = WEFT_OP_COMPOSITE,
    .required_inputs = 3,
    .optional_inputs = 6,
    .extra_outputs = 3,
    .attributes =
        "q_num_heads:int kv_num_heads:int is_causal:int scale:float softcap:float qk_matmul_output_mode:int "
        "softmax_dtype:int pad_mask:int guard:int window:int",
    .infer = multi_head_infer,
    .expand = multi_head_expand,
};
