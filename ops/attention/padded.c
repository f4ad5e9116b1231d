// Attention as ONNX Runtime's MultiHeadAttention has it: the projections' bias, a padding mask and a cache.
//
// The query is [B, S, H * D], or [B, S, H, 3, D] with the keys and values in it. The key is [B, T, H * D], or
// [B, T, H, 2, D] with the values in it, or [B, H, T, D] like the value if both have their bias already.
#include "ops/attention/heads.h"
#include "ops/attention/padding.h"

enum { QUERY, KEY, VALUE, BIAS, MASK, SCORE_BIAS, PAST_KEY = WEFT_PADDED_PAST, PAST_VALUE, PAST_LENGTHS };

// Where the query, the key or the value is given, and its shape as [B, H, S, D].
typedef struct part {
  uint32_t input;
  weft_type_t heads;
} part_t;

static weft_status_t find_parts(const weft_ir_node_t *node, part_t *out_parts) {
  int64_t heads = weft_attribute_int(node->attributes, "num_heads", 0);
  uint32_t last = !weft_input(node, KEY) ? QUERY : !weft_input(node, VALUE) ? KEY : VALUE;
  WEFT_EXPECT(node->inputs[QUERY]->type.rank != 4, "the query is %s, not [B,S,H*D]", WEFT_SHOW_INPUT(node, QUERY));
  for (uint32_t i = QUERY; i <= VALUE; i++) {
    part_t *part = &out_parts[i];
    part->input = WEFT_MIN(i, last);
    const weft_type_t *type = &node->inputs[part->input]->type;
    if (i < last || last == VALUE) {
      WEFT_TRY(weft_heads_type(node, i, heads, &part->heads));
      continue;
    }
    WEFT_EXPECT(type->rank == 5 && weft_dims_agree(type->dims[2], heads) && weft_dims_agree(type->dims[3], 3 - last),
                "with no %s, input %u must be [B,S,H,%u,D], not %s", last ? "value" : "key", last, 3 - last,
                WEFT_SHOW_INPUT(node, last));
    part->heads = WEFT_TYPE(type->dtype, type->dims[0], heads, type->dims[1], type->dims[4]);
  }
  return WEFT_OK;
}

// A part after its past.
static weft_type_t present_type(const weft_ir_node_t *node, const part_t *parts, uint32_t which) {
  const weft_ir_value_t *past = weft_input(node, which - KEY + PAST_KEY);
  weft_type_t type = parts[which].heads;
  if (!past || past->type.rank != 4) return type;
  if (weft_input(node, PAST_LENGTHS)) return past->type;
  type.dims[2] = type.dims[2] < 0 || past->type.dims[2] < 0 ? WEFT_DIM_UNKNOWN : type.dims[2] + past->type.dims[2];
  return type;
}

static int64_t width_of(const part_t *part) {
  int64_t width;
  const int64_t *dims = part->heads.dims;
  return dims[1] < 0 || dims[3] < 0 || __builtin_mul_overflow(dims[1], dims[3], &width) ? WEFT_DIM_UNKNOWN : width;
}

static weft_status_t padded_infer(const weft_ir_node_t *node) {
  part_t parts[VALUE + 1] = {0};
  WEFT_TRY(find_parts(node, parts));
  const weft_type_t *query = &parts[QUERY].heads;
  WEFT_TRY(weft_padding_check(node, MASK, query->dims[0], present_type(node, parts, KEY).dims[2]));
  // ONNX Runtime's back ends disagree on which keys such queries see.
  WEFT_REQUIRE(!weft_attribute_int(node->attributes, "unidirectional", 0) || query->dims[2] <= 1 ||
                   parts[KEY].heads.dims[2] <= query->dims[2],
               WEFT_ERROR_UNSUPPORTED, "unidirectional is not supported with more new keys than queries");
  *weft_output_type(node) = WEFT_TYPE(query->dtype, query->dims[0], query->dims[2], width_of(&parts[VALUE]));
  for (uint32_t i = KEY; i < node->output_count; i++) node->outputs[i]->type = present_type(node, parts, i);
  return WEFT_OK;
}

// `start` is where the part's bias begins.
static weft_ir_value_t *take_part(weft_graph_t *graph, const weft_ir_node_t *node, const part_t *part, uint32_t which,
                                  int64_t start) {
  weft_ir_value_t *x = node->inputs[part->input];
  if (x->type.rank == 5) {
    x = weft_build_slice(graph, x, 3, which - part->input, which - part->input + 1);
    x = weft_build_reshape(graph, x, &WEFT_TYPE(x->type.dtype, x->type.dims[0], x->type.dims[1], width_of(part)));
  }
  if (!weft_input(node, BIAS) || x->type.rank == 4) return x;
  return WEFT_BUILD(graph, add, x, weft_build_slice(graph, node->inputs[BIAS], 0, start, start + width_of(part)));
}

static weft_status_t padded_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  part_t parts[VALUE + 1] = {0};
  WEFT_TRY(find_parts(node, parts));
  weft_ir_value_t *inputs[WEFT_MULTI_HEAD_PAST_LENGTHS + 1] = {
      [WEFT_MULTI_HEAD_PAST] = weft_input(node, PAST_KEY),
      [WEFT_MULTI_HEAD_PAST + 1] = weft_input(node, PAST_VALUE),
      [WEFT_MULTI_HEAD_PAST_LENGTHS] = weft_input(node, PAST_LENGTHS)};
  int64_t start = 0;
  for (uint32_t i = QUERY; i <= VALUE; start += width_of(&parts[i++]))
    inputs[i] = take_part(graph, node, &parts[i], i, start);
  WEFT_EXPECT(!weft_input(node, BIAS) || weft_shapes_equal(&node->inputs[BIAS]->type, &WEFT_TYPE(WEFT_F32, start)),
              "%s is not a bias for the query, the key and the value", WEFT_SHOW_INPUT(node, BIAS));
  inputs[WEFT_ATTENTION_MASK] = weft_padding_mask(graph, node, weft_input(node, MASK), weft_input(node, SCORE_BIAS),
                                                  present_type(node, parts, KEY).dims[2]);
  double scale = weft_attribute_float(node->attributes, "scale", 0);
  weft_ir_node_t model = {
      .op = &weft_op_multi_head_attention,
      .inputs = inputs,
      .input_count = WEFT_COUNT(inputs),
      .output_count = node->output_count,
      .attributes =
          WEFT_ATTRIBUTES(WEFT_INT("q_num_heads", parts[QUERY].heads.dims[1]),
                          WEFT_INT("is_causal", weft_attribute_int(node->attributes, "unidirectional", 0) &&
                                                    parts[QUERY].heads.dims[2] > 1),
                          WEFT_INT("guard", 0), scale != 0 ? WEFT_FLOAT("scale", scale) : (weft_attribute_t){0}),
  };
  weft_build_node(graph, &model, out_values);
  return WEFT_OK;
}

const weft_op_def_t weft_op_padded_attention = {
    .name = "padded_attention",
    .traits = WEFT_OP_COMPOSITE,
    .required_inputs = 1,
    .optional_inputs = PAST_LENGTHS,
    .extra_outputs = 2,
    .attributes = "num_heads:int unidirectional:int scale:float mask_filter_value:float",
    .infer = padded_infer,
    .expand = padded_expand,
};
