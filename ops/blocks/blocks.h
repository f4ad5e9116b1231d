// What the back ends' tables take from the ops on blocks, which runtime/ir/graph/blocks.h describes.
#pragma once

#include "ops/epilogue/epilogue.h"
#include "runtime/ir/graph/blocks.h"
#include "runtime/ir/tensor/array.h"

// The rows of the first factor of a `block_product`.
static inline int64_t weft_block_product_rows(const weft_ir_node_t *node) {
  return weft_shape_product(&node->inputs[0]->type, 0, node->inputs[0]->type.rank - 1);
}

// The offset of an element of an interleaved part whose rows have `width` elements of `size` bytes.
static inline int64_t weft_interleaved_offset(int64_t width, int64_t size, int64_t row, int64_t index) {
  int64_t turn = WEFT_INTERLEAVED_BYTES / size;
  int64_t member = row % WEFT_INTERLEAVED_ROWS;
  return (row - member) * width + (index / turn * WEFT_INTERLEAVED_ROWS + member) * turn + index % turn;
}

void weft_interleave_restore(const weft_ir_node_t *node, uint32_t index, const weft_array_t *output,
                             const weft_array_t *input);
void weft_pack_codes_restore(const weft_ir_node_t *node, uint32_t index, const weft_array_t *output,
                             const weft_array_t *input);
