// Reordering axes.
#include "runtime/ir/build/backward.h"

// Output axis i is input axis `source(i)`. With no attribute the axes are reversed.
static int64_t source(const weft_ir_node_t *node, int32_t axis) {
  const weft_attribute_t *perm = weft_attributes_find(node->attributes, "perm");
  int32_t rank = node->inputs[0]->type.rank;
  if (!perm) return rank - 1 - axis;
  return perm->as.integers[axis] < 0 ? perm->as.integers[axis] + rank : perm->as.integers[axis];
}

static weft_status_t transpose_infer(const weft_ir_node_t *node) {
  const weft_type_t *input = &node->inputs[0]->type;
  const weft_attribute_t *perm = weft_attributes_find(node->attributes, "perm");
  WEFT_EXPECT(!perm || perm->count == (size_t)input->rank, "\"perm\" lists %zu axes for %s", perm->count,
              WEFT_SHOW_INPUT(node, 0));
  weft_type_t type = *input;
  for (uint32_t i = 0, seen = 0; i < (uint32_t)input->rank; i++) {
    int64_t axis = source(node, (int32_t)i);
    WEFT_EXPECT(axis >= 0 && axis < input->rank && !(seen & WEFT_BIT(axis)),
                "\"perm\" does not list each axis of %s once", WEFT_SHOW_INPUT(node, 0));
    seen |= WEFT_BIT(axis);
    type.dims[i] = input->dims[axis];
  }
  *weft_output_type(node) = type;
  return WEFT_OK;
}

static bool transpose_view(const weft_ir_node_t *node, const weft_layout_t *input, weft_layout_t *out_layout) {
  *out_layout = (weft_layout_t){.type = *weft_output_type(node), .offset = input->offset};
  for (int32_t i = 0; i < input->type.rank; i++) out_layout->strides[i] = input->strides[source(node, i)];
  return true;
}

static weft_status_t transpose_gradient(const weft_backward_t *backward) {
  int32_t rank = backward->given[0]->type.rank;
  int64_t inverse[WEFT_MAX_RANK];
  for (int32_t i = 0; i < rank; i++) inverse[source(backward->node, i)] = i;
  backward->found[0] = WEFT_BUILD_WITH(backward->graph, transpose, WEFT_ATTRIBUTES(WEFT_INTS("perm", inverse, rank)),
                                       backward->given[0]);
  return WEFT_OK;
}

const weft_op_def_t weft_op_transpose = {
    .name = "transpose",
    .traits = WEFT_OP_MOVES,
    .required_inputs = 1,
    .attributes = "perm:ints",
    .infer = transpose_infer,
    .view = transpose_view,
    .gradient = transpose_gradient,
};

weft_order_t weft_transpose_order(const weft_ir_node_t *node) {
  weft_order_t order = WEFT_ROW_MAJOR;
  for (int32_t i = 0; i < node->inputs[0]->type.rank; i++) order.axes[i] = (int8_t)source(node, i);
  return order;
}
