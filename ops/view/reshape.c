// Ops that keep the elements in row-major order and change only the shape.
#include <inttypes.h>

#include "runtime/ir/build/backward.h"

static weft_status_t identity_infer(const weft_ir_node_t *node) {
  *weft_output_type(node) = node->inputs[0]->type;
  return WEFT_OK;
}

static bool identity_view(const weft_ir_node_t *node, const weft_layout_t *input, weft_layout_t *out_layout) {
  (void)node;
  *out_layout = *input;
  return true;
}

const weft_op_def_t weft_op_identity = {
    .name = "identity",
    .traits = WEFT_OP_MOVES,
    .required_inputs = 1,
    .infer = identity_infer,
    .view = identity_view,
    .gradient = weft_gradient_is_given,
};

static weft_status_t reshape_infer(const weft_ir_node_t *node) {
  const weft_type_t *input = &node->inputs[0]->type;
  weft_integers_t dims;
  WEFT_TRY(weft_static_integers(node, 1, WEFT_MAX_RANK, &dims));
  weft_type_t type = {.dtype = input->dtype, .rank = dims.count};
  int32_t open = -1;
  for (int32_t i = 0; i < dims.count; i++) {
    bool copies = dims.items[i] == 0 && !weft_attribute_int(node->attributes, "allowzero", 0);
    WEFT_EXPECT(!copies || i < input->rank, "size 0 at position %d has nothing to copy in %s", i,
                WEFT_SHOW_INPUT(node, 0));
    WEFT_EXPECT(dims.items[i] >= 0 || (dims.items[i] == -1 && open < 0),
                "size %" PRId64 " at position %d is negative, and only one may be -1", dims.items[i], i);
    if (dims.items[i] == -1) open = i;
    type.dims[i] = copies ? input->dims[i] : dims.items[i];
  }
  WEFT_TRY(weft_type_check(&type));
  int64_t count = weft_type_count(input);
  if (count >= 0) {
    int64_t given = open < 0 ? weft_type_count(&type) : -weft_shape_product(&type, 0, type.rank);
    WEFT_EXPECT(open < 0 ? given == count : given > 0 && count % given == 0, "cannot reshape %s to %s",
                WEFT_SHOW_INPUT(node, 0), WEFT_SHOW(node->graph, &type));
    if (open >= 0) type.dims[open] = count / given;
  }
  *weft_output_type(node) = type;
  return WEFT_OK;
}

// The input's axes merge into evenly spaced runs, and each axis of the output must lie within one run.
static bool reshape_view(const weft_ir_node_t *node, const weft_layout_t *input, weft_layout_t *out_layout) {
  weft_layout_t layout = weft_layout_dense(weft_output_type(node), WEFT_ROW_MAJOR);
  layout.offset = input->offset;
  weft_loop_t runs = {.count = 1};
  for (int32_t i = 0; i < input->type.rank; i++) weft_loop_add_axis(&runs, input->type.dims[i], &input->strides[i]);
  int32_t run = weft_type_count(&layout.type) ? runs.rank - 1 : -1;
  int64_t used = 1;
  for (int32_t axis = layout.type.rank - 1; axis >= 0 && run >= 0; axis--) {
    layout.strides[axis] = used * runs.strides[run][0];
    used *= layout.type.dims[axis];
    if (runs.dims[run] % used) return false;
    if (used == runs.dims[run]) {
      run--;
      used = 1;
    }
  }
  *out_layout = layout;
  return true;
}

static weft_status_t reshape_gradient(const weft_backward_t *backward) {
  backward->found[0] = weft_build_reshape(backward->graph, backward->given[0], &backward->node->inputs[0]->type);
  return WEFT_OK;
}

const weft_op_def_t weft_op_reshape = {
    .name = "reshape",
    .traits = WEFT_OP_MOVES,
    .required_inputs = 2,
    .static_inputs = WEFT_BIT(1),
    .attributes = "allowzero:int",
    .infer = reshape_infer,
    .view = reshape_view,
    .gradient = reshape_gradient,
};

static weft_status_t expand_to_reshape(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  *out_values = weft_build_reshape(graph, node->inputs[0], weft_output_type(node));
  return WEFT_OK;
}

static weft_status_t squeeze_infer(const weft_ir_node_t *node) {
  const weft_type_t *input = &node->inputs[0]->type;
  uint32_t axes;
  WEFT_TRY(weft_static_axes(node, 1, input->rank, &axes));
  if (!axes && !weft_type_is_static(input)) return WEFT_OK;
  weft_type_t type = {.dtype = input->dtype};
  for (int32_t i = 0; i < input->rank; i++) {
    bool goes = axes ? axes & WEFT_BIT(i) : input->dims[i] == 1;
    WEFT_EXPECT(!goes || weft_dims_agree(input->dims[i], 1), "axis %d of %s is not of size 1", i,
                WEFT_SHOW_INPUT(node, 0));
    if (!goes) type.dims[type.rank++] = input->dims[i];
  }
  *weft_output_type(node) = type;
  return WEFT_OK;
}

const weft_op_def_t weft_op_squeeze = {
    .name = "squeeze",
    .traits = WEFT_OP_COMPOSITE,
    .required_inputs = 1,
    .optional_inputs = 1,
    .static_inputs = WEFT_BIT(1),
    .infer = squeeze_infer,
    .expand = expand_to_reshape,
};

static weft_status_t unsqueeze_infer(const weft_ir_node_t *node) {
  const weft_type_t *input = &node->inputs[0]->type;
  int64_t rank = input->rank + weft_type_count(&node->inputs[1]->type);
  WEFT_REQUIRE(rank <= WEFT_MAX_RANK, WEFT_ERROR_UNSUPPORTED, "rank %" PRId64 " is over %d", rank, WEFT_MAX_RANK);
  weft_type_t type = {.dtype = input->dtype, .rank = (int32_t)rank};
  uint32_t axes;
  WEFT_TRY(weft_static_axes(node, 1, type.rank, &axes));
  for (int32_t i = 0, next = 0; i < type.rank; i++) type.dims[i] = axes & WEFT_BIT(i) ? 1 : input->dims[next++];
  *weft_output_type(node) = type;
  return WEFT_OK;
}

const weft_op_def_t weft_op_unsqueeze = {
    .name = "unsqueeze",
    .traits = WEFT_OP_COMPOSITE,
    .required_inputs = 2,
    .static_inputs = WEFT_BIT(1),
    .infer = unsqueeze_infer,
    .expand = expand_to_reshape,
};

static int64_t merged_dim(const weft_type_t *type, int32_t begin, int32_t end) {
  if (end == begin + 1) return type->dims[begin];
  for (int32_t i = begin; i < end; i++) {
    if (type->dims[i] < 0) return WEFT_DIM_UNKNOWN;
  }
  return weft_shape_product(type, begin, end);
}

static weft_status_t flatten_infer(const weft_ir_node_t *node) {
  const weft_type_t *input = &node->inputs[0]->type;
  int32_t axis = input->rank;
  if (weft_attribute_int(node->attributes, "axis", 1) != input->rank) WEFT_TRY(weft_node_axis(node, 1, &axis));
  *weft_output_type(node) = WEFT_TYPE(input->dtype, merged_dim(input, 0, axis), merged_dim(input, axis, input->rank));
  return WEFT_OK;
}

const weft_op_def_t weft_op_flatten = {
    .name = "flatten",
    .traits = WEFT_OP_COMPOSITE,
    .required_inputs = 1,
    .attributes = "axis:int",
    .infer = flatten_infer,
    .expand = expand_to_reshape,
};
