// A probe on a GPU. Each piece of its value is copied to the probe's window, where a host node takes it.
#include "capture/emit/emit.h"
#include "runtime/ir/graph/builtin.h"

static void drain_window(void *user) {
  weft_probe_t *probe = user;
  probe->take(probe, probe->window, probe->window_bytes);
}

// The plan has one lane, so no two probes have the window at once.
static weft_status_t add_probe(weft_emitter_t *emitter, const weft_emission_t *emission, weft_frontier_t *frontier) {
  weft_probe_t *probe = emission->node->payload.binding.address;
  probe->type = emission->node->inputs[0]->type;
  size_t bytes = weft_type_bytes(&probe->type);
  struct cudaHostNodeParams drain = {drain_window, probe};
  for (size_t at = 0; at < WEFT_MAX(bytes, 1); at += probe->window_bytes) {
    cudaGraphNode_t node;
    if (bytes) {
      WEFT_TRY_CUDA(cudaGraphAddMemcpyNode1D(&node, emitter->graph, frontier->nodes, frontier->count, probe->window,
                                             (const char *)emission->storages[0] + at,
                                             WEFT_MIN(bytes - at, probe->window_bytes), cudaMemcpyDefault));
      WEFT_TRY(weft_frontier_move(emitter, node, frontier));
    }
    WEFT_TRY_CUDA(cudaGraphAddHostNode(&node, emitter->graph, frontier->nodes, frontier->count, &drain));
    WEFT_TRY(weft_frontier_move(emitter, node, frontier));
  }
  return WEFT_OK;
}

const weft_lowering_t weft_native_probe = {WEFT_CUDA_NATIVE(.add = add_probe)};
