// Declaring a graph's inputs, outputs and buffers.
#include "runtime/base/context.h"
#include "runtime/ir/api/edit.h"
#include "weft/boundary.h"

static weft_value_t refuse(weft_graph_t *graph, weft_status_t status, const char *role, const char *name) {
  weft_set_error("%s \"%s\": %s", role, name ? name : "", weft_last_error());
  return weft_graph_record(graph, status, NULL)->id;
}

static weft_status_t check_declared_type(const weft_graph_t *graph, const weft_type_t *type) {
  WEFT_TRY(weft_type_check(type));
  for (int32_t i = 0; i < type->rank; i++) {
    WEFT_REQUIRE(type->dims[i] >= WEFT_DIM_UNKNOWN || weft_graph_symbol_name(graph, type->dims[i]), WEFT_ERROR_ARGUMENT,
                 "dimension %d is neither a size nor a symbol of this graph", i);
  }
  return WEFT_OK;
}

// False, with the fault recorded, if the name is missing or taken.
static bool claim_name(weft_graph_t *graph, weft_table_t *names, const char *role, const char *name,
                       weft_ir_value_t *value) {
  if (!name || !*name) {
    weft_graph_record(graph, weft_fail(WEFT_ERROR_ARGUMENT, "an %s needs a name", role), NULL);
  } else if (weft_table_get_string(names, name)) {
    weft_graph_record(graph, weft_fail(WEFT_ERROR_GRAPH, "%s \"%s\" is declared twice", role, name), NULL);
  } else {
    return weft_table_put_string(names, name, value);
  }
  return false;
}

weft_value_t weft_graph_input(weft_graph_t *graph, const char *name, weft_type_t type) {
  if (!graph) return WEFT_INVALID;
  weft_status_t status = check_declared_type(graph, &type);
  if (status != WEFT_OK) return refuse(graph, status, "input", name);
  weft_ir_value_t *value = weft_build_input(graph, name, &type);
  return claim_name(graph, &graph->input_names, "input", name, value) ? value->id : WEFT_INVALID;
}

static weft_status_t check_declarable(const weft_ir_value_t *value, weft_value_t id) {
  WEFT_EXPECT(value, "the graph has no value %u", id);
  WEFT_EXPECT(!value->producer, "%s is computed by %s", weft_value_label(value).text,
              weft_node_label(value->producer).text);
  WEFT_EXPECT(value->kind != WEFT_VALUE_INPUT, "%s is an input already", weft_value_label(value).text);
  WEFT_EXPECT(value->kind == WEFT_VALUE_BUFFER, "%s has contents of its own", weft_value_label(value).text);
  return WEFT_OK;
}

void weft_graph_declare_input(weft_graph_t *graph, const char *name, weft_value_t value) {
  if (weft_edit_follows_failure(graph, value)) return;
  weft_ir_value_t *found = weft_graph_value(graph, value);
  weft_status_t status = check_declarable(found, value);
  if (status != WEFT_OK) {
    refuse(graph, status, "input", name);
  } else if (claim_name(graph, &graph->input_names, "input", name, found)) {
    found->kind = WEFT_VALUE_INPUT;
    WEFT_PUSH(&graph->pool, graph->inputs,
              ((weft_port_t){.name = weft_pool_string(&graph->pool, name), .value = found}));
  }
}

void weft_graph_output(weft_graph_t *graph, const char *name, weft_value_t value) {
  if (weft_edit_follows_failure(graph, value)) return;
  weft_ir_value_t *found = weft_graph_value(graph, value);
  if (!found) {
    refuse(graph, weft_fail(WEFT_ERROR_GRAPH, "the graph has no value %u", value), "output", name);
  } else if (claim_name(graph, &graph->output_names, "output", name, found)) {
    weft_build_output(graph, name, found);
  }
}

weft_buffer_t weft_graph_buffer(weft_graph_t *graph, const char *name, weft_type_t type) {
  if (!graph) return (weft_buffer_t){WEFT_INVALID};
  weft_status_t status = check_declared_type(graph, &type);
  if (status != WEFT_OK) return (weft_buffer_t){refuse(graph, status, "buffer", name)};
  return (weft_buffer_t){weft_build_buffer(graph, name, &type, WEFT_MEMORY_OWNED, NULL)->id};
}

weft_buffer_t weft_graph_raw_buffer(weft_graph_t *graph, const char *name, size_t bytes) {
  return weft_graph_buffer(graph, name, WEFT_TYPE(WEFT_U8, (int64_t)WEFT_MIN(bytes, INT64_MAX)));
}

static weft_status_t check_external(const char *name, const weft_type_t *type, weft_memory_t memory,
                                    const void *address) {
  WEFT_TRY(weft_type_check(type));
  WEFT_REQUIRE(name && weft_type_is_static(type), WEFT_ERROR_ARGUMENT,
               "an external buffer needs a name and a fixed type");
  WEFT_REQUIRE(memory >= WEFT_MEMORY_HOST && memory <= WEFT_MEMORY_PEER, WEFT_ERROR_ARGUMENT,
               "its memory is not the host's, the device's or a peer's");
  WEFT_REQUIRE(memory != WEFT_MEMORY_DEVICE || (uintptr_t)address % 256 == 0, WEFT_ERROR_ARGUMENT,
               "its address is not 256-byte aligned");
  return WEFT_OK;
}

weft_buffer_t weft_graph_external_buffer(weft_graph_t *graph, const char *name, weft_type_t type, weft_memory_t memory,
                                         void *address) {
  if (!graph) return (weft_buffer_t){WEFT_INVALID};
  _Static_assert((int)WEFT_MEMORY_PEER == (int)WEFT_BINDING_PEER_BUFFER, "a buffer's memory is its binding's kind");
  weft_binding_t wanted = {.kind = (weft_binding_kind_t)memory, .address = address, .bytes = weft_type_bytes(&type)};
  address = weft_context_resolve(graph->pool.context, name, wanted).address;
  weft_status_t status = check_external(name, &type, memory, address);
  if (status != WEFT_OK) return (weft_buffer_t){refuse(graph, status, "buffer", name)};
  return (weft_buffer_t){weft_build_buffer(graph, name, &type, memory, address)->id};
}
