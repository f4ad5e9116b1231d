// A session's inputs and outputs: setting, binding and reading them.
#include "runtime/ir/graph/signature.h"
#include "runtime/session/session.h"

// Keeps the contents.
static weft_status_t reserve_host(const weft_session_t *session, weft_slot_t *slot, size_t bytes) {
  if (slot->host && bytes <= slot->host_bytes) return WEFT_OK;
  void *host = weft_allocate(session->engine->context, bytes, 1);
  WEFT_CHECK_MEMORY(host);
  if (slot->host) memcpy(host, slot->host, slot->host_bytes);
  weft_release(session->engine->context, slot->host);
  slot->host = host;
  slot->host_bytes = bytes;
  return WEFT_OK;
}

weft_status_t weft_slot_reserve_bounce_buffer(weft_session_t *session, weft_slot_t *slot, size_t bytes) {
  const weft_engine_t *engine = session->engine;
  if (bytes <= slot->bounce_bytes) return WEFT_OK;
  WEFT_TRY(weft_session_settle(session));
  bytes = WEFT_MAX(bytes, 2 * slot->bounce_bytes);
  void *bounce_buffer;
  WEFT_TRY(engine->backend->pin(engine->device, bytes, &bounce_buffer));
  if (slot->bounce_buffer) {
    memcpy(bounce_buffer, slot->bounce_buffer, slot->bounce_bytes);
    if (slot->result == slot->bounce_buffer) slot->result = bounce_buffer;
    engine->backend->unpin(engine->device, slot->bounce_buffer);
  }
  session->is_routed = false;
  slot->bounce_buffer = bounce_buffer;
  slot->bounce_bytes = bytes;
  return WEFT_OK;
}

weft_status_t weft_slot_bind(weft_session_t *session, weft_slot_t *slot, weft_bound_t bound) {
  if (bound.data == slot->bound.data && bound.bytes == slot->bound.bytes &&
      bound.location.address == slot->bound.location.address &&
      bound.location.is_remote == slot->bound.location.is_remote)
    return WEFT_OK;
  if (weft_bound_is_pageable(&bound)) WEFT_TRY(weft_slot_reserve_bounce_buffer(session, slot, bound.bytes));
  slot->bound = bound;
  session->is_routed = false;
  return WEFT_OK;
}

static void take_type(weft_session_t *session, size_t index, const weft_type_t *type) {
  if (!weft_types_equal(&session->inputs[index].type, type)) session->is_prepared = false;
  session->inputs[index].type = *type;
  if (session->program) session->is_fresh = false;
}

// Keeps what the host needs of an input whose type is set.
static weft_status_t take_elements(weft_session_t *session, size_t index, const void *data) {
  weft_slot_t *slot = &session->slots[WEFT_SLOT_INPUTS + index];
  const weft_tensor_t *input = &session->inputs[index];
  size_t bytes = weft_type_bytes(&input->type);
  if (input->data && memcmp(input->data, data, bytes) != 0) {
    memcpy(input->data, data, bytes);
    session->is_prepared = false;
  }
  if (input->type.rank || memcmp(&slot->scalar, data, bytes) == 0) return WEFT_OK;
  memcpy(&slot->scalar, data, bytes);
  return session->is_prepared && !session->program ? weft_session_refresh(session) : WEFT_OK;
}

static weft_status_t set_input(weft_session_t *session, size_t index, const weft_tensor_t *tensor) {
  const weft_engine_t *engine = session->engine;
  weft_slot_t *slot = &session->slots[WEFT_SLOT_INPUTS + index];
  size_t bytes = weft_type_bytes(&tensor->type);
  bool decides_shape = weft_stage_input_decides_shape(session->stage, index);
  WEFT_TRY(weft_session_settle(session));
  if (decides_shape) WEFT_TRY(reserve_host(session, slot, bytes));
  session->inputs[index].data = slot->host;
  weft_block_t *block;
  weft_status_t status = weft_block_acquire(engine, &slot->blocks, bytes, false, &block);
  WEFT_REQUIRE(status == WEFT_OK, status, "input \"%s\": %s", weft_slot_name(session, WEFT_SLOT_INPUTS + index),
               weft_last_error());
  weft_block_release(slot->held);
  slot->held = block;
  WEFT_TRY(weft_slot_bind(session, slot, (weft_bound_t){0}));
  take_type(session, index, &tensor->type);
  if (!bytes) return WEFT_OK;
  WEFT_TRY(take_elements(session, index, tensor->data));
  return engine->backend->copy(session->queue, block->memory, tensor->data, bytes);
}

