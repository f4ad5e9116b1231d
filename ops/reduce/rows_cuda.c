// Choosing how threads and blocks share rows, and describing the kernels that do so.
#include <stdlib.h>

#include "capture/kernels/kernel.h"
#include "ops/reduce/reduce.h"
#include "ops/reduce/rows.h"

enum {
  MOST_IN_PACK = 8,
  MOST_IN_BATCH = 8,
  BATCH_BYTES = 64,
  BLOCK = 256,
  SMALL_BLOCK = 128,  // shared_rows::GROUPS counts on it.
  // About one block for each multiprocessor of a large GPU, and the number that keeps enough loads in flight there.
  ENOUGH_BLOCKS = 128,
  WANTED_BLOCKS = 512,
  // No step moves more than this on fewer blocks.
  LARGE_BYTES = 1000000,
  FEWEST_BLOCKS = 16,
  // A batch costs a trip to memory, and a second kernel about as much as a few of them.
  BATCHES_WORTH_CUTTING = 4,
  BATCHES_WORTH_TIMING = 16,
  PARTS_PER_MEMBER = 16,
  LONGEST_STRETCH = 1 << 30,  // The device counts within one in 32 bits.
};

static int64_t divide_up(int64_t count, int64_t size) {
  return (count + size - 1) / size;
}

static bool rows_lie_side_by_side(const weft_rows_t *rows) {
  if (!rows->starts.rank || !rows->row.rank) return false;
  int64_t pitch = llabs(rows->starts.strides[rows->starts.rank - 1][0]);
  return pitch && pitch < llabs(rows->row.strides[rows->row.rank - 1][0]);
}

// Makes the innermost axis of `packed` count packs of `least` to `most` elements, if the operands allow any. A fold
// stores its results one by one, so only its input counts.
static void pack(weft_rows_t *rows, weft_loop_t *packed, uint32_t least, uint32_t most) {
  const weft_loop_t *other = packed == &rows->row ? &rows->starts : &rows->row;
  weft_loop_t moved = *packed;
  if (rows->is_folded) moved.count = 1;
  int64_t offsets[WEFT_MAX_OPERANDS] = {0};
  for (int32_t i = 0; i < moved.count; i++) {
    offsets[i] = rows->offsets[i];
    for (int32_t axis = 0; axis < other->rank; axis++) offsets[i] |= other->strides[axis][i];
  }
  int64_t width = weft_loop_run_width(&moved, offsets, ~WEFT_BIT(0), most);
  if (width < WEFT_MAX(least, 2)) return;
  for (int32_t i = 0; i < moved.count; i++) rows->still |= moved.strides[moved.rank - 1][i] ? 0 : WEFT_BIT(i);
  weft_loop_take_runs(packed, width);
  rows->width = (uint32_t)width;
}

static uint32_t widest_pack(const weft_ir_node_t *node) {
  weft_dtype_t dtype = node->inputs[0]->type.dtype;
  if (dtype == WEFT_I16) return 1;  // word_run takes apart only unsigned halves of a word.
  return WEFT_MIN(WEFT_RUN_BYTES / (uint32_t)weft_dtype_size(dtype), MOST_IN_PACK);
}

// Neighbouring threads take neighbouring elements of a row. The forms are few, so a new length seldom needs a new one.
static void share_along(weft_rows_t *rows, const weft_ir_node_t *node) {
  int64_t length = weft_loop_size(&rows->row);
  bool has_many = weft_loop_size(&rows->starts) >= 4096;
  rows->team = length > 512 ? BLOCK : 32;
  if (length <= 64 && has_many) rows->team = 4;
  if (length <= 8) rows->team = 1;
  if (length <= 256 && !has_many) return;
  // The innermost of several axes, such as the channels of a group, is often short and seldom varies.
  uint32_t width = widest_pack(node);
  pack(rows, &rows->row, rows->row.rank > 1 ? 2 : width, width);
}

// Neighbouring threads take neighbouring rows.
static void share_across(weft_rows_t *rows, const weft_ir_node_t *node) {
  uint32_t width = WEFT_MIN(widest_pack(node), 4);
  if (rows->is_folded && weft_rows_need_more_blocks(node, 1)) pack(rows, &rows->starts, width, width);
  rows->packs_rows = rows->width > 1;
  if (weft_loop_size(&rows->row) <= 8 || weft_loop_size(&rows->starts) >= (int64_t)WANTED_BLOCKS * SMALL_BLOCK) return;
  while (rows->lanes < 32 && rows->lanes < rows->starts.dims[rows->starts.rank - 1]) rows->lanes *= 2;
  rows->team = BLOCK / rows->lanes;
}

static uint32_t block_threads(const weft_rows_t *rows) {
  return WEFT_MAX(rows->team * rows->lanes, SMALL_BLOCK);
}

