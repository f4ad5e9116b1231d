// A node is computed by its reference, else as a view, else by interpreting its region or expansion.
#include "runtime/ir/build/evaluate.h"

#include "runtime/ir/build/build.h"

static weft_status_t evaluate_view(const weft_ir_node_t *node, const weft_array_t *input, const weft_array_t *output) {
  weft_array_t view = {.data = input->data};
  if (node->op->view(node, &input->layout, &view.layout)) {
    weft_array_copy(&view, output);
    return WEFT_OK;
  }
  const weft_context_t *context = node->graph->pool.context;
  void *data = weft_allocate(context, weft_type_bytes(&input->layout.type), 1);
  WEFT_CHECK_MEMORY(data);
  weft_array_t dense = weft_array_dense(&input->layout.type, data);
  weft_array_copy(input, &dense);
  weft_status_t status = evaluate_view(node, &dense, output);
  weft_release(context, data);
  return status;
}

static weft_status_t evaluate_expansion(const weft_ir_node_t *node, const weft_array_t *inputs,
                                        const weft_array_t *outputs) {
  weft_graph_t *expansion;
  WEFT_TRY(weft_node_expansion(node, &expansion));
  weft_array_t *given = WEFT_NEW(&expansion->pool, weft_array_t, node->input_count);
  for (uint32_t i = 0, count = 0; given && i < node->input_count; i++) {
    if (node->inputs[i]) given[count++] = inputs[i];
  }
  weft_status_t status = given ? weft_evaluate_graph(expansion, given, outputs) : WEFT_ERROR_MEMORY;
  weft_graph_destroy(expansion);
  return status;
}

weft_status_t weft_evaluate_node(const weft_ir_node_t *node, const weft_array_t *inputs, const weft_array_t *outputs) {
  bool is_empty = !(node->op->traits & WEFT_OP_EFFECT);
  for (uint32_t i = 0; i < node->output_count; i++) is_empty &= !weft_type_count(&node->outputs[i]->type);
  if (is_empty) return WEFT_OK;
  if (node->op->reference) return node->op->reference(node, inputs, outputs);
  return node->op->view ? evaluate_view(node, inputs, outputs) : evaluate_expansion(node, inputs, outputs);
}

// `arrays` holds each value's, by id.
static weft_status_t evaluate_member(const weft_ir_node_t *node, weft_pool_t *pool, weft_array_t *arrays) {
  weft_array_t *inputs = WEFT_NEW(pool, weft_array_t, node->input_count);
  WEFT_CHECK_MEMORY(inputs);
  for (uint32_t i = 0; i < node->input_count; i++) {
    if (node->inputs[i]) inputs[i] = arrays[node->inputs[i]->id];
  }
  weft_array_t *outputs = &arrays[node->output_count ? node->outputs[0]->id : 0];
  if (node->op->view && node->op->view(node, &inputs->layout, &outputs->layout)) {
    outputs->data = inputs->data;
    return WEFT_OK;
  }
  for (uint32_t i = 0; i < node->output_count; i++) {
    const weft_type_t *type = &node->outputs[i]->type;
    outputs[i] = weft_array_dense(type, weft_pool_allocate(pool, weft_type_bytes(type), 1));
    WEFT_CHECK_MEMORY(outputs[i].data);
  }
  return weft_evaluate_node(node, inputs, outputs);
}

static weft_status_t evaluate_members(const weft_graph_t *graph, weft_pool_t *pool, const weft_array_t *inputs,
                                      const weft_array_t *outputs) {
  weft_array_t *arrays = WEFT_NEW(pool, weft_array_t, graph->values.count + 1);
  WEFT_CHECK_MEMORY(arrays);
  for (size_t i = 0; i < graph->values.count; i++) {
    const weft_ir_value_t *value = graph->values.items[i];
    if (!value->blob) continue;
    arrays[value->id] = weft_array_dense(&value->type, weft_blob_data(value->blob));
    WEFT_CHECK_MEMORY(arrays[value->id].data);
  }
  for (size_t i = 0; i < graph->inputs.count; i++) arrays[graph->inputs.items[i].value->id] = inputs[i];
  for (size_t i = 0; i < graph->nodes.count; i++) WEFT_TRY(evaluate_member(graph->nodes.items[i], pool, arrays));
  for (size_t i = 0; i < graph->outputs.count; i++) {
    weft_array_copy(&arrays[graph->outputs.items[i].value->id], &outputs[i]);
  }
  return WEFT_OK;
}

weft_status_t weft_evaluate_graph(const weft_graph_t *graph, const weft_array_t *inputs, const weft_array_t *outputs) {
  weft_pool_t pool = {.context = graph->pool.context};
  weft_status_t status = evaluate_members(graph, &pool, inputs, outputs);
  weft_pool_clear(&pool);
  return status;
}
