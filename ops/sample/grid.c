// grid_sample(images, grid) and affine_grid(theta, size), as in ONNX. A grid's coordinates run from -1 to 1 across an
// image, and list its last axis first.
#include "ops/sample/sample.h"

static bool aligns_corners(const weft_ir_node_t *node) {
  return weft_attribute_int(node->attributes, "align_corners", 0) != 0;
}

static weft_status_t read_sampling(const weft_ir_node_t *node, weft_sampling_t *out_sampling) {
  static const char *const blends[] = {"linear", "nearest", "cubic", NULL};
  static const char *const outsides[] = {"zeros", "border", "reflection", NULL};
  int blend = 0;
  int outside = 0;
  WEFT_TRY(weft_node_choice(node, "mode", blends, &blend));
  WEFT_TRY(weft_node_choice(node, "padding_mode", outsides, &outside));
  *out_sampling = (weft_sampling_t){.blend = blend, .outside = outside, .aligns_corners = aligns_corners(node)};
  return WEFT_OK;
}

static weft_status_t sample_infer(const weft_ir_node_t *node) {
  weft_type_t type = node->inputs[0]->type;
  const weft_type_t *grid = &node->inputs[1]->type;
  weft_sampling_t sampling;
  WEFT_TRY(read_sampling(node, &sampling));
  WEFT_TRY(weft_expect_float(node, 1));
  WEFT_EXPECT(type.rank > 2 && type.rank <= 2 + WEFT_MOST_SAMPLED_AXES, "needs 1 to %d spatial axes, not %s",
              WEFT_MOST_SAMPLED_AXES, WEFT_SHOW_INPUT(node, 0));
  WEFT_EXPECT(grid->rank == type.rank && weft_dims_agree(grid->dims[0], type.dims[0]) &&
                  weft_dims_agree(weft_dim_from_end(grid, 1), type.rank - 2),
              "the grid %s does not fit the images %s", WEFT_SHOW_INPUT(node, 1), WEFT_SHOW_INPUT(node, 0));
  for (int32_t axis = 2; axis < type.rank; axis++) {
    WEFT_EXPECT(type.dims[axis], "the images %s have no pixels", WEFT_SHOW_INPUT(node, 0));
    type.dims[axis] = grid->dims[axis - 1];
  }
  *weft_output_type(node) = type;
  return WEFT_OK;
}

static weft_status_t sample_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  weft_sampling_t sampling;
  WEFT_TRY(read_sampling(node, &sampling));
  const weft_type_t *images = &node->inputs[0]->type;
  const weft_type_t *output = weft_output_type(node);
  weft_ir_value_t *grid = node->inputs[1];
  grid = weft_build_cast(graph, grid, images->dtype == WEFT_F64 ? WEFT_F64 : weft_dtype_widened(grid->type.dtype));
  for (int32_t axis = 2; axis < images->rank; axis++) {
    weft_ir_value_t *at = weft_build_pick(graph, grid, -1, images->rank - 1 - axis);
    at = WEFT_RESHAPE(graph, at, images->dims[0], weft_shape_product(output, 2, output->rank));
    at = WEFT_WITH_NUMBER(graph, mul, WEFT_WITH_NUMBER(graph, add, at, 1),
                          0.5 * (double)(images->dims[axis] - sampling.aligns_corners));
    sampling.coordinates[axis - 2] = sampling.aligns_corners ? at : WEFT_WITH_NUMBER(graph, sub, at, 0.5);
  }
  weft_ir_value_t *samples = weft_build_samples(graph, node->inputs[0], &sampling);
  *out_values = weft_build_reshape(graph, weft_build_cast(graph, samples, output->dtype), output);
  return WEFT_OK;
}

const weft_op_def_t weft_op_grid_sample = {
    .name = "grid_sample",
    .traits = WEFT_OP_COMPOSITE,
    .required_inputs = 2,
    .attributes = "mode:string padding_mode:string align_corners:int",
    .infer = sample_infer,
    .expand = sample_expand,
};

static weft_status_t affine_infer(const weft_ir_node_t *node) {
  const weft_type_t *theta = &node->inputs[0]->type;
  weft_type_t size;
  WEFT_TRY(weft_expect_float(node, 0));
  WEFT_TRY(weft_static_shape(node, 1, theta->dtype, &size));
  WEFT_EXPECT(size.rank > 2 && theta->rank == 3 && weft_dims_agree(theta->dims[0], size.dims[0]) &&
                  weft_dims_agree(theta->dims[1], size.rank - 2) && weft_dims_agree(theta->dims[2], size.rank - 1),
              "the matrices %s do not fit images %s", WEFT_SHOW_INPUT(node, 0), WEFT_SHOW(node->graph, &size));
  for (int32_t axis = 2; axis < size.rank; axis++) size.dims[axis - 1] = size.dims[axis];
  size.dims[size.rank - 1] = size.rank - 2;
  *weft_output_type(node) = size;
  return WEFT_OK;
}

// The sum of the matrix's columns, each times its coordinate. It is no product, which a precision would narrow.
static weft_status_t affine_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  const weft_type_t *output = weft_output_type(node);
  int32_t axes = output->rank - 2;
  weft_type_t column = {.rank = output->rank, .dims = {output->dims[0], 1, 1, 1, 1, 1, 1, 1}};
  column.dims[axes + 1] = axes;
  weft_ir_value_t *theta = weft_build_cast(graph, node->inputs[0], weft_dtype_widened(output->dtype));
  weft_ir_value_t *sum = weft_build_reshape(graph, weft_build_pick(graph, theta, 2, axes), &column);
  for (int32_t i = 0; i < axes; i++) {
    int64_t size = output->dims[axes - i];
    weft_ir_value_t *at = weft_build_cast(graph, weft_build_positions(graph, 0, size, i + 1), WEFT_F64);
    at = WEFT_WITH_NUMBER(graph, sub, WEFT_WITH_NUMBER(graph, mul, at, 2), size - 1);
    at = WEFT_WITH_NUMBER(graph, div, at, WEFT_MAX(size - aligns_corners(node), 1));
    weft_ir_value_t *factor = weft_build_reshape(graph, weft_build_pick(graph, theta, 2, i), &column);
    sum = WEFT_BUILD(graph, add, sum, WEFT_BUILD(graph, mul, factor, weft_build_cast(graph, at, theta->type.dtype)));
  }
  *out_values = weft_build_cast(graph, sum, output->dtype);
  return WEFT_OK;
}

const weft_op_def_t weft_op_affine_grid = {
    .name = "affine_grid",
    .traits = WEFT_OP_COMPOSITE,
    .required_inputs = 2,
    .static_inputs = WEFT_BIT(1),
    .attributes = "align_corners:int",
    .infer = affine_infer,
    .expand = affine_expand,
};
