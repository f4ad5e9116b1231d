// Attention over queries, keys and values that lie side by side in one projection, with the masks and the cache of ONNX
// Runtime's Attention.
#include "ops/attention/heads.h"
#include "ops/attention/padding.h"

enum { PROJECTION, MASK, PAST, BIAS };
enum { QUERY, KEY, VALUE, PARTS };

static weft_status_t find_widths(const weft_ir_node_t *node, int64_t *out_widths) {
  const weft_type_t *type = &node->inputs[PROJECTION]->type;
  const weft_attribute_t *given = weft_attributes_find(node->attributes, "qkv_hidden_sizes");
  bool fits = type->rank == 3 && (!given || given->count == PARTS);
  int64_t total = 0;
  for (int i = QUERY; fits && i < PARTS; i++) {
    out_widths[i] = given ? given->as.integers[i] : type->dims[2] / PARTS;
    fits = type->dims[2] < 0 || (out_widths[i] >= 0 && out_widths[i] <= type->dims[2]);
    if (type->dims[2] < 0) out_widths[i] = WEFT_DIM_UNKNOWN;
    if (fits) total += out_widths[i];
  }
  WEFT_EXPECT(fits && weft_dims_agree(total, type->dims[2]), "%s does not divide into queries, keys and values",
              WEFT_SHOW_INPUT(node, PROJECTION));
  return WEFT_OK;
}

static int64_t key_count(const weft_ir_node_t *node) {
  int64_t before = weft_input(node, PAST) ? node->inputs[PAST]->type.dims[3] : 0;
  int64_t tokens = node->inputs[PROJECTION]->type.dims[1];
  return before < 0 || tokens < 0 ? WEFT_DIM_UNKNOWN : before + tokens;
}

static weft_status_t packed_infer(const weft_ir_node_t *node) {
  int64_t widths[PARTS] = {0};
  WEFT_TRY(find_widths(node, widths));
  const weft_ir_value_t *past = weft_input(node, PAST);
  WEFT_EXPECT(!past || (past->type.rank == 5 && weft_dims_agree(past->type.dims[0], 2)),
              "the past is %s, not [2,B,H,P,D]", WEFT_SHOW_INPUT(node, PAST));
  const weft_type_t *type = &node->inputs[PROJECTION]->type;
  WEFT_TRY(weft_padding_check(node, MASK, type->dims[0], key_count(node)));
  *weft_output_type(node) = WEFT_TYPE(type->dtype, type->dims[0], type->dims[1], widths[VALUE]);
  if (node->output_count == 1) return WEFT_OK;
  int64_t heads = weft_attribute_int(node->attributes, "num_heads", 0);
  WEFT_EXPECT(heads > 0 && widths[KEY] == widths[VALUE], "a cache needs heads of keys and values of one size");
  node->outputs[1]->type = WEFT_TYPE(type->dtype, 2, type->dims[0], heads, key_count(node),
                                     widths[KEY] < 0 ? WEFT_DIM_UNKNOWN : widths[KEY] / heads);
  return WEFT_OK;
}

static weft_status_t packed_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  int64_t widths[PARTS] = {0};
  WEFT_TRY(find_widths(node, widths));
  weft_ir_value_t *inputs[PARTS + 3] = {0};  // Then the mask, the past keys and the past values.
  for (int64_t i = QUERY, start = 0; i < PARTS; start += widths[i++])
    inputs[i] = weft_build_slice(graph, node->inputs[PROJECTION], 2, start, start + widths[i]);
  inputs[PARTS] = weft_padding_mask(graph, node, weft_input(node, MASK), weft_input(node, BIAS), key_count(node));
  weft_ir_value_t *first_axis = weft_build_integers(graph, &(int64_t){0}, 1);
  for (int i = 0; weft_input(node, PAST) && i < 2; i++) {
    inputs[PARTS + 1 + i] =
        WEFT_BUILD(graph, squeeze, weft_build_slice(graph, node->inputs[PAST], 0, i, i + 1), first_axis);
  }
  double scale = weft_attribute_float(node->attributes, "scale", 0);
  weft_ir_node_t model = {
      .op = &weft_op_multi_head_attention,
      .inputs = inputs,
      .input_count = WEFT_COUNT(inputs),
      .output_count = PARTS,
      .attributes =
          WEFT_ATTRIBUTES(WEFT_INT("q_num_heads", weft_attribute_int(node->attributes, "num_heads", 0)),
                          WEFT_INT("is_causal", weft_attribute_int(node->attributes, "unidirectional", 0)),
                          WEFT_INT("guard", 0), scale != 0 ? WEFT_FLOAT("scale", scale) : (weft_attribute_t){0}),
  };
  weft_ir_value_t *outputs[PARTS];
  weft_build_node(graph, &model, outputs);
  out_values[0] = outputs[0];
  if (node->output_count == 1) return WEFT_OK;
  for (int i = KEY; i <= VALUE; i++) outputs[i] = WEFT_BUILD(graph, unsqueeze, outputs[i], first_axis);
  out_values[1] = weft_build_concat(graph, &outputs[KEY], 2, 0);
  return WEFT_OK;
}

const weft_op_def_t weft_op_packed_attention = {
    .name = "packed_attention",
    .traits = WEFT_OP_COMPOSITE,
    .required_inputs = 1,
    .optional_inputs = 3,
    .extra_outputs = 1,
    .attributes = "num_heads:int unidirectional:int scale:float mask_filter_value:float qkv_hidden_sizes:ints",
    .infer = packed_infer,
    .expand = packed_expand,
};
