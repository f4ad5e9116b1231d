// Sorting as rounds of merging. Each line along the axis is a series of sorted runs, at first of one element. A round
// merges each group of WEFT_MERGE_WAYS runs into one, and keeps only its head if that is all that is wanted. Equal
// values stay in order, and NaN is the largest.
#pragma once

#include "runtime/backend/lowering.h"
#include "runtime/ir/graph/builtin.h"

enum { WEFT_MERGE_WAYS = 16 };

// The operands of `merge`. The indices in are left out in the first round.
enum { WEFT_MERGE_VALUES, WEFT_MERGE_INDICES, WEFT_MERGE_VALUES_OUT, WEFT_MERGE_INDICES_OUT, WEFT_MERGE_OPERANDS };

typedef struct weft_merge {
  int64_t strides[WEFT_MERGE_OPERANDS];  // Along a line.
  int64_t length;                        // Of a line in.
  int64_t run, kept;                     // The length of a run in, and of one out. The last may be shorter.
  bool descends;
  weft_loop_t lines;  // Last, for weft_bytes_through_loop().
} weft_merge_t;

// `layouts` has a zeroed entry for an operand that is left out.
weft_merge_t weft_merge_describe(const weft_ir_node_t *node, const weft_layout_t *layouts);

// The same for a laid-out node.
weft_merge_t weft_merge_of_step(const weft_ir_node_t *node);
