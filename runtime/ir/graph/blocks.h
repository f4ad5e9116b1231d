// A matrix [rows, depth] that is quantised in blocks along its depth: element = (code - zero point) * scale.
//
// It has three parts, each with a row for each of its own. The codes are u8, packed `bits` at a time from the low end
// of each byte. The scales are floats, one for each block. The zero points are floats like the scales, or are packed
// like the codes, or are left out and then lie in the middle of the codes' range.
//
// Models spell it `unpack_blocks`, which looks like any other weight to the passes that fuse. weft_pass_keep_blocks
// then has `block_product` and `gather_blocks` read the parts, so the matrix is never made ahead of a launch.
#pragma once

#include "runtime/ir/graph/builtin.h"

enum { WEFT_BLOCKS_CODES, WEFT_BLOCKS_SCALES, WEFT_BLOCKS_ZEROS, WEFT_BLOCKS_PARTS };

// The other inputs of `gather_blocks`. With no indices it gives every row. It waits for the last without reading it.
enum { WEFT_BLOCKS_INDICES = WEFT_BLOCKS_PARTS, WEFT_BLOCKS_AFTER };

// On the CPU each part is interleaved: its rows go in groups of this many, which take turns four bytes at a time.
enum { WEFT_INTERLEAVED_ROWS = 16, WEFT_INTERLEAVED_BYTES = 4 };

// Interleaved codes are padded to a multiple of this depth.
enum { WEFT_INTERLEAVED_DEPTH = 32 };

// Interleaves a part, after padding its rows with zeros to a multiple of the attribute "bytes".
extern const weft_op_def_t weft_op_interleave;

// Makes a packed part of "rows" by "width" from a weight or literal of integers, which lie "row_stride" and "stride"
// apart.
extern const weft_op_def_t weft_op_pack_codes;

typedef struct weft_blocks {
  int64_t rows, depth, bits, block_size;
  bool rounds_inputs;  // A product may round its other factor to int8.
  bool is_interleaved;
} weft_blocks_t;

// `block_product` has the inputs of `product`, with the codes for its weight, and then the other two parts.
static inline uint32_t weft_blocks_input(const weft_ir_node_t *node, uint32_t part) {
  if (node->op != &weft_op_block_product) return part;
  return part == WEFT_BLOCKS_CODES ? 1 : WEFT_INPUT_RESIDUAL + part;
}

static inline weft_ir_value_t *weft_blocks_part(const weft_ir_node_t *node, uint32_t part) {
  return weft_input(node, weft_blocks_input(node, part));
}

static inline weft_blocks_t weft_blocks_of(const weft_ir_node_t *node) {
  const weft_attribute_t *list = node->attributes;
  int64_t rows = node->op->traits & WEFT_OP_INTERNAL ? weft_attribute_int(list, "interleaved_rows", -1) : -1;
  return (weft_blocks_t){.rows = rows < 0 ? weft_blocks_part(node, WEFT_BLOCKS_CODES)->type.dims[0] : rows,
                         .depth = weft_attribute_int(list, "depth", 0),
                         .bits = weft_attribute_int(list, "bits", 4),
                         .block_size = weft_attribute_int(list, "block_size", 0),
                         .rounds_inputs = weft_attribute_int(list, "rounds_inputs", 0),
                         .is_interleaved = rows >= 0};
}

// How many blocks a row has.
static inline int64_t weft_blocks_count(const weft_blocks_t *blocks) {
  return (blocks->depth - 1) / blocks->block_size + 1;
}

// The bytes that hold `count` codes.
static inline int64_t weft_packed_bytes(int64_t count, int64_t bits) {
  return (count * bits + 7) / 8;
}

// No aligned run of this many elements has two scales.
static inline bool weft_blocks_hold_runs(const weft_blocks_t *blocks, int64_t run) {
  return blocks->block_size % run == 0 || blocks->block_size >= blocks->depth;
}
