// Unpacking blocks on the CPU: the rows that a lookup wants, or a panel at a time for a product of many rows.
#include "ops/blocks/columns_simd.h"
#include "ops/cpu.h"
#include "ops/product/panels_simd.h"

typedef struct gathering {
  weft_block_matrix_t matrix;
  weft_dtype_t index_dtype;  // Unknown if there are no indices.
  uint32_t output;
  weft_parts_t rows;
} gathering_t;

WEFT_INLINE float code_at(const uint32_t *part, int bits, int64_t index) {
  uint64_t bit = (uint64_t)index * bits;
  return (float)(int32_t)(part[bit / 32 * WEFT_INTERLEAVED_ROWS] >> bit % 32 & (WEFT_BIT(bits) - 1));
}

WEFT_INLINE float float_at(const uint32_t *part, int64_t index) {
  float number;
  memcpy(&number, part + index * WEFT_INTERLEAVED_ROWS, sizeof number);
  return number;
}

WEFT_INLINE void unpack_row(int bits, const weft_block_matrix_t *matrix, weft_block_columns_t row, float *to) {
  const uint32_t *zeros = row.of[WEFT_BLOCKS_ZEROS];
  for (int64_t block = 0, k = 0; k < matrix->blocks.depth; block++) {
    float scale = float_at(row.of[WEFT_BLOCKS_SCALES], block);
    float zero = (float)WEFT_BIT(bits - 1);
    if (zeros) zero = matrix->has_packed_zeros ? code_at(zeros, bits, block) : float_at(zeros, block);
    for (int64_t end = WEFT_MIN(k + matrix->blocks.block_size, matrix->blocks.depth); k < end; k++)
      to[k] = (code_at(row.of[WEFT_BLOCKS_CODES], bits, k) - zero) * scale;
  }
}

static void gather_task(const void *parameters, weft_task_t *task) {
  const gathering_t *self = parameters;
  const weft_blocks_t *blocks = &self->matrix.blocks;
  weft_range_t rows = weft_part(&self->rows, task->index);
  for (int64_t at = rows.first; at < rows.first + rows.count; at++) {
    int64_t row = self->index_dtype ? weft_index_at(self->index_dtype, task->operands[WEFT_BLOCKS_INDICES], at) : at;
    if (row < -blocks->rows || row >= blocks->rows) {
      task->has_failed = true;
      return;
    }
    WEFT_WITH_BITS(blocks->bits, unpack_row, &self->matrix,
                   weft_block_columns_at(&self->matrix, task, row < 0 ? row + blocks->rows : row),
                   (float *)task->operands[self->output] + at * blocks->depth);
  }
}

static void gather_plan(weft_jobs_t *jobs) {
  const weft_ir_node_t *node = jobs->node;
  const weft_ir_value_t *indices = weft_input(node, WEFT_BLOCKS_INDICES);
  gathering_t self = {.matrix = weft_block_matrix_of(node),
                      .index_dtype = indices ? indices->type.dtype : WEFT_DTYPE_UNKNOWN,
                      .output = node->input_count};
  self.rows = weft_jobs_parts(jobs, weft_type_count(weft_output_type(node)) / self.matrix.blocks.depth);
  weft_jobs_add(jobs, gather_task, &self, sizeof self, self.rows.parts, 0);
}

const weft_lowering_t weft_gather_blocks_by_rows = WEFT_CPU_LOWERING("rows", NULL, gather_plan);

typedef struct multiplying {
  weft_block_matrix_t matrix;
  weft_blocking_t blocking;  // Each part of its columns is one panel.
} multiplying_t;

// Writes whole groups, and so may pass the depth.
WEFT_INLINE void unpack_columns(int bits, const weft_block_matrix_t *matrix, weft_block_columns_t columns, float *to,
                                int64_t pitch) {
  const uint32_t *codes = columns.of[WEFT_BLOCKS_CODES];
  for (int64_t block = 0, k = 0; k < matrix->blocks.depth; block++) {
    weft_vector_t scales = weft_load_scales(&columns, block);
    weft_vector_t zeros = weft_load_zeros(matrix, &columns, bits, block);
    for (int64_t end = WEFT_MIN(k + matrix->blocks.block_size, matrix->blocks.depth); k < end; k += 32 / bits) {
      weft_words_t words = weft_load_words(codes, 0);
      codes += WEFT_INTERLEAVED_ROWS;
      WEFT_UNROLL for (int bit = 0; bit < 32; bit += bits, to += pitch)
          weft_store(to, (weft_words_to_floats(words >> bit & (WEFT_BIT(bits) - 1)) - zeros) * scales);
    }
  }
}

static void product_task(const void *parameters, weft_task_t *task) {
  const multiplying_t *self = parameters;
  const weft_blocking_t *blocking = &self->blocking;
  const weft_blocks_t *blocks = &self->matrix.blocks;
  int64_t part = task->index / blocking->rows.parts;
  weft_range_t columns = weft_part(&blocking->columns, part);
  weft_range_t rows = weft_part(&blocking->rows, task->index % blocking->rows.parts);
  float *panel = (float *)((char *)task->scratch + blocking->scratch_bytes);
  for (int64_t i = 0; task->held != part && i < columns.count; i += WEFT_LANES) {
    WEFT_WITH_BITS(blocks->bits, unpack_columns, &self->matrix,
                   weft_block_columns_at(&self->matrix, task, columns.first + i), panel + i,
                   weft_panel_pitch(columns.count));
  }
  task->held = part;
  const weft_finish_t *finish = &blocking->finish;
  weft_destination_t whole = weft_destination_of(finish, task, blocks->rows, blocks->rows >> finish->is_gated);
  weft_destination_t to = weft_destination_from(finish, &whole, rows.first, columns.first);
  weft_multiply_block(blocking, weft_rows_from((weft_rows_t){task->operands[0], blocks->depth}, rows.first, 0),
                      rows.count, panel, (weft_range_t){0, columns.count}, &to, task->scratch);
}

static void product_plan(weft_jobs_t *jobs) {
  if (weft_block_dots_plan(jobs)) return;
  multiplying_t self = {.matrix = weft_block_matrix_of(jobs->node)};
  const weft_blocks_t *blocks = &self.matrix.blocks;
  self.blocking = weft_blocking_plan(jobs, 1, weft_block_product_rows(jobs->node), blocks->rows, blocks->depth, false);
  self.blocking.columns = weft_parts(blocks->rows, WEFT_PANEL, blocks->rows);
  size_t panel_bytes = weft_round_up(blocks->depth, WEFT_CODE_GROUP) * WEFT_PANEL * sizeof(float);
  weft_jobs_add(jobs, product_task, &self, sizeof self, self.blocking.rows.parts * self.blocking.columns.parts,
                self.blocking.scratch_bytes + panel_bytes);
}

const weft_lowering_t weft_block_product_by_columns = WEFT_CPU_LOWERING("columns", NULL, product_plan);

bool weft_block_product_cpu_decomposes(const weft_ir_node_t *node) {
  weft_blocks_t blocks = weft_blocks_of(node);
  return !weft_blocks_hold_runs(&blocks, WEFT_CODE_GROUP);
}
