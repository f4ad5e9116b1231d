// Running sums and products on the CPU, in double, a line to a thread.
#include "ops/cpu.h"
#include "ops/scan/scan.h"

typedef struct scanning {
  weft_scan_t scan;
  uint32_t output;
  weft_parts_t lines;
} scanning_t;

static void scan_task(const void *parameters, weft_task_t *task) {
  const scanning_t *self = parameters;
  const weft_scan_t *scan = &self->scan;
  bool adds = scan->reduction->combine == &weft_op_add;
  weft_range_t lines = weft_part(&self->lines, task->index);
  for (int64_t line = lines.first; line < lines.first + lines.count; line++) {
    int64_t at[2];
    weft_loop_locate(&scan->lines, line, at);
    float *y = (float *)task->operands[self->output] + at[0] + scan->starts[0];
    const float *x = (const float *)task->operands[0] + at[1] + scan->starts[1];
    double total = scan->reduction->start;
    for (int64_t i = 0; i < scan->length; i++) {
      double before = total;
      total = adds ? total + x[i * scan->strides[1]] : total * x[i * scan->strides[1]];
      y[i * scan->strides[0]] = (float)(scan->is_exclusive ? before : total);
    }
  }
}

static void scan_plan(weft_jobs_t *jobs) {
  const weft_ir_node_t *node = jobs->node;
  scanning_t self = {weft_scan_describe(node, weft_operand_layout(node, 0), weft_output_layout(node)),
                     .output = node->input_count};
  self.lines = weft_jobs_parts(jobs, weft_loop_size(&self.scan.lines));
  weft_jobs_add(jobs, scan_task, &self, sizeof self, self.lines.parts, 0);
}

const weft_lowering_t weft_scan_by_lines = WEFT_CPU_LOWERING("lines", weft_fit_float, scan_plan);
