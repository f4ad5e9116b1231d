// A recording's taps on a GPU. Each piece of a value is copied to the recorder's window, where a host node takes it.
#include "capture/emit/emit.h"
#include "runtime/provenance/record/recorder.h"

// The plan has one lane, so no two taps have the window at once.
static weft_status_t add_tap(weft_emitter_t *emitter, const weft_emission_t *emission, weft_tails_t *tails) {
  weft_recorded_t *value = emission->node->payload.binding.address;
  value->type = emission->node->inputs[0]->type;
  size_t bytes = weft_type_bytes(&value->type);
  struct cudaHostNodeParams drain = {weft_tap_drain_window, value};
  for (size_t at = 0; at < WEFT_MAX(bytes, 1); at += WEFT_BLOCK_BYTES) {
    cudaGraphNode_t node;
    if (bytes) {
      WEFT_TRY_CUDA(cudaGraphAddMemcpyNode1D(&node, emitter->graph, tails->nodes, tails->count, value->recorder->window,
                                             (const char *)emission->storages[0] + at,
                                             WEFT_MIN(bytes - at, WEFT_BLOCK_BYTES), cudaMemcpyDefault));
      WEFT_TRY(weft_tails_move(emitter, node, tails));
    }
    WEFT_TRY_CUDA(cudaGraphAddHostNode(&node, emitter->graph, tails->nodes, tails->count, &drain));
    WEFT_TRY(weft_tails_move(emitter, node, tails));
  }
  return WEFT_OK;
}

const weft_lowering_t weft_native_tap = WEFT_NATIVE_LOWERING(.add = add_tap);
