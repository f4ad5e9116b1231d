// Element-wise nodes, chains and copies on the CPU. A block is some rows by some columns of two axes, so that short
// rows, broadcasts and transposes all fill it.
#include "ops/cpu.h"
#include "ops/elementwise/program_simd.h"

enum { TRANSPOSED_ROWS = 16 };

struct operand {
  uint32_t index;  // Among the node's.
  int64_t offset, size;
  weft_block_strides_t strides;
};

typedef struct sweep {
  weft_program_t program;
  int64_t rows, columns, block_rows, block_columns, row_blocks, column_blocks;
  weft_parts_t blocks;
  struct operand *operands;
  weft_loop_t outer;  // Over the other axes. Operand 0 is the output.
} sweep_t;

static bool lies_as_block(const struct operand *operand, int64_t rows, int64_t columns) {
  return (operand->strides.column == 1 || columns == 1) && (rows == 1 || operand->strides.row == columns);
}

// `starts` has each operand's first element of the block. `blocks` has each register's own room.
static void sweep_block(const sweep_t *self, char *const *starts, void **blocks, int64_t rows, int64_t columns) {
  const struct operand *operands = self->operands;
  if (!self->program.instructions.count) {
    weft_block_move(operands->size, starts[0], operands[0].strides, starts[1], operands[1].strides, rows, columns);
    return;
  }
  weft_block_strides_t dense = {columns, 1};
  void *rooms[WEFT_MAX_OPERANDS];
  for (int32_t i = 0; i < self->outer.count; i++) {
    rooms[i] = blocks[i];  // NOLINT(clang-analyzer-core.uninitialized.Assign): each operand is a register.
    if (lies_as_block(&operands[i], rows, columns)) {
      blocks[i] = starts[i];
    } else if (i) {
      weft_block_move(operands[i].size, blocks[i], dense, starts[i], operands[i].strides, rows, columns);
    }
  }
  weft_program_run(&self->program, blocks, rows * columns);
  if (blocks[0] != starts[0])
    weft_block_move(operands->size, starts[0], operands->strides, blocks[0], dense, rows, columns);
  memcpy(blocks, rooms, self->outer.count * sizeof *rooms);
}

static void sweep_task(const void *parameters, weft_task_t *task) {
  const sweep_t *self = parameters;
  void *blocks[WEFT_MOST_REGISTERS];
  for (size_t i = 0; i < self->program.registers.count; i++) {
    const weft_register_t *reg = &self->program.registers.items[i];
    blocks[i] = reg->block ? (void *)reg->block : (char *)task->scratch + (size_t)reg->room * WEFT_BLOCK_BYTES;
  }
  weft_range_t range = weft_part(&self->blocks, task->index);
  int64_t column = range.first % self->column_blocks * self->block_columns;
  int64_t row = range.first / self->column_blocks % self->row_blocks * self->block_rows;
  int64_t position = range.first / self->column_blocks / self->row_blocks;
  int64_t offsets[WEFT_MAX_OPERANDS];
  weft_loop_locate(&self->outer, position, offsets);
  while (range.count--) {
    char *starts[WEFT_MAX_OPERANDS] = {0};
    for (int32_t i = 0; i < self->outer.count; i++) {
      const struct operand *operand = &self->operands[i];
      int64_t offset = operand->offset + offsets[i] + row * operand->strides.row + column * operand->strides.column;
      starts[i] = (char *)task->operands[operand->index] + offset * operand->size;
    }
    sweep_block(self, starts, blocks, WEFT_MIN(self->block_rows, self->rows - row),
                WEFT_MIN(self->block_columns, self->columns - column));
    if ((column += self->block_columns) < self->columns) continue;
    column = 0;
    if ((row += self->block_rows) < self->rows) continue;
    row = 0;
    weft_loop_locate(&self->outer, ++position, offsets);
  }
}

// The axis along which some input is consecutive though the output is not; or -1.
static int32_t transposed_axis(const weft_loop_t *loop) {
  for (int32_t i = 1; i < loop->count; i++) {
    for (int32_t axis = 0; axis < loop->rank - 1; axis++) {
      if (loop->strides[axis][i] == 1 && loop->strides[loop->rank - 1][i] > 1) return axis;
    }
  }
  return -1;
}

static void add_sweep(weft_jobs_t *jobs, sweep_t *self, const weft_layout_t *layouts, int32_t count) {
  self->operands = weft_pool_copy(jobs->pool, self->operands, count, sizeof *self->operands);
  if (!self->operands) return;
  weft_loop_t loop = weft_loop_over(layouts, count);
  int32_t transposed = transposed_axis(&loop);
  int32_t column_axis = loop.rank - 1;
  int32_t row_axis = transposed >= 0 ? transposed : loop.rank - 2;
  self->outer.count = count;
  self->rows = row_axis >= 0 ? loop.dims[row_axis] : 1;
  self->columns = column_axis >= 0 ? loop.dims[column_axis] : 1;
  for (int32_t axis = 0; axis < column_axis; axis++) {
    if (axis != row_axis) weft_loop_add_axis(&self->outer, loop.dims[axis], loop.strides[axis]);
  }
  for (int32_t i = 0; i < count; i++) {
    self->operands[i].size = (int64_t)weft_dtype_size(layouts[i].type.dtype);
    self->operands[i].strides = (weft_block_strides_t){row_axis >= 0 ? loop.strides[row_axis][i] : 0,
                                                       column_axis >= 0 ? loop.strides[column_axis][i] : 1};
  }
  int64_t fewest_rows = transposed >= 0 ? WEFT_MIN(self->rows, TRANSPOSED_ROWS) : 1;
  self->block_columns = WEFT_MIN(self->columns, WEFT_BLOCK / fewest_rows);
  self->block_rows = WEFT_BLOCK / self->block_columns;
  self->row_blocks = weft_divide_up(self->rows, self->block_rows);
  self->column_blocks = weft_divide_up(self->columns, self->block_columns);
  self->blocks = weft_jobs_parts(jobs, weft_loop_size(&self->outer) * self->row_blocks * self->column_blocks);
  weft_jobs_add(jobs, sweep_task, self, weft_bytes_through_loop(self, &self->outer), self->blocks.parts,
                self->program.instructions.count ? (size_t)self->program.room_count * WEFT_BLOCK_BYTES : 0);
}

static void elementwise_plan(weft_jobs_t *jobs) {
  const weft_ir_node_t *node = jobs->node;
  sweep_t self = {.program = weft_program_compile(node, jobs->pool),
                  .operands = (struct operand[WEFT_MAX_OPERANDS]){{.index = node->input_count}}};
  weft_layout_t layouts[WEFT_MAX_OPERANDS] = {*weft_output_layout(node)};
  for (uint32_t i = 0; i < node->input_count; i++) {
    layouts[1 + i] = weft_layout_broadcast(weft_operand_layout(node, i), weft_output_type(node));
    self.operands[1 + i].index = i;
  }
  add_sweep(jobs, &self, layouts, 1 + (int32_t)node->input_count);
}

void weft_jobs_add_copy(weft_jobs_t *jobs, uint32_t input, const weft_layout_t *part) {
  sweep_t self = {.operands =
                      (struct operand[]){{.index = jobs->node->input_count, .offset = part->offset}, {.index = input}}};
  add_sweep(jobs, &self, (weft_layout_t[]){*part, *weft_operand_layout(jobs->node, input)}, 2);
}

const weft_lowering_t weft_elementwise_by_blocks = WEFT_CPU_LOWERING("blocks", NULL, elementwise_plan);
