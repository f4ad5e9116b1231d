// The gradient of a convolution's weight, from its input and its output's gradient. It takes the convolution's
// attributes, with "kernel_shape" among them.
#include "ops/conv/backward.h"
#include "runtime/ir/build/build.h"

static weft_status_t read_window(const weft_ir_node_t *node, weft_window_t *out_window) {
  int32_t count = node->inputs[0]->type.rank - 2;
  WEFT_EXPECT(count >= 1 && count <= WEFT_WINDOW_AXES, "%s does not have 1 to 3 spatial axes",
              WEFT_SHOW_INPUT(node, 0));
  int64_t taps[WEFT_WINDOW_AXES];
  WEFT_TRY(weft_window_read_list(node, "kernel_shape", (size_t)count, 1, taps));
  return weft_window_read(node, taps, out_window);
}

weft_window_t weft_conv_weight_gradient_window(const weft_ir_node_t *node) {
  weft_window_t window = {0};
  read_window(node, &window);
  return window;
}

static weft_status_t weight_gradient_infer(const weft_ir_node_t *node) {
  const weft_type_t *x = &node->inputs[0]->type;
  const weft_type_t *y = &node->inputs[1]->type;
  int64_t groups = weft_attribute_int(node->attributes, "group", 1);
  weft_window_t window;
  WEFT_TRY(read_window(node, &window));
  weft_type_t made = weft_window_type(&window, x, y->dims[1]);
  WEFT_EXPECT(weft_types_equal(&made, y) && groups >= 1 && x->dims[1] % groups == 0 && y->dims[1] % groups == 0,
              "no such convolution makes %s of %s", WEFT_SHOW_INPUT(node, 1), WEFT_SHOW_INPUT(node, 0));
  weft_type_t *w = weft_output_type(node);
  *w = (weft_type_t){x->dtype, x->rank, {y->dims[1], x->dims[1] / groups}};
  for (int32_t i = 2; i < x->rank; i++) w->dims[i] = window.axes[WEFT_WINDOW_AXES - x->rank + i].taps;
  return WEFT_OK;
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
static weft_status_t weight_gradient_expand(weft_graph_t *graph, const weft_ir_node_t *node,
                                            weft_ir_value_t **out_values) {
  weft_window_t window = weft_conv_weight_gradient_window(node);
  int64_t groups = weft_attribute_int(node->attributes, "group", 1);
  weft_ir_value_t *x = node->inputs[0];
  size_t rank = x->type.rank - 2;
  const weft_window_axis_t *axes = &window.axes[WEFT_WINDOW_AXES - rank];
  int64_t strides[WEFT_WINDOW_AXES];
  int64_t dilations[WEFT_WINDOW_AXES];
  int64_t pads[2 * WEFT_WINDOW_AXES];
  x = images_as_channels(graph, x, groups);
  for (size_t i = 0; i < rank; i++) {
    strides[i] = axes[i].dilation;
    dilations[i] = axes[i].stride;
    pads[i] = axes[i].before;
    pads[rank + i] = WEFT_MAX(weft_window_axis_reach(&axes[i]) - axes[i].input, 0);
    if (weft_window_axis_reach(&axes[i]) < axes[i].input)
      x = weft_build_slice(graph, x, 2 + (int64_t)i, 0, weft_window_axis_reach(&axes[i]));
  }
  const weft_attribute_t *attributes =
      WEFT_ATTRIBUTES(WEFT_INT("group", groups), WEFT_INTS("strides", strides, rank),
                      WEFT_INTS("dilations", dilations, rank), WEFT_INTS("pads", pads, 2 * rank));
  weft_ir_value_t *sums =
      WEFT_BUILD_WITH(graph, conv, attributes, x, weft_build_swap_axes(graph, node->inputs[1], 0, 1));
  *out_values = weft_build_swap_axes(graph, sums, 0, 1);
  return WEFT_OK;
}

static double weight_gradient_work(const weft_ir_node_t *node) {
  const weft_type_t *w = weft_output_type(node);
  return 2 * (double)weft_type_count(&node->inputs[1]->type) * (double)weft_shape_product(w, 1, w->rank);
}

const weft_op_def_t weft_op_conv_weight_gradient = {
    .name = "conv_weight_gradient",
    .traits = WEFT_OP_INTERNAL | WEFT_OP_TENSOR_CORE | WEFT_OP_KEPT_BY_SOME,
    .required_inputs = 2,
    .attributes = "group:int " WEFT_WINDOW_ATTRIBUTES,
    .infer = weight_gradient_infer,
    .expand = weight_gradient_expand,
    .work = weight_gradient_work,
};
