// Convolution's gradients. The input's is a `conv_transpose`, and the weight's a `conv_weight_gradient`.
#include "ops/conv/backward.h"
#include "runtime/ir/build/backward.h"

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
    unreached[i] = WEFT_MAX(axis->input - weft_window_axis_reach(axis), 0);
    pads[i] = axis->before;
    pads[rank + i] = WEFT_MAX(weft_window_axis_reach(axis) - axis->input, 0);
  }
  const weft_attribute_t *attributes = WEFT_ATTRIBUTES(
      WEFT_INT("group", groups), WEFT_INTS("strides", strides, rank), WEFT_INTS("dilations", dilations, rank),
      WEFT_INTS("pads", pads, 2 * rank), WEFT_INTS("output_padding", unreached, rank));
  return WEFT_BUILD_WITH(graph, conv_transpose, attributes, y, w);
}

static weft_ir_value_t *weight_gradient(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t *given) {
  const weft_type_t *w = &node->inputs[1]->type;
  const weft_attribute_t *attributes = weft_attributes_merge(
      &graph->pool, weft_attributes_without(&graph->pool, node->attributes, WEFT_EPILOGUE_ATTRIBUTES),
      WEFT_ATTRIBUTES(WEFT_INTS("kernel_shape", w->dims + 2, (size_t)w->rank - 2)));
  return WEFT_BUILD_WITH(graph, conv_weight_gradient, attributes, node->inputs[0], given);
}

// The windows may be empty, or lie wholly in the padding.
static bool reads_input(const weft_ir_node_t *node, const weft_window_t *window) {
  bool reads = weft_type_count(&node->inputs[0]->type) && weft_type_count(weft_output_type(node));
  for (int a = 0; a < WEFT_WINDOW_AXES; a++) reads &= weft_window_axis_reach(&window->axes[a]) > 0;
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
  if (backward->is_wanted[1]) backward->found[1] = weight_gradient(graph, node, given);
  return WEFT_OK;
}
