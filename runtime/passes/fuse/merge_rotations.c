// Turns two rotations by the same angles, such as those of Q and K, into one step.
#include "runtime/passes/passes.h"
#include "runtime/passes/rewrite/match.h"

enum { MOST_VIEWS = 8 };

static bool is_lone_rotation(const weft_ir_node_t *node) {
  return node->op == &weft_op_rotate && node->output_count == 1;
}

// Links each rotation, by its output's id, to the next one with the same cosines.
static weft_status_t rotations_analyze(weft_rewrite_t *rewrite) {
  const weft_ir_node_t **next = rewrite->state = WEFT_BY_VALUE(rewrite, const weft_ir_node_t *);
  const weft_ir_node_t **first = WEFT_BY_VALUE(rewrite, const weft_ir_node_t *);
  WEFT_CHECK_MEMORY(next && first);
  for (size_t n = rewrite->source->nodes.count; n--;) {
    const weft_ir_node_t *node = rewrite->source->nodes.items[n];
    if (!rewrite->liveness.is_live[node->id] || !is_lone_rotation(node)) continue;
    next[node->outputs[0]->id] = first[node->inputs[WEFT_ROTATE_COSINES]->id];
    first[node->inputs[WEFT_ROTATE_COSINES]->id] = node;
  }
  return WEFT_OK;
}

static bool are_alike(const weft_ir_node_t *a, const weft_ir_node_t *b) {
  return weft_may_fuse(a, b) && a->inputs[WEFT_ROTATE_SINES] == b->inputs[WEFT_ROTATE_SINES] &&
         weft_output_type(a)->dtype == weft_output_type(b)->dtype &&
         weft_attribute_int(a->attributes, "axis", -1) == weft_attribute_int(b->attributes, "axis", -1);
}

// The replacement of a value that may come later, if it is only a view of one that is there already. Else NULL.
static weft_ir_value_t *early_replacement(weft_rewrite_t *rewrite, const weft_ir_value_t *value, int most_views) {
  if (rewrite->replacements[value->id]) return weft_replacement_of(rewrite, value);
  const weft_ir_node_t *view = most_views ? weft_match(rewrite, value, NULL) : NULL;
  weft_ir_value_t *viewed = view && view->op->view ? early_replacement(rewrite, view->inputs[0], most_views - 1) : NULL;
  if (!viewed) return NULL;
  weft_ir_node_t model = weft_rewrite_model(rewrite, view);
  weft_rewrite_add(rewrite, view, &model);
  return rewrite->replacements[value->id];
}

static bool rotations_rule(weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  if (!is_lone_rotation(node)) return false;
  const weft_ir_node_t *other = ((const weft_ir_node_t **)rewrite->state)[node->outputs[0]->id];
  if (!other || !are_alike(node, other)) return false;
  weft_ir_value_t *second = early_replacement(rewrite, other->inputs[WEFT_ROTATE_FIRST], MOST_VIEWS);
  if (!second) return false;
  weft_ir_node_t model = weft_rewrite_model(rewrite, node);
  model.inputs[WEFT_ROTATE_SECOND] = second;
  model.input_count = WEFT_ROTATE_SECOND + 1;
  model.output_count = 2;
  weft_ir_value_t *replacements[2];
  weft_build_node(rewrite->graph, &model, replacements);
  weft_rewrite_absorb(rewrite, other);
  weft_replace(rewrite, other->outputs[0], replacements[1]);
  return weft_replace(rewrite, node->outputs[0], replacements[0]);
}

const weft_pass_t weft_pass_merge_rotations = {
    .concerns = is_lone_rotation, .analyze = rotations_analyze, .rule = rotations_rule};
