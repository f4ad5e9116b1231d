// The rotation of pairs, which its expansion defines.
#include "ops/attention/rotate.h"

#include "runtime/ir/build/build.h"

weft_rotation_t weft_rotation_describe(const weft_ir_node_t *node, uint32_t output) {
  weft_rotation_t rotation = {.operands = {node->input_count + output, output ? WEFT_ROTATE_SECOND : WEFT_ROTATE_FIRST,
                                           WEFT_ROTATE_COSINES, WEFT_ROTATE_SINES}};
  const weft_type_t *type = &node->outputs[output]->type;
  int32_t axis = weft_rotated_axis(node, type);
  weft_layout_t layouts[WEFT_ROTATION_OPERANDS];
  for (int i = 0; i < WEFT_ROTATION_OPERANDS; i++) {
    layouts[i] = weft_layout_broadcast(weft_operand_layout(node, rotation.operands[i]), type);
    layouts[i].type.dims[axis] = 1;
    rotation.apart[i] = layouts[i].strides[axis];
  }
  rotation.pairs = weft_loop_over(layouts, WEFT_ROTATION_OPERANDS);
  return rotation;
}

static weft_status_t rotate_infer(const weft_ir_node_t *node) {
  for (uint32_t i = 0; i < node->input_count; i++) WEFT_TRY(weft_expect_float(node, i));
  WEFT_EXPECT(node->output_count == (weft_input(node, WEFT_ROTATE_SECOND) ? 2 : 1), "needs an output for each tensor");
  for (uint32_t i = 0; i < node->output_count; i++) {
    const weft_type_t *type = &weft_rotated_input(node, i)->type;
    int32_t axis = weft_rotated_axis(node, type);
    WEFT_EXPECT(axis >= 0 && axis < type->rank && type->dims[axis] == 2, "%s has no pairs along the axis",
                WEFT_SHOW(node->graph, type));
    for (uint32_t table = WEFT_ROTATE_COSINES; table <= WEFT_ROTATE_SINES; table++) {
      WEFT_EXPECT(weft_shape_fits(&node->inputs[table]->type, type), "%s does not broadcast to %s",
                  WEFT_SHOW_INPUT(node, table), WEFT_SHOW(node->graph, type));
    }
    node->outputs[i]->type = *type;
    WEFT_TRY(weft_converted_dtype(node, i ? "sum_to" : "to", &node->outputs[i]->type.dtype));
  }
  return WEFT_OK;
}

static weft_status_t rotate_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  for (uint32_t i = 0; i < node->output_count; i++) {
    weft_ir_value_t *x = weft_rotated_input(node, i);
    weft_dtype_t dtype = weft_dtype_widened(x->type.dtype);
    int32_t axis = weft_rotated_axis(node, &x->type);
    x = weft_build_cast(graph, x, dtype);
    weft_ir_value_t *parts[] = {WEFT_BUILD(graph, neg, weft_build_slice(graph, x, axis, 1, 2)),
                                weft_build_slice(graph, x, axis, 0, 1)};
    weft_ir_value_t *cosines = weft_build_cast(graph, node->inputs[WEFT_ROTATE_COSINES], dtype);
    weft_ir_value_t *sines = weft_build_cast(graph, node->inputs[WEFT_ROTATE_SINES], dtype);
    weft_ir_value_t *along = WEFT_BUILD(graph, mul, x, cosines);
    weft_ir_value_t *across = WEFT_BUILD(graph, mul, weft_build_concat(graph, parts, 2, axis), sines);
    out_values[i] = weft_build_cast(graph, WEFT_BUILD(graph, add, along, across), node->outputs[i]->type.dtype);
  }
  return WEFT_OK;
}

// As for any op that converts, "sum_to" is the type of the second output.
const weft_op_def_t weft_op_rotate = {
    .name = "rotate",
    .traits = WEFT_OP_INTERNAL | WEFT_OP_CONVERTS,
    .required_inputs = 3,
    .optional_inputs = 1,
    .extra_outputs = 1,
    .attributes = "axis:int to:int sum_to:int",
    .infer = rotate_infer,
    .expand = rotate_expand,
};
