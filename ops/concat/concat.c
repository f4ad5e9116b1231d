// Concat's shape rule and reference.
#include "ops/concat/concat.h"

#include "runtime/ir/build/backward.h"

static weft_status_t concat_infer(const weft_ir_node_t *node) {
  int32_t axis = 0;
  WEFT_TRY(weft_expect_same_dtype(node, 0));
  WEFT_TRY(weft_node_axis(node, 0, &axis));
  weft_type_t type = node->inputs[0]->type;
  for (uint32_t i = 1; i < node->input_count; i++) {
    const weft_type_t *part = &node->inputs[i]->type;
    bool agree = part->rank == type.rank;
    for (int32_t d = 0; agree && d < type.rank; d++) {
      agree = d == axis || weft_dims_agree(type.dims[d], part->dims[d]);
      if (d != axis && part->dims[d] >= 0) type.dims[d] = part->dims[d];
    }
    WEFT_EXPECT(agree, "%s and %s differ outside axis %d", WEFT_SHOW_INPUT(node, 0), WEFT_SHOW_INPUT(node, i), axis);
    type.dims[axis] =
        type.dims[axis] < 0 || part->dims[axis] < 0 ? WEFT_DIM_UNKNOWN : type.dims[axis] + part->dims[axis];
    WEFT_TRY(weft_type_check(&type));
  }
  *weft_output_type(node) = type;
  return WEFT_OK;
}

weft_layout_t weft_concat_part(const weft_ir_node_t *node, const weft_layout_t *output, const weft_type_t *part,
                               int64_t *position) {
  int32_t axis = 0;
  weft_node_axis(node, 0, &axis);
  weft_layout_t layout = *output;
  layout.type = *part;
  layout.offset += *position * layout.strides[axis];
  *position += part->dims[axis];
  return layout;
}

static weft_status_t concat_reference(const weft_ir_node_t *node, const weft_array_t *inputs,
                                      const weft_array_t *outputs) {
  int64_t position = 0;
  for (uint32_t i = 0; i < node->input_count; i++) {
    weft_array_t part = {weft_concat_part(node, &outputs->layout, &node->inputs[i]->type, &position), outputs->data};
    weft_array_copy(&inputs[i], &part);
  }
  return WEFT_OK;
}

// Joins the parts as a tree.
static weft_status_t concat_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  uint32_t count = node->input_count;
  weft_ir_value_t **parts = weft_pool_copy(&graph->pool, node->inputs, count, sizeof(weft_ir_value_t *));
  WEFT_CHECK_MEMORY(parts);
  while (count > 1) {
    uint32_t joined = 0;
    for (uint32_t first = 0; first < count; first += WEFT_CONCAT_MOST_PARTS) {
      parts[joined++] =
          weft_build(graph, node->op, node->attributes, parts + first, WEFT_MIN(count - first, WEFT_CONCAT_MOST_PARTS));
    }
    count = joined;
  }
  *out_values = parts[0];
  return WEFT_OK;
}

static weft_status_t concat_gradient(const weft_backward_t *backward) {
  int32_t axis = 0;
  WEFT_TRY(weft_node_axis(backward->node, 0, &axis));
  for (int64_t i = 0, start = 0; i < backward->node->input_count; i++) {
    int64_t end = start + backward->node->inputs[i]->type.dims[axis];
    if (backward->is_wanted[i])
      backward->found[i] = weft_build_slice(backward->graph, backward->given[0], axis, start, end);
    start = end;
  }
  return WEFT_OK;
}

const weft_op_def_t weft_op_concat = {
    .name = "concat",
    .traits = WEFT_OP_MOVES,
    .required_inputs = 1,
    .optional_inputs = WEFT_MANY,
    .attributes = "axis:int",
    .infer = concat_infer,
    .expand = concat_expand,
    .reference = concat_reference,
    .gradient = concat_gradient,
};

const weft_op_def_t weft_op_joined = {.name = "joined", .traits = WEFT_OP_INTERNAL};
