// Classifying a graph's values into inputs and outputs, and declaring those that the user has not.
#include "runtime/ir/api/boundary.h"

#include "runtime/ir/build/build.h"

typedef struct boundary {
  weft_boundary_t lists;
  weft_pool_t pool;
} boundary_t;

static weft_status_t classify(const weft_graph_t *graph, boundary_t *boundary) {
  weft_pool_t *pool = &boundary->pool;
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
  boundary->lists = (weft_boundary_t){inputs.count, outputs.count, inputs.items, outputs.items};
  return pool->failed ? WEFT_ERROR_MEMORY : WEFT_OK;
}

weft_status_t weft_graph_classify(const weft_graph_t *graph, weft_boundary_t **out_boundary) {
  WEFT_REQUIRE(out_boundary, WEFT_ERROR_ARGUMENT, "out_boundary is NULL");
  *out_boundary = NULL;
  WEFT_REQUIRE(graph, WEFT_ERROR_ARGUMENT, "the graph is NULL");
  boundary_t *boundary = weft_allocate(graph->pool.context, 1, sizeof *boundary);
  WEFT_CHECK_MEMORY(boundary);
  boundary->pool.context = graph->pool.context;
  weft_status_t status = classify(graph, boundary);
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

bool *weft_find_uninitialized(const weft_graph_t *graph, weft_pool_t *pool) {
  bool *is_uninitialized = WEFT_NEW(pool, bool, graph->values.count + 1);
  bool *is_initialized = WEFT_NEW(pool, bool, graph->values.count + 1);
  if (!is_uninitialized || !is_initialized) return NULL;
  for (size_t n = 0; n < graph->nodes.count; n++) {
    const weft_ir_node_t *node = graph->nodes.items[n];
    for (uint32_t i = 0; i < node->input_count; i++) {
      const weft_ir_value_t *input = node->inputs[i];
      if (!input || input->kind != WEFT_VALUE_BUFFER || weft_use_of(node, i) == WEFT_USE_WRITE) continue;
      is_initialized[input->id] |= node->op == &weft_op_init;
      is_uninitialized[input->id] |= !is_initialized[input->id];
    }
  }
  for (size_t i = 0; i < graph->outputs.count; i++) {
    const weft_ir_value_t *output = graph->outputs.items[i].value;
    is_uninitialized[output->id] |= output->kind == WEFT_VALUE_BUFFER && !is_initialized[output->id];
  }
  return is_uninitialized;
}

// A port is named after its value or that value's buffer, unless the name is taken.
static const char *port_name(weft_graph_t *graph, const weft_table_t *taken, weft_value_t id) {
  const char *name = weft_value_name(graph, id);
  if (!name) name = weft_value_name(graph, weft_value_first_version(graph, id));
  if (name && *name && !weft_table_get_string(taken, name)) return name;
  return weft_pool_format(&graph->pool, "%s#%u", name ? name : "", id);
}

static weft_status_t declare_boundary(weft_graph_t *graph, const weft_boundary_t *boundary, weft_pool_t *scratch) {
  const bool *is_uninitialized = weft_find_uninitialized(graph, scratch);
  WEFT_CHECK_MEMORY(is_uninitialized);
  for (size_t i = 0, count = graph->inputs.count ? 0 : boundary->input_count; i < count; i++) {
    weft_value_t id = boundary->inputs[i];
    if (is_uninitialized[id]) weft_graph_declare_input(graph, port_name(graph, &graph->input_names, id), id);
  }
  for (size_t i = 0, count = weft_graph_declares_outputs(graph) ? 0 : boundary->output_count; i < count; i++) {
    weft_value_t id = boundary->outputs[i];
    if (weft_value_memory(graph, id) == WEFT_MEMORY_OWNED)
      weft_graph_output(graph, port_name(graph, &graph->output_names, id), id);
  }
  return weft_graph_report(graph);
}

weft_status_t weft_graph_seal(const weft_graph_t *graph, weft_graph_t **out_graph) {
  *out_graph = NULL;
  WEFT_TRY(weft_graph_validate(graph, NULL, NULL));
  WEFT_TRY(weft_graph_copy(graph, out_graph));
  if (graph->inputs.count && graph->outputs.count) return WEFT_OK;
  boundary_t boundary = {.pool.context = graph->pool.context};
  weft_status_t status = classify(graph, &boundary);
  if (status == WEFT_OK) status = declare_boundary(*out_graph, &boundary.lists, &boundary.pool);
  weft_pool_clear(&boundary.pool);
  if (status != WEFT_OK) {
    weft_graph_destroy(*out_graph);
    *out_graph = NULL;
  }
  return status;
}
