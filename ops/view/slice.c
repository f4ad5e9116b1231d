// Taking evenly spaced parts of axes.
#include <inttypes.h>

#include "ops/arrange/arrange.h"
#include "runtime/ir/build/backward.h"

enum { STARTS = 1, ENDS, AXES, STEPS };

static int64_t clamp_bound(int64_t bound, int64_t size, int64_t low, int64_t high) {
  if (bound < 0) bound += size;
  return WEFT_MAX(WEFT_MIN(bound, high), low);
}

// Bounds may be any 64-bit integers, so nothing here adds to one before it is clamped. Gives the first index.
static int64_t slice_axis(weft_layout_t *layout, int32_t axis, int64_t start, int64_t end, int64_t step) {
  int64_t size = layout->type.dims[axis];
  if (size <= 0) {
    if (size < 0) layout->type.dims[axis] = WEFT_DIM_UNKNOWN;
    return 0;
  }
  step = WEFT_MAX(WEFT_MIN(step, size), -size);
  start = clamp_bound(start, size, 0, step > 0 ? size : size - 1);
  end = clamp_bound(end, size, step > 0 ? 0 : -1, size);
  int64_t count = WEFT_MAX((end - start + step + (step > 0 ? -1 : 1)) / step, 0);
  layout->type.dims[axis] = count;
  if (count) layout->offset += start * layout->strides[axis];
  layout->strides[axis] *= count > 1 ? step : 1;
  return start;
}

// `out_starts` is NULL, or gets the first index of each axis that the node names.
static weft_status_t slice_layout(const weft_ir_node_t *node, weft_layout_t *layout, int64_t *out_starts) {
  weft_integers_t lists[STEPS + 1];
  for (uint32_t i = STARTS; i <= STEPS; i++) {
    WEFT_TRY(weft_static_integers(node, i, layout->type.rank, &lists[i]));
    WEFT_EXPECT(!weft_input(node, i) || lists[i].count == lists[STARTS].count,
                "starts, ends, axes and steps differ in length");
  }
  uint32_t distinct;
  WEFT_TRY(weft_static_axes(node, AXES, layout->type.rank, &distinct));
  for (int32_t i = 0; i < lists[STARTS].count; i++) {
    int32_t axis = i;
    if (distinct) WEFT_TRY(weft_axis_resolve(lists[AXES].items[i], layout->type.rank, &axis));
    int64_t step = lists[STEPS].count ? lists[STEPS].items[i] : 1;
    WEFT_EXPECT(step != 0, "the step along axis %d is 0", axis);
    int64_t start = slice_axis(layout, axis, lists[STARTS].items[i], lists[ENDS].items[i], step);
    if (out_starts) out_starts[axis] = start;
  }
  return WEFT_OK;
}

static weft_status_t slice_infer(const weft_ir_node_t *node) {
  weft_layout_t layout = {.type = node->inputs[0]->type};
  WEFT_TRY(slice_layout(node, &layout, NULL));
  *weft_output_type(node) = layout.type;
  return WEFT_OK;
}

static bool slice_view(const weft_ir_node_t *node, const weft_layout_t *input, weft_layout_t *out_layout) {
  *out_layout = *input;
  return slice_layout(node, out_layout, NULL) == WEFT_OK;
}

static weft_ir_value_t *surround_with_zeros(weft_graph_t *graph, weft_ir_value_t *x, int32_t axis, int64_t before,
                                            int64_t after) {
  weft_ir_value_t *parts[3];
  size_t count = 0;
  weft_type_t type = x->type;
  if ((type.dims[axis] = before)) parts[count++] = weft_build_zeros(graph, &type);
  parts[count++] = x;
  if ((type.dims[axis] = after)) parts[count++] = weft_build_zeros(graph, &type);
  return count > 1 ? weft_build_concat(graph, parts, count, axis) : x;
}

// Puts zeros between the elements along an axis, so that they lie `step` apart.
static weft_ir_value_t *spread_out(weft_graph_t *graph, weft_ir_value_t *x, int32_t axis, int64_t step) {
  weft_type_t type = x->type;
  weft_type_t rows =
      WEFT_TYPE(type.dtype, weft_shape_product(&type, 0, axis + 1), 1, weft_shape_product(&type, axis + 1, type.rank));
  x = surround_with_zeros(graph, weft_build_reshape(graph, x, &rows), 1, 0, step - 1);
  type.dims[axis] *= step;
  return weft_build_slice(graph, weft_build_reshape(graph, x, &type), axis, 0, type.dims[axis] - step + 1);
}

