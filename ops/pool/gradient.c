// Pooling's gradients. Where windows overlap, their shares are summed in a fixed order.
#include "ops/arrange/arrange.h"
#include "ops/conv/conv.h"
#include "ops/pool/pool.h"
#include "runtime/ir/build/backward.h"

static bool overlaps(const weft_window_t *window) {
  for (const weft_window_axis_t *axis = window->axes; axis < window->axes + WEFT_WINDOW_AXES; axis++) {
    if (axis->output > 1 && axis->stride <= (axis->taps - 1) * axis->dilation) return true;
  }
  return false;
}

// Each window's gradient goes to its first maximum. A plane has a spare place in front, for windows of padding alone.
weft_status_t weft_max_pool_gradient(const weft_backward_t *backward) {
  weft_graph_t *graph = backward->graph;
  const weft_ir_node_t *node = backward->node;
  const weft_type_t *x = &node->inputs[0]->type;
  if (!weft_type_count(x)) return WEFT_OK;
  weft_window_t window = weft_pool_window(node);
  int64_t planes = weft_shape_product(x, 0, 2);
  int64_t size = weft_shape_product(x, 2, x->rank);
  weft_type_t rows = WEFT_TYPE(x->dtype, planes, weft_window_positions(&window));

  weft_ir_value_t *indices = WEFT_BUILD_WITH(graph, max_pool_indices, node->attributes, node->inputs[0]);
  weft_ir_value_t *starts =
      weft_build_with_number(graph, &weft_op_mul, weft_build_positions(graph, 0, planes, 1), (double)size);
  weft_ir_value_t *places = WEFT_BUILD(graph, sub, weft_build_reshape(graph, indices, &rows),
                                       weft_build_with_number(graph, &weft_op_sub, starts, 1));
  // Adding costs a sort.
  const weft_attribute_t *attributes =
      WEFT_ATTRIBUTES(WEFT_INT("axis", 1), WEFT_STRING("reduction", overlaps(&window) ? "add" : "none"));
  weft_ir_value_t *sums = WEFT_BUILD_WITH(
      graph, scatter_elements, attributes, weft_build_zeros(graph, &WEFT_TYPE(x->dtype, planes, 1 + size)),
      weft_build_with_number(graph, &weft_op_max, places, 0), weft_build_reshape(graph, backward->given[0], &rows));
  backward->found[0] = weft_build_reshape(graph, weft_build_slice(graph, sums, 1, 1, 1 + size), x);
  return WEFT_OK;
}

// What each window's sum is divided by, shaped like one plane of the output.
static weft_ir_value_t *divisors(weft_graph_t *graph, const weft_ir_node_t *node, const weft_window_t *window) {
  weft_type_t type = *weft_output_type(node);
  type.dtype = weft_dtype_widened(type.dtype);
  type.dims[0] = type.dims[1] = 1;
  weft_pooling_t kind = weft_pool_kind(node);
  weft_blob_t *blob = weft_blob_create(graph->pool.context, weft_type_bytes(&type));
  for (int64_t i = 0; blob && i < weft_window_positions(window); i++)
    weft_tensor_set(&(weft_tensor_t){type, blob->data}, i, (double)weft_pool_divisor(kind, window, i));
  return weft_build_constant(graph, WEFT_VALUE_LITERAL, &type, blob);
}

// A window's sum is a depthwise convolution with ones.
weft_status_t weft_average_pool_gradient(const weft_backward_t *backward) {
  weft_graph_t *graph = backward->graph;
  const weft_ir_node_t *node = backward->node;
  const weft_type_t *x = &node->inputs[0]->type;
  if (!weft_type_count(x)) return WEFT_OK;
  weft_window_t window = weft_pool_window(node);
  weft_type_t filters = {x->dtype, x->rank, {x->dims[1], 1}};
  for (int32_t i = 2; i < x->rank; i++) filters.dims[i] = window.axes[WEFT_WINDOW_AXES - x->rank + i].taps;
  weft_ir_value_t *ones = weft_build_broadcast(graph, weft_build_scalar(graph, x->dtype, 1), &filters);
  weft_ir_value_t *given = weft_build_cast(graph, backward->given[0], weft_dtype_widened(x->dtype));
  weft_ir_value_t *shares = WEFT_BUILD(graph, div, given, divisors(graph, node, &window));
  backward->found[0] = weft_conv_spread(graph, &window, weft_build_cast(graph, shares, x->dtype), ones, x->dims[1]);
  return WEFT_OK;
}