weft_status_t weft_session_lend_input(weft_session_t *part, size_t index, const weft_type_t *type, void *data,
                                      const void *host) {
  weft_slot_t *slot = &part->slots[WEFT_SLOT_INPUTS + index];
  bool decides_shape = weft_stage_input_decides_shape(part->stage, index);
  if (decides_shape) WEFT_TRY(reserve_host(part, slot, weft_type_bytes(type)));
  part->inputs[index].data = slot->host;
  // A plan holds such an input as a literal, and reads no memory for it.
  weft_bound_t bound = {.bytes = decides_shape ? 0 : weft_type_bytes(type)};
  if (bound.bytes) WEFT_TRY(part->engine->backend->locate(part->queue, bound.data = data, &bound.location));
  WEFT_TRY(weft_slot_bind(part, slot, bound));
  take_type(part, index, type);
  return host && weft_type_bytes(type) ? take_elements(part, index, host) : WEFT_OK;
}

weft_status_t weft_session_find_input(const weft_session_t *session, const char *name, const weft_tensor_t *tensor,
                                      size_t *out_index) {
  WEFT_REQUIRE_SESSION(session);
  const weft_graph_t *graph = session->stage->graph;
  const weft_port_t *port = name ? weft_table_get_string(&session->engine->ports_by_name, name) : NULL;
  if (!port) return weft_signature_refuse_name(graph, name);
  *out_index = (size_t)(port - graph->inputs.items);
  WEFT_TRY(weft_tensor_check(tensor));
  return weft_signature_check_input(graph, *out_index, &tensor->type);
}

weft_status_t weft_session_set_input(weft_session_t *session, const char *name, const weft_tensor_t *tensor) {
  size_t index = 0;
  WEFT_TRY(weft_session_find_input(session, name, tensor, &index));
  return set_input(session, index, tensor);
}

static weft_status_t fetch_input(weft_session_t *session, size_t index, const weft_tensor_t *tensor) {
  const weft_engine_t *engine = session->engine;
  size_t bytes = weft_type_bytes(&tensor->type);
  WEFT_TRY(weft_session_settle(session));
  if (session->stream) WEFT_TRY(engine->backend->await_stream(session->queue, session->stream));
  weft_tensor_t copy = {tensor->type, weft_allocate(engine->context, bytes, 1)};
  WEFT_CHECK_MEMORY(copy.data);
  weft_status_t status = engine->backend->copy(session->queue, copy.data, tensor->data, bytes);
  if (status == WEFT_OK) status = set_input(session, index, &copy);
  weft_release(engine->context, copy.data);
  return status;
}

weft_status_t weft_session_take_input(weft_session_t *session, const char *name, const weft_tensor_t *tensor,
                                      bool may_fetch) {
  size_t index = 0;
  WEFT_TRY(weft_session_find_input(session, name, tensor, &index));
  const weft_engine_t *engine = session->engine;
  weft_bound_t bound = {.data = tensor->data, .bytes = weft_type_bytes(&tensor->type)};
  if (!bound.bytes) bound.data = NULL;
  weft_status_t status = bound.bytes ? engine->backend->locate(session->queue, bound.data, &bound.location) : WEFT_OK;
  WEFT_REQUIRE(status == WEFT_OK, status, "input \"%s\": %s", name, weft_last_error());
  bool decides_shape = weft_stage_input_decides_shape(session->stage, index);
  bool stays_on_device = engine->has_cuts && bound.bytes && !bound.location.is_on_host;
  if (!stays_on_device && (decides_shape || (!tensor->type.rank && engine->passes_scalars))) {
    if (!bound.bytes || bound.location.is_on_host) return set_input(session, index, tensor);
    WEFT_REQUIRE(may_fetch, WEFT_ERROR_ARGUMENT, "input \"%s\" %s, so it must lie in host memory", name,
                 decides_shape ? "decides a shape" : "may be passed to a kernel by value");
    return fetch_input(session, index, tensor);
  }
  weft_slot_t *slot = &session->slots[WEFT_SLOT_INPUTS + index];
  WEFT_TRY(weft_slot_bind(session, slot, bound));
  weft_block_release(slot->held);
  slot->held = NULL;
  session->inputs[index].data = NULL;
  take_type(session, index, &tensor->type);
  return WEFT_OK;
}

