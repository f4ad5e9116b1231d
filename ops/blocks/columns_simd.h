// Reading an interleaved matrix in blocks. Its rows are a product's columns, and each lane of a vector has one of them.
#pragma once

#include "ops/blocks/blocks.h"
#include "runtime/cpu/vector.h"

typedef uint32_t weft_words_t __attribute__((vector_size(sizeof(weft_vector_t))));

typedef struct weft_block_matrix {
  weft_blocks_t blocks;
  int32_t operands[WEFT_BLOCKS_PARTS];  // -1 for one that is left out.
  int64_t words[WEFT_BLOCKS_PARTS];     // In a row.
  bool has_packed_zeros;
} weft_block_matrix_t;

// The first word of each part of a column. Its next word is WEFT_INTERLEAVED_ROWS on, and the next column's follows it.
typedef struct weft_block_columns {
  const uint32_t *of[WEFT_BLOCKS_PARTS];
} weft_block_columns_t;

WEFT_INLINE weft_block_matrix_t weft_block_matrix_of(const weft_ir_node_t *node) {
  weft_block_matrix_t matrix = {.blocks = weft_blocks_of(node)};
  for (uint32_t part = 0; part < WEFT_BLOCKS_PARTS; part++) {
    const weft_ir_value_t *value = weft_blocks_part(node, part);
    matrix.operands[part] = value ? (int32_t)weft_blocks_input(node, part) : -1;
    if (!value) continue;
    matrix.words[part] = value->type.dims[1] * (int64_t)weft_dtype_size(value->type.dtype) / WEFT_INTERLEAVED_BYTES;
    matrix.has_packed_zeros = part == WEFT_BLOCKS_ZEROS && value->type.dtype == WEFT_U8;
  }
  return matrix;
}

WEFT_INLINE weft_block_columns_t weft_block_columns_at(const weft_block_matrix_t *matrix, const weft_task_t *task,
                                                       int64_t column) {
  weft_block_columns_t columns = {0};
  for (int part = 0; part < WEFT_BLOCKS_PARTS; part++) {
    if (part == WEFT_BLOCKS_ZEROS && matrix->operands[part] < 0) continue;
    columns.of[part] = (const uint32_t *)task->operands[matrix->operands[part]] +
                       weft_interleaved_offset(matrix->words[part], WEFT_INTERLEAVED_BYTES, column, 0);
  }
  return columns;
}

WEFT_INLINE weft_words_t weft_load_words(const uint32_t *part, int64_t word) {
  weft_words_t words;
  memcpy(&words, part + word * WEFT_INTERLEAVED_ROWS, sizeof words);
  return words;
}

// For words below 2^31.
WEFT_INLINE weft_vector_t weft_words_to_floats(weft_words_t words) {
  return __builtin_convertvector((weft_mask_t)words, weft_vector_t);
}

// Number `index` of a packed part.
WEFT_INLINE weft_vector_t weft_load_codes(const uint32_t *part, int bits, int64_t index) {
  uint64_t bit = (uint64_t)index * bits;
  return weft_words_to_floats(weft_load_words(part, (int64_t)(bit / 32)) >> (uint32_t)(bit % 32) &
                              (WEFT_BIT(bits) - 1));
}

WEFT_INLINE weft_vector_t weft_load_scales(const weft_block_columns_t *columns, int64_t block) {
  return (weft_vector_t)weft_load_words(columns->of[WEFT_BLOCKS_SCALES], block);
}

WEFT_INLINE weft_vector_t weft_load_zeros(const weft_block_matrix_t *matrix, const weft_block_columns_t *columns,
                                          int bits, int64_t block) {
  const uint32_t *zeros = columns->of[WEFT_BLOCKS_ZEROS];
  if (!zeros) return weft_splat((float)WEFT_BIT(bits - 1));
  return matrix->has_packed_zeros ? weft_load_codes(zeros, bits, block) : (weft_vector_t)weft_load_words(zeros, block);
}

// Calls a function whose first parameter is the bits of a code, with those as a constant.
#define WEFT_WITH_BITS(bits, function, ...) \
  ((bits) == 4 ? (function)(4, __VA_ARGS__) : (bits) == 8 ? (function)(8, __VA_ARGS__) : (function)(2, __VA_ARGS__))

// A kernel takes this many codes of each column at once, so they must share their scale.
enum { WEFT_CODE_GROUP = 16 };

// Plans a product whose sums are made straight from the codes. False if it is quicker to unpack them first.
bool weft_block_dots_plan(weft_jobs_t *jobs) WEFT_SIMD(weft_block_dots_plan);
