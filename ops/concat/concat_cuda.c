// Concat as one generated kernel.
#include "capture/kernels/kernel.h"
#include "ops/concat/concat.h"
#include "ops/cuda.h"

typedef struct part {
  uint32_t input;
  int64_t offsets[2];  // In the output and in the input.
  weft_loop_t loop;
} part_t;

static void describe_parts(weft_kernel_t *kernel, part_t *parts, uint32_t count, int32_t rank) {
  const weft_ir_node_t *node = kernel->node;
  int64_t width = WEFT_RUN_BYTES / (int64_t)weft_dtype_size(weft_output_type(node)->dtype);
  for (const part_t *part = parts; part < parts + count; part++) {
    if (weft_loop_size(&part->loop)) width = weft_loop_run_width(&part->loop, part->offsets, 0, width);
  }
  int64_t largest = 0;
  bool is_long = false;
  for (part_t *part = parts; part < parts + count; part++) {
    weft_loop_take_runs(&part->loop, width);
    largest = WEFT_MAX(largest, weft_loop_size(&part->loop));
    weft_kernel_element(kernel, node->input_count, part->offsets[0]);
    weft_kernel_input(kernel, part->input);
    is_long |= weft_kernel_loop(kernel, &part->loop, rank) < 0;
  }
  weft_kernel_spread(kernel, largest, 1);
  kernel->blocks[1] = count;
  weft_kernel_instantiate(kernel, "ops/concat/concat.cuh", "concat<%s, %d, %d, %u>", weft_operand_dtype(node, 0),
                          (int)width, is_long ? -rank : rank, count);
}

static bool concat_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  part_t parts[WEFT_CONCAT_MOST_PARTS];
  int32_t rank = 1;
  int64_t position = 0;
  for (uint32_t i = 0; i < node->input_count; i++) {
    weft_layout_t layouts[] = {weft_concat_part(node, weft_output_layout(node), &node->inputs[i]->type, &position),
                               *weft_operand_layout(node, i)};
    parts[i] = (part_t){i, {layouts[0].offset, layouts[1].offset}, weft_loop_over(layouts, 2)};
    rank = WEFT_MAX(rank, parts[i].loop.rank);
  }
  // A kernel's arguments may take 4 KB, which is too little for the most parts at the highest rank.
  uint32_t count = WEFT_MIN(node->input_count, WEFT_CONCAT_MOST_PARTS / (rank == WEFT_MAX_RANK ? 2U : 1U));
  describe_parts(kernel, parts, count, rank);
  if (count < node->input_count)
    describe_parts(weft_kernel_then(kernel), parts + count, node->input_count - count, rank);
  return true;
}

const weft_lowering_t weft_concat_generated = {WEFT_CUDA_KERNEL(concat_kernel)};

bool weft_concat_cuda_decomposes(const weft_ir_node_t *node) {
  return node->input_count > WEFT_CONCAT_MOST_PARTS;
}
