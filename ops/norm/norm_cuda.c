// The fused norm as generated kernels: one that holds each row in registers, or those that read it twice.
#include "capture/kernels/kernel.h"
#include "ops/cuda.h"
#include "ops/norm/norm.h"
#include "ops/reduce/rows.h"

enum { OPERANDS = WEFT_NORM_INPUTS + 2, LOAD_BYTES = 16, USUAL_ITEMS = 4 };

static const weft_ir_value_t *operand_at(const weft_ir_node_t *node, uint32_t index) {
  if (index < WEFT_NORM_INPUTS) return weft_input(node, index);
  return index - WEFT_NORM_INPUTS < node->output_count ? node->outputs[index - WEFT_NORM_INPUTS] : NULL;
}

// How many neighbours in a row every operand lets a thread move at once.
static int64_t pack_width(const weft_ir_node_t *node) {
  int64_t width = LOAD_BYTES / (int64_t)weft_dtype_size(node->inputs[WEFT_NORM_X]->type.dtype);
  for (uint32_t i = 0; i < OPERANDS; i++) {
    if (!operand_at(node, i)) continue;
    const weft_layout_t *layout = &operand_at(node, i)->view->layout;
    int32_t last = layout->type.rank - 1;
    bool has_packs = last >= 0 && layout->strides[last] == 1 && layout->type.dims[last] % width == 0 &&
                     weft_layout_alignment(layout) >= width * weft_dtype_size(layout->type.dtype);
    for (int32_t axis = 0; axis < last; axis++) has_packs &= layout->type.dims[axis] == 1 || layout->strides[axis] != 1;
    if (!has_packs) return 1;
  }
  return width;
}

// Of an operand, or of the first part of a split x, spread over the output.
static weft_layout_t layout_at(const weft_ir_node_t *node, uint32_t index) {
  if (!operand_at(node, index)) return (weft_layout_t){0};
  weft_layout_t layout = operand_at(node, index)->view->layout;
  if (index != WEFT_NORM_X || !weft_norm_is_split(node)) return weft_layout_broadcast(&layout, weft_output_type(node));
  layout.type = *weft_output_type(node);
  memmove(layout.strides, layout.strides + 1, layout.type.rank * sizeof *layout.strides);
  return layout;
}

static int part_count(const weft_ir_node_t *node) {
  return weft_norm_is_split(node) ? (int)node->inputs[WEFT_NORM_X]->type.dims[0] : 1;
}

// Adds the operands' addresses, and gives the template arguments that both kernels share: their types, and CENTERS.
static const char *add_operands(weft_kernel_t *kernel) {
  for (uint32_t i = 0; i < WEFT_NORM_INPUTS; i++) weft_kernel_input(kernel, i);
  weft_kernel_output(kernel, 0);
  weft_kernel_output(kernel, 1);
  weft_text_t types = {.pool = kernel->source.pool};
  for (uint32_t i = 0; i < OPERANDS; i++) {
    const weft_ir_value_t *operand = operand_at(kernel->node, i);
    weft_text_append(&types, "%s, ", weft_dtype_name(operand ? operand->type.dtype : WEFT_F32));
  }
  weft_text_append(&types, "%d", weft_attribute_int(kernel->node->attributes, "center", 0) != 0);
  return weft_text_string(&types);
}

static uint32_t holding_team(const weft_ir_node_t *node) {
  int64_t items = WEFT_MAX(pack_width(node), USUAL_ITEMS);
  uint32_t team = 32;
  while (team < 1024 && team * items < weft_dim_from_end(weft_output_type(node), 1)) team *= 2;
  return team;
}

