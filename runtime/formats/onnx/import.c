// Importing a scope's initialisers and nodes. A call of the model's own function is inlined.
#include "runtime/formats/onnx/import.h"

#include "runtime/formats/onnx/forms.h"
#include "runtime/formats/onnx/operators.h"
#include "runtime/formats/onnx/refusal.h"

weft_status_t weft_onnx_check_builder(const weft_graph_t *graph) {
  weft_status_t status = weft_graph_status(graph);
  return status == WEFT_OK ? WEFT_OK : weft_fail(status, "%s", weft_graph_error(graph, 0));
}

// Quantised matrices and filters are weights too. Other integers may be shapes, indices or zero points.
static bool is_weight(const weft_type_t *type) {
  if (weft_dtype_is_float(type->dtype)) return type->rank > 0;
  return type->rank > 1 && type->dtype != WEFT_BOOL && weft_dtype_bits(type->dtype) <= 16;
}

static weft_status_t import_initializers(const weft_onnx_scope_t *scope, weft_graph_t *graph) {
  for (size_t i = 0; i < scope->graph->n_initializer; i++) {
    const weft_onnx_tensor_t *message = scope->graph->initializer[i];
    weft_onnx_binding_t *binding = weft_onnx_lookup(scope, message->name);
    if (!binding || !binding->needed) continue;
    weft_onnx_contents_t contents;
    weft_status_t status = weft_onnx_contents(scope->frame->library->reader, message, &contents);
    if (status == WEFT_ERROR_UNSUPPORTED) {
      WEFT_TRY(weft_onnx_refuse_value(scope, "initialiser", message->name, graph));
      continue;
    }
    WEFT_REQUIRE(status == WEFT_OK, status, "initialiser \"%s\": %s", message->name, weft_last_error());
    const weft_tensor_t *tensor = &contents.tensor;
    const char *name = weft_onnx_frame_name(scope->frame, message->name);
    if (is_weight(&tensor->type)) {
      binding->value = weft_graph_share_weight(graph, name, tensor, contents.blob);
    } else {
      binding->value = weft_graph_literal(graph, tensor);
      weft_value_set_name(graph, binding->value, name);
    }
  }
  return weft_onnx_check_builder(graph);
}

static weft_status_t inline_function(weft_onnx_call_t *call) {
  const WeftOnnx__Function *function = call->vertex->function->message;
  weft_onnx_scope_t *body = call->vertex->inner.items[0];
  for (size_t i = 0; i < call->node->n_attribute; i++) call->read[i] = true;
  for (size_t i = 0; i < function->n_input; i++)
    weft_onnx_lookup(body, function->input[i])->value = weft_onnx_input(call, i);
  WEFT_TRY(weft_onnx_import(body, call->graph));
  for (size_t i = 0; i < call->node->n_output; i++) {
    if (weft_onnx_needs_output(call, i)) call->outputs[i] = weft_onnx_lookup(body, function->output[i])->value;
  }
  return WEFT_OK;
}

static weft_status_t import_node(weft_onnx_scope_t *scope, const weft_onnx_vertex_t *vertex, weft_graph_t *graph) {
  static const weft_onnx_operator_t function_call = {.translate = inline_function};
  weft_onnx_call_t call = {
      .reader = scope->frame->library->reader,
      .scope = scope,
      .graph = graph,
      .vertex = vertex,
      .node = vertex->node,
      .entry = vertex->function ? &function_call : weft_onnx_find_entry(scope->frame->library->reader, vertex->node),
      .opset = weft_onnx_frame_opset(scope->frame, vertex->node),
  };
  if (!call.entry) return weft_onnx_lacks_operator(call.node);
  weft_status_t status = call.entry->name ? weft_onnx_check_opset(scope->frame, call.node) : WEFT_OK;
  if (status == WEFT_OK) status = weft_onnx_forms_enter(scope, vertex);
  WEFT_REQUIRE(status == WEFT_OK, status, "%s \"%.200s\": %s", call.node->op_type, weft_onnx_node_name(call.node),
               weft_last_error());
  WEFT_TRY(weft_onnx_translate(&call));
  return weft_onnx_check_builder(graph);
}

weft_status_t weft_onnx_import(weft_onnx_scope_t *scope, weft_graph_t *graph) {
  WEFT_TRY(import_initializers(scope, graph));
  bool is_main = !scope->attribute && !scope->frame->function;
  for (size_t i = 0; i < scope->order.count; i++) {
    weft_onnx_vertex_t *vertex = scope->order.items[i];
    const weft_onnx_refusals_t *refusals = scope->frame->library->refusals;
    size_t known_faults = refusals->fault_count;
    vertex->is_reached = true;
    weft_status_t status = import_node(scope, vertex, graph);
    // Any other error rises to the main graph first, so that its message names the nodes on the way.
    if (status == WEFT_ERROR_UNSUPPORTED || (is_main && status != WEFT_OK && status != WEFT_ERROR_MEMORY))
      status = weft_onnx_refuse_node(scope, vertex, graph, status);
    WEFT_TRY(status);
    weft_onnx_forms_leave(scope, vertex);
    if (is_main) weft_onnx_trace_node(scope, vertex, refusals->fault_count > known_faults);
  }
  return WEFT_OK;
}
