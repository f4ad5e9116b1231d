// Native nodes that touch no device memory: barriers, events and host calls.
#include "capture/emit/emit.h"

static weft_status_t add_barrier(weft_emitter_t *emitter, const weft_emission_t *emission, weft_frontier_t *frontier) {
  (void)emission;
  return weft_emit_empty(emitter, frontier);
}

static weft_status_t find_event(weft_graph_resources_t *resources, const weft_ir_node_t *node, cudaEvent_t *out_event) {
  const char *name = weft_attributes_find(node->attributes, "binding")->as.string;
  struct weft_events *events = &resources->events;
  events->pool.context = resources->pool.context;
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

static weft_status_t add_record(weft_emitter_t *emitter, const weft_emission_t *emission, weft_frontier_t *frontier) {
  cudaEvent_t event;
  cudaGraphNode_t node;
  WEFT_TRY(find_event(emitter->resources, emission->node, &event));
  WEFT_TRY_CUDA(cudaGraphAddEventRecordNode(&node, emitter->graph, frontier->nodes, frontier->count, event));
  return weft_frontier_move(emitter, node, frontier);
}

static weft_status_t add_wait(weft_emitter_t *emitter, const weft_emission_t *emission, weft_frontier_t *frontier) {
  cudaEvent_t event;
  cudaGraphNode_t node;
  WEFT_TRY(find_event(emitter->resources, emission->node, &event));
  WEFT_TRY_CUDA(cudaGraphAddEventWaitNode(&node, emitter->graph, frontier->nodes, frontier->count, event));
  return weft_frontier_move(emitter, node, frontier);
}

static weft_status_t add_host_call(weft_emitter_t *emitter, const weft_emission_t *emission,
                                   weft_frontier_t *frontier) {
  const weft_binding_t *binding = &emission->node->payload.binding;
  struct cudaHostNodeParams call = {binding->callback, binding->address};
  cudaGraphNode_t node;
  WEFT_TRY_CUDA(cudaGraphAddHostNode(&node, emitter->graph, frontier->nodes, frontier->count, &call));
  return weft_frontier_move(emitter, node, frontier);
}

const weft_lowering_t weft_native_barrier = {WEFT_CUDA_NATIVE(.add = add_barrier)};
const weft_lowering_t weft_native_event_record = {WEFT_CUDA_NATIVE(.add = add_record)};
const weft_lowering_t weft_native_event_wait = {WEFT_CUDA_NATIVE(.add = add_wait)};
const weft_lowering_t weft_native_host_call = {WEFT_CUDA_NATIVE(.add = add_host_call)};
