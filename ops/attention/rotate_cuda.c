// The rotation of pairs as a generated kernel.
#include "capture/kernels/kernel.h"
#include "ops/attention/rotate.h"
#include "ops/cuda.h"

enum { OUTPUT, X, COSINES, SINES, OPERANDS };

// Batch, head, token and pair. A loop is padded to these, so that a length of 1 needs no kernel of its own.
enum { USUAL_RANK = 4 };

// Adds the arguments of the device's `rotation` for one output, and names its type. Gives how many pairs it has.
static int64_t add_rotation(const weft_ir_node_t *node, uint32_t output, weft_kernel_t *kernel) {
  const uint32_t operands[OPERANDS] = {node->input_count + output, output ? WEFT_ROTATE_SECOND : WEFT_ROTATE_FIRST,
                                       WEFT_ROTATE_COSINES, WEFT_ROTATE_SINES};
  const weft_type_t *type = &node->outputs[output]->type;
  int32_t axis = weft_rotated_axis(node, type);
  weft_layout_t layouts[OPERANDS];
  int64_t apart[OPERANDS];
  weft_text_append(&kernel->source, "typedef rotation<");
  for (int i = OUTPUT; i < OPERANDS; i++) {
    layouts[i] = weft_layout_broadcast(weft_operand_layout(node, operands[i]), type);
    layouts[i].type.dims[axis] = 1;
    apart[i] = layouts[i].strides[axis];
    weft_kernel_element(kernel, operands[i], layouts[i].offset);
    weft_text_append(&kernel->source, "%s, ", weft_operand_dtype(node, operands[i]));
  }
  weft_loop_t pairs = weft_loop_over(layouts, OPERANDS);
  weft_text_append(&kernel->source, "%d> part%u;\n", weft_kernel_loop(kernel, &pairs, USUAL_RANK), output);
  weft_kernel_integers(kernel, apart, OPERANDS);
  weft_kernel_alarm(kernel);
  return weft_loop_size(&pairs);
}

static bool rotate_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  int64_t pairs = 0;
  for (uint32_t i = 0; i < node->output_count; i++) pairs += add_rotation(node, i, kernel);
  weft_kernel_spread(kernel, pairs, 1);
  return weft_kernel_instantiate(kernel, "ops/attention/rotate.cuh", "%s",
                                 node->output_count > 1 ? "two_rotations<part0, part1>" : "part0");
}

const weft_lowering_t weft_rotate_generated = {WEFT_CUDA_KERNEL(rotate_kernel)};
