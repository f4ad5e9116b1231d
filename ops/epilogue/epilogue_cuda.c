// The host's side of a generated kernel's epilogue.
#include <inttypes.h>
#include <stdio.h>

#include "capture/kernels/kernel.h"
#include "ops/elementwise/elementwise.h"
#include "ops/epilogue/epilogue.h"
#include "runtime/ir/graph/integer_product.h"

enum { PACK = 4 };
enum { OUTPUT, RESIDUAL, CHANNEL, OPERANDS };

static void define_activation(weft_kernel_t *kernel) {
  const weft_ir_node_t *node = kernel->node;
  weft_dtype_t dtype = node->op == &weft_op_integer_product ? WEFT_F32 : weft_output_type(node)->dtype;
  weft_activation_t activation = weft_activation_of(node);
  for (int32_t i = 0; i < activation.count; i++) {
    char name[32];
    snprintf(name, sizeof name, "stage_%d", i);
    weft_row_define(kernel, name, activation.stages[i].op, dtype);
  }
  weft_text_append(&kernel->source,
                   "struct activation {\n"
                   "  typedef %s result;\n"
                   "  static constexpr bool is_gated = %d, precedes_residual = %d;\n"
                   "  __device__ __forceinline__ wide<result> operator()(wide<result> x) const {\n"
                   "    auto y = x;\n",
                   weft_dtype_name(dtype), weft_epilogue_is_gated(node), activation.precedes_residual);
  for (int32_t i = 0; i < activation.count; i++) {
    weft_text_append(&kernel->source, "    y = stage_%d()(y", i);
    for (uint32_t j = 1; j < activation.stages[i].op->required_inputs; j++) {
      weft_text_append(&kernel->source, ", __longlong_as_double(0x%" PRIx64 "ULL)",
                       (weft_number_t){.real = activation.stages[i].operands[j - 1]}.natural);
    }
    weft_text_append(&kernel->source, ");\n");
  }
  weft_text_append(&kernel->source, "    return %s;\n  }\n};\n", activation.is_self_gated ? "x * y" : "y");
}

void weft_epilogue_add_arguments(weft_kernel_t *kernel) {
  const weft_ir_value_t *bias = weft_input(kernel->node, WEFT_INPUT_BIAS);
  define_activation(kernel);
  weft_kernel_input(kernel, WEFT_INPUT_BIAS);
  weft_kernel_input(kernel, WEFT_INPUT_RESIDUAL);
  weft_kernel_integer(kernel, bias ? bias->view->layout.strides[0] : 0);
  weft_kernel_alarm(kernel);
}

// A thread takes PACK channels if the output holds them, aligned, in a row.
static bool can_pack(const weft_loop_t *loop, const weft_layout_t *output) {
  int32_t inner = loop->rank - 1;
  if (inner < 0 || loop->dims[inner] % PACK || output->offset % PACK) return false;
  for (int32_t axis = 0; axis < inner; axis++) {
    if (loop->strides[axis][OUTPUT] % PACK) return false;
  }
  return loop->strides[inner][OUTPUT] == 1 && loop->strides[inner][RESIDUAL] == 1 && loop->strides[inner][CHANNEL] == 1;
}

bool weft_epilogue_kernel(weft_kernel_t *kernel, int32_t channel_axis) {
  const weft_ir_node_t *node = kernel->node;
  weft_layout_t layouts[OPERANDS] = {*weft_output_layout(node), *weft_residual_layout(node)};
  layouts[CHANNEL].strides[channel_axis] = 1;
  // A gate has no residual, so that operand of the loop finds its pairs of sums.
  if (weft_epilogue_is_gated(node)) layouts[RESIDUAL] = weft_layout_dense(weft_output_type(node), WEFT_ROW_MAJOR);
  weft_loop_t loop = weft_loop_over(layouts, OPERANDS);
  int width = can_pack(&loop, &layouts[OUTPUT]) ? PACK : 1;
  int32_t inner = WEFT_MAX(loop.rank - 1, 0);
  loop.dims[inner] /= width;
  for (int32_t i = 0; i < OPERANDS; i++) loop.strides[inner][i] *= width;
  weft_kernel_workspace(kernel, 0, 0);  // The call accounts for its size.
  weft_kernel_output(kernel, 0);
  weft_epilogue_add_arguments(kernel);
  int32_t rank = weft_kernel_loop(kernel, &loop, 1);
  weft_kernel_spread(kernel, weft_loop_size(&loop), 1);
  return weft_kernel_instantiate(kernel, "ops/epilogue/epilogue.cuh", "finishing<%s, activation, %d, %d>",
                                 weft_operand_dtype(node, 1), rank, width);
}
