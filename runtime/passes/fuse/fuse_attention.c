// Recognises softmax(scale * query key' + mask) value, wherever the scale is applied, with or without the guard that
// exporters put after the softmax. It absorbs the repeat of grouped heads, and a mask that is causal or does nothing.
// where(0, 1, 2, ... < ends, scores, -inf) just before the softmax becomes the op's ends.
#include <math.h>

#include "runtime/passes/passes.h"
#include "runtime/passes/rewrite/mask_form.h"
#include "runtime/passes/rewrite/match.h"

typedef struct attention {
  const weft_ir_value_t *query, *transposed_key, *mask, *ends;
  double scale;
  bool is_causal, is_guarded;
} attention_t;

static const weft_ir_value_t *before_casts(const weft_rewrite_t *rewrite, const weft_ir_value_t *value) {
  for (const weft_ir_node_t *cast;
       (cast = weft_match_sole(rewrite, value, &weft_op_cast)) && weft_dtype_is_float(value->type.dtype);) {
    value = cast->inputs[0];
  }
  return value;
}

static bool is_plain_product(const weft_ir_node_t *node) {
  return node && node->op == &weft_op_product && !weft_input(node, WEFT_INPUT_BIAS);
}

static bool match_scores(const weft_rewrite_t *rewrite, const weft_ir_value_t *scores, attention_t *attention) {
  attention->scale = 1;
  scores = weft_match_scaled(rewrite, before_casts(rewrite, scores), &attention->scale);
  const weft_ir_node_t *product = weft_match_sole(rewrite, scores, NULL);
  if (!is_plain_product(product)) return false;
  attention->query = weft_match_scaled(rewrite, product->inputs[0], &attention->scale);
  attention->transposed_key = weft_match_scaled(rewrite, product->inputs[1], &attention->scale);
  return isfinite(attention->scale) && attention->scale > 0;
}

static bool match_masked_scores(const weft_rewrite_t *rewrite, const weft_ir_value_t *scores, attention_t *attention) {
  const weft_ir_node_t *add = weft_match_sole(rewrite, before_casts(rewrite, scores), &weft_op_add);
  for (int i = 0; add && i < 2; i++) {
    attention->mask = add->inputs[1 - i];
    if (weft_shapes_equal(&add->inputs[i]->type, &scores->type) && match_scores(rewrite, add->inputs[i], attention))
      return true;
  }
  return !add && match_scores(rewrite, scores, attention);
}

// It is i32[count], and counts from 0.
static bool is_count_up(const weft_ir_value_t *value, int64_t count) {
  if (!weft_types_equal(&value->type, &WEFT_TYPE(WEFT_I32, count))) return false;
  const weft_ir_node_t *range = value->producer;
  if (range)
    return range->op == &weft_op_range && weft_match_number(range->inputs[0], 0) &&
           weft_match_number(range->inputs[2], 1);
  bool counts = value->kind == WEFT_VALUE_LITERAL;
  for (int64_t i = 0; counts && i < count; i++) counts = ((const int32_t *)value->blob->data)[i] == i;
  return counts;
}

// The scores before any keys are hidden by one end for all.
static const weft_ir_value_t *before_ends(const weft_rewrite_t *rewrite, const weft_ir_value_t *scores,
                                          attention_t *attention) {
  const weft_ir_node_t *where = weft_match_sole(rewrite, scores, &weft_op_where);
  const weft_ir_node_t *less = where ? weft_match(rewrite, where->inputs[0], &weft_op_less) : NULL;
  double hidden;
  if (!less || !weft_literal_scalar(where->inputs[2], &hidden) || hidden != -INFINITY ||
      !weft_shapes_equal(&where->inputs[1]->type, &scores->type) || weft_type_count(&less->inputs[1]->type) != 1 ||
      !is_count_up(less->inputs[0], weft_dim_from_end(&scores->type, 1))) {
    return scores;
  }
  attention->ends = less->inputs[1];
  return where->inputs[1];
}

// where(is_nan(weights), 0, weights) gives the softmax behind `weights`.
static const weft_ir_node_t *match_guard(const weft_rewrite_t *rewrite, const weft_ir_node_t *where) {
  const weft_ir_node_t *test = weft_match_sole(rewrite, where->inputs[0], &weft_op_is_nan);
  const weft_ir_value_t *weights = where->inputs[2];
  bool is_guard = test && test->inputs[0] == weights && weft_match_number(where->inputs[1], 0) &&
                  weft_usage(rewrite, weights)->count == 2;
  return is_guard ? weft_match(rewrite, weights, &weft_op_softmax) : NULL;
}

