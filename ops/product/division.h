// How the matrix-vector kernels divide their work among warps.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
  WEFT_MOST_WARPS = 8,
  WEFT_USUAL_LOADS = 4,      // For each column.
  WEFT_ENOUGH_WARPS = 4096,  // To fill a large GPU.
  WEFT_NEARBY_DIVISIONS = 3,
};

// One load by a thread takes `run` weights of a column.
typedef struct weft_matvec {
  int64_t columns, depth;
  int run;
} weft_matvec_t;

// A team of `warps` warps takes `columns` columns.
typedef struct weft_division {
  int warps, columns;
} weft_division_t;

static inline int weft_padded_rows(int64_t rows) {
  int padded = 1;
  while (padded < rows) padded *= 2;
  return padded;
}

static inline int64_t weft_loads_to_cover(weft_matvec_t work, int warps) {
  int64_t step = (int64_t)warps * 32 * work.run;
  return (work.depth + step - 1) / step;
}

static inline int64_t weft_division_warps(weft_matvec_t work, weft_division_t division) {
  return work.columns / division.columns * division.warps;
}

// More warps shorten each thread's run of loads.
static inline weft_division_t weft_likeliest_division(weft_matvec_t work, int columns) {
  weft_division_t best = {1, columns};
  while (best.warps < WEFT_MOST_WARPS && weft_loads_to_cover(work, best.warps) > WEFT_USUAL_LOADS &&
         weft_division_warps(work, best) < WEFT_ENOUGH_WARPS)
    best.warps *= 2;
  return best;
}

// Lists `best`, and then those with twice its columns and twice its warps where they could help.
static inline uint32_t weft_nearby_divisions(weft_matvec_t work, weft_division_t best, bool may_widen,
                                             weft_division_t *out_divisions) {
  uint32_t count = 0;
  out_divisions[count++] = best;
  if (may_widen && work.columns > best.columns)
    out_divisions[count++] = (weft_division_t){best.warps, 2 * best.columns};
  if (best.warps < WEFT_MOST_WARPS && weft_loads_to_cover(work, best.warps) > 1)
    out_divisions[count++] = (weft_division_t){2 * best.warps, best.columns};
  return count;
}
