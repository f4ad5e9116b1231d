// What the nodes that a rule adds inherit from the source: origins, hints and control edges.
#pragma once

#include "runtime/passes/rewrite/rewrite.h"

// Positions in the new graph's list of nodes.
typedef struct weft_span {
  uint32_t begin, end;
} weft_span_t;

// Passes all of it from the node in hand to the nodes from position `first_new` on.
void weft_lineage_hand_down(weft_rewrite_t *rewrite, size_t first_new);

// Passes on only the origins of `node`.
void weft_lineage_hand_down_origins(weft_rewrite_t *rewrite, const weft_ir_node_t *node, size_t first_new);

// Sorts origins and drops those that repeat. Gives how many are left.
uint32_t weft_origins_settle(weft_node_t *ids, size_t count);
