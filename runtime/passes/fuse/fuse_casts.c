// Lets a norm or a reduction read and write 16-bit floats itself, in place of the casts around it.
#include "runtime/passes/passes.h"
#include "runtime/passes/rewrite/match.h"

static bool converts(const weft_ir_node_t *node) {
  return node->op->traits & WEFT_OP_CONVERTS;
}

static bool casts_from_f32(const weft_ir_node_t *node) {
  return node->op == &weft_op_cast && node->inputs[0]->type.dtype == WEFT_F32 &&
         weft_dtype_is_half(weft_output_type(node)->dtype);
}

static const weft_ir_value_t *before_widening(const weft_rewrite_t *rewrite, const weft_ir_value_t *value) {
  const weft_ir_node_t *cast = weft_match(rewrite, value, &weft_op_cast);
  return cast && value->type.dtype == WEFT_F32 && weft_dtype_is_half(cast->inputs[0]->type.dtype) ? cast->inputs[0]
                                                                                                  : value;
}

static const weft_ir_value_t *after_narrowing(const weft_rewrite_t *rewrite, const weft_ir_value_t *value) {
  const weft_usage_t *usage = weft_usage(rewrite, value);
  const weft_ir_node_t *user = usage->count == 1 ? usage->first_user : NULL;
  return user && casts_from_f32(user) && weft_may_fuse(user, rewrite->node) ? user->outputs[0] : value;
}

static bool casts_rule(weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  if (!converts(node)) return false;
  weft_ir_node_t model = weft_rewrite_model(rewrite, node);
  for (uint32_t i = 0; i < node->input_count; i++)
    model.inputs[i] = weft_replacement_of(rewrite, before_widening(rewrite, node->inputs[i]));
  const weft_ir_value_t *results[] = {after_narrowing(rewrite, node->outputs[0]),
                                      after_narrowing(rewrite, node->outputs[node->output_count - 1])};
  model.attributes = weft_attributes_merge(
      &rewrite->pool, node->attributes,
      WEFT_ATTRIBUTES(WEFT_INT("to", results[0]->type.dtype), WEFT_INT("sum_to", results[1]->type.dtype)));
  weft_ir_value_t *replacements[2];
  weft_build_node(rewrite->graph, &model, replacements);
  for (uint32_t i = 0; i < WEFT_MIN(node->output_count, 2); i++) weft_replace(rewrite, results[i], replacements[i]);
  return true;
}

const weft_pass_t weft_pass_fuse_casts = {.concerns = converts, .rule = casts_rule};
