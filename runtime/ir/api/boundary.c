// Classifying a graph's values into inputs and outputs.
#include "runtime/ir/api/boundary.h"

typedef struct boundary {
  weft_boundary_t lists;
  weft_pool_t pool;
} boundary_t;

weft_status_t weft_boundary_find(const weft_graph_t *graph, weft_pool_t *pool, weft_boundary_t *out_boundary) {
  WEFT_LIST(weft_value_t) inputs = {0}, outputs = {0};
  bool *is_listed = WEFT_NEW(pool, bool, graph->values.count + 1);
  WEFT_CHECK_MEMORY(is_listed);
  for (size_t n = 0; n < graph->nodes.count; n++) {
    const weft_ir_node_t *node = graph->nodes.items[n];
    for (uint32_t i = 0; i < node->input_count; i++) {
      const weft_ir_value_t *input = node->inputs[i];
      if (!input || input->producer || is_listed[input->id] || weft_use_of(node, i) == WEFT_USE_WRITE) continue;
      is_listed[input->id] = WEFT_PUSH(pool, inputs, input->id);
    }
    for (uint32_t i = 0; i < node->output_count; i++) {
      if (!node->outputs[i]->consumer) WEFT_PUSH(pool, outputs, node->outputs[i]->id);
    }
  }
  *out_boundary = (weft_boundary_t){inputs.count, outputs.count, inputs.items, outputs.items};
  return pool->failed ? WEFT_ERROR_MEMORY : WEFT_OK;
}

weft_status_t weft_graph_classify(const weft_graph_t *graph, weft_boundary_t **out_boundary) {
  WEFT_REQUIRE(out_boundary, WEFT_ERROR_ARGUMENT, "out_boundary is NULL");
  *out_boundary = NULL;
  WEFT_REQUIRE(graph, WEFT_ERROR_ARGUMENT, "the graph is NULL");
  boundary_t *boundary = weft_allocate(graph->pool.context, 1, sizeof *boundary);
  WEFT_CHECK_MEMORY(boundary);
  boundary->pool.context = graph->pool.context;
  weft_status_t status = weft_boundary_find(graph, &boundary->pool, &boundary->lists);
  if (status != WEFT_OK) {
    weft_boundary_destroy(&boundary->lists);
    return status;
  }
  *out_boundary = &boundary->lists;
  return WEFT_OK;
}

void weft_boundary_destroy(weft_boundary_t *boundary) {
  if (!boundary) return;
  weft_pool_t *pool = &((boundary_t *)boundary)->pool;
  weft_pool_clear(pool);
  weft_release(pool->context, boundary);
}
