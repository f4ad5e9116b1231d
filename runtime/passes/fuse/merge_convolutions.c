// Turns convolutions of one input that differ only in their filters, such as the heads of an inception block, into one
// whose channels are sliced.
#include "runtime/passes/passes.h"
#include "runtime/passes/rewrite/match.h"

enum { MOST_SIBLINGS = 16, FARTHEST_SIBLING = 64 };

// Kept for each value, by id.
typedef struct family {
  const weft_ir_node_t *first;  // Of the convolutions that read it.
  const weft_ir_node_t *next;   // Of those that share its producer's input.
  bool needs_storage;           // As a slice it would be copied.
} family_t;

// Multiples of 8 filters keep every slice aligned for the tensor cores.
static bool can_merge(const weft_ir_node_t *node) {
  if (node->op != &weft_op_conv) return false;
  const weft_ir_value_t *weight = node->inputs[1];
  const weft_ir_value_t *bias = weft_input(node, WEFT_INPUT_BIAS);
  return !node->inputs[0]->constant && weight->constant && weight->type.dims[0] % 8 == 0 && (!bias || bias->constant) &&
         !weft_input(node, WEFT_INPUT_RESIDUAL) && weft_attribute_int(node->attributes, "group", 1) == 1;
}

static bool share_attributes(weft_pool_t *pool, const weft_ir_node_t *a, const weft_ir_node_t *b) {
  weft_text_t keys[] = {{.pool = pool}, {.pool = pool}};
  weft_attributes_append_key(a->attributes, &keys[0]);
  weft_attributes_append_key(b->attributes, &keys[1]);
  return !pool->failed && keys[0].length == keys[1].length &&
         memcmp(weft_text_string(&keys[0]), weft_text_string(&keys[1]), keys[0].length) == 0;
}

static bool are_alike(weft_pool_t *pool, const weft_ir_node_t *a, const weft_ir_node_t *b) {
  weft_type_t filters = b->inputs[1]->type;
  filters.dims[0] = a->inputs[1]->type.dims[0];
  return weft_may_fuse(a, b) && weft_types_equal(&a->inputs[1]->type, &filters) &&
         !weft_input(a, WEFT_INPUT_BIAS) == !weft_input(b, WEFT_INPUT_BIAS) && share_attributes(pool, a, b);
}

static bool reads_slices(const weft_target_t *target, const weft_ir_node_t *node, uint32_t input) {
  const weft_op_def_t *op = node->op;
  if (op == &weft_op_conv || op == &weft_op_max_pool || op == &weft_op_average_pool) return input == 0;
  return !weft_target_support(target, op)->layout.order && !op->view && op != &weft_op_concat;
}

// Its users have been seen.
static void enlist(weft_rewrite_t *rewrite, const weft_ir_node_t *conv) {
  family_t *families = rewrite->state;
  if (families[conv->outputs[0]->id].needs_storage || weft_usage(rewrite, conv->outputs[0])->is_output) return;
  const weft_ir_node_t **first = &families[conv->inputs[0]->id].first;
  if (*first) rewrite->is_idle = false;
  families[conv->outputs[0]->id].next = *first;
  *first = conv;
}

static weft_status_t convolutions_analyze(weft_rewrite_t *rewrite) {
  family_t *families = rewrite->state = WEFT_BY_VALUE(rewrite, family_t);
  WEFT_CHECK_MEMORY(families);
  rewrite->is_idle = true;
  for (size_t n = rewrite->source->nodes.count; n--;) {
    const weft_ir_node_t *node = rewrite->source->nodes.items[n];
    if (!rewrite->liveness.is_live[node->id]) continue;
    if (can_merge(node)) enlist(rewrite, node);
    for (uint32_t i = 0; i < node->input_count; i++) {
      if (node->inputs[i] && !reads_slices(rewrite->target, node, i))
        families[node->inputs[i]->id].needs_storage = true;
    }
  }
  return WEFT_OK;
}

static weft_ir_value_t *stacked(weft_rewrite_t *rewrite, const weft_ir_node_t **siblings, size_t count,
                                uint32_t input) {
  weft_ir_value_t *parts[MOST_SIBLINGS] = {0};
  for (size_t i = 0; i < count; i++) parts[i] = weft_replacement_of(rewrite, weft_input(siblings[i], input));
  return parts[0] ? weft_build_concat(rewrite->graph, parts, count, 0) : NULL;
}

static bool convolutions_rule(weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  if (!can_merge(node)) return false;
  const family_t *families = rewrite->state;
  const weft_ir_node_t *siblings[MOST_SIBLINGS] = {node};
  size_t count = 1;
  const weft_ir_node_t *other = node;
  for (int tried = 0; count < MOST_SIBLINGS && tried < FARTHEST_SIBLING; tried++) {
    other = families[other->outputs[0]->id].next;
    if (!other) break;
    if (!rewrite->replacements[other->outputs[0]->id] && are_alike(&rewrite->pool, node, other))
      siblings[count++] = other;
  }
  if (count == 1) return false;

  weft_ir_value_t *filters = stacked(rewrite, siblings, count, 1);
  weft_ir_value_t *bias = stacked(rewrite, siblings, count, WEFT_INPUT_BIAS);
  weft_ir_value_t *whole = WEFT_BUILD_WITH(rewrite->graph, conv, node->attributes,
                                           weft_replacement_of(rewrite, node->inputs[0]), filters, bias);
  for (int64_t i = 0, channel = 0; i < (int64_t)count; i++) {
    const weft_ir_value_t *result = siblings[i]->outputs[0];
    weft_replace(rewrite, result, weft_build_slice(rewrite->graph, whole, 1, channel, channel + result->type.dims[1]));
    weft_rewrite_absorb(rewrite, siblings[i]);
    channel += result->type.dims[1];
  }
  return true;
}

const weft_pass_t weft_pass_merge_convolutions = {
    .concerns = can_merge, .analyze = convolutions_analyze, .rule = convolutions_rule};
