// One backward sweep finds the live nodes.
#include "runtime/ir/build/liveness.h"

#include "runtime/ir/build/region.h"
#include "runtime/ir/graph/builtin.h"

static bool passes_on_to_state(const weft_ir_node_t *node, const weft_usage_t *usage) {
  if (node->op == &weft_op_update_state) return true;
  return (node->op->traits & (WEFT_OP_ELEMENTWISE | WEFT_OP_MOVES | WEFT_OP_AMENDS)) &&
         usage[node->outputs[0]->id].feeds_state;
}

weft_status_t weft_liveness_find(const weft_graph_t *graph, weft_pool_t *pool, weft_liveness_t *out_liveness) {
  bool *is_live = WEFT_NEW(pool, bool, graph->nodes.count + 1);
  weft_usage_t *usage = WEFT_NEW(pool, weft_usage_t, graph->values.count + 1);
  WEFT_CHECK_MEMORY(is_live && usage);
  for (size_t i = 0; i < graph->outputs.count; i++) {
    usage[graph->outputs.items[i].value->id].count++;
    usage[graph->outputs.items[i].value->id].is_output = true;
  }
  for (size_t n = graph->nodes.count; n--;) {
    const weft_ir_node_t *node = graph->nodes.items[n];
    for (uint32_t i = 0; i < node->output_count; i++) is_live[node->id] |= usage[node->outputs[i]->id].count > 0;
    if (!is_live[node->id])
      is_live[node->id] = weft_node_is_pinned(node) || (node->op == &weft_op_init && usage[node->inputs[0]->id].count);
    bool feeds_state = graph->states.count && passes_on_to_state(node, usage);
    for (uint32_t i = 0; is_live[node->id] && i < node->input_count; i++) {
      if (!node->inputs[i]) continue;
      usage[node->inputs[i]->id].count++;
      usage[node->inputs[i]->id].first_user = node;
      usage[node->inputs[i]->id].feeds_state |= feeds_state;
    }
  }
  *out_liveness = (weft_liveness_t){is_live, usage};
  return WEFT_OK;
}
