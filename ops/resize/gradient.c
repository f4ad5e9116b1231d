// The gradient of resampling: each tap gives its share of an output's gradient back to the element that it read.
#include "ops/arrange/arrange.h"
#include "ops/resize/resample.h"
#include "runtime/ir/build/backward.h"

// Takes one axis of `given` back to its `size` in the data.
static weft_ir_value_t *spread_back(weft_graph_t *graph, weft_ir_value_t *given, int32_t axis, int64_t size,
                                    weft_ir_value_t *starts, weft_ir_value_t *weights) {
  weft_type_t type = given->type;
  int64_t outputs = type.dims[axis];
  int64_t taps = weights->type.dims[1];
  int64_t outer = weft_shape_product(&type, 0, axis);
  int64_t inner = weft_shape_product(&type, axis + 1, type.rank);
  weft_ir_value_t *places = WEFT_BUILD(graph, add, weft_build_reshape(graph, starts, &WEFT_TYPE(WEFT_I64, outputs, 1)),
                                       weft_build_positions(graph, 0, taps, 0));
  places = WEFT_BUILD(graph, clip, places, weft_build_scalar(graph, WEFT_I64, 0),
                      weft_build_scalar(graph, WEFT_I64, (double)(size - 1)));
  weft_ir_value_t *rows = weft_build_reshape(graph, given, &WEFT_TYPE(type.dtype, outer, 1, outputs, inner));
  weft_ir_value_t *shares = WEFT_BUILD(graph, mul, weft_build_swap_axes(graph, rows, 0, 2),
                                       weft_build_reshape(graph, weights, &WEFT_TYPE(type.dtype, outputs, taps, 1, 1)));
  weft_ir_value_t *sums =
      WEFT_BUILD_WITH(graph, scatter_nd, WEFT_ATTRIBUTES(WEFT_STRING("reduction", "add")),
                      weft_build_zeros(graph, &WEFT_TYPE(type.dtype, size, outer, inner)),
                      weft_build_reshape(graph, places, &WEFT_TYPE(WEFT_I64, outputs, taps, 1)), shares);
  type.dims[axis] = size;
  return weft_build_reshape(graph, weft_build_swap_axes(graph, sums, 0, 1), &type);
}

weft_status_t weft_resample_gradient(const weft_backward_t *backward) {
  weft_graph_t *graph = backward->graph;
  const weft_ir_node_t *node = backward->node;
  const weft_attribute_t *axes = weft_attributes_find(node->attributes, "axes");
  weft_ir_value_t *gradient = backward->given[0];
  if (!weft_type_count(&gradient->type)) return WEFT_OK;
  for (int32_t a = 0; a < (int32_t)axes->count; a++) {
    int32_t axis = (int32_t)axes->as.integers[a];
    weft_ir_value_t *weights = node->inputs[weft_resample_weights(a)];
    gradient = spread_back(graph, weft_build_cast(graph, gradient, weights->type.dtype), axis,
                           node->inputs[0]->type.dims[axis], node->inputs[weft_resample_starts(a)], weights);
    WEFT_TRY(weft_graph_report(graph));
  }
  backward->found[0] = gradient;
  return WEFT_OK;
}
