// Attention, which its expansion defines.
#include "ops/attention/attention.h"

#include <math.h>

#include "ops/attention/heads.h"

weft_type_t weft_attention_scores(const weft_ir_node_t *node) {
  weft_type_t type = node->inputs[WEFT_ATTENTION_QUERY]->type;
  type.dims[3] = node->inputs[WEFT_ATTENTION_KEY]->type.dims[2];
  return type;
}

weft_layout_t weft_attention_mask_layout(const weft_ir_node_t *node, uint32_t input) {
  weft_type_t scores = weft_attention_scores(node);
  return weft_input(node, input) ? weft_layout_broadcast(weft_operand_layout(node, input), &scores)
                                 : (weft_layout_t){0};
}

static weft_status_t attention_infer(const weft_ir_node_t *node) {
  const weft_type_t *query = &node->inputs[WEFT_ATTENTION_QUERY]->type;
  const weft_type_t *key = &node->inputs[WEFT_ATTENTION_KEY]->type;
  const weft_type_t *value = &node->inputs[WEFT_ATTENTION_VALUE]->type;
  WEFT_TRY(weft_expect_float(node, 0));
  weft_ir_node_t floats = *node;
  floats.input_count = WEFT_MIN(node->input_count, WEFT_ATTENTION_ENDS);
  WEFT_TRY(weft_expect_same_dtype(&floats, 0));
  bool fits = query->rank == 4 && key->rank == 4 && value->rank == 4;
  for (int32_t i = 0; fits && i < 4; i++) {
    bool is_grouped = i == 1 && key->dims[i] > 0 && query->dims[i] % key->dims[i] == 0;
    fits = (i == 2 || is_grouped || weft_dims_agree(query->dims[i], key->dims[i])) &&
           (i == 3 || weft_dims_agree(key->dims[i], value->dims[i]));
  }
  WEFT_EXPECT(fits, "needs query[B,G*H,S,D], key[B,H,T,D] and value[B,H,T,E], not %s, %s and %s",
              WEFT_SHOW_INPUT(node, 0), WEFT_SHOW_INPUT(node, 1), WEFT_SHOW_INPUT(node, 2));
  weft_type_t type = weft_attention_scores(node);
  const weft_ir_value_t *mask = weft_input(node, WEFT_ATTENTION_MASK);
  WEFT_EXPECT(!mask || weft_shape_fits(&mask->type, &type), "the mask %s does not broadcast to the scores %s",
              WEFT_SHOW_INPUT(node, WEFT_ATTENTION_MASK), WEFT_SHOW(node->graph, &type));
  const weft_ir_value_t *ends = weft_input(node, WEFT_ATTENTION_ENDS);
  WEFT_EXPECT(!ends || (ends->type.dtype == WEFT_I32 &&
                        weft_shape_fits(&ends->type, &WEFT_TYPE(WEFT_I32, type.dims[0], 1, type.dims[2], 1))),
              "the ends are %s, not i32[B,1,S,1]", WEFT_SHOW_INPUT(node, WEFT_ATTENTION_ENDS));
  type.dims[3] = value->dims[3];
  *weft_output_type(node) = type;
  return WEFT_OK;
}

double weft_attention_scale(const weft_ir_node_t *node) {
  return weft_attribute_float(node->attributes, "scale", 1 / sqrt((double)node->inputs[0]->type.dims[3]));
}

// Each head of keys or values serves a run of query heads.
static weft_ir_value_t *repeat_heads(weft_graph_t *graph, weft_ir_value_t *x, int64_t heads) {
  const weft_type_t *type = &x->type;
  if (type->rank != 4 || type->dims[1] == heads) return x;
  weft_type_t runs = WEFT_TYPE(type->dtype, type->dims[0], type->dims[1], 1, type->dims[2], type->dims[3]);
  weft_ir_value_t *once = weft_build_reshape(graph, x, &runs);
  runs.dims[2] = heads / type->dims[1];
  return weft_build_reshape(graph, weft_build_broadcast(graph, once, &runs),
                            &WEFT_TYPE(type->dtype, type->dims[0], heads, type->dims[2], type->dims[3]));
}

static weft_ir_value_t *hide_later_keys(weft_graph_t *graph, weft_ir_value_t *scores) {
  int64_t queries = scores->type.dims[2];
  weft_ir_value_t *rows =
      weft_build_reshape(graph, weft_positions(graph, 0, queries), &WEFT_TYPE(WEFT_I64, queries, 1));
  weft_ir_value_t *is_seen = WEFT_BUILD(graph, less_equal, weft_positions(graph, 0, scores->type.dims[3]), rows);
  return WEFT_BUILD(graph, where, is_seen, scores, weft_build_scalar(graph, scores->type.dtype, -INFINITY));
}

static weft_ir_value_t *hide_keys_from(weft_graph_t *graph, weft_ir_value_t *scores, weft_ir_value_t *ends) {
  weft_ir_value_t *keys = weft_build_cast(graph, weft_positions(graph, 0, scores->type.dims[3]), WEFT_I32);
  return WEFT_BUILD(graph, where, WEFT_BUILD(graph, less, keys, ends), scores,
                    weft_build_scalar(graph, scores->type.dtype, -INFINITY));
}

