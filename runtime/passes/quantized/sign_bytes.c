// Quantises activations to the kind of byte that the target multiplies. The other kind differs by 128 in every element
// and in the zero point, so the values that they stand for are the same.
#include "runtime/passes/quantized/quantized.h"

enum { SHIFT = 128 };

weft_dtype_t weft_multiplied_byte(const weft_target_t *target) {
  return target->wanted_passes & WEFT_WANTS_SIGNED_BYTES ? WEFT_I8 : WEFT_U8;
}

static double shift_towards(weft_dtype_t dtype) {
  return dtype == WEFT_U8 ? SHIFT : -SHIFT;
}

static const weft_ir_node_t *made_by(const weft_ir_value_t *value, const weft_op_def_t *op) {
  return value && value->producer && value->producer->op == op ? value->producer : NULL;
}

bool weft_node_may_shift_bytes(const weft_ir_node_t *node) {
  return node->op == &weft_op_cast || (node->op == &weft_op_add && node->inputs[1]->kind == WEFT_VALUE_LITERAL);
}

// The bytes of `dtype` that `value` was shifted from, or NULL.
static weft_ir_value_t *unshifted(const weft_ir_value_t *value, weft_dtype_t dtype) {
  const weft_ir_node_t *narrowing = made_by(value, &weft_op_cast);
  const weft_ir_node_t *sum = narrowing ? made_by(narrowing->inputs[0], &weft_op_add) : NULL;
  const weft_ir_node_t *widening = sum ? made_by(sum->inputs[0], &weft_op_cast) : NULL;
  double number;
  bool is_shift = widening && widening->inputs[0]->type.dtype == dtype && weft_output_type(sum)->dtype == WEFT_F32 &&
                  weft_shapes_equal(&value->type, &widening->inputs[0]->type) &&
                  weft_literal_scalar(sum->inputs[1], &number) && number == -shift_towards(dtype);
  return is_shift ? widening->inputs[0] : NULL;
}

weft_ir_value_t *weft_build_bytes(weft_graph_t *graph, weft_ir_value_t *x, weft_dtype_t dtype) {
  if (x->type.dtype == dtype) return x;
  weft_ir_value_t *original = unshifted(x, dtype);
  if (original) return original;
  weft_ir_value_t *real = weft_build_cast(graph, x, WEFT_F32);
  return weft_build_cast(graph, weft_build_with_number(graph, &weft_op_add, real, shift_towards(dtype)), dtype);
}

weft_ir_value_t *weft_build_zero_point(weft_graph_t *graph, weft_ir_value_t *zero, weft_dtype_t own,
                                       weft_dtype_t dtype) {
  return weft_build_bytes(graph, zero ? zero : weft_build_scalar(graph, own, 0), dtype);
}

static bool is_other_byte(weft_dtype_t dtype, weft_dtype_t wanted) {
  return weft_dtype_is_byte_integer(dtype) && dtype != wanted;
}

// Each output is shifted back, and that is pruned once every user has taken the original.
static bool requantize(weft_rewrite_t *rewrite, const weft_ir_node_t *node, weft_dtype_t wanted) {
  weft_dtype_t own = weft_output_type(node)->dtype;
  if (!is_other_byte(own, wanted) || node->outputs[0]->constant || weft_usage(rewrite, node->outputs[0])->is_output)
    return false;
  weft_ir_node_t model = weft_rewrite_model(rewrite, node);
  model.attributes = weft_attributes_merge(&rewrite->pool, node->attributes, WEFT_ATTRIBUTES(WEFT_INT("to", wanted)));
  if (node->op == &weft_op_quantize) {
    model.inputs[WEFT_CODED_ZERO] = weft_build_zero_point(rewrite->graph, model.inputs[WEFT_CODED_ZERO], own, wanted);
    model.input_count = WEFT_CODED_ZERO + 1;
  }
  weft_rewrite_add(rewrite, node, &model);
  for (uint32_t i = 0; i < node->output_count; i++) {
    weft_ir_value_t **output = &rewrite->replacements[node->outputs[i]->id];
    if ((*output)->type.dtype == wanted) *output = weft_build_bytes(rewrite->graph, *output, own);
  }
  return true;
}

static bool dequantize_original(weft_rewrite_t *rewrite, const weft_ir_node_t *node, weft_dtype_t wanted) {
  weft_dtype_t own = node->inputs[WEFT_CODED_X]->type.dtype;
  weft_ir_node_t model = weft_rewrite_model(rewrite, node);
  weft_ir_value_t *original = is_other_byte(own, wanted) ? unshifted(model.inputs[WEFT_CODED_X], wanted) : NULL;
  if (!original) return false;
  model.inputs[WEFT_CODED_X] = original;
  model.inputs[WEFT_CODED_ZERO] = weft_build_zero_point(rewrite->graph, model.inputs[WEFT_CODED_ZERO], own, wanted);
  model.input_count = WEFT_CODED_ZERO + 1;
  weft_rewrite_add(rewrite, node, &model);
  return true;
}

// The CPU, which is what multiplies unsigned bytes, pools only floats quickly.
static bool pool_floats(weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  weft_dtype_t own = weft_output_type(node)->dtype;
  if (!weft_dtype_is_byte_integer(own) || weft_multiplied_byte(rewrite->target) == WEFT_I8) return false;
  weft_ir_value_t *x = weft_build_cast(rewrite->graph, weft_replacement_of(rewrite, node->inputs[0]), WEFT_F32);
  return weft_replace(
      rewrite, node->outputs[0],
      weft_build_cast(rewrite->graph, WEFT_BUILD_WITH(rewrite->graph, max_pool, node->attributes, x), own));
}

static bool is_concerned(const weft_ir_node_t *node) {
  return node->op == &weft_op_quantize || node->op == &weft_op_dynamic_quantize;
}

// Products take only one scale for all of an activation.
static bool sign_rule(weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  const weft_ir_value_t *scale = node->op->traits & WEFT_OP_QUANTIZED ? weft_input(node, WEFT_CODED_SCALE) : NULL;
  if (weft_node_is_pinned(node) || (scale && weft_type_count(&scale->type) != 1)) return false;
  weft_dtype_t wanted = weft_multiplied_byte(rewrite->target);
  if (node->op == &weft_op_max_pool) return pool_floats(rewrite, node);
  if (node->op == &weft_op_dequantize) return dequantize_original(rewrite, node, wanted);
  return is_concerned(node) && requantize(rewrite, node, wanted);
}

const weft_pass_t weft_pass_sign_bytes = {
    .concerns = is_concerned, .rule = sign_rule, .follows = weft_node_may_shift_bytes};
