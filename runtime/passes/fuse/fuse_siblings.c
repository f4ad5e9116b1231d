// Turns products of one input with several weights, such as Q, K and V, into one product that is sliced.
#include "runtime/passes/passes.h"
#include "runtime/passes/rewrite/activation.h"
#include "runtime/passes/rewrite/block_form.h"

enum { MOST_SIBLINGS = 16, FARTHEST_SIBLING = 64 };

// Widths that are multiples of 8 keep every slice aligned for the tensor cores.
static bool can_merge(const weft_ir_node_t *node) {
  if (node->op != &weft_op_product) return false;
  const weft_ir_value_t *weight = node->inputs[1];
  const weft_ir_value_t *bias = weft_input(node, WEFT_INPUT_BIAS);
  return !node->inputs[0]->constant && weight->constant && weight->type.rank == 2 && weight->type.dims[1] % 8 == 0 &&
         (!bias || bias->constant) && !weft_input(node, WEFT_INPUT_RESIDUAL) &&
         !weft_attribute_int(node->attributes, "gated", 0);
}

static bool are_alike(const weft_ir_node_t *a, const weft_ir_node_t *b) {
  return weft_may_fuse(a, b) && !weft_input(a, WEFT_INPUT_BIAS) == !weft_input(b, WEFT_INPUT_BIAS) &&
         weft_activations_agree(a, b) && weft_weights_may_join(a->inputs[1], b->inputs[1]);
}

// Links each product, by its output's id, to the next one with the same input.
static weft_status_t siblings_analyze(weft_rewrite_t *rewrite) {
  const weft_ir_node_t **next = rewrite->state = WEFT_BY_VALUE(rewrite, const weft_ir_node_t *);
  const weft_ir_node_t **first = WEFT_BY_VALUE(rewrite, const weft_ir_node_t *);
  WEFT_CHECK_MEMORY(next && first);
  for (size_t n = rewrite->source->nodes.count; n--;) {
    const weft_ir_node_t *node = rewrite->source->nodes.items[n];
    // A slice that is an output would have to be copied.
    if (!rewrite->liveness.is_live[node->id] || !can_merge(node) || weft_usage(rewrite, node->outputs[0])->is_output)
      continue;
    next[node->outputs[0]->id] = first[node->inputs[0]->id];
    first[node->inputs[0]->id] = node;
  }
  return WEFT_OK;
}

static weft_ir_value_t *joined(weft_rewrite_t *rewrite, const weft_ir_node_t **siblings, size_t count, uint32_t input) {
  weft_ir_value_t *parts[MOST_SIBLINGS] = {0};
  for (size_t i = 0; i < count; i++) parts[i] = weft_replacement_of(rewrite, weft_input(siblings[i], input));
  return parts[0] ? weft_build_concat(rewrite->graph, parts, count, -1) : NULL;
}

static bool siblings_rule(weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  if (!can_merge(node)) return false;
  const weft_ir_node_t **next = rewrite->state;
  const weft_ir_node_t *siblings[MOST_SIBLINGS] = {node};
  size_t count = 1;
  const weft_ir_node_t *other = next[node->outputs[0]->id];
  for (int tried = 0; other && count < MOST_SIBLINGS && tried < FARTHEST_SIBLING; tried++) {
    if (!rewrite->replacements[other->outputs[0]->id] && are_alike(node, other)) siblings[count++] = other;
    other = next[other->outputs[0]->id];
  }
  if (count == 1) return false;

  weft_ir_value_t *weight = joined(rewrite, siblings, count, 1);
  weft_ir_value_t *bias = joined(rewrite, siblings, count, WEFT_INPUT_BIAS);
  weft_ir_value_t *whole = WEFT_BUILD_WITH(rewrite->graph, product, node->attributes,
                                           weft_replacement_of(rewrite, node->inputs[0]), weight, bias);
  int64_t start = 0;
  for (size_t i = 0; i < count; i++) {
    int64_t end = start + siblings[i]->inputs[1]->type.dims[1];
    weft_replace(rewrite, siblings[i]->outputs[0], weft_build_slice(rewrite->graph, whole, -1, start, end));
    weft_rewrite_absorb(rewrite, siblings[i]);
    start = end;
  }
  return true;
}

const weft_pass_t weft_pass_fuse_siblings = {.concerns = can_merge, .analyze = siblings_analyze, .rule = siblings_rule};