static weft_ir_value_t *weigh(weft_graph_t *graph, weft_ir_value_t *scores, weft_ir_value_t *sinks) {
  if (!sinks) return WEFT_BUILD(graph, softmax, scores);
  weft_type_t column = scores->type;
  column.dims[3] = 1;
  sinks = weft_build_reshape(graph, weft_build_cast(graph, sinks, column.dtype),
                             &WEFT_TYPE(column.dtype, weft_type_count(&sinks->type), 1, 1));
  weft_ir_value_t *parts[] = {scores, weft_build_broadcast(graph, sinks, &column)};
  weft_ir_value_t *weights = WEFT_BUILD(graph, softmax, weft_build_concat(graph, parts, 2, 3));
  return weft_build_slice(graph, weights, 3, 0, scores->type.dims[3]);
}

weft_ir_value_t *weft_attention_spell(weft_graph_t *graph, const weft_attention_formula_t *formula,
                                      weft_ir_value_t *const *inputs, weft_ir_value_t **out_stages) {
  weft_dtype_t factors = formula->multiplies_halves ? inputs[WEFT_ATTENTION_QUERY]->type.dtype : formula->dtype;
  weft_ir_value_t *operands[WEFT_ATTENTION_MASK + 1];
  for (uint32_t i = 0; i <= WEFT_ATTENTION_MASK; i++)
    operands[i] = weft_build_cast(graph, inputs[i], i == WEFT_ATTENTION_MASK ? formula->dtype : factors);
  for (uint32_t i = WEFT_ATTENTION_KEY; i <= WEFT_ATTENTION_VALUE; i++)
    operands[i] = repeat_heads(graph, operands[i], inputs[WEFT_ATTENTION_QUERY]->type.dims[1]);
  weft_ir_value_t *keys = weft_build_swap_axes(graph, operands[WEFT_ATTENTION_KEY], -1, -2);
  const weft_attribute_t *wide_sums = WEFT_ATTRIBUTES(WEFT_INT("to", formula->dtype));
  weft_ir_value_t *x = WEFT_BUILD_WITH(graph, product, formula->multiplies_halves ? wide_sums : NULL,
                                       operands[WEFT_ATTENTION_QUERY], keys);
  out_stages[WEFT_SCORES_SCALED] = x = weft_build_with_number(graph, &weft_op_mul, x, formula->scale);
  if (formula->softcap > 0) {
    x = WEFT_BUILD(graph, tanh, weft_build_with_number(graph, &weft_op_div, x, formula->softcap));
    x = weft_build_with_number(graph, &weft_op_mul, x, formula->softcap);
  }
  out_stages[WEFT_SCORES_CAPPED] = x;
  if (operands[WEFT_ATTENTION_MASK]) x = WEFT_BUILD(graph, add, x, operands[WEFT_ATTENTION_MASK]);
  if (formula->is_causal) x = hide_later_keys(graph, x);
  if (inputs[WEFT_ATTENTION_ENDS]) x = hide_keys_from(graph, x, inputs[WEFT_ATTENTION_ENDS]);
  out_stages[WEFT_SCORES_MASKED] = x;
  x = weigh(graph, x, formula->sinks);
  if (formula->is_guarded)
    x = WEFT_BUILD(graph, where, WEFT_BUILD(graph, is_nan, x), weft_build_scalar(graph, formula->dtype, 0), x);
  out_stages[WEFT_SCORES_WEIGHTS] = x;
  return WEFT_BUILD(graph, product, weft_build_cast(graph, x, factors), operands[WEFT_ATTENTION_VALUE]);
}

static weft_ir_value_t *spell_node(weft_graph_t *graph, const weft_ir_node_t *node, bool multiplies_halves) {
  weft_attention_formula_t formula = {.dtype = weft_dtype_widened(weft_output_type(node)->dtype),
                                      .multiplies_halves = multiplies_halves,
                                      .scale = weft_attention_scale(node),
                                      .is_causal = weft_attention_is_causal(node),
                                      .is_guarded = weft_attention_is_guarded(node)};
  weft_ir_value_t *inputs[WEFT_ATTENTION_INPUTS];
  for (uint32_t i = 0; i < WEFT_ATTENTION_INPUTS; i++) inputs[i] = weft_input(node, i);
  weft_ir_value_t *stages[WEFT_SCORE_STAGES];
  weft_ir_value_t *y = weft_attention_spell(graph, &formula, inputs, stages);
  return weft_build_cast(graph, y, weft_output_type(node)->dtype);
}

static weft_status_t attention_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  *out_values = spell_node(graph, node, false);
  return WEFT_OK;
}

// It rounds where the fused kernels do.
static weft_ir_value_t *attention_decompose(weft_graph_t *graph, const weft_ir_node_t *node) {
  return spell_node(graph, node, weft_dtype_is_half(weft_output_type(node)->dtype));
}

static double attention_work(const weft_ir_node_t *node) {
  return 4 * (double)weft_type_count(weft_output_type(node)) * (double)node->inputs[WEFT_ATTENTION_KEY]->type.dims[2];
}

weft_order_t weft_attention_order(const weft_ir_node_t *node, uint32_t operand) {
  return weft_attention_is_mask(node, operand) ? WEFT_ROW_MAJOR : (weft_order_t){{0, 2, 1, 3}};
}

const weft_op_def_t weft_op_attention = {
    .name = "attention",
    .traits = WEFT_OP_TENSOR_CORE,
    .required_inputs = 3,
    .optional_inputs = 2,
    .mask_inputs = WEFT_BIT(WEFT_ATTENTION_MASK),
    .attributes = "scale:float causal:int guard:int",
    .infer = attention_infer,
    .expand = attention_expand,
    .decompose = attention_decompose,
    .work = attention_work,
};
