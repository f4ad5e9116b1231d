// Common subexpressions: a node that repeats an earlier one's op, attributes and inputs takes its outputs.
#include "runtime/passes/passes.h"
#include "runtime/passes/rewrite/match.h"

// Literals up to this size are compared by their contents.
enum { LARGEST_COMPARED = 8192 };

typedef struct state {
  weft_table_t nodes;
  weft_text_t key;
} state_t;

static weft_status_t cse_analyze(weft_rewrite_t *rewrite) {
  state_t *state = rewrite->state = WEFT_NEW(&rewrite->pool, state_t, 1);
  WEFT_CHECK_MEMORY(state);
  state->nodes.pool = state->key.pool = &rewrite->pool;
  return WEFT_OK;
}

static void append_input(weft_text_t *key, const weft_ir_value_t *input) {
  bool by_contents = input && input->kind == WEFT_VALUE_LITERAL && weft_type_bytes(&input->type) <= LARGEST_COMPARED;
  uintptr_t identity = by_contents ? UINTPTR_MAX : (uintptr_t)input;
  weft_text_append_bytes(key, &identity, sizeof identity);
  if (!by_contents) return;
  weft_type_append_key(&input->type, key);
  weft_text_append_bytes(key, input->blob->data, weft_type_bytes(&input->type));
}

static bool cse_rule(weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  if (weft_node_is_pinned(node)) return false;
  state_t *state = rewrite->state;
  weft_text_t *key = &state->key;
  key->length = 0;
  uintptr_t head[] = {(uintptr_t)node->op, node->input_count, node->output_count, (uintptr_t)node->regions[0],
                      (uintptr_t)node->regions[1]};
  weft_text_append_bytes(key, head, sizeof head);
  weft_attributes_append_key(node->attributes, key);
  for (uint32_t i = 0; i < node->input_count; i++) append_input(key, weft_replacement_of(rewrite, node->inputs[i]));
  if (rewrite->pool.failed) return false;

  const weft_ir_node_t *earlier = weft_table_get_or_put(&state->nodes, key->data, key->length, (void *)node);
  if (!earlier || earlier == node) return false;
  if (!weft_may_fuse(earlier, node)) {
    weft_table_put(&state->nodes, key->data, key->length, (void *)node);
    return false;
  }
  for (uint32_t i = 0; i < node->output_count; i++)
    weft_replace(rewrite, node->outputs[i], weft_replacement_of(rewrite, earlier->outputs[i]));
  return true;
}

const weft_pass_t weft_pass_cse = {.analyze = cse_analyze, .rule = cse_rule};
