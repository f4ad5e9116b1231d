// Moves `dequantize` to where the later passes look for it. The helpers that take a value of the new graph see its
// earlier nodes already rewritten.
#include "runtime/passes/quantized/quantized.h"

static bool is_single(const weft_ir_value_t *value) {
  return !value || weft_type_count(&value->type) == 1;
}

// A constant vector, such as a bias, is computed ahead like any other.
static weft_ir_value_t *vector_ahead(weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  for (uint32_t i = 0; i < node->input_count; i++) {
    if (node->inputs[i] && (!node->inputs[i]->constant || node->inputs[i]->type.rank > 1)) return NULL;
  }
  weft_ir_node_t model = weft_rewrite_model(rewrite, node);
  weft_ir_value_t *vector = NULL;
  if (weft_graph_status(rewrite->graph) == WEFT_OK) weft_build_expansion(rewrite->graph, &model, &vector);
  return vector;
}

// A gather of a dequantised table decodes only the rows that it takes. A gather of their numbers checks the indices.
static weft_ir_value_t *gathered_first(weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  weft_graph_t *graph = rewrite->graph;
  const weft_ir_node_t *table = weft_match(rewrite, weft_replacement_of(rewrite, node->inputs[0]), &weft_op_dequantize);
  int32_t axis;
  if (!table || !table->inputs[WEFT_CODED_X]->constant || weft_node_axis(node, 0, &axis) != WEFT_OK || axis)
    return NULL;
  int64_t count = weft_output_type(table)->dims[0];
  if (count > INT32_MAX) return NULL;
  weft_ir_value_t *numbers =
      WEFT_BUILD(graph, range, weft_build_scalar(graph, WEFT_I32, 0), weft_build_scalar(graph, WEFT_I32, (double)count),
                 weft_build_scalar(graph, WEFT_I32, 1));
  weft_ir_value_t *rows = WEFT_BUILD(graph, gather, numbers, weft_replacement_of(rewrite, node->inputs[1]));
  const weft_attribute_t *to = WEFT_ATTRIBUTES(WEFT_INT("to", weft_output_type(table)->dtype));
  return WEFT_BUILD_WITH(graph, decode, weft_attributes_merge(&rewrite->pool, table->attributes, to),
                         table->inputs[WEFT_CODED_X], table->inputs[WEFT_CODED_SCALE],
                         weft_input(table, WEFT_CODED_ZERO), rows);
}

// A scale or a zero point as a vector. A scalar stays one.
static weft_ir_value_t *listed(weft_rewrite_t *rewrite, const weft_ir_value_t *value) {
  return value && !value->type.rank ? weft_replacement_of(rewrite, value) : weft_replacement_as_vector(rewrite, value);
}

// One factor of an integer op, dequantised. A scale that is a vector lies along `axis`.
static weft_ir_value_t *dequantized_factor(weft_rewrite_t *rewrite, const weft_ir_node_t *sums, uint32_t factor,
                                           const weft_ir_value_t *scale, int64_t axis) {
  weft_graph_t *graph = rewrite->graph;
  weft_ir_value_t *zero = listed(rewrite, weft_input(sums, 2 + factor));
  weft_ir_value_t *scales = scale ? listed(rewrite, scale) : weft_build_scalar(graph, WEFT_F32, 1);
  const weft_type_t *shape = is_single(zero) ? &scales->type : &zero->type;
  return WEFT_BUILD_WITH(graph, dequantize, WEFT_ATTRIBUTES(WEFT_INT("axis", axis)),
                         weft_replacement_of(rewrite, sums->inputs[factor]), weft_build_broadcast(graph, scales, shape),
                         is_single(scales) ? zero : weft_build_broadcast(graph, zero, shape));
}

// Splits the factor of some sums into one number for the input and one, or one for each channel, for the weights.
static bool split_scale(const weft_rewrite_t *rewrite, const weft_ir_value_t *scale, const weft_type_t *sums,
                        int32_t axis, const weft_ir_value_t **out_scales) {
  if (!is_single(scale) && !weft_match_along(scale, sums, axis)) return false;
  out_scales[0] = NULL;
  out_scales[1] = scale;
  const weft_ir_node_t *both = weft_match(rewrite, scale, &weft_op_mul);
  for (int i = 0; both && i < 2; i++) {
    if (!is_single(both->inputs[i]) || both->inputs[i]->constant) continue;
    out_scales[0] = both->inputs[i];
    out_scales[1] = both->inputs[1 - i];
  }
  return true;
}

// Dynamic quantisation scales the sums of an integer op. That is the float op on dequantised factors.
static weft_ir_value_t *scaled_sums(weft_rewrite_t *rewrite, const weft_ir_node_t *node, int side) {
  const weft_ir_node_t *cast = weft_match_sole(rewrite, node->inputs[side], &weft_op_cast);
  const weft_ir_node_t *sums = cast ? weft_match_sole(rewrite, cast->inputs[0], NULL) : NULL;
  const weft_type_t *type = weft_output_type(node);
  if (!sums || type->dtype != WEFT_F32 || !weft_shapes_equal(type, weft_output_type(sums))) return NULL;
  bool is_conv = sums->op == &weft_op_integer_conv;
  if (!is_conv && (sums->op != &weft_op_integer_matmul || sums->inputs[1]->type.rank != 2)) return NULL;
  const weft_ir_value_t *scales[2];
  const weft_ir_value_t *b_zero = weft_input(sums, 3);
  if (!is_single(weft_input(sums, 2)) || (b_zero && b_zero->type.rank > 1) ||
      !split_scale(rewrite, node->inputs[1 - side], type, is_conv ? 1 : type->rank - 1, scales))
    return NULL;
  weft_ir_value_t *a = dequantized_factor(rewrite, sums, 0, scales[0], 0);
  weft_ir_value_t *b = dequantized_factor(rewrite, sums, 1, scales[1], is_conv ? 0 : 1);
  return WEFT_BUILD_OP(rewrite->graph, is_conv ? &weft_op_conv : &weft_op_matmul, sums->attributes, a, b);
}

static bool place_rule(weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  if (weft_node_is_pinned(node)) return false;
  weft_ir_value_t *replacement = NULL;
  if (node->op == &weft_op_dequantize) replacement = vector_ahead(rewrite, node);
  if (node->op == &weft_op_gather) replacement = gathered_first(rewrite, node);
  for (int side = 0; node->op == &weft_op_mul && !replacement && side < 2; side++)
    replacement = scaled_sums(rewrite, node, side);
  return replacement && weft_replace(rewrite, node->outputs[0], replacement);
}

static bool is_quantized(const weft_ir_node_t *node) {
  return node->op->traits & WEFT_OP_QUANTIZED;
}

static bool is_table(const weft_ir_node_t *node) {
  return node->op == &weft_op_dequantize;
}

const weft_pass_t weft_pass_place_dequantize = {.concerns = is_quantized, .rule = place_rule, .follows = is_table};