bool weft_rows_need_more_blocks(const weft_ir_node_t *node, int64_t blocks) {
  double bytes = 0;
  for (uint32_t i = 0; i < weft_operand_count(node); i++) {
    if (weft_operand(node, i)) bytes += (double)weft_type_bytes(&weft_operand(node, i)->type);
  }
  return blocks < FEWEST_BLOCKS && bytes > LARGE_BYTES;
}

static void cut(weft_rows_t *rows, const weft_ir_node_t *node, uint32_t variant) {
  int64_t packs = WEFT_MAX(weft_loop_size(&rows->row), 1);
  int64_t batch = (int64_t)rows->team * rows->depth;
  int64_t batches = divide_up(packs, batch);
  int64_t stretch = packs;
  if (rows->blocks < ENOUGH_BLOCKS && batches >= BATCHES_WORTH_CUTTING) {
    int64_t parts = WEFT_MIN(divide_up(WANTED_BLOCKS, rows->blocks), (int64_t)PARTS_PER_MEMBER * rows->team);
    stretch = divide_up(batches, parts) * batch;
  }
  if (weft_rows_need_more_blocks(node, rows->blocks * divide_up(packs, stretch)))
    stretch = WEFT_MAX(packs / divide_up(FEWEST_BLOCKS, rows->blocks), 1);
  rows->variants = stretch < packs && batches <= BATCHES_WORTH_TIMING ? 2 : 1;
  rows->stretch = WEFT_MIN(variant ? packs : stretch, LONGEST_STRETCH);
  rows->parts = divide_up(packs, rows->stretch);
}

void weft_rows_share(weft_rows_t *rows, const weft_ir_node_t *node, uint32_t variant) {
  weft_reduce_sort_axes(&rows->starts);
  weft_reduce_sort_axes(&rows->row);
  rows->lanes = rows->team = rows->width = 1;
  (rows_lie_side_by_side(rows) ? share_across : share_along)(rows, node);
  uint32_t items = WEFT_MIN(rows->items, BATCH_BYTES / (uint32_t)weft_dtype_size(node->inputs[0]->type.dtype));
  rows->depth = WEFT_MIN(items / rows->width, MOST_IN_BATCH);
  rows->blocks = WEFT_MAX(divide_up(weft_loop_size(&rows->starts), block_threads(rows) / rows->team), 1);
  cut(rows, node, variant);
}

static uint32_t dense_operands(const weft_rows_t *rows) {
  uint32_t dense = 0;
  for (int32_t i = 0; !rows->packs_rows && rows->row.rank <= 1 && i < rows->row.count; i++) {
    if (!rows->row.rank || rows->row.strides[0][i] == rows->width) dense |= WEFT_BIT(i);
  }
  return dense;
}

static void describe_stage(const weft_rows_t *rows, weft_kernel_t *kernel, const char *stage, int64_t parts) {
  int32_t starts_rank = weft_kernel_loop(kernel, &rows->starts, 1);
  int32_t row_rank = weft_kernel_loop(kernel, &rows->row, 1);
  weft_kernel_integer(kernel, rows->stretch);
  weft_kernel_integer(kernel, rows->parts);
  weft_kernel_integer(kernel, rows->packs_rows ? rows->starts.strides[rows->starts.rank - 1][1] / rows->width : 0);
  if (rows->parts > 1) {
    int64_t states = weft_loop_size(&rows->starts) * (rows->packs_rows ? rows->width : 1) * rows->parts;
    weft_kernel_workspace(kernel, 0, (size_t)WEFT_MAX(states, 1) * rows->state_bytes);
  } else {
    weft_kernel_integer(kernel, 0);
  }
  weft_text_append(&kernel->source, "typedef shared_rows<%s, %d, %d, %d, %u, %u, %u, %u, %d, %u, %u> rows;\n", stage,
                   starts_rank, row_rank, rows->row.count, rows->lanes, rows->team, rows->width, rows->depth,
                   rows->packs_rows, rows->still, dense_operands(rows));
  kernel->threads = block_threads(rows);
  kernel->resident_blocks = 2 * BLOCK / kernel->threads;
  kernel->blocks[0] = rows->blocks;
  kernel->blocks[1] = parts;
}

bool weft_rows_describe(const weft_rows_t *rows, weft_kernel_t *kernel, void (*describe)(weft_kernel_t *kernel)) {
  describe_stage(rows, kernel, rows->parts > 1 ? "PARTIAL_RESULTS" : "WHOLE_ROWS", rows->parts);
  describe(kernel);
  if (rows->parts == 1) return true;
  kernel = weft_kernel_then(kernel);
  describe_stage(rows, kernel, "MERGED_RESULTS", rows->is_folded ? 1 : rows->parts);
  describe(kernel);
  return true;
}
