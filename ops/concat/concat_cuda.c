// Concat as one generated kernel.
#include "capture/kernels/kernel.h"
#include "ops/concat/concat.h"
#include "ops/cuda.h"

static weft_loop_t part_loop(const weft_ir_node_t *node, uint32_t index, int64_t *position, int64_t *out_offset) {
  weft_layout_t layouts[] = {weft_concat_part(node, weft_output_layout(node), &node->inputs[index]->type, position),
                             *weft_operand_layout(node, index)};
  *out_offset = layouts[0].offset;
  return weft_loop_over(layouts, 2);
}

static bool concat_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  int32_t rank = 1;
  int64_t largest = 0;
  int64_t offset;
  for (int64_t i = 0, position = 0; i < node->input_count; i++) {
    weft_loop_t loop = part_loop(node, (uint32_t)i, &position, &offset);
    rank = WEFT_MAX(rank, loop.rank);
    largest = WEFT_MAX(largest, weft_loop_size(&loop));
  }
  for (int64_t i = 0, position = 0; i < node->input_count; i++) {
    weft_loop_t loop = part_loop(node, (uint32_t)i, &position, &offset);
    weft_kernel_element(kernel, node->input_count, offset);
    weft_kernel_input(kernel, (uint32_t)i);
    weft_kernel_loop(kernel, &loop, rank);
  }
  weft_kernel_spread(kernel, largest, 1);
  kernel->blocks[1] = node->input_count;
  return weft_kernel_instantiate(kernel, "ops/concat/concat.cuh", "concat<%s, %d, %u>", weft_operand_dtype(node, 0),
                                 rank, node->input_count);
}

const weft_lowering_t weft_concat_generated = {WEFT_CUDA_KERNEL(concat_kernel)};

bool weft_concat_cuda_decomposes(const weft_ir_node_t *node) {
  return node->input_count > WEFT_CONCAT_MOST_PARTS;
}
