// Greedy suppression on the CPU, a line to a thread. Each box that is kept strikes out the worse ones that it overlaps.
#include "ops/cpu.h"
#include "ops/select/select.h"

enum { BLOCK = 32 };

typedef struct line {
  const float *corners;
  int64_t count;
  uint8_t *is_kept;
} line_t;

static weft_box_t box_at(line_t line, int64_t box) {
  const float *at = line.corners + box;
  return (weft_box_t){{at[0], at[line.count]}, {at[2 * line.count], at[3 * line.count]}};
}

// Most boxes are far apart, and the compiler can test a whole block of them at once.
static bool touches_block(line_t line, weft_box_t box, int64_t first) {
  const float *at = line.corners + first;
  int touching = 0;
  for (int i = 0; i < BLOCK; i++) {
    touching += (at[i] < box.high[0]) & (at[line.count + i] < box.high[1]) & (at[2 * line.count + i] > box.low[0]) &
                (at[3 * line.count + i] > box.low[1]);
  }
  return touching;
}

static void strike_out(line_t line, int64_t best, int64_t end, float limit) {
  weft_box_t box = box_at(line, best);
  for (int64_t first = best + 1; first < end; first += BLOCK) {
    if (first + BLOCK <= end && !touches_block(line, box, first)) continue;
    for (int64_t other = first; other < WEFT_MIN(first + BLOCK, end); other++)
      line.is_kept[other] = line.is_kept[other] && !weft_boxes_overlap(box, box_at(line, other), limit);
  }
}

static void suppress_task(const void *parameters, weft_task_t *task) {
  int64_t count = *(const int64_t *)parameters;
  int64_t start = task->index * count;
  line_t line = {(const float *)task->operands[WEFT_SUPPRESS_CORNERS] + 4 * start, count,
                 (uint8_t *)task->operands[WEFT_SUPPRESS_INPUTS] + start};
  memcpy(line.is_kept, (const uint8_t *)task->operands[WEFT_SUPPRESS_ELIGIBLE] + start, (size_t)count);
  int64_t left = *(const int64_t *)task->operands[WEFT_SUPPRESS_MOST];
  int64_t end = count;
  while (end && !line.is_kept[end - 1]) end--;
  for (int64_t box = 0; box < end; box++) {
    line.is_kept[box] = line.is_kept[box] && left > 0;
    if (line.is_kept[box] && --left) strike_out(line, box, end, *(const float *)task->operands[WEFT_SUPPRESS_OVERLAP]);
  }
}

static void suppress_plan(weft_jobs_t *jobs) {
  const int64_t *dims = weft_output_type(jobs->node)->dims;
  weft_jobs_add(jobs, suppress_task, &dims[1], sizeof *dims, dims[0], 0);
}

const weft_lowering_t weft_suppress_by_lines = WEFT_CPU_LOWERING("lines", NULL, suppress_plan);
