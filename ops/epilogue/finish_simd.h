// An epilogue on the CPU. The bias, a residual and a clamp are applied while the sums are still in registers. Anything
// else is late: it follows on a block of sums that is still in the cache.
#pragma once

#include "ops/elementwise/float_rows_simd.h"
#include "ops/epilogue/epilogue.h"

typedef struct weft_finish {
  int32_t bias, residual, output;  // Among the node's operands; -1 if it has none such.
  bool clamps;
  float low, high;
  bool is_late, is_gated, is_self_gated, adds_residual_late;
  int32_t stage_count;
  struct {
    weft_float_row_t *function;
    const float *operands[2];
  } stages[WEFT_MAX_STAGES];
} weft_finish_t;

// Rows of floats, each of consecutive columns.
typedef struct weft_rows {
  float *data;  // NULL if there are none.
  int64_t pitch;
} weft_rows_t;

// Where some sums go, and what is added to them.
typedef struct weft_destination {
  const float *bias;
  weft_rows_t residual, output;
} weft_destination_t;

weft_finish_t weft_finish_plan(const weft_jobs_t *jobs) WEFT_SIMD(weft_finish_plan);

// `sums` may be the output, unless there is a gate. `columns` counts those of the sums.
void weft_finish_late(const weft_finish_t *finish, weft_rows_t sums, const weft_destination_t *to, int64_t rows,
                      int64_t columns) WEFT_SIMD(weft_finish_late);

WEFT_INLINE weft_rows_t weft_rows_from(weft_rows_t rows, int64_t row, int64_t column) {
  return (weft_rows_t){rows.data + row * rows.pitch + column, rows.pitch};
}

// For rows that may be absent.
WEFT_INLINE weft_rows_t weft_any_rows_from(weft_rows_t rows, int64_t row, int64_t column) {
  return rows.data ? weft_rows_from(rows, row, column) : rows;
}

WEFT_INLINE weft_destination_t weft_destination_of(const weft_finish_t *finish, const weft_task_t *task,
                                                   int64_t residual_pitch, int64_t output_pitch) {
  return (weft_destination_t){finish->bias < 0 ? NULL : task->operands[finish->bias],
                              {finish->residual < 0 ? NULL : task->operands[finish->residual], residual_pitch},
                              {task->operands[finish->output], output_pitch}};
}

WEFT_INLINE weft_destination_t weft_destination_from(const weft_finish_t *finish, const weft_destination_t *to,
                                                     int64_t row, int64_t column) {
  return (weft_destination_t){to->bias ? to->bias + column : NULL, weft_any_rows_from(to->residual, row, column),
                              weft_rows_from(to->output, row, column >> finish->is_gated)};
}

// The part in registers, for `count` sums that have their bias. `residual` may be NULL.
WEFT_INLINE void weft_finish_vector(const weft_finish_t *finish, weft_vector_t sums, const float *residual, float *to,
                                    int64_t count) {
  if (residual && !finish->adds_residual_late) sums += weft_load_some(residual, count);
  if (finish->clamps) sums = weft_smaller(weft_splat(finish->high), weft_larger(weft_splat(finish->low), sums));
  weft_store_some(to, sums, count);
}
