// How a GPU's threads and blocks share the rows of a reduction, softmax, scan or norm. A few long rows are cut into
// stretches, a block for each: one kernel leaves their partial results in the workspace, and a second merges those in a
// fixed order, so every run rounds alike. ops/reduce/rows.cuh is the device's side.
#pragma once

#include "runtime/backend/lowering.h"

typedef struct weft_kernel weft_kernel_t;

typedef struct weft_rows {
  // The op fills in these. Both loops run over the same operands, of which the first is the input that matters most.
  weft_loop_t starts, row;             // From row to row, and along a row in any order of its axes.
  int64_t offsets[WEFT_MAX_OPERANDS];  // Of each operand's first element in its storage.
  uint32_t items;                      // How many elements a thread can hold at once: 8 or 16.
  size_t state_bytes;                  // Of a partial result.
  bool is_folded;                      // A row gives one result, so a thread can take several rows at once.

  // weft_rows_share() fills in these, and makes the loops count packs.
  uint32_t lanes, team, width, depth, still;
  bool packs_rows;
  int64_t blocks, parts, stretch;  // Each of `blocks` groups of rows has `parts` stretches.
  uint32_t variants;               // 2 if the rows are cut, and yet one kernel might be faster.
} weft_rows_t;

// Variant 0 is the likeliest to be fastest. Variant 1 leaves rows whole.
void weft_rows_share(weft_rows_t *rows, const weft_ir_node_t *node, uint32_t variant);

// The node moves too many bytes for so few blocks to reach the memory's speed.
bool weft_rows_need_more_blocks(const weft_ir_node_t *node, int64_t blocks);

// Describes the one or two kernels. Each starts with a member of the type `rows`; `describe` adds the other arguments
// and names the kernel's type. Yields true.
bool weft_rows_describe(const weft_rows_t *rows, weft_kernel_t *kernel, void (*describe)(weft_kernel_t *kernel));