weft_status_t weft_session_bind_input(weft_session_t *session, const char *name, const weft_tensor_t *tensor) {
  return weft_session_take_input(session, name, tensor, false);
}

static weft_status_t find_output(weft_session_t *session, size_t index, weft_slot_t **out_slot) {
  WEFT_REQUIRE_SESSION(session);
  size_t count = session->stage->graph->outputs.count;
  WEFT_REQUIRE(index < count, WEFT_ERROR_ARGUMENT, "there is no output %zu; the model has %zu", index, count);
  *out_slot = &session->slots[weft_session_first_output(session) + index];
  return WEFT_OK;
}

weft_status_t weft_session_bind_output(weft_session_t *session, size_t index, void *data, size_t bytes) {
  weft_slot_t *slot;
  WEFT_TRY(find_output(session, index, &slot));
  const weft_engine_t *engine = session->engine;
  weft_bound_t bound = {.data = data, .bytes = data ? bytes : 0};
  weft_status_t status = data ? engine->backend->locate(session->queue, data, &bound.location) : WEFT_OK;
  WEFT_REQUIRE(status == WEFT_OK, status, "output \"%s\": %s", engine->graph->outputs.items[index].name,
               weft_last_error());
  return weft_slot_bind(session, slot, bound);
}

weft_status_t weft_session_output(weft_session_t *session, size_t index, weft_tensor_t *out_tensor) {
  WEFT_REQUIRE(out_tensor, WEFT_ERROR_ARGUMENT, "out_tensor is NULL");
  *out_tensor = (weft_tensor_t){0};
  WEFT_TRY(weft_session_wait(session));
  WEFT_REQUIRE(session->has_results, WEFT_ERROR_ARGUMENT, "there are no outputs yet: launch the session first");
  weft_slot_t *slot;
  WEFT_TRY(find_output(session, index, &slot));
  const weft_session_t *front = weft_session_front(session);
  const weft_type_t *type = &front->instances->compiled->plan->info.output_types[index];
  const void *result = front->slots[weft_session_first_output(front) + index].result;
  size_t bytes = weft_type_bytes(type);
  WEFT_TRY(reserve_host(session, slot, bytes));
  if (bytes) WEFT_TRY(session->engine->backend->copy(session->queue, slot->host, result, bytes));
  *out_tensor = (weft_tensor_t){*type, slot->host};
  return WEFT_OK;
}

weft_status_t weft_session_rehearse(weft_session_t *session, const weft_tensor_t *inputs) {
  const weft_graph_t *graph = session->stage->graph;
  WEFT_TRY(weft_signature_check(graph, inputs));
  for (size_t i = 0; i < graph->inputs.count; i++) {
    weft_tensor_t tensor = inputs[i];
    size_t bytes = weft_type_bytes(&tensor.type);
    WEFT_REQUIRE(tensor.data || !bytes || !weft_stage_input_decides_shape(session->stage, i), WEFT_ERROR_ARGUMENT,
                 "input \"%s\" decides a shape, so it needs its data", graph->inputs.items[i].name);
    void *zeros = NULL;
    if (!tensor.data) WEFT_CHECK_MEMORY(tensor.data = zeros = weft_allocate(session->engine->context, bytes, 1));
    weft_status_t status = set_input(session, i, &tensor);
    weft_release(session->engine->context, zeros);
    WEFT_TRY(status);
  }
  return weft_session_prepare(session);
}
