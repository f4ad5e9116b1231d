// Declaring, updating and listing a graph's states.
#include "weft/state.h"

#include "runtime/ir/api/edit.h"

static weft_status_t copy_initial(const weft_graph_t *graph, const weft_tensor_t *initial, weft_blob_t **out_blob) {
  WEFT_REQUIRE(initial, WEFT_ERROR_ARGUMENT, "the tensor is NULL");
  WEFT_TRY(weft_type_check(&initial->type));
  WEFT_REQUIRE(weft_type_is_static(&initial->type), WEFT_ERROR_ARGUMENT, "its type must be fixed, but is %s",
               WEFT_SHOW(graph, &initial->type));
  if (!initial->data) return WEFT_OK;
  WEFT_TRY(weft_tensor_check(initial));
  size_t bytes = weft_type_bytes(&initial->type);
  WEFT_CHECK_MEMORY(*out_blob = weft_blob_create(graph->pool.context, bytes));
  memcpy((*out_blob)->data, initial->data, bytes);
  return WEFT_OK;
}

weft_value_t weft_graph_state(weft_graph_t *graph, const char *name, const weft_tensor_t *initial) {
  if (!graph) return WEFT_INVALID;
  weft_blob_t *blob = NULL;
  weft_status_t status = copy_initial(graph, initial, &blob);
  if (status == WEFT_OK) return weft_build_state(graph, name, &initial->type, blob)->id;
  weft_set_error("state \"%s\": %s", name ? name : "", weft_last_error());
  return weft_graph_record(graph, status, NULL)->id;
}

weft_node_t weft_update_state(weft_graph_t *graph, weft_value_t state, weft_value_t next) {
  const weft_ir_node_t *node = weft_edit_add(graph, (weft_ir_node_t){.op = &weft_op_update_state, .input_count = 2},
                                             (weft_value_t[]){state, next}, NULL);
  return node ? node->id : WEFT_INVALID;
}

size_t weft_graph_state_count(const weft_graph_t *graph) {
  return graph ? graph->states.count : 0;
}

weft_value_t weft_graph_state_at(const weft_graph_t *graph, size_t index) {
  return index < weft_graph_state_count(graph) ? graph->states.items[index]->id : WEFT_NONE;
}

weft_value_t weft_graph_find_state(const weft_graph_t *graph, const char *name) {
  const weft_ir_value_t *state = graph && name ? weft_table_get_string(&graph->state_names, name) : NULL;
  return state ? state->id : WEFT_NONE;
}