static weft_status_t slice_gradient(const weft_backward_t *backward) {
  weft_graph_t *graph = backward->graph;
  const weft_type_t *whole = &backward->node->inputs[0]->type;
  weft_ir_value_t *x = backward->given[0];
  if (!weft_type_count(&x->type)) return WEFT_OK;
  // Slicing turns strides of 1 into the steps.
  weft_layout_t part = {.type = *whole, .strides = {1, 1, 1, 1, 1, 1, 1, 1}};
  int64_t starts[WEFT_MAX_RANK] = {0};
  WEFT_TRY(slice_layout(backward->node, &part, starts));
  for (int32_t axis = 0; axis < whole->rank; axis++) {
    int64_t step = part.strides[axis];
    int64_t first = starts[axis];
    int64_t last = first + (part.type.dims[axis] - 1) * step;
    if (step < 0) x = weft_build_flip(graph, x, axis);
    if (imaxabs(step) > 1) x = spread_out(graph, x, axis, imaxabs(step));
    x = surround_with_zeros(graph, x, axis, WEFT_MIN(first, last), whole->dims[axis] - 1 - WEFT_MAX(first, last));
  }
  backward->found[0] = x;
  return WEFT_OK;
}

const weft_op_def_t weft_op_slice = {
    .name = "slice",
    .traits = WEFT_OP_MOVES,
    .required_inputs = 3,
    .optional_inputs = 2,
    .static_inputs = WEFT_BIT(STARTS) | WEFT_BIT(ENDS) | WEFT_BIT(AXES) | WEFT_BIT(STEPS),
    .infer = slice_infer,
    .view = slice_view,
    .gradient = slice_gradient,
};

static weft_status_t split_infer(const weft_ir_node_t *node) {
  int32_t axis = 0;
  WEFT_TRY(weft_node_axis(node, 0, &axis));
  const weft_ir_value_t *sizes = weft_input(node, 1);
  WEFT_EXPECT(
      !sizes || (!weft_dtype_is_float(sizes->type.dtype) && weft_type_count(&sizes->type) == node->output_count),
      "the sizes %s are not one integer for each of %u outputs", WEFT_SHOW_INPUT(node, 1), node->output_count);
  int64_t whole = node->inputs[0]->type.dims[axis];
  int64_t left = whole;
  for (uint32_t i = 0; i < node->output_count; i++) {
    int64_t size = whole < 0 ? WEFT_DIM_UNKNOWN : WEFT_MIN((whole + node->output_count - 1) / node->output_count, left);
    if (sizes) {
      size = weft_number_at(sizes->type.dtype, sizes->blob->data, i, WEFT_I64).integer;
      WEFT_EXPECT(size >= 0 && (whole < 0 || size <= left), "part %u of size %" PRId64 " does not fit axis %d of %s", i,
                  size, axis, WEFT_SHOW_INPUT(node, 0));
    }
    left -= size;
    node->outputs[i]->type = node->inputs[0]->type;
    node->outputs[i]->type.dims[axis] = size;
  }
  WEFT_EXPECT(whole < 0 || !left, "the sizes do not add up to axis %d of %s", axis, WEFT_SHOW_INPUT(node, 0));
  return WEFT_OK;
}

static weft_status_t split_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  int32_t axis = 0;
  WEFT_TRY(weft_node_axis(node, 0, &axis));
  int64_t start = 0;
  for (uint32_t i = 0; i < node->output_count; i++) {
    int64_t end = start + node->outputs[i]->type.dims[axis];
    out_values[i] = weft_build_slice(graph, node->inputs[0], axis, start, end);
    start = end;
  }
  return WEFT_OK;
}

const weft_op_def_t weft_op_split = {
    .name = "split",
    .traits = WEFT_OP_COMPOSITE,
    .required_inputs = 1,
    .optional_inputs = 1,
    .extra_outputs = WEFT_MANY,
    .static_inputs = WEFT_BIT(1),
    .attributes = "axis:int",
    .infer = split_infer,
    .expand = split_expand,
};
