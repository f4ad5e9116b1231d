// Ops that compare positions: triangles, diagonals and one-hot codes.
#include "ops/arrange/arrange.h"

// For each element of the last two axes, its column less its row.
static weft_ir_value_t *diagonals(weft_graph_t *graph, const weft_type_t *type) {
  weft_ir_value_t *columns = weft_build_positions(graph, 0, weft_dim_from_end(type, 1), 0);
  return WEFT_BUILD(graph, sub, columns, weft_build_positions(graph, 0, weft_dim_from_end(type, 2), 1));
}

static weft_status_t trilu_infer(const weft_ir_node_t *node) {
  const weft_ir_value_t *k = weft_input(node, 1);
  WEFT_EXPECT(node->inputs[0]->type.rank >= 2, "%s holds no matrices", WEFT_SHOW_INPUT(node, 0));
  WEFT_EXPECT(
      !k || (weft_dtype_class(k->type.dtype) == WEFT_CLASS_SIGNED && weft_dims_agree(weft_type_count(&k->type), 1)),
      "the diagonal %s is not one signed integer", WEFT_SHOW_INPUT(node, 1));
  *weft_output_type(node) = node->inputs[0]->type;
  return WEFT_OK;
}

static weft_status_t trilu_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  weft_ir_value_t *x = node->inputs[0];
  weft_ir_value_t *k = weft_input(node, 1) ? node->inputs[1] : weft_build_scalar(graph, WEFT_I64, 0);
  k = weft_build_cast(graph, weft_build_reshape(graph, k, &(weft_type_t){0}), WEFT_I64);
  bool is_upper = weft_attribute_int(node->attributes, "upper", 1) != 0;
  weft_ir_value_t *is_kept = WEFT_BUILD_OP(graph, is_upper ? &weft_op_greater_equal : &weft_op_less_equal, NULL,
                                           diagonals(graph, &x->type), k);
  *out_values = WEFT_BUILD(graph, where, is_kept, x, weft_build_scalar(graph, x->type.dtype, 0));
  return WEFT_OK;
}

const weft_op_def_t weft_op_trilu = {
    .name = "trilu",
    .traits = WEFT_OP_COMPOSITE,
    .required_inputs = 1,
    .optional_inputs = 1,
    .attributes = "upper:int",
    .infer = trilu_infer,
    .expand = trilu_expand,
};

static weft_status_t eye_like_infer(const weft_ir_node_t *node) {
  weft_type_t type = node->inputs[0]->type;
  int64_t to = weft_attribute_int(node->attributes, "to", type.dtype);
  WEFT_EXPECT(type.rank == 2, "%s is not a matrix", WEFT_SHOW_INPUT(node, 0));
  WEFT_EXPECT(to >= WEFT_F16 && to <= WEFT_BOOL, "attribute \"to\" is not an element type");
  type.dtype = (weft_dtype_t)to;
  *weft_output_type(node) = type;
  return WEFT_OK;
}

static weft_status_t eye_like_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  const weft_type_t *type = weft_output_type(node);
  int64_t k = weft_attribute_int(node->attributes, "k", 0);
  weft_ir_value_t *places = diagonals(graph, type);
  weft_ir_value_t *is_set = WEFT_BUILD(graph, equal, places, weft_build_integers(graph, &k, 1));
  *out_values = weft_build_cast(graph, is_set, type->dtype);
  return WEFT_OK;
}

const weft_op_def_t weft_op_eye_like = {
    .name = "eye_like",
    .traits = WEFT_OP_COMPOSITE | WEFT_OP_TYPES_ONLY,
    .required_inputs = 1,
    .attributes = "k:int to:int",
    .infer = eye_like_infer,
    .expand = eye_like_expand,
    .gradient = weft_gradient_is_zero,
};

// one_hot(indices, depth, [off, on]). An index out of range gives `off` throughout. A negative one counts from the end,
// unless "wraps" is 0.
enum { INDICES, DEPTH, VALUES };

static weft_status_t one_hot_axis(const weft_ir_node_t *node, int32_t *out_axis) {
  int32_t rank = node->inputs[INDICES]->type.rank + 1;
  WEFT_REQUIRE(rank <= WEFT_MAX_RANK, WEFT_ERROR_UNSUPPORTED, "rank %d is over %d", rank, WEFT_MAX_RANK);
  return weft_axis_resolve(weft_attribute_int(node->attributes, "axis", -1), rank, out_axis);
}

static weft_status_t one_hot_infer(const weft_ir_node_t *node) {
  const weft_type_t *indices = &node->inputs[INDICES]->type;
  const weft_type_t *values = &node->inputs[VALUES]->type;
  int32_t axis = 0;
  double depth = 0;
  WEFT_TRY(one_hot_axis(node, &axis));
  WEFT_EXPECT(weft_literal_scalar(node->inputs[DEPTH], &depth), "the depth %s is not a scalar",
              WEFT_SHOW_INPUT(node, DEPTH));
  WEFT_EXPECT(depth >= 0 && depth <= (double)WEFT_MAX_COUNT, "a depth of %g is out of range", depth);
  WEFT_EXPECT(values->rank == 1 && weft_dims_agree(values->dims[0], 2), "the values %s are not [off, on]",
              WEFT_SHOW_INPUT(node, VALUES));
  weft_type_t type = {.dtype = values->dtype, .rank = indices->rank + 1};
  for (int32_t i = 0; i < type.rank; i++) type.dims[i] = i == axis ? (int64_t)depth : indices->dims[i - (i > axis)];
  *weft_output_type(node) = type;
  return WEFT_OK;
}

static weft_status_t one_hot_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  int32_t axis = 0;
  WEFT_TRY(one_hot_axis(node, &axis));
  weft_type_t shape = *weft_output_type(node);
  int64_t depth = shape.dims[axis];
  int32_t trailing = shape.rank - 1 - axis;
  shape.dims[axis] = 1;
  // A huge unsigned index turns negative in the cast, and must not then count from the end.
  bool wraps = weft_attribute_int(node->attributes, "wraps", 1) &&
               weft_dtype_class(node->inputs[INDICES]->type.dtype) != WEFT_CLASS_UNSIGNED;
  weft_ir_value_t *indices = weft_build_cast(graph, weft_build_reshape(graph, node->inputs[INDICES], &shape), WEFT_I64);
  weft_ir_value_t *is_hot = WEFT_BUILD(graph, equal, indices, weft_build_positions(graph, 0, depth, trailing));
  if (wraps) {
    weft_ir_value_t *from_end = weft_build_positions(graph, -depth, depth, trailing);
    is_hot = WEFT_BUILD(graph, or, is_hot, WEFT_BUILD(graph, equal, indices, from_end));
  }
  weft_ir_value_t *off = weft_build_slice(graph, node->inputs[VALUES], 0, 0, 1);
  *out_values = WEFT_BUILD(graph, where, is_hot, weft_build_slice(graph, node->inputs[VALUES], 0, 1, 2), off);
  return WEFT_OK;
}

const weft_op_def_t weft_op_one_hot = {
    .name = "one_hot",
    .traits = WEFT_OP_COMPOSITE,
    .required_inputs = 3,
    .static_inputs = WEFT_BIT(DEPTH),
    .attributes = "axis:int wraps:int",
    .infer = one_hot_infer,
    .expand = one_hot_expand,
};