static bool describe_held_norm(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  const weft_type_t *type = weft_output_type(node);
  int32_t last = type->rank - 1;
  weft_layout_t layouts[OPERANDS];
  int64_t strides[OPERANDS];
  for (uint32_t i = 0; i < OPERANDS; i++) {
    layouts[i] = layout_at(node, i);
    strides[i] = layouts[i].strides[last];
    layouts[i].type.rank = last;
  }
  const char *types = add_operands(kernel);
  weft_loop_t rows = weft_loop_over(layouts, OPERANDS);
  int32_t rank = weft_kernel_loop(kernel, &rows, 1);
  const weft_layout_t *x = weft_operand_layout(node, WEFT_NORM_X);
  weft_kernel_integer(kernel, type->dims[last]);
  weft_kernel_integer(kernel, x->strides[0]);
  weft_kernel_integers(kernel, strides, OPERANDS);
  weft_kernel_real(kernel, weft_attribute_float(node->attributes, "epsilon", 0));
  weft_kernel_alarm(kernel);

  int64_t width = pack_width(node);
  int64_t packs = type->dims[last] / width;
  uint32_t team = holding_team(node);
  weft_kernel_spread(kernel, weft_loop_size(&rows), team);
  kernel->leaves_shared_memory = true;
  bool is_settled = weft_input_is_settled(node, WEFT_NORM_SCALE) && weft_input_is_settled(node, WEFT_NORM_BIAS) &&
                    weft_input_is_settled(node, WEFT_NORM_SHIFT);
  return weft_kernel_instantiate(kernel, "ops/norm/norm.cuh", "row_norm<%s, %d, %d, %d, %u, %d, %d>", types, is_settled,
                                 part_count(node), rank, team, (int)((packs + team - 1) / team), (int)width);
}

static weft_rows_t rows_of(const weft_ir_node_t *node, uint32_t variant) {
  const weft_type_t *type = weft_output_type(node);
  weft_rows_t rows = {.starts.count = OPERANDS, .row.count = OPERANDS, .items = 8, .state_bytes = 4 * sizeof(double)};
  weft_layout_t layouts[OPERANDS];
  for (uint32_t i = 0; i < OPERANDS; i++) {
    layouts[i] = layout_at(node, i);
    rows.offsets[i] = layouts[i].offset;
  }
  // Each part must be aligned as the first is.
  if (weft_norm_is_split(node)) rows.offsets[WEFT_NORM_X] |= weft_operand_layout(node, WEFT_NORM_X)->strides[0];
  for (int32_t axis = 0; axis < type->rank; axis++) {
    int64_t strides[OPERANDS];
    for (uint32_t i = 0; i < OPERANDS; i++) strides[i] = layouts[i].strides[axis];
    weft_loop_add_axis(axis < type->rank - weft_norm_row_rank(node) ? &rows.starts : &rows.row, type->dims[axis],
                       strides);
  }
  weft_rows_share(&rows, node, variant);
  return rows;
}

static void describe_long_norm(weft_kernel_t *kernel) {
  const weft_ir_node_t *node = kernel->node;
  const char *types = add_operands(kernel);
  weft_kernel_integer(kernel, weft_operand_layout(node, WEFT_NORM_X)->strides[0]);
  weft_kernel_real(kernel, weft_attribute_float(node->attributes, "epsilon", 0));
  weft_kernel_alarm(kernel);
  uint32_t given = 0;
  for (uint32_t i = 0; i < OPERANDS; i++) given |= operand_at(node, i) ? WEFT_BIT(i) : 0;
  weft_kernel_instantiate(kernel, "ops/norm/long_norm.cuh", "long_norm<rows, %s, %d, %u>", types, part_count(node),
                          given);
}

// The largest team has 64 registers to a thread, of which doubles and partial sums take more.
static bool fits_registers(const weft_ir_node_t *node) {
  int64_t widest = WEFT_NORM_WIDEST / (part_count(node) > 4 ? 4 : WEFT_MIN(part_count(node), 2));
  if (node->inputs[WEFT_NORM_X]->type.dtype == WEFT_F64) widest /= 2;
  return weft_norm_row_rank(node) == 1 && weft_dim_from_end(weft_output_type(node), 1) <= widest;
}

// Rows that fit in registers are held there. If they are few and large, that is only the second variant.
static uint32_t norm_variants(const weft_ir_node_t *node) {
  if (!fits_registers(node)) return rows_of(node, 0).variants;
  const weft_type_t *type = weft_output_type(node);
  weft_kernel_t held = {0};
  weft_kernel_spread(&held, weft_shape_product(type, 0, type->rank - 1), holding_team(node));
  return weft_rows_need_more_blocks(node, held.blocks[0]) ? 2 : 1;
}

static bool norm_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  if (fits_registers(node) && kernel->variant + 1 == norm_variants(node)) return describe_held_norm(node, kernel);
  weft_rows_t rows = rows_of(node, kernel->variant);
  return weft_rows_describe(&rows, kernel, describe_long_norm);
}

const weft_lowering_t weft_norm_generated = {WEFT_CUDA_KERNEL(norm_kernel), .variants = norm_variants};
