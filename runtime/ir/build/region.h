// Regions: the sealed inner graphs of child, if, while and unroll nodes.
#pragma once

#include "runtime/ir/graph/op.h"

enum { WEFT_MAX_NESTING = 32 };

// Fills in `contents`, which a copy of a region lacks.
void weft_region_survey(weft_graph_t *region);

static inline bool weft_graph_is_region(const weft_graph_t *graph) {
  return graph->contents.depth > 0;
}

// Checks what does not depend on types: the number of regions and of their ports, what they hold, and their depth.
weft_status_t weft_regions_check(const weft_ir_node_t *node);

// The node's regions are a user's graphs, and not the members of a fused group.
static inline bool weft_node_nests(const weft_ir_node_t *node) {
  return node->regions[0] && (node->op->traits & WEFT_OP_STRUCTURED);
}

// The index of the node's input that is its regions' first.
static inline uint32_t weft_region_first_input(const weft_ir_node_t *node) {
  return node->op->traits & WEFT_OP_CONDITIONAL ? 1 : 0;
}

// What the regions of a node with static types are compiled for: a type for each input, and data for a literal. NULL
// when out of memory.
weft_tensor_t *weft_region_inputs(const weft_ir_node_t *node, weft_pool_t *pool);

// The node's condition is a literal, and it is an `if` whose chosen region only computes values, or a `while` that
// never runs.
bool weft_region_dissolves(const weft_ir_node_t *node);

// A user's tensor op reads a value of an external buffer that a later node overwrites.
bool weft_node_reads_passing_external(const weft_ir_node_t *node, uint32_t input);

// The node must run as it stands, or holds one that must.
bool weft_node_is_pinned(const weft_ir_node_t *node);
