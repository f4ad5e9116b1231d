// What `product` and `conv` do to each sum: activation(sum + bias + residual), or, with the attribute "residual_last",
// activation(sum + bias) + residual.
//
// The attribute "activation" names element-wise ops, apart by spaces, that apply in turn. "operands" has the second and
// third operand of each; without it they are "low" and "high". With "self_gated" the activation's result is multiplied
// by its argument, as in x * sigmoid(1.702 x). ops/product/product.h has what only a product can do.
#pragma once

#include "runtime/backend/lowering.h"
#include "runtime/ir/graph/builtin.h"

typedef struct weft_kernel weft_kernel_t;

#define WEFT_EPILOGUE_ATTRIBUTES \
  "activation:string low:float high:float operands:floats self_gated:int residual_last:int"

typedef struct weft_activation {
  int32_t count;  // Of stages; 0 for none.
  struct weft_stage {
    const weft_op_def_t *op;
    double operands[2];
  } stages[WEFT_MAX_STAGES];
  bool is_self_gated, precedes_residual;
} weft_activation_t;

// Of a node that has passed its shape rule.
weft_activation_t weft_activation_of(const weft_ir_node_t *node);

// The epilogue ends with `op` alone, which is all that a library can apply. NULL stands for no activation.
bool weft_activation_is(const weft_ir_node_t *node, const weft_op_def_t *op);

// Checks the bias, residual and activation of a node whose output type is that of its sums.
weft_status_t weft_epilogue_check(const weft_ir_node_t *node, int32_t channel_axis);

// The epilogue of one float sum that has its bias.
double weft_activation_apply(const weft_activation_t *activation, double sum, double residual);

// The gradient of an activation's argument, given that of its result.
weft_status_t weft_activation_gradient(weft_graph_t *graph, const weft_activation_t *activation,
                                       weft_ir_value_t *argument, weft_ir_value_t *given,
                                       weft_ir_value_t **out_gradient);

// Defines `activation` in the kernel's source, and adds the arguments of the device's `epilogue`.
void weft_epilogue_add_arguments(weft_kernel_t *kernel);

// Describes the kernel that finishes what a library call has summed, in the output's type. The sums are in the output,
// or for a gate at the start of the workspace, laid out like a dense output of twice the columns.
bool weft_epilogue_kernel(weft_kernel_t *kernel, int32_t channel_axis);

static inline bool weft_epilogue_is_gated(const weft_ir_node_t *node) {
  return (node->op == &weft_op_product || node->op == &weft_op_block_product) &&
         weft_attribute_int(node->attributes, "gated", 0);
}

// The residual's layout in a laid-out node; with no residual, the output's.
static inline const weft_layout_t *weft_residual_layout(const weft_ir_node_t *node) {
  return weft_operand_layout(node, weft_input(node, WEFT_INPUT_RESIDUAL) ? WEFT_INPUT_RESIDUAL : node->input_count);
}
