// Growing and trimming a list of blocks.
#include "runtime/session/buffers.h"

// Doubling keeps the outgrown blocks smaller, in all, than the largest. It stops where the waste would matter.
enum { MOST_SPARE_BYTES = 256 << 20 };

// A failure changes nothing.
static weft_status_t grow(const weft_engine_t *engine, weft_block_t *block, size_t bytes, size_t largest) {
  size_t roomy = WEFT_MAX(bytes, largest + WEFT_MIN(largest, MOST_SPARE_BYTES));
  __typeof__(engine->backend->allocate) obtain = block->memory ? engine->backend->enlarge : engine->backend->allocate;
  weft_status_t status = obtain(engine->device, roomy, &block->memory);
  if (status == WEFT_ERROR_MEMORY && roomy > bytes) status = obtain(engine->device, roomy = bytes, &block->memory);
  if (status == WEFT_OK) block->bytes = roomy;
  return status;
}

weft_status_t weft_block_acquire(const weft_engine_t *engine, weft_block_t **list, size_t bytes, bool may_move,
                                 weft_block_t **out_block) {
  size_t largest = 0;
  for (; *list && (*list)->bytes < bytes; list = &(*list)->larger) {
    largest = (*list)->bytes;
    if (may_move && !(*list)->is_fixed && !(*list)->larger) break;
  }
  weft_block_t *block = *list ? *list : weft_allocate(engine->context, 1, sizeof *block);
  WEFT_CHECK_MEMORY(block);
  weft_status_t status = *list && block->bytes >= bytes ? WEFT_OK : grow(engine, block, bytes, largest);
  if (status != WEFT_OK) {
    if (!*list) weft_release(engine->context, block);
    return status;
  }
  block->is_fixed |= !may_move;
  block->references++;
  *out_block = *list = block;
  return WEFT_OK;
}

bool weft_blocks_have_spare(const weft_block_t *list) {
  while (list && list->references) list = list->larger;
  return list && list->larger;
}

void weft_blocks_trim(const weft_engine_t *engine, weft_block_t **list, bool keeps_largest) {
  while (*list) {
    weft_block_t *block = *list;
    if (block->references || (keeps_largest && !block->larger)) {
      list = &block->larger;
      continue;
    }
    *list = block->larger;
    engine->backend->release(engine->device, block->memory);
    weft_release(engine->context, block);
  }
}
