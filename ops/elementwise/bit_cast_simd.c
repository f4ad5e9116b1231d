// bit_cast on the CPU: a plain copy of each row.
#include "ops/cpu.h"
#include "runtime/cpu/blocks.h"

typedef struct copying {
  weft_loop_t loop;  // Over the input and the output, less the innermost axis.
  int64_t columns, strides[2], size;
  weft_parts_t rows;
} copying_t;

static void bit_cast_task(const void *parameters, weft_task_t *task) {
  const copying_t *self = parameters;
  weft_range_t rows = weft_part(&self->rows, task->index);
  for (int64_t row = rows.first; row < rows.first + rows.count; row++) {
    int64_t at[2];
    weft_loop_locate(&self->loop, row, at);
    weft_block_move(self->size, (char *)task->operands[1] + at[1] * self->size,
                    (weft_block_strides_t){0, self->strides[1]}, (const char *)task->operands[0] + at[0] * self->size,
                    (weft_block_strides_t){0, self->strides[0]}, 1, self->columns);
  }
}

static void bit_cast_plan(weft_jobs_t *jobs) {
  const weft_ir_node_t *node = jobs->node;
  copying_t self = {
      .loop = weft_loop_over((weft_layout_t[]){*weft_operand_layout(node, 0), *weft_output_layout(node)}, 2),
      .size = (int64_t)weft_dtype_size(weft_output_type(node)->dtype)};
  self.columns = weft_loop_take_innermost(&self.loop, self.strides);
  self.rows = weft_jobs_parts(jobs, weft_loop_size(&self.loop));
  weft_jobs_add(jobs, bit_cast_task, &self, sizeof self, self.rows.parts, 0);
}

const weft_lowering_t weft_bit_cast_by_rows = WEFT_CPU_LOWERING("rows", NULL, bit_cast_plan);
