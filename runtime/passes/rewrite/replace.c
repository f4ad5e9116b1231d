// What a rule calls to find what source values have become, and to replace them.
#include "runtime/passes/rewrite/keep.h"

weft_ir_value_t *weft_replacement_of(weft_rewrite_t *rewrite, const weft_ir_value_t *value) {
  if (!value) return NULL;
  if (rewrite->node) rewrite->taken_by[value->id] = rewrite->node->id;
  weft_ir_value_t **replacement = &rewrite->replacements[value->id];
  if (*replacement) return *replacement;
  if (value->producer) return *replacement = &rewrite->graph->invalid;
  if (rewrite->pass->copies || !value->constant) return *replacement = weft_build_shared(rewrite->graph, value);
  return weft_keep_value(rewrite, value);
}

bool weft_replace(weft_rewrite_t *rewrite, const weft_ir_value_t *value, weft_ir_value_t *replacement) {
  rewrite->replacements[value->id] = weft_build_reshape(rewrite->graph, replacement, &value->type);
  return true;
}

weft_ir_node_t weft_rewrite_model(weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  weft_ir_node_t model = *node;
  model.name = NULL;
  model.inputs = rewrite->model_inputs;
  for (uint32_t i = 0; i < node->input_count + WEFT_SPARE_INPUTS; i++)
    model.inputs[i] = weft_replacement_of(rewrite, weft_input(node, i));
  return model;
}

weft_ir_node_t *weft_rewrite_add(weft_rewrite_t *rewrite, const weft_ir_node_t *node, const weft_ir_node_t *model) {
  return weft_build_again(rewrite->graph, node, model,
                          &rewrite->replacements[node->output_count ? node->outputs[0]->id : 0]);
}
