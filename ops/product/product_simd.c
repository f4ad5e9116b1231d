// Products on the CPU, and the packing of their second operand: once if it is a weight, and otherwise by a step.
#include "ops/cpu.h"
#include "ops/product/pack.h"
#include "ops/product/panels_simd.h"
#include "ops/product/product.h"

typedef struct packing {
  weft_loop_t matrices;
  weft_block_strides_t strides;
  int64_t depth;
  weft_parts_t columns;
} packing_t;

static void pack_task(const void *parameters, weft_task_t *task) {
  const packing_t *self = parameters;
  int64_t matrix = task->index / self->columns.parts;
  weft_range_t columns = weft_part(&self->columns, task->index % self->columns.parts);
  int64_t offset;
  weft_loop_locate(&self->matrices, matrix, &offset);
  float *to = (float *)task->operands[1] + matrix * weft_packed_count(self->depth, self->columns.items);
  weft_pack_panels(to + columns.first * self->depth,
                   (const float *)task->operands[0] + offset + columns.first * self->strides.column, self->strides,
                   self->depth, columns.count);
}

static packing_t packing_of(const weft_layout_t *source) {
  int32_t rows = source->type.rank - 2;
  packing_t self = {.matrices.count = 1,
                    .strides = {source->strides[rows], source->strides[rows + 1]},
                    .depth = source->type.dims[rows],
                    .columns.items = source->type.dims[rows + 1]};
  for (int32_t axis = 0; axis < rows; axis++)
    weft_loop_add_axis(&self.matrices, source->type.dims[axis], &source->strides[axis]);
  return self;
}

static void pack_plan(weft_jobs_t *jobs) {
  enum { MOST_COLUMNS = 512 };
  packing_t self = packing_of(weft_operand_layout(jobs->node, 0));
  int64_t count = weft_loop_size(&self.matrices);
  int64_t columns = self.columns.items;
  self.columns = weft_parts(columns, WEFT_PANEL,
                            WEFT_MAX(weft_divide_up(jobs->threads, count), weft_divide_up(columns, MOST_COLUMNS)));
  weft_jobs_add(jobs, pack_task, &self, sizeof self, count * self.columns.parts, 0);
}

const weft_lowering_t weft_pack_by_panels = WEFT_CPU_LOWERING("panels", NULL, pack_plan);

void weft_panels_restore(const weft_ir_node_t *node, uint32_t index, const weft_array_t *output,
                         const weft_array_t *input) {
  (void)node, (void)index;
  packing_t self = packing_of(&input->layout);
  const float *panel = weft_layout_start(&output->layout, output->data);
  for (int64_t matrix = 0, offset; matrix < weft_loop_size(&self.matrices); matrix++) {
    weft_loop_locate(&self.matrices, matrix, &offset);
    float *to = (float *)weft_layout_start(&input->layout, input->data) + offset;
    for (int64_t column = 0; column < self.columns.items; column += WEFT_PANEL) {
      int64_t pitch = weft_panel_pitch(self.columns.items - column);
      weft_block_move(sizeof *to, to + column * self.strides.column, self.strides, panel,
                      (weft_block_strides_t){pitch, 1}, self.depth, WEFT_MIN(pitch, self.columns.items - column));
      panel += pitch * self.depth;
    }
  }
}

weft_ir_value_t *weft_product_cpu_pack(weft_graph_t *graph, const weft_ir_node_t *node,
                                       const weft_engine_options_t *options) {
  weft_ir_value_t *b = node->inputs[1];
  if (b->type.dtype != WEFT_F32 || !weft_type_count(&b->type)) return NULL;
  weft_ir_value_t *packed = options->kernels == WEFT_KERNELS_LIBRARY ? weft_onednn_pack(graph, node) : NULL;
  if (packed) return packed;
  return weft_build_packed(graph, &weft_op_pack_panels, b,
                           weft_packed_count(weft_dim_from_end(&b->type, 2), weft_dim_from_end(&b->type, 1)), &b->type,
                           b->type.rank - 2);
}

