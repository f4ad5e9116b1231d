// The record of which argument of which node points where.
#include "capture/emit/patch.h"

typedef struct pointer {
  size_t word;
  uint32_t slot;
  int64_t offset;
} pointer_t;

typedef struct weft_patchable {
  cudaGraphNode_t node;
  struct cudaKernelNodeParams parameters;
  int64_t *words;
  bool is_stale;  // The node does not have those yet.
  WEFT_LIST(pointer_t) pointers;
} patchable_t;

weft_status_t weft_patch_kernel(cudaGraphExec_t instance, cudaGraphNode_t node,
                                const struct cudaKernelNodeParams *parameters) {
  WEFT_TRY_CUDA(cudaGraphKernelNodeSetParams(node, parameters));
  return WEFT_CUDA(cudaGraphExecKernelNodeSetParams(instance, node, parameters));
}

weft_status_t weft_patch_remember(weft_emitter_t *emitter, const weft_emission_t *emission, const weft_kernel_t *kernel,
                                  const struct cudaKernelNodeParams *parameters, cudaGraphNode_t node) {
  const weft_frame_t *frame = emission->frame;
  if (!frame || frame->is_region) return WEFT_OK;
  weft_pool_t *pool = &emitter->resources->pool;
  const int64_t *words = parameters->kernelParams[0];
  patchable_t found = {.node = node, .parameters = *parameters};
  for (size_t i = 0; i < kernel->arguments.count; i++) {
    const weft_word_t *argument = &kernel->arguments.items[i];
    const weft_ir_value_t *storage =
        argument->kind == WEFT_WORD_POINTER ? weft_step_storage(emission->step, argument->operand) : NULL;
    uint32_t slot = storage ? frame->plan->places[storage->id].slot : WEFT_SLOT_ARENA;
    if (slot == WEFT_SLOT_ARENA || slot >= weft_plan_constant_slot(frame->plan, 0)) continue;
    WEFT_CHECK_MEMORY(WEFT_PUSH(pool, found.pointers, ((pointer_t){i, slot, words[i] - (intptr_t)frame->slots[slot]})));
  }
  if (!found.pointers.count) return WEFT_OK;
  found.words = weft_pool_copy(pool, words, kernel->arguments.count, sizeof *words);
  patchable_t *kept = weft_pool_copy(pool, &found, 1, sizeof found);
  WEFT_CHECK_MEMORY(found.words && kept && WEFT_PUSH(pool, emitter->resources->patchables, kept));
  kept->parameters.kernelParams = (void **)&kept->words;
  return WEFT_OK;
}

weft_status_t weft_patch_pointers(const weft_graph_resources_t *resources, cudaGraphExec_t instance,
                                  void *const *slots) {
  for (size_t n = 0; n < resources->patchables.count; n++) {
    patchable_t *kernel = resources->patchables.items[n];
    for (size_t i = 0; i < kernel->pointers.count; i++) {
      const pointer_t *pointer = &kernel->pointers.items[i];
      int64_t word = (intptr_t)slots[pointer->slot] + pointer->offset;
      kernel->is_stale |= kernel->words[pointer->word] != word;
      kernel->words[pointer->word] = word;
    }
    if (kernel->is_stale) WEFT_TRY(weft_patch_kernel(instance, kernel->node, &kernel->parameters));
    kernel->is_stale = false;
  }
  return WEFT_OK;
}
