// Gives each node its operands as the target's lowerings read them: widened to float32, and with weights packed. What
// follows from weights alone is a constant like any other, so it is made once for all plans.
#include "runtime/passes/passes.h"

static bool has_half_operand(const weft_ir_node_t *node) {
  for (uint32_t i = 0; i < weft_operand_count(node); i++) {
    if (weft_operand(node, i) && weft_dtype_is_half(weft_operand(node, i)->type.dtype)) return true;
  }
  return false;
}

void weft_widen_inputs(weft_rewrite_t *rewrite, weft_ir_node_t *model) {
  model->attributes = weft_attributes_without(&rewrite->pool, model->attributes, "to:int sum_to:int");
  for (uint32_t i = 0; i < model->input_count; i++) {
    weft_ir_value_t **input = &model->inputs[i];
    if (*input) *input = weft_build_cast(rewrite->graph, *input, weft_dtype_widened((*input)->type.dtype));
  }
}

void weft_narrow_outputs(weft_rewrite_t *rewrite, const weft_ir_node_t *node, const weft_ir_node_t *wide) {
  for (uint32_t i = 0; i < node->output_count; i++) {
    weft_replace(rewrite, node->outputs[i],
                 weft_build_cast(rewrite->graph, wide->outputs[i], node->outputs[i]->type.dtype));
  }
}

static weft_status_t pack_analyze(weft_rewrite_t *rewrite) {
  rewrite->graph->intercept = NULL;  // Folding a packed literal would lose its form.
  return WEFT_OK;
}

static bool pack_rule(weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  const weft_support_t *support = weft_target_support(rewrite->target, node->op);
  bool widens = support->widens && has_half_operand(node);
  if (!widens && !support->pack) return false;
  weft_graph_t *graph = rewrite->graph;
  weft_ir_node_t model = weft_rewrite_model(rewrite, node);
  if (widens) weft_widen_inputs(rewrite, &model);
  if (weft_graph_status(graph) != WEFT_OK) return true;
  weft_ir_value_t *packed = support->pack ? support->pack(graph, &model, rewrite->options) : NULL;
  if (packed) model.inputs[1] = packed;
  const weft_ir_node_t *added = weft_rewrite_add(rewrite, node, &model);
  if (added && widens) weft_narrow_outputs(rewrite, node, added);
  return true;
}

const weft_pass_t weft_pass_pack = {.analyze = pack_analyze, .rule = pack_rule};
