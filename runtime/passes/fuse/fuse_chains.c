// Groups element-wise nodes into chains. A node joins the chain that holds every one of its users.
#include "runtime/passes/passes.h"
#include "runtime/passes/rewrite/match.h"

enum { MOST_MEMBERS = 48, MOST_INPUTS = WEFT_MAX_OPERANDS - 1 };

// Kept for each value, by id.
typedef struct grouping {
  const weft_ir_node_t *users_root;  // The last node of the chain that its users are in, while they share one.
  bool is_shared;                    // They do not.
  const weft_ir_node_t *root;        // The last node of its producer's chain.
  uint32_t members, inputs;          // Of a root's chain so far; `inputs` is an upper bound.
  const weft_ir_node_t *member_of;   // The chain in whose region `twin` stands for it.
  weft_ir_value_t *twin;
} grouping_t;

static grouping_t *grouping_of(const weft_rewrite_t *rewrite, const weft_ir_value_t *value) {
  return &((grouping_t *)rewrite->state)[value->id];
}

static bool is_chainable(const weft_ir_node_t *node) {
  return (node->op->traits & WEFT_OP_ELEMENTWISE) && !node->outputs[0]->constant;
}

static const weft_ir_node_t *choose_root(const weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  grouping_t *own = grouping_of(rewrite, node->outputs[0]);
  uint32_t inputs = 0;
  for (uint32_t i = 0; i < node->input_count; i++) inputs += !weft_literal_is_coefficient(node->inputs[i]);
  if (own->users_root && !own->is_shared && !weft_usage(rewrite, node->outputs[0])->is_output &&
      weft_may_fuse(node, own->users_root)) {
    grouping_t *chain = grouping_of(rewrite, own->users_root->outputs[0]);
    if (chain->members < MOST_MEMBERS && chain->inputs + inputs - 1 <= MOST_INPUTS) {
      chain->members++;
      chain->inputs += inputs - 1;
      return own->users_root;
    }
  }
  own->members = 1;
  own->inputs = inputs;
  return node;
}

static weft_status_t chains_analyze(weft_rewrite_t *rewrite) {
  WEFT_CHECK_MEMORY(rewrite->state = WEFT_BY_VALUE(rewrite, grouping_t));
  rewrite->is_idle = true;
  for (size_t n = rewrite->source->nodes.count; n--;) {
    const weft_ir_node_t *node = rewrite->source->nodes.items[n];
    if (!rewrite->liveness.is_live[node->id]) continue;
    const weft_ir_node_t *root = is_chainable(node) ? choose_root(rewrite, node) : NULL;
    if (root) grouping_of(rewrite, node->outputs[0])->root = root;
    if (root && root != node) rewrite->is_idle = false;
    for (uint32_t i = 0; i < node->input_count; i++) {
      if (!node->inputs[i]) continue;
      grouping_t *input = grouping_of(rewrite, node->inputs[i]);
      input->is_shared |= !root || (input->users_root && input->users_root != root);
      input->users_root = root;
    }
  }
  return WEFT_OK;
}

// Builds the region's twin of a value, and of all that it follows from within the chain in hand.
static weft_ir_value_t *twin_of(weft_rewrite_t *rewrite, const weft_ir_value_t *value, weft_ir_node_t *chain) {
  grouping_t *grouping = grouping_of(rewrite, value);
  weft_graph_t *region = chain->regions[0];
  if (grouping->member_of == rewrite->node) return grouping->twin;
  if (grouping->root == rewrite->node) {
    const weft_ir_node_t *member = value->producer;
    weft_ir_value_t *inputs[3];
    for (uint32_t i = 0; i < member->input_count; i++) inputs[i] = twin_of(rewrite, member->inputs[i], chain);
    grouping->twin = weft_build(region, member->op, member->attributes, inputs, member->input_count);
  } else if (weft_literal_is_coefficient(value)) {
    grouping->twin = weft_build_shared(region, value);
  } else {
    chain->inputs[chain->input_count++] = weft_replacement_of(rewrite, value);
    grouping->twin = weft_build_input(region, NULL, &value->type);
  }
  grouping->member_of = rewrite->node;
  return grouping->twin;
}

static bool chains_rule(weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  if (!is_chainable(node)) return false;
  const grouping_t *grouping = grouping_of(rewrite, node->outputs[0]);
  if (grouping->root != node) return true;  // Its root builds it.
  if (grouping->members == 1) return false;

  weft_ir_value_t *inputs[MOST_INPUTS];
  weft_ir_node_t chain = {.op = &weft_op_chain, .inputs = inputs, .output_count = 1};
  weft_status_t status = weft_graph_create(rewrite->pool.context, &chain.regions[0]);
  if (status == WEFT_OK) {
    weft_build_output(chain.regions[0], NULL, twin_of(rewrite, node->outputs[0], &chain));
    status = weft_graph_report(chain.regions[0]);
  }
  if (status == WEFT_OK) {
    weft_rewrite_add(rewrite, node, &chain);
  } else {
    weft_graph_record(rewrite->graph, status, NULL);
  }
  weft_graph_destroy(chain.regions[0]);
  return true;
}

const weft_pass_t weft_pass_fuse_chains = {.concerns = is_chainable, .analyze = chains_analyze, .rule = chains_rule};