bool weft_product_cpu_accepts(const weft_ir_node_t *node, uint32_t operand, const weft_layout_t *layout) {
  if (operand != 1 && weft_packed_form(node) == &weft_op_pack_onednn)
    return weft_layout_is_dense(layout, WEFT_ROW_MAJOR);
  int32_t last = layout->type.rank - 1;
  return operand <= 1 || node->inputs[0]->type.dtype != WEFT_F32 || layout->type.dims[last] == 1 ||
         layout->strides[last] == 1;
}

typedef struct multiplying {
  weft_product_t product;
  weft_blocking_t blocking;
  int64_t gathered_pitch;  // 0 if the rows of `a` are read where they lie.
} multiplying_t;

static void product_task(const void *parameters, weft_task_t *task) {
  const multiplying_t *self = parameters;
  const weft_blocking_t *blocking = &self->blocking;
  const int64_t *pitches = self->product.row_strides;
  int64_t block = task->index / blocking->columns.parts;
  weft_range_t rows = weft_part(&blocking->rows, block % blocking->rows.parts);
  int64_t at[WEFT_PRODUCT_MATRICES];
  weft_loop_locate(&self->product.batch, block / blocking->rows.parts, at);
  weft_destination_t to =
      weft_destination_of(&blocking->finish, task, pitches[WEFT_PRODUCT_RESIDUAL], pitches[WEFT_PRODUCT_OUTPUT]);
  to.residual = weft_any_rows_from(to.residual, rows.first, at[WEFT_PRODUCT_RESIDUAL]);
  to.output = weft_rows_from(to.output, rows.first, at[WEFT_PRODUCT_OUTPUT]);
  weft_rows_t a =
      weft_rows_from((weft_rows_t){task->operands[0], pitches[WEFT_PRODUCT_A]}, rows.first, at[WEFT_PRODUCT_A]);
  if (self->gathered_pitch) {
    weft_rows_t gathered = {(float *)((char *)task->scratch + blocking->scratch_bytes), self->gathered_pitch};
    if (task->held != block) {
      weft_block_move(sizeof(float), gathered.data, (weft_block_strides_t){gathered.pitch, 1}, a.data,
                      (weft_block_strides_t){a.pitch, self->product.column_strides[WEFT_PRODUCT_A]}, rows.count,
                      self->product.k);
    }
    task->held = block;
    a = gathered;
  }
  weft_multiply_block(blocking, a, rows.count, (const float *)task->operands[1] + at[WEFT_PRODUCT_B],
                      weft_part(&blocking->columns, task->index % blocking->columns.parts), &to, task->scratch);
}

static void product_plan(weft_jobs_t *jobs) {
  multiplying_t self = {.product = weft_product_of(jobs->node)};
  int64_t count = weft_loop_size(&self.product.batch);
  if (self.product.k > 1 && self.product.column_strides[WEFT_PRODUCT_A] != 1)
    self.gathered_pitch = weft_round_up(self.product.k, WEFT_LANES);
  self.blocking = weft_blocking_plan(jobs, count, self.product.m, self.product.n, self.product.k, self.gathered_pitch);
  weft_jobs_add(
      jobs, product_task, &self, sizeof self, count * self.blocking.rows.parts * self.blocking.columns.parts,
      self.blocking.scratch_bytes + weft_largest_part(&self.blocking.rows) * self.gathered_pitch * sizeof(float));
}

weft_fit_t weft_fit_panels(const weft_ir_node_t *node, const weft_target_t *target) {
  (void)target;
  return weft_packed_form(node) == &weft_op_pack_panels ? WEFT_FIT_CANDIDATE : WEFT_FIT_NONE;
}

const weft_lowering_t weft_product_by_panels = WEFT_CPU_LOWERING("panels", weft_fit_panels, product_plan);
