// The rotation of pairs as a generated kernel.
#include "capture/kernels/kernel.h"
#include "ops/attention/rotate.h"
#include "ops/cuda.h"

// Batch, head, token and pair. A loop is padded to these, so that a length of 1 needs no kernel of its own.
enum { USUAL_RANK = 4 };

// Adds the arguments of the device's `rotation` for one output, and names its type. Gives how many pairs it has.
static int64_t add_rotation(const weft_ir_node_t *node, uint32_t output, weft_kernel_t *kernel) {
  weft_rotation_t rotation = weft_rotation_describe(node, output);
  weft_text_append(&kernel->source, "typedef rotation<");
  for (int i = 0; i < WEFT_ROTATION_OPERANDS; i++) {
    uint32_t operand = rotation.operands[i];
    weft_kernel_element(kernel, operand, weft_operand_layout(node, operand)->offset);
    weft_text_append(&kernel->source, "%s, ", weft_operand_dtype(node, operand));
  }
  weft_text_append(&kernel->source, "%d> part%u;\n", weft_kernel_loop(kernel, &rotation.pairs, USUAL_RANK), output);
  weft_kernel_integers(kernel, rotation.apart, WEFT_ROTATION_OPERANDS);
  weft_kernel_alarm(kernel);
  return weft_loop_size(&rotation.pairs);
}

static bool rotate_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  int64_t pairs = 0;
  for (uint32_t i = 0; i < node->output_count; i++) pairs += add_rotation(node, i, kernel);
  weft_kernel_spread(kernel, pairs, 1);
  return weft_kernel_instantiate(kernel, "ops/attention/rotate.cuh", "%s",
                                 node->output_count > 1 ? "two_rotations<part0, part1>" : "part0");
}

const weft_lowering_t weft_rotate_generated = {WEFT_CUDA_KERNEL(rotate_kernel)};
