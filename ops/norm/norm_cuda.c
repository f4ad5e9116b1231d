// The fused norm as a generated kernel.
#include "capture/kernels/kernel.h"
#include "ops/cuda.h"
#include "ops/norm/norm.h"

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

static bool norm_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  const weft_type_t *type = weft_output_type(node);
  int32_t last = type->rank - 1;
  weft_layout_t layouts[OPERANDS];
  const char *dtypes[OPERANDS];
  int64_t strides[OPERANDS];
  for (uint32_t i = 0; i < OPERANDS; i++) {
    layouts[i] = layout_at(node, i);
    dtypes[i] = weft_dtype_name(operand_at(node, i) ? operand_at(node, i)->type.dtype : WEFT_F32);
    strides[i] = layouts[i].strides[last];
    layouts[i].type.rank = last;
  }
  for (uint32_t i = 0; i < WEFT_NORM_INPUTS; i++) weft_kernel_input(kernel, i);
  weft_kernel_output(kernel, 0);
  weft_kernel_output(kernel, 1);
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
  uint32_t team = 32;
  while (team < 1024 && team * WEFT_MAX(width, USUAL_ITEMS) < type->dims[last]) team *= 2;
  weft_kernel_spread(kernel, weft_loop_size(&rows), team);
  kernel->leaves_shared_memory = true;
  bool is_settled = weft_input_is_settled(node, WEFT_NORM_SCALE) && weft_input_is_settled(node, WEFT_NORM_BIAS) &&
                    weft_input_is_settled(node, WEFT_NORM_SHIFT);
  return weft_kernel_instantiate(
      kernel, "ops/norm/norm.cuh", "row_norm<%s, %s, %s, %s, %s, %s, %s, %d, %d, %d, %d, %u, %d, %d>", dtypes[0],
      dtypes[1], dtypes[2], dtypes[3], dtypes[4], dtypes[5], dtypes[6],
      weft_attribute_int(node->attributes, "center", 0) != 0, is_settled,
      weft_norm_is_split(node) ? (int)x->type.dims[0] : 1, rank, team, (int)((packs + team - 1) / team), (int)width);
}

const weft_lowering_t weft_norm_generated = {WEFT_CUDA_KERNEL(norm_kernel)};

bool weft_norm_cuda_decomposes(const weft_ir_node_t *node) {
  return weft_dim_from_end(&node->inputs[0]->type, 1) > WEFT_NORM_WIDEST;
}
