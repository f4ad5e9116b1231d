// Which nodes may run on values whose growing axis is padded to its full size. What is not known to be safe is refused.
#include "runtime/ir/tensor/number.h"
#include "runtime/passes/tie/decoder.h"

#define IS_AMONG(node, ...) is_among((node)->op, (const weft_op_def_t *const[]){__VA_ARGS__, NULL})

enum { STARTS = 1, ENDS, AXES, STEPS };

static bool is_among(const weft_op_def_t *op, const weft_op_def_t *const *ops) {
  while (*ops && *ops != op) ops++;
  return *ops;
}

static const weft_type_t *probed_type(const weft_decoder_t *decoder, const weft_ir_value_t *value) {
  return &weft_probed(decoder, 0, value)->type;
}

// The node's attribute "axis" is the one along which input 0 grows.
static bool acts_along_growth(const weft_decoder_t *decoder, const weft_ir_node_t *node, int64_t otherwise) {
  int64_t axis = weft_attribute_int(node->attributes, "axis", otherwise);
  return (axis < 0 ? axis + probed_type(decoder, node->inputs[0])->rank : axis) ==
         weft_growth_of(decoder, node->inputs[0]).axis;
}

// An element of a static input in a probe. One that is left out has `otherwise`.
static int64_t listed(const weft_decoder_t *decoder, int probe, const weft_ir_value_t *list, int64_t index,
                      int64_t otherwise) {
  const weft_ir_value_t *literal = list ? weft_probed(decoder, probe, list) : NULL;
  if (!literal || literal->kind != WEFT_VALUE_LITERAL || index >= weft_type_count(&literal->type)) return otherwise;
  return weft_number_at(literal->type.dtype, literal->blob->data, index, WEFT_I64).integer;
}

static int64_t slice_start(const weft_decoder_t *decoder, int probe, const weft_ir_node_t *slice, int64_t index,
                           int32_t axis) {
  int64_t size = weft_probed(decoder, probe, slice->inputs[0])->type.dims[axis];
  int64_t start = listed(decoder, probe, slice->inputs[STARTS], index, 0);
  return WEFT_MAX(WEFT_MIN(start < 0 ? start + size : start, size), 0);
}

weft_status_t weft_find_moving_axis(const weft_decoder_t *decoder, const weft_ir_node_t *slice, int32_t *out_axis) {
  *out_axis = -1;
  WEFT_TIE_NEEDS(
      !weft_follows_past(decoder, weft_input(slice, AXES)) && !weft_follows_past(decoder, weft_input(slice, STEPS)),
      "its axes or steps depend on the past's length");
  bool has_moving_bounds =
      weft_follows_past(decoder, slice->inputs[STARTS]) || weft_follows_past(decoder, slice->inputs[ENDS]);
  int64_t count = weft_type_count(probed_type(decoder, slice->inputs[STARTS]));
  for (int64_t i = 0; i < count; i++) {
    int32_t axis = 0;
    WEFT_TRY(weft_axis_resolve(listed(decoder, 0, weft_input(slice, AXES), i, i),
                               probed_type(decoder, slice->inputs[0])->rank, &axis));
    if (!has_moving_bounds && axis != weft_growth_of(decoder, slice->inputs[0]).axis) continue;
    bool stays = true;
    bool advances = count == 1 && weft_growth_of(decoder, slice->outputs[0]).axis != axis;
    for (int probe = 0; probe < WEFT_PROBES; probe += 2) {
      int64_t moved = slice_start(decoder, probe, slice, i, axis) - slice_start(decoder, probe + 1, slice, i, axis);
      stays &= moved == 0;
      advances &= moved == decoder->probes[probe].past - decoder->probes[probe + 1].past;
    }
    WEFT_TIE_NEEDS((stays || advances) && listed(decoder, 0, weft_input(slice, STEPS), i, 1) == 1,
                   "it takes neither the first tokens nor a fixed number of the last");
    if (advances) *out_axis = axis;
  }
  return WEFT_OK;
}

static bool has_negative_index(const weft_decoder_t *decoder, const weft_ir_value_t *indices) {
  for (int64_t i = 0; weft_follows_shapes(decoder, indices) && i < weft_type_count(probed_type(decoder, indices));
       i++) {
    if (listed(decoder, 0, indices, i, 0) < 0) return true;
  }
  return false;
}

// The tokens keep their places if as many elements lie outside the growing axis as before.
static bool reshapes_around_growth(const weft_decoder_t *decoder, const weft_ir_node_t *node) {
  weft_growth_t from = weft_growth_of(decoder, node->inputs[0]);
  weft_growth_t to = weft_growth_of(decoder, node->outputs[0]);
  return from.kind == to.kind && weft_shape_product(probed_type(decoder, node->inputs[0]), 0, from.axis) ==
                                     weft_shape_product(probed_type(decoder, node->outputs[0]), 0, to.axis);
}

// A concat that joins along a growing axis is rewritten to write the new tokens just after the past.
static bool concat_is_safe(const weft_decoder_t *decoder, const weft_ir_node_t *node) {
  weft_growth_t growth = weft_growth_of(decoder, node->outputs[0]);
  int64_t axis = weft_attribute_int(node->attributes, "axis", 0);
  if ((axis < 0 ? axis + probed_type(decoder, node->outputs[0])->rank : axis) != growth.axis || node->input_count == 1)
    return true;
  return node->input_count == 2 && growth.kind == WEFT_GROWS_AS_TOTAL &&
         weft_growth_of(decoder, node->inputs[0]).kind == WEFT_GROWS_AS_PAST;
}

