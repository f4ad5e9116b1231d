// The state of reverse-mode differentiation, the one pass that works on a user's graph and only adds to it.
#pragma once

#include "runtime/ir/build/backward.h"

// The arrays are by id, for the values that the graph had at the start.
typedef struct weft_reversal {
  weft_graph_t *graph;
  weft_pool_t pool;
  size_t node_count, value_count;
  bool *is_active;  // It depends on something that a gradient is wanted for.
  weft_value_t *gradients;
  weft_value_t *recomputed;
  weft_value_t *delayed;  // The stand-in for a value that the node `gate` must precede.
  weft_node_t *delayed_by;
  weft_node_t gate;
  WEFT_LIST(weft_value_t) side_results;  // Gradients of parameters since the last gate. Nothing else waits for those.
} weft_reversal_t;

// Makes `inputs`, which are a node's, refer to fresh copies of the results that are to be computed again. Those wait
// for `trigger`, a gradient that the node's backward step needs.
weft_status_t weft_recompute_inputs(weft_reversal_t *reversal, const weft_ir_node_t *node, weft_value_t trigger,
                                    weft_value_t *inputs);

// Gives a node that was just added, if any was, the stream of `node` and its name with a suffix.
static inline void weft_reversal_name(weft_reversal_t *reversal, weft_node_t added, const weft_ir_node_t *node,
                                      const char *suffix) {
  weft_graph_t *graph = reversal->graph;
  if (!weft_graph_node(graph, added)) return;
  const char *name = node->name ? weft_pool_format(&reversal->pool, "%s.%s", node->name, suffix)
                                : weft_pool_format(&reversal->pool, "%s#%u.%s", node->op->name, node->id, suffix);
  weft_node_set_name(graph, added, name);
  if (weft_node_stream(graph, node->id) != WEFT_NO_HINT)
    weft_node_set_stream(graph, added, weft_node_stream(graph, node->id));
}
