// Broadcasting to a shape.
#include "runtime/ir/build/backward.h"

static weft_status_t expand_infer(const weft_ir_node_t *node) {
  weft_type_t type = node->inputs[0]->type;
  weft_type_t shape;
  WEFT_TRY(weft_static_shape(node, 1, type.dtype, &shape));
  WEFT_EXPECT(weft_shape_broadcast(&type, &shape), "cannot broadcast %s with %s", WEFT_SHOW_INPUT(node, 0),
              WEFT_SHOW(NULL, &shape));
  *weft_output_type(node) = type;
  return WEFT_OK;
}

static bool expand_view(const weft_ir_node_t *node, const weft_layout_t *input, weft_layout_t *out_layout) {
  *out_layout = weft_layout_broadcast(input, weft_output_type(node));
  return true;
}

const weft_op_def_t weft_op_expand = {
    .name = "expand",
    .traits = WEFT_OP_MOVES,
    .required_inputs = 2,
    .static_inputs = WEFT_BIT(1),
    .infer = expand_infer,
    .view = expand_view,
    .gradient = weft_gradient_is_given,
};
