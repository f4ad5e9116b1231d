// Dead-node removal: which nodes are pinned or lead to an output, and how those use each value. Every rewrite applies
// it.
#pragma once

#include "runtime/ir/graph/graph.h"

typedef struct weft_usage {
  uint32_t count;  // Uses by live nodes and as an output.
  bool is_output;
  bool feeds_state;  // It is a state's next value, or becomes one by moves and element-wise ops alone.
  const weft_ir_node_t *first_user;
} weft_usage_t;

// Both by id.
typedef struct weft_liveness {
  bool *is_live;
  weft_usage_t *usage;
} weft_liveness_t;

weft_status_t weft_liveness_find(const weft_graph_t *graph, weft_pool_t *pool, weft_liveness_t *out_liveness);
