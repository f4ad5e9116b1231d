// Replacing a node by its expansion, and folding what is known before launch.
#include "runtime/ir/build/expand.h"

#include "runtime/ir/build/build.h"
#include "runtime/ir/build/coded.h"
#include "runtime/ir/build/evaluate.h"
#include "runtime/ir/build/region.h"

// Larger results are left to the prepare graph, which computes only what a step reads.
enum { LARGEST_FOLD = 1024 };

void weft_build_expansion(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  for (uint32_t i = 0; i < node->output_count; i++) out_values[i] = &graph->invalid;
  bool was_valid = weft_graph_status(graph) == WEFT_OK;
  size_t known_errors = graph->errors.count;
  weft_status_t status = node->op->expand(graph, node, out_values);
  if (status == WEFT_OK) return;
  for (uint32_t i = 0; i < node->output_count; i++) out_values[i] = &graph->invalid;
  bool is_recorded = graph->errors.count > known_errors || (!was_valid && status == WEFT_ERROR_MEMORY);
  if (!is_recorded) weft_graph_record(graph, status, graph->is_anonymous ? NULL : node);
}

static weft_status_t fill_expansion(const weft_ir_node_t *node, weft_graph_t *graph) {
  weft_ir_node_t model = *node;
  model.inputs = WEFT_NEW(&graph->pool, weft_ir_value_t *, node->input_count);
  weft_ir_value_t **outputs = WEFT_NEW(&graph->pool, weft_ir_value_t *, node->output_count);
  WEFT_CHECK_MEMORY(model.inputs && outputs);
  for (uint32_t i = 0; i < node->input_count; i++) {
    const weft_ir_value_t *input = node->inputs[i];
    if (!input) continue;
    model.inputs[i] = weft_build_input(graph, NULL, &input->type);
    if (input->kind == WEFT_VALUE_LITERAL) model.inputs[i] = weft_build_shared(graph, input);
  }
  WEFT_TRY(weft_graph_report(graph));
  weft_build_expansion(graph, &model, outputs);
  for (uint32_t i = 0; i < node->output_count; i++) weft_build_output(graph, NULL, outputs[i]);
  return weft_graph_report(graph);
}

weft_status_t weft_node_expansion(const weft_ir_node_t *node, weft_graph_t **out_graph) {
  WEFT_TRY(weft_graph_create(node->graph->pool.context, out_graph));
  (*out_graph)->intercept = weft_expand_and_fold;
  (*out_graph)->is_anonymous = true;
  weft_status_t status = fill_expansion(node, *out_graph);
  if (status != WEFT_OK) {
    weft_graph_destroy(*out_graph);
    *out_graph = NULL;
  }
  return status;
}

static bool can_fold(const weft_ir_node_t *node, int64_t largest) {
  if (!node->output_count || (node->op->traits & (WEFT_OP_AT_LAUNCH | WEFT_OP_EFFECT))) return false;
  for (uint32_t i = 0; i < node->input_count; i++) {
    if (weft_input_is_read(node, i) && node->inputs[i]->kind != WEFT_VALUE_LITERAL) return false;
  }
  for (uint32_t i = 0; i < node->output_count; i++) {
    if (weft_type_count(&node->outputs[i]->type) > largest) return false;
  }
  return true;
}

static weft_status_t fold(weft_graph_t *graph, const weft_ir_node_t *node, weft_array_t *arrays,
                          weft_ir_value_t **out_values) {
  for (uint32_t i = 0; i < node->input_count; i++) {
    const weft_ir_value_t *input = node->inputs[i];
    if (input && input->blob) arrays[i] = weft_array_dense(&input->type, input->blob->data);
  }
  weft_array_t *outputs = arrays + node->input_count;
  for (uint32_t i = 0; i < node->output_count; i++) {
    const weft_type_t *type = &node->outputs[i]->type;
    weft_blob_t *blob = weft_blob_create(graph->pool.context, weft_type_bytes(type));
    out_values[i] = weft_build_constant(graph, WEFT_VALUE_LITERAL, type, blob);
    WEFT_CHECK_MEMORY(out_values[i]->blob);
    outputs[i] = weft_array_dense(type, out_values[i]->blob->data);
  }
  return weft_evaluate_node(node, arrays, outputs);
}

static bool expand_or_fold(weft_graph_t *graph, const weft_ir_node_t *node, int64_t largest,
                           weft_ir_value_t **out_values) {
  if ((node->op->traits & WEFT_OP_COMPOSITE) || weft_region_dissolves(node)) {
    weft_build_expansion(graph, node, out_values);
    return true;
  }
  if (weft_coded_spell(graph, node, out_values)) return true;
  if (!can_fold(node, largest)) return false;
  if (node->op == &weft_op_reshape && !node->inputs[0]->blob->keeper) {  // A weight's handle may change its contents.
    *out_values =
        weft_build_constant(graph, WEFT_VALUE_LITERAL, weft_output_type(node), weft_blob_retain(node->inputs[0]->blob));
    return true;
  }
  weft_array_t *arrays = weft_allocate(graph->pool.context, weft_operand_count(node), sizeof *arrays);
  weft_status_t status = arrays ? fold(graph, node, arrays, out_values) : WEFT_ERROR_MEMORY;
  weft_release(graph->pool.context, arrays);
  if (status == WEFT_OK) return true;
  weft_graph_record(graph, status, graph->is_anonymous ? NULL : node);
  for (uint32_t i = 0; i < node->output_count; i++) out_values[i] = &graph->invalid;
  return true;
}

bool weft_expand_and_fold(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  return expand_or_fold(graph, node, LARGEST_FOLD, out_values);
}

bool weft_expand_and_fold_all(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  return expand_or_fold(graph, node, 1 << 24, out_values);
}