static bool match_weights(const weft_rewrite_t *rewrite, const weft_ir_value_t *weights, attention_t *attention) {
  weights = before_casts(rewrite, weights);
  const weft_ir_node_t *where = weft_match_sole(rewrite, weights, &weft_op_where);
  const weft_ir_node_t *softmax =
      where ? match_guard(rewrite, where) : weft_match_sole(rewrite, weights, &weft_op_softmax);
  attention->is_guarded = where != NULL;
  int32_t axis = 0;
  return softmax && !weft_attributes_find(softmax->attributes, "to") && weft_node_axis(softmax, -1, &axis) == WEFT_OK &&
         axis == weft_output_type(softmax)->rank - 1 &&
         match_masked_scores(rewrite, before_ends(rewrite, softmax->inputs[0], attention), attention);
}

// The operand has the output's type and batch axes, but `heads` along the last of those.
static bool has_heads(const weft_ir_value_t *operand, const weft_type_t *output, int64_t heads) {
  weft_type_t batch = *output;
  if (batch.rank > 2) batch.dims[batch.rank - 3] = heads;
  const weft_type_t *type = &operand->type;
  return type->dtype == batch.dtype && type->rank == batch.rank &&
         memcmp(type->dims, batch.dims, (type->rank - 2) * sizeof *type->dims) == 0;
}

static int64_t head_count(const weft_type_t *type) {
  return type->rank > 2 ? weft_dim_from_end(type, 3) : 1;
}

// Keys or values whose every head is repeated `group` times in a row.
typedef struct repeat {
  const weft_ir_value_t *once;
  int64_t group;
} repeat_t;

// A repeat is a broadcast of the axis just outside the matrices, for `repeated` seen with `shape`. Zeroed if none.
static repeat_t match_repeat(const weft_rewrite_t *rewrite, const weft_ir_value_t *repeated, const weft_type_t *shape) {
  const weft_ir_node_t *expand = weft_match(rewrite, weft_before_reshape(rewrite, repeated), &weft_op_expand);
  if (!expand || !weft_type_count(shape)) return (repeat_t){0};
  const weft_type_t *from = &expand->inputs[0]->type;
  const weft_type_t *to = weft_output_type(expand);
  int64_t inner = 1;
  int32_t place = 1;
  while (place <= from->rank && weft_dim_from_end(from, place) == weft_dim_from_end(to, place))
    inner *= weft_dim_from_end(to, place++);
  int64_t group = weft_type_count(to) / weft_type_count(from);
  bool repeats_matrices = place <= to->rank && weft_dim_from_end(to, place) == group &&
                          inner == weft_dim_from_end(shape, 1) * weft_dim_from_end(shape, 2);
  if (!repeats_matrices || head_count(shape) % group) return (repeat_t){0};
  return (repeat_t){weft_before_reshape(rewrite, expand->inputs[0]), group};
}

// The value whose matrices `transposed` has transposed, however either shapes its batch. Else NULL.
static const weft_ir_value_t *before_swap(const weft_rewrite_t *rewrite, const weft_ir_value_t *transposed) {
  const weft_ir_node_t *transpose = weft_match(rewrite, weft_before_reshape(rewrite, transposed), &weft_op_transpose);
  if (!transpose || weft_output_type(transpose)->rank < 2) return NULL;
  const weft_type_t *type = weft_output_type(transpose);
  weft_order_t order = weft_transpose_order(transpose);
  weft_order_t swap = weft_order_column_major(type->rank);
  bool keeps_matrices = weft_dim_from_end(type, 1) == weft_dim_from_end(&transposed->type, 1) &&
                        weft_dim_from_end(type, 2) == weft_dim_from_end(&transposed->type, 2);
  return keeps_matrices && memcmp(&order, &swap, type->rank) == 0 ? transpose->inputs[0] : NULL;
}

static weft_ir_value_t *unrepeated(weft_rewrite_t *rewrite, repeat_t repeat, weft_type_t shape) {
  shape.dims[shape.rank - 3] /= repeat.group;
  return weft_build_reshape(rewrite->graph, weft_replacement_of(rewrite, repeat.once), &shape);
}

