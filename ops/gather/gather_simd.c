// The gather ops on the CPU. Where one index serves a whole row, the row is copied at once.
#include "ops/cpu.h"
#include "ops/gather/gather.h"
#include "runtime/cpu/blocks.h"

typedef struct gathering {
  int64_t columns, strides[3];
  int64_t size;
  weft_dtype_t index_dtype;
  weft_parts_t rows;
  weft_gather_t gather;  // Its loop lacks the innermost axis, which is a row.
} gathering_t;

// False if an index is out of range.
static bool follow(const gathering_t *self, const void *indices, int64_t at, int64_t *offset) {
  const weft_gather_t *gather = &self->gather;
  for (int32_t level = 0; level < gather->depth; level++, at += gather->index_stride) {
    int64_t index = weft_index_at(self->index_dtype, indices, at);
    int64_t size = gather->sizes[level];
    if (index < -size || index >= size) return false;
    *offset += (index < 0 ? index + size : index) * gather->strides[level];
  }
  return true;
}

static void gather_task(const void *parameters, weft_task_t *task) {
  const gathering_t *self = parameters;
  const int64_t *strides = self->strides;
  int64_t run = strides[WEFT_GATHER_INDICES] ? 1 : self->columns;
  weft_range_t rows = weft_part(&self->rows, task->index);
  for (int64_t row = rows.first; row < rows.first + rows.count; row++) {
    int64_t at[3];
    weft_loop_locate(&self->gather.loop, row, at);
    for (int64_t i = 0; i < self->columns; i += run) {
      int64_t offset = at[WEFT_GATHER_DATA] + i * strides[WEFT_GATHER_DATA];
      if (!follow(self, task->operands[1], at[WEFT_GATHER_INDICES] + i * strides[WEFT_GATHER_INDICES], &offset)) {
        task->has_failed = true;
        return;
      }
      char *to = (char *)task->operands[2] + (at[WEFT_GATHER_OUTPUT] + i * strides[WEFT_GATHER_OUTPUT]) * self->size;
      const char *from = (const char *)task->operands[0] + offset * self->size;
      if (run == 1 && self->size == sizeof(float)) {
        memcpy(to, from, sizeof(float));
      } else {
        weft_block_move(self->size, to, (weft_block_strides_t){0, strides[WEFT_GATHER_OUTPUT]}, from,
                        (weft_block_strides_t){0, strides[WEFT_GATHER_DATA]}, 1, run);
      }
    }
  }
}

static void gather_plan(weft_jobs_t *jobs) {
  const weft_ir_node_t *node = jobs->node;
  gathering_t self = {.gather = weft_gather_describe(node, weft_operand_layout(node, 0), weft_operand_layout(node, 1),
                                                     weft_output_layout(node)),
                      .size = (int64_t)weft_dtype_size(weft_output_type(node)->dtype),
                      .index_dtype = node->inputs[1]->type.dtype};
  self.columns = weft_loop_take_innermost(&self.gather.loop, self.strides);
  self.rows = weft_jobs_parts(jobs, weft_loop_size(&self.gather.loop));
  weft_jobs_add(jobs, gather_task, &self, weft_bytes_through_loop(&self, &self.gather.loop), self.rows.parts, 0);
}

const weft_lowering_t weft_gather_by_rows = WEFT_CPU_LOWERING("rows", NULL, gather_plan);
