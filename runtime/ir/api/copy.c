// Copying a graph, id for id.
#include "runtime/ir/api/edit.h"
#include "runtime/ir/graph/metadata.h"
#include "weft/queries.h"

static weft_ir_value_t **copy_operands(weft_graph_t *copy, weft_ir_value_t *const *values, uint32_t count) {
  weft_ir_value_t **operands = WEFT_NEW(&copy->pool, weft_ir_value_t *, count);
  for (uint32_t i = 0; operands && i < count; i++) {
    operands[i] = values[i] ? weft_graph_value(copy, values[i]->id) : NULL;
  }
  return operands;
}

static weft_status_t copy_value(weft_graph_t *copy, const weft_ir_value_t *value) {
  weft_ir_value_t *twin = weft_pool_copy(&copy->pool, value, 1, sizeof *value);
  WEFT_CHECK_MEMORY(twin && WEFT_PUSH(&copy->pool, copy->values, twin));
  twin->name = weft_pool_string(&copy->pool, value->name);
  if (twin->blob) weft_blob_retain(twin->blob);
  if (twin->kind == WEFT_VALUE_STATE) WEFT_CHECK_MEMORY(weft_graph_list_state(copy, twin));
  return WEFT_OK;
}

static weft_status_t copy_node(weft_graph_t *copy, const weft_ir_node_t *node) {
  weft_pool_t *pool = &copy->pool;
  weft_ir_node_t *twin = weft_pool_copy(pool, node, 1, sizeof *node);
  WEFT_CHECK_MEMORY(twin && WEFT_PUSH(pool, copy->nodes, twin));
  for (int i = 0; i < WEFT_MAX_REGIONS; i++) weft_graph_retain(twin->regions[i]);
  for (uint32_t i = 0; i < node->output_count; i++) weft_graph_value(copy, node->outputs[i]->id)->producer = twin;
  if (twin->payload.code) weft_blob_retain(twin->payload.code);
  twin->graph = copy;
  twin->notes = NULL;
  weft_notes_copy(copy, twin, node->notes);
  if (twin->notes) {
    size_t count = twin->notes->after.count = twin->notes->after.capacity = node->notes->after.count;
    twin->notes->after.items = weft_pool_copy(pool, node->notes->after.items, count, sizeof(weft_node_t));
    twin->notes->is_awaited = node->notes->is_awaited;
  }
  if (node->uses) twin->uses = weft_pool_copy(pool, node->uses, node->input_count, sizeof *node->uses);
  twin->name = weft_pool_string(pool, node->name);
  twin->attributes = weft_attributes_copy(pool, node->attributes, weft_attributes_count(node->attributes));
  twin->inputs = copy_operands(copy, node->inputs, node->input_count);
  twin->outputs = copy_operands(copy, node->outputs, node->output_count);
  weft_edit_note_event(copy, twin);
  WEFT_CHECK_MEMORY(!pool->failed);
  return WEFT_OK;
}

static weft_status_t copy_contents(const weft_graph_t *graph, weft_graph_t *copy) {
  for (size_t i = 0; i < graph->symbols.count; i++) weft_graph_symbol(copy, graph->symbols.items[i]);
  for (size_t i = 0; i < graph->values.count; i++) WEFT_TRY(copy_value(copy, graph->values.items[i]));
  for (size_t i = 0; i < graph->nodes.count; i++) WEFT_TRY(copy_node(copy, graph->nodes.items[i]));
  for (size_t i = 0; i < graph->inputs.count; i++) {
    weft_ir_value_t *value = weft_graph_value(copy, graph->inputs.items[i].value->id);
    weft_port_t port = {.name = weft_pool_string(&copy->pool, graph->inputs.items[i].name), .value = value};
    WEFT_CHECK_MEMORY(port.name && WEFT_PUSH(&copy->pool, copy->inputs, port));
    weft_table_put_string(&copy->input_names, port.name, value);
  }
  for (size_t i = 0; i < graph->outputs.count; i++) {
    weft_graph_output(copy, graph->outputs.items[i].name, graph->outputs.items[i].value->id);
  }
  weft_graph_copy_metadata(copy, graph);
  WEFT_TRY(weft_tuning_merge(&copy->tuning, &graph->tuning));
  return weft_graph_report(copy);
}

weft_status_t weft_graph_copy_exactly(const weft_graph_t *graph, weft_graph_t **out_graph) {
  *out_graph = NULL;
  WEFT_TRY(weft_graph_report(graph));
  WEFT_TRY(weft_graph_create(graph->pool.context, out_graph));
  weft_status_t status = copy_contents(graph, *out_graph);
  if (status != WEFT_OK) {
    weft_graph_destroy(*out_graph);
    *out_graph = NULL;
  }
  return status;
}
