// Device memory that a session's plans share. A native graph holds addresses, so its blocks never move: a need that no
// block meets adds a larger one, and an outgrown block goes with the last plan that uses it.
#pragma once

#include "runtime/engine/engine.h"

typedef struct weft_block {
  struct weft_block *larger;
  void *memory;
  size_t bytes, references;
  bool is_fixed;  // Some user has needed its address or its contents to last.
} weft_block_t;

// Gives a reference to the smallest block of a list that is large enough. So one size keeps to one block. If the caller
// and all of the largest block's users have said that it `may_move`, that block grows instead, and loses its contents.
weft_status_t weft_block_acquire(const weft_engine_t *engine, weft_block_t **list, size_t bytes, bool may_move,
                                 weft_block_t **out_block);

// Accepts NULL.
static inline void weft_block_release(weft_block_t *block) {
  if (block) block->references--;
}

// True if weft_blocks_trim() would free something.
bool weft_blocks_have_spare(const weft_block_t *list);

// Frees the blocks with no reference, but for the largest if `keeps_largest`. No launch may still use them.
void weft_blocks_trim(const weft_engine_t *engine, weft_block_t **list, bool keeps_largest);
