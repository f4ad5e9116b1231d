// Growing and trimming a list of blocks.
#include "runtime/session/buffers.h"

// Doubling keeps the outgrown blocks smaller, in all, than the largest. It stops where the waste would matter.
enum { MOST_SPARE_BYTES = 256 << 20 };

weft_status_t weft_block_acquire(const weft_engine_t *engine, weft_block_t **list, size_t bytes,
                                 weft_block_t **out_block) {
  size_t largest = 0;
  for (; *list && (*list)->bytes < bytes; list = &(*list)->larger) largest = (*list)->bytes;
  if (!*list) {
    weft_block_t *block = weft_allocate(engine->context, 1, sizeof *block);
    WEFT_CHECK_MEMORY(block);
    block->bytes = WEFT_MAX(bytes, largest + WEFT_MIN(largest, MOST_SPARE_BYTES));
    weft_status_t status = engine->backend->allocate(engine->device, block->bytes, &block->memory);
    if (status == WEFT_ERROR_MEMORY && block->bytes > bytes)
      status = engine->backend->allocate(engine->device, block->bytes = bytes, &block->memory);
    if (status != WEFT_OK) {
      weft_release(engine->context, block);
      return status;
    }
    *list = block;
  }
  *out_block = *list;
  (*list)->references++;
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