// The keys and the values, with no repeat if both have the same.
static void take_heads(weft_rewrite_t *rewrite, const weft_ir_value_t *transposed_key, const weft_ir_value_t *value,
                       weft_ir_value_t **out_key, weft_ir_value_t **out_value) {
  const weft_ir_value_t *key = before_swap(rewrite, transposed_key);
  weft_type_t key_shape = value->type;
  key_shape.dims[key_shape.rank - 1] = weft_dim_from_end(&transposed_key->type, 2);
  repeat_t keys = key ? match_repeat(rewrite, key, &key_shape) : (repeat_t){0};
  repeat_t values = match_repeat(rewrite, value, &value->type);
  if (keys.group > 1 && keys.group == values.group) {
    *out_key = unrepeated(rewrite, keys, key_shape);
    *out_value = unrepeated(rewrite, values, value->type);
  } else {
    *out_key = weft_build_swap_axes(rewrite->graph, weft_replacement_of(rewrite, transposed_key), -1, -2);
    *out_value = weft_replacement_of(rewrite, value);
  }
}

// Drops a mask that the attribute "causal" can stand for, or that does nothing. Layers share theirs.
static void absorb_mask(weft_rewrite_t *rewrite, attention_t *attention) {
  const weft_ir_value_t *mask = attention->mask;
  weft_mask_form_t *form = &((weft_mask_form_t *)rewrite->state)[mask->id];
  weft_status_t status = *form ? WEFT_OK : weft_mask_form(rewrite->pool.context, mask, form);
  if (status != WEFT_OK) weft_graph_record(rewrite->graph, status, NULL);
  attention->is_causal = *form == WEFT_MASK_CAUSAL && mask->type.rank > 1 &&
                         weft_dim_from_end(&mask->type, 2) == weft_dim_from_end(&attention->query->type, 2) &&
                         weft_dim_from_end(&mask->type, 1) == weft_dim_from_end(&attention->transposed_key->type, 1);
  if (attention->is_causal || *form == WEFT_MASK_ZERO) attention->mask = NULL;
}

static weft_ir_value_t *with_four_axes(weft_graph_t *graph, weft_ir_value_t *x) {
  weft_type_t shape = WEFT_TYPE(x->type.dtype, 1, 1, 1, 1);
  weft_shape_broadcast(&shape, &x->type);
  return weft_build_reshape(graph, x, &shape);
}

static bool attention_rule(weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  attention_t found = {0};
  if (!is_plain_product(node) || !match_weights(rewrite, node->inputs[0], &found)) return false;
  const weft_type_t *type = weft_output_type(node);
  // The products may broadcast a single head of keys and values.
  int64_t heads = head_count(&node->inputs[1]->type);
  if (type->rank > 4 || !has_heads(found.query, type, head_count(type)) ||
      !has_heads(found.transposed_key, type, heads) || !has_heads(node->inputs[1], type, heads) ||
      (found.mask && found.mask->type.dtype != type->dtype)) {
    return false;
  }
  if (found.mask) absorb_mask(rewrite, &found);
  weft_ir_value_t *inputs[] = {weft_replacement_of(rewrite, found.query), NULL, NULL,
                               weft_replacement_of(rewrite, found.mask), weft_replacement_of(rewrite, found.ends)};
  take_heads(rewrite, found.transposed_key, node->inputs[1], &inputs[WEFT_ATTENTION_KEY],
             &inputs[WEFT_ATTENTION_VALUE]);
  for (int i = 0; i < WEFT_ATTENTION_MASK; i++) inputs[i] = with_four_axes(rewrite->graph, inputs[i]);
  const weft_attribute_t *attributes = WEFT_ATTRIBUTES(
      WEFT_FLOAT("scale", found.scale), WEFT_INT("causal", found.is_causal), WEFT_INT("guard", found.is_guarded));
  return weft_replace(rewrite, node->outputs[0],
                      weft_build(rewrite->graph, &weft_op_attention, attributes, inputs, WEFT_COUNT(inputs)));
}

static weft_status_t attention_analyze(weft_rewrite_t *rewrite) {
  WEFT_CHECK_MEMORY(rewrite->state = WEFT_BY_VALUE(rewrite, weft_mask_form_t));
  return WEFT_OK;
}

static bool is_softmax(const weft_ir_node_t *node) {
  return node->op == &weft_op_softmax;
}

const weft_pass_t weft_pass_fuse_attention = {
    .concerns = is_softmax, .analyze = attention_analyze, .rule = attention_rule};
