// How the CPU divides the results of a fold into strips, along the kept axis on which the input moves least.
#pragma once

#include "ops/reduce/reduce.h"
#include "runtime/cpu/vector.h"

enum { WEFT_WIDEST_STRIP = 256 };

// Each array is for the input, then the output.
typedef struct weft_strips {
  weft_loop_t lines;
  int64_t length, strides[2];  // Of a line.
  int64_t per_line;
  weft_parts_t split;
} weft_strips_t;

typedef struct weft_strip {
  int64_t at[2], count;
} weft_strip_t;

// The rows of a strip lie side by side, so a vector takes several at once.
WEFT_INLINE bool weft_strips_lie_across(const weft_strips_t *strips) {
  return strips->length > 1 && strips->strides[0] == 1;
}

// A strip that lies across is about a multiple of `lanes` wide. Also gives the loop over the folded axes.
WEFT_INLINE weft_strips_t weft_strips_plan(weft_jobs_t *jobs, int64_t lanes, weft_loop_t *out_folded) {
  const weft_ir_node_t *node = jobs->node;
  weft_strips_t strips;
  weft_reduce_loops(node, weft_operand_layout(node, 0), weft_output_layout(node), &strips.lines, out_folded);
  weft_reduce_sort_axes(&strips.lines);
  weft_reduce_sort_axes(out_folded);
  strips.length = weft_loop_take_innermost(&strips.lines, strips.strides);
  int64_t lines = weft_loop_size(&strips.lines);
  int64_t width = weft_divide_up(strips.length, weft_divide_up(weft_jobs_wanted_tasks(jobs), lines));
  if (weft_strips_lie_across(&strips)) width = weft_round_up(width, lanes);
  strips.per_line = weft_divide_up(strips.length, WEFT_MIN(width, WEFT_WIDEST_STRIP));
  strips.split = weft_jobs_parts(jobs, lines * strips.per_line);
  return strips;
}

WEFT_INLINE weft_strip_t weft_strip_at(const weft_strips_t *strips, int64_t index) {
  int64_t width = weft_divide_up(strips->length, strips->per_line);
  int64_t first = index % strips->per_line * width;
  weft_strip_t strip = {.count = WEFT_MIN(strips->length - first, width)};
  weft_loop_locate(&strips->lines, index / strips->per_line, strip.at);
  for (int i = 0; i < 2; i++) strip.at[i] += first * strips->strides[i];
  return strip;
}
