// Native nodes that touch no device memory: barriers, events and host calls.
#include "capture/emit/emit.h"

static weft_status_t add_barrier(weft_emitter_t *emitter, const weft_emission_t *emission, weft_tails_t *tails) {
  (void)emission;
  return weft_emit_empty(emitter, tails);
}

static weft_status_t find_event(weft_fixtures_t *fixtures, const weft_ir_node_t *node, cudaEvent_t *out_event) {
  const char *name = weft_attributes_find(node->attributes, "binding")->as.string;
  struct weft_events *events = &fixtures->events;
  events->pool.context = fixtures->pool.context;
  events->by_name.pool = &events->pool;
  *out_event = node->payload.binding.address;
  if (!*out_event) *out_event = weft_table_get_string(&events->by_name, name);
  if (*out_event) return WEFT_OK;
  WEFT_CHECK_MEMORY(WEFT_PUSH(&events->pool, events->all, NULL));
  WEFT_TRY_CUDA(cudaEventCreateWithFlags(out_event, cudaEventDisableTiming));
  events->all.items[events->all.count - 1] = *out_event;
  WEFT_CHECK_MEMORY(weft_table_put_string(&events->by_name, name, *out_event));
  return WEFT_OK;
}

static weft_status_t add_record(weft_emitter_t *emitter, const weft_emission_t *emission, weft_tails_t *tails) {
  cudaEvent_t event;
  cudaGraphNode_t node;
  WEFT_TRY(find_event(emitter->fixtures, emission->node, &event));
  WEFT_TRY_CUDA(cudaGraphAddEventRecordNode(&node, emitter->graph, tails->nodes, tails->count, event));
  return weft_tails_move(emitter, node, tails);
}

static weft_status_t add_wait(weft_emitter_t *emitter, const weft_emission_t *emission, weft_tails_t *tails) {
  cudaEvent_t event;
  cudaGraphNode_t node;
  WEFT_TRY(find_event(emitter->fixtures, emission->node, &event));
  WEFT_TRY_CUDA(cudaGraphAddEventWaitNode(&node, emitter->graph, tails->nodes, tails->count, event));
  return weft_tails_move(emitter, node, tails);
}

static weft_status_t add_host_call(weft_emitter_t *emitter, const weft_emission_t *emission, weft_tails_t *tails) {
  const weft_binding_t *binding = &emission->node->payload.binding;
  struct cudaHostNodeParams call = {binding->callback, binding->address};
  cudaGraphNode_t node;
  WEFT_TRY_CUDA(cudaGraphAddHostNode(&node, emitter->graph, tails->nodes, tails->count, &call));
  return weft_tails_move(emitter, node, tails);
}

const weft_lowering_t weft_native_barrier = {WEFT_CUDA_NATIVE(.add = add_barrier)};
const weft_lowering_t weft_native_event_record = {WEFT_CUDA_NATIVE(.add = add_record)};
const weft_lowering_t weft_native_event_wait = {WEFT_CUDA_NATIVE(.add = add_wait)};
const weft_lowering_t weft_native_host_call = {WEFT_CUDA_NATIVE(.add = add_host_call)};
