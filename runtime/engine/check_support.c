// What an engine checks about a valid graph before it takes it.
#include "runtime/engine/engine.h"
#include "runtime/ir/graph/builtin.h"
#include "weft/formats.h"
#include "weft/parameters.h"

static bool is_bound(const weft_ir_node_t *node, const char *name) {
  if (node->op == &weft_op_host_call) return node->payload.binding.callback;
  bool has_own_event = node->op == &weft_op_event_record ||
                       (node->op == &weft_op_event_wait && weft_table_get_string(&node->graph->event_records, name));
  return node->payload.binding.address || has_own_event;
}

static weft_status_t check_node(const weft_ir_node_t *node, const weft_backend_t *backend) {
  const weft_op_def_t *op = node->op;
  if (backend->supports) WEFT_TRY(backend->supports(node));
  WEFT_REQUIRE(!node->payload.is_untrusted, WEFT_ERROR_UNSUPPORTED,
               "is device code from a file, which runs only if allowed (allow_device_code, or --allow-device-code)");
  const char *name = weft_attribute_string(node->attributes, "binding", "");
  WEFT_REQUIRE(!weft_attribute_is_declared(op->attributes, "binding") || node->payload.code || is_bound(node, name),
               WEFT_ERROR_GRAPH, "\"%s\" is bound to nothing of its kind: see weft_context_bind", name);
  for (int i = 0; i < WEFT_MAX_REGIONS && node->regions[i]; i++)
    WEFT_TRY(weft_graph_check_support(node->regions[i], backend));
  return WEFT_OK;
}

weft_status_t weft_graph_check_support(const weft_graph_t *graph, const weft_backend_t *backend) {
  const char *refusal = weft_graph_metadata(graph, WEFT_REFUSAL);
  WEFT_REQUIRE(!refusal, WEFT_ERROR_UNSUPPORTED, "%s", refusal);
  for (size_t i = 0; i < graph->nodes.count; i++) {
    weft_status_t status = check_node(graph->nodes.items[i], backend);
    WEFT_REQUIRE(status == WEFT_OK, status, "%s: %s", weft_node_label(graph->nodes.items[i]).text, weft_last_error());
  }
  for (size_t i = 0; i < graph->values.count; i++) {
    const weft_ir_value_t *value = graph->values.items[i];
    if (value->kind != WEFT_VALUE_EXTERNAL) continue;
    WEFT_REQUIRE(!backend->shares_host_memory || value->memory == WEFT_MEMORY_HOST, WEFT_ERROR_UNSUPPORTED,
                 "buffer %s: is on a GPU, and the engine is on the CPU", weft_value_label(value).text);
    WEFT_REQUIRE(value->address, WEFT_ERROR_GRAPH,
                 "buffer %s: is bound to nothing of its memory and size: see weft_context_bind",
                 weft_value_label(value).text);
  }
  return WEFT_OK;
}
