// Recognising a weight that follows from matrices in blocks by moves that leave each row whole, as the passes that
// merge products make them. The same moves then give its parts from theirs.
#pragma once

#include "runtime/ir/graph/blocks.h"
#include "runtime/passes/rewrite/rewrite.h"

typedef struct weft_block_form {
  const weft_ir_node_t *unpack;  // One of the `unpack_blocks` nodes, all of which have one format.
  bool is_depth_first;           // The depth is the value's first axis, and otherwise its last.
} weft_block_form_t;

bool weft_match_blocks(const weft_ir_value_t *value, weft_block_form_t *out_form);

// Both are in blocks of one format, or neither is. So joining them unpacks nothing.
bool weft_weights_may_join(const weft_ir_value_t *a, const weft_ir_value_t *b);

// A part of a value that matches, with the value's other axes and then the part's own. NULL if it is left out.
weft_ir_value_t *weft_replacement_part(weft_rewrite_t *rewrite, const weft_ir_value_t *value, uint32_t part);

// What `value` reshapes, through any number of reshapes, or else `value`.
const weft_ir_value_t *weft_before_reshapes(const weft_ir_value_t *value);
