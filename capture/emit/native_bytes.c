// Memcpy and memset nodes. CUDA refuses those of no bytes, so an empty node stands in.
#include "capture/emit/emit.h"
#include "runtime/ir/graph/builtin.h"

// Addresses are unique across the host and every GPU, so they say which way a copy goes.
weft_status_t weft_emit_copy(weft_emitter_t *emitter, void *to, const void *from, size_t bytes,
                             weft_frontier_t *frontier) {
  if (!bytes) return weft_emit_empty(emitter, frontier);
  cudaGraphNode_t node;
  WEFT_TRY_CUDA(cudaGraphAddMemcpyNode1D(&node, emitter->graph, frontier->nodes, frontier->count, to, from, bytes,
                                         cudaMemcpyDefault));
  return weft_frontier_move(emitter, node, frontier);
}

// CUDA would refuse such a copy only when the graph is instantiated, and name no node.
static weft_status_t expect_pinned(const void *address) {
  struct cudaPointerAttributes memory;
  WEFT_TRY_CUDA(cudaPointerGetAttributes(&memory, address));
  WEFT_REQUIRE(memory.type == cudaMemoryTypeDevice || memory.type == cudaMemoryTypeHost, WEFT_ERROR_UNSUPPORTED,
               "inside a conditional, host memory must be pinned, as cudaHostAlloc's is");
  WEFT_REQUIRE(memory.devicePointer, WEFT_ERROR_UNSUPPORTED,
               "inside a conditional, a peer's memory needs peer access enabled");
  return WEFT_OK;
}

static weft_status_t add_memcpy(weft_emitter_t *emitter, const weft_emission_t *emission, weft_frontier_t *frontier) {
  weft_byte_range_t range = weft_byte_range_of(emission->node);
  char *to = (char *)emission->storages[emission->node->input_count] + range.offset;
  const char *from = (char *)emission->storages[1] + range.source_offset;
  if (range.bytes && emission->frame->is_conditional) {
    WEFT_TRY(expect_pinned(to));
    WEFT_TRY(expect_pinned(from));
  }
  return weft_emit_copy(emitter, to, from, range.bytes, frontier);
}

static weft_status_t add_memset(weft_emitter_t *emitter, const weft_emission_t *emission, weft_frontier_t *frontier) {
  weft_byte_range_t range = weft_byte_range_of(emission->node);
  if (!range.bytes) return weft_emit_empty(emitter, frontier);
  struct cudaMemsetParams fill = {.dst = (char *)emission->storages[emission->node->input_count] + range.offset,
                                  .value = (uint8_t)weft_attribute_int(emission->node->attributes, "byte", 0),
                                  .elementSize = 1,
                                  .width = range.bytes,
                                  .height = 1};
  cudaGraphNode_t node;
  WEFT_TRY_CUDA(cudaGraphAddMemsetNode(&node, emitter->graph, frontier->nodes, frontier->count, &fill));
  return weft_frontier_move(emitter, node, frontier);
}

const weft_lowering_t weft_native_memcpy = {WEFT_CUDA_NATIVE(.add = add_memcpy)};
const weft_lowering_t weft_native_memset = {WEFT_CUDA_NATIVE(.add = add_memset)};