// A layer of attention is told how many keys there are. Only ONNX's own can be told so without holding the cache.
static bool attention_is_safe(const weft_decoder_t *decoder, const weft_ir_node_t *node) {
  weft_growth_t keys = weft_growth_of(decoder, weft_input(node, WEFT_ATTENTION_KEY));
  if (weft_growth_of(decoder, node->inputs[WEFT_ATTENTION_QUERY]).kind) return false;
  const weft_ir_value_t *past = weft_input(node, weft_past_input(node));
  bool is_own = node->op == &weft_op_multi_head_attention;
  if (is_own && (weft_input(node, WEFT_MULTI_HEAD_KEY_COUNTS) || weft_input(node, WEFT_MULTI_HEAD_PAST_LENGTHS)))
    return false;
  if (node->op == &weft_op_padded_attention && weft_input(node, WEFT_PADDED_PAST_LENGTHS)) return false;
  if (past || !is_own) return !keys.kind && weft_growth_of(decoder, past).kind;
  return keys.kind == WEFT_GROWS_AS_TOTAL &&
         keys.axis == probed_type(decoder, node->inputs[WEFT_ATTENTION_KEY])->rank - 2;
}

static bool is_safe(const weft_decoder_t *decoder, const weft_ir_node_t *node, const bool *has_zero_tail) {
  weft_growth_t first = weft_growth_of(decoder, node->inputs[0]);
  bool keeps_growing = node->output_count && weft_growth_of(decoder, node->outputs[0]).kind;
  if ((node->op->traits & WEFT_OP_ELEMENTWISE) ||
      IS_AMONG(node, &weft_op_cast, &weft_op_cast_like, &weft_op_mixed_pow, &weft_op_identity, &weft_op_transpose,
               &weft_op_squeeze, &weft_op_unsqueeze, &weft_op_expand, &weft_op_trilu, &weft_op_shape, &weft_op_slice)) {
    return true;
  }
  if (IS_AMONG(node, &weft_op_reshape, &weft_op_flatten)) return reshapes_around_growth(decoder, node);
  if (IS_AMONG(node, &weft_op_matmul, &weft_op_reduce_sum)) return keeps_growing || has_zero_tail[node->inputs[0]->id];
  if (IS_AMONG(node, &weft_op_reduce_mean, &weft_op_reduce_max, &weft_op_reduce_min)) return keeps_growing;
  if (IS_AMONG(node, &weft_op_gather, &weft_op_gather_elements, &weft_op_gather_nd, &weft_op_scatter_nd)) {
    if (node->op == &weft_op_scatter_nd && !first.kind) return false;
    bool indexes_tokens = first.kind && (node->op != &weft_op_gather || acts_along_growth(decoder, node, 0));
    return !indexes_tokens || !has_negative_index(decoder, node->inputs[1]);
  }
  if (node->op == &weft_op_cumulative_sum) return !weft_attribute_int(node->attributes, "reverse", 0);
  if (node->op == &weft_op_concat) return concat_is_safe(decoder, node);
  if (node->op == &weft_op_softmax) {
    return first.kind == WEFT_GROWS_AS_TOTAL && first.axis == probed_type(decoder, node->inputs[0])->rank - 1 &&
           acts_along_growth(decoder, node, -1);
  }
  return weft_past_input(node) && attention_is_safe(decoder, node);
}

// A softmax is rewritten to hide the padding, and its guard against NaN keeps the zeros.
static bool gives_zero_tail(const weft_decoder_t *decoder, const weft_ir_node_t *node, const bool *has_zero_tail) {
  double number;
  if (node->op == &weft_op_where) {
    return has_zero_tail[node->inputs[2]->id] && !weft_follows_past(decoder, node->inputs[1]) &&
           weft_literal_scalar(weft_probed(decoder, 0, node->inputs[1]), &number) && number == 0;
  }
  return node->op == &weft_op_softmax ||
         (has_zero_tail[node->inputs[0]->id] && IS_AMONG(node, &weft_op_cast, &weft_op_cast_like, &weft_op_identity,
                                                         &weft_op_reshape, &weft_op_squeeze, &weft_op_unsqueeze));
}

static bool may_take_moving_size(const weft_ir_node_t *node, uint32_t input) {
  if (node->op == &weft_op_range) return input < 2;
  return IS_AMONG(node, &weft_op_reshape, &weft_op_expand, &weft_op_constant_of_shape, &weft_op_slice,
                  &weft_op_group_query_attention);
}

weft_status_t weft_check_padded(const weft_decoder_t *decoder, const weft_ir_node_t *node, bool *has_zero_tail) {
  bool reads_growth = false;
  for (uint32_t i = 0; i < node->input_count; i++) {
    reads_growth |= weft_growth_of(decoder, node->inputs[i]).kind != WEFT_GROWS_NOT;
    bool needs_literal = weft_input_is_static(node, i) || node->regions[0];
    WEFT_TIE_NEEDS(!needs_literal || !weft_follows_past(decoder, node->inputs[i]) || may_take_moving_size(node, i),
                   "its input %u depends on the past's length, but must be known before a launch", i);
  }
  for (uint32_t i = 0; i < node->output_count; i++) {
    WEFT_TIE_NEEDS(weft_growth_of(decoder, node->outputs[i]).kind != WEFT_GROWS_OTHERWISE,
                   "its shape depends on the past's length, but not as one axis of tokens");
  }
  if (!reads_growth) return WEFT_OK;
  WEFT_TIE_NEEDS(is_safe(decoder, node, has_zero_tail), "it might read beyond the tokens so far");
  has_zero_tail[node->outputs[0]->id] = gives_zero_tail(decoder, node, has_zero_tail);
  return WEFT_OK;
}
