// Convolution's gradients. Each is a convolution too, so they need no kernel of their own and no atomic sums.
#include "ops/conv/conv.h"
#include "runtime/ir/build/backward.h"

// How far into the input the last window reaches. It may stop short of the end, or pass it.
static int64_t reach_of(const weft_window_axis_t *axis) {
  return (axis->output - 1) * axis->stride + (axis->taps - 1) * axis->dilation + 1 - axis->before;
}

weft_ir_value_t *weft_conv_spread(weft_graph_t *graph, const weft_window_t *window, weft_ir_value_t *y,
                                  weft_ir_value_t *w, int64_t groups) {
  if (y == &graph->invalid) return y;
  size_t rank = y->type.rank - 2;
  int64_t strides[WEFT_WINDOW_AXES];
  int64_t dilations[WEFT_WINDOW_AXES];
  int64_t unreached[WEFT_WINDOW_AXES];
  int64_t pads[2 * WEFT_WINDOW_AXES];
  for (size_t i = 0; i < rank; i++) {
    const weft_window_axis_t *axis = &window->axes[WEFT_WINDOW_AXES - rank + i];
    strides[i] = axis->stride;
    dilations[i] = axis->dilation;
    unreached[i] = WEFT_MAX(axis->input - reach_of(axis), 0);
    pads[i] = axis->before;
    pads[rank + i] = WEFT_MAX(reach_of(axis) - axis->input, 0);
  }
  const weft_attribute_t *attributes = WEFT_ATTRIBUTES(
      WEFT_INT("group", groups), WEFT_INTS("strides", strides, rank), WEFT_INTS("dilations", dilations, rank),
      WEFT_INTS("pads", pads, 2 * rank), WEFT_INTS("output_padding", unreached, rank));
  return WEFT_BUILD_WITH(graph, conv_transpose, attributes, y, w);
}

// [N, groups * C, ...] as [C, groups * N, ...].
static weft_ir_value_t *images_as_channels(weft_graph_t *graph, weft_ir_value_t *x, int64_t groups) {
  weft_type_t type = x->type;
  weft_type_t apart = {type.dtype, type.rank + 1, {type.dims[0], groups, type.dims[1] / groups}};
  memcpy(apart.dims + 3, type.dims + 2, WEFT_WINDOW_AXES * sizeof *type.dims);
  type.dims[0] = apart.dims[2];
  type.dims[1] = groups * apart.dims[0];
  return weft_build_reshape(graph, weft_build_swap_axes(graph, weft_build_reshape(graph, x, &apart), 0, 2), &type);
}

// The output's gradient slides over the input as a filter, summing over images where a convolution sums over channels.
// Strides and dilations change places.
static weft_ir_value_t *weight_gradient(weft_graph_t *graph, const weft_window_t *window, weft_ir_value_t *x,
                                        weft_ir_value_t *given, int64_t groups) {
  size_t rank = x->type.rank - 2;
  const weft_window_axis_t *axes = &window->axes[WEFT_WINDOW_AXES - rank];
  int64_t strides[WEFT_WINDOW_AXES];
  int64_t dilations[WEFT_WINDOW_AXES];
  int64_t pads[2 * WEFT_WINDOW_AXES];
  x = images_as_channels(graph, x, groups);
  for (size_t i = 0; i < rank; i++) {
    strides[i] = axes[i].dilation;
    dilations[i] = axes[i].stride;
    pads[i] = axes[i].before;
    pads[rank + i] = WEFT_MAX(reach_of(&axes[i]) - axes[i].input, 0);
    if (reach_of(&axes[i]) < axes[i].input) x = weft_build_slice(graph, x, 2 + (int64_t)i, 0, reach_of(&axes[i]));
  }
  const weft_attribute_t *attributes =
      WEFT_ATTRIBUTES(WEFT_INT("group", groups), WEFT_INTS("strides", strides, rank),
                      WEFT_INTS("dilations", dilations, rank), WEFT_INTS("pads", pads, 2 * rank));
  weft_ir_value_t *sums = WEFT_BUILD_WITH(graph, conv, attributes, x, weft_build_swap_axes(graph, given, 0, 1));
  return weft_build_swap_axes(graph, sums, 0, 1);
}

// The windows may be empty, or lie wholly in the padding.
static bool reads_input(const weft_ir_node_t *node, const weft_window_t *window) {
  bool reads = weft_type_count(&node->inputs[0]->type) && weft_type_count(weft_output_type(node));
  for (int a = 0; a < WEFT_WINDOW_AXES; a++) reads &= reach_of(&window->axes[a]) > 0;
  return reads;
}

// The node did not keep it, so it is computed again.
static weft_ir_value_t *before_activation(weft_graph_t *graph, const weft_ir_node_t *node,
                                          const weft_activation_t *activation) {
  const weft_attribute_t *plain = weft_attributes_without(&graph->pool, node->attributes, WEFT_EPILOGUE_ATTRIBUTES);
  return WEFT_BUILD_WITH(graph, conv, plain, node->inputs[0], node->inputs[1], weft_input(node, WEFT_INPUT_BIAS),
                         activation->precedes_residual ? NULL : weft_input(node, WEFT_INPUT_RESIDUAL));
}

weft_status_t weft_conv_gradient(const weft_backward_t *backward) {
  weft_graph_t *graph = backward->graph;
  const weft_ir_node_t *node = backward->node;
  weft_ir_value_t *given = backward->given[0];
  weft_activation_t activation = weft_activation_of(node);
  if (activation.count)
    WEFT_TRY(weft_activation_gradient(graph, &activation, before_activation(graph, node, &activation), given, &given));
  if (weft_input(node, WEFT_INPUT_RESIDUAL))
    backward->found[WEFT_INPUT_RESIDUAL] = activation.precedes_residual ? backward->given[0] : given;
  if (weft_input(node, WEFT_INPUT_BIAS) && backward->is_wanted[WEFT_INPUT_BIAS]) {
    weft_ir_value_t *sums = weft_build_reduce(graph, &weft_op_reduce_sum, given, ~WEFT_BIT(1));
    backward->found[WEFT_INPUT_BIAS] = weft_build_reshape(graph, sums, &node->inputs[WEFT_INPUT_BIAS]->type);
  }
  weft_window_t window = weft_conv_window(node);
  if (!reads_input(node, &window)) return WEFT_OK;
  int64_t groups = weft_attribute_int(node->attributes, "group", 1);
  if (backward->is_wanted[0]) backward->found[0] = weft_conv_spread(graph, &window, given, node->inputs[1], groups);
  if (backward->is_wanted[1]) backward->found[1] = weight_gradient(graph, &window, node->inputs[0], given, groups);
  return WEFT_OK;
}
