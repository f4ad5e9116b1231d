// The gradient of a gather is a scatter that adds, which sorts its indices and so gives the same bits at every launch.
#include "ops/arrange/arrange.h"
#include "ops/gather/gather.h"
#include "runtime/ir/build/backward.h"

// Adds each of `updates`, along its first axis, to the one of `count` rows of zeros that `places` names.
static weft_ir_value_t *add_to_rows(weft_graph_t *graph, int64_t count, weft_ir_value_t *places,
                                    weft_ir_value_t *updates) {
  weft_type_t rows = updates->type;
  rows.dims[0] = count;
  places = weft_build_reshape(graph, places, &WEFT_TYPE(WEFT_I64, updates->type.dims[0], 1));
  return WEFT_BUILD_WITH(graph, scatter_nd, WEFT_ATTRIBUTES(WEFT_STRING("reduction", "add")),
                         weft_build_zeros(graph, &rows), places, updates);
}

static weft_ir_value_t *untake(const weft_backward_t *backward, int32_t axis) {
  weft_graph_t *graph = backward->graph;
  const weft_type_t *data = &backward->node->inputs[0]->type;
  weft_ir_value_t *indices = backward->node->inputs[1];
  weft_type_t parts = WEFT_TYPE(data->dtype, weft_shape_product(data, 0, axis), weft_type_count(&indices->type),
                                weft_shape_product(data, axis + 1, data->rank));
  weft_ir_value_t *updates = weft_build_swap_axes(graph, weft_build_reshape(graph, backward->given[0], &parts), 0, 1);
  return weft_build_swap_axes(graph, add_to_rows(graph, data->dims[axis], indices, updates), 0, 1);
}

// The same gather, from a table of the rows' numbers, says which row each tuple means.
static weft_ir_value_t *untake_tuples(const weft_backward_t *backward) {
  weft_graph_t *graph = backward->graph;
  const weft_ir_node_t *node = backward->node;
  const weft_type_t *data = &node->inputs[0]->type;
  const weft_type_t *indices = &node->inputs[1]->type;
  weft_type_t table = *data;
  table.rank = (int32_t)(weft_attribute_int(node->attributes, "batch_dims", 0) + weft_dim_from_end(indices, 1));
  int64_t count = weft_type_count(&table);
  weft_ir_value_t *numbers = weft_build_reshape(graph, weft_build_positions(graph, 0, count, 0), &table);
  weft_ir_value_t *places = WEFT_BUILD_WITH(graph, gather_nd, node->attributes, numbers, node->inputs[1]);
  weft_type_t rows = WEFT_TYPE(data->dtype, weft_shape_product(indices, 0, indices->rank - 1),
                               weft_shape_product(data, table.rank, data->rank));
  return add_to_rows(graph, count, places, weft_build_reshape(graph, backward->given[0], &rows));
}

static weft_ir_value_t *untake_elements(const weft_backward_t *backward, int32_t axis) {
  weft_ir_value_t *const *inputs = backward->node->inputs;
  return WEFT_BUILD_WITH(backward->graph, scatter_elements,
                         WEFT_ATTRIBUTES(WEFT_INT("axis", axis), WEFT_STRING("reduction", "add")),
                         weft_build_zeros(backward->graph, &inputs[0]->type), inputs[1], backward->given[0]);
}

weft_status_t weft_gather_gradient(const weft_backward_t *backward) {
  const weft_ir_node_t *node = backward->node;
  const weft_type_t *data = &node->inputs[0]->type;
  if (!weft_type_count(data) || !weft_type_count(&backward->given[0]->type)) return WEFT_OK;
  int32_t axis = 0;
  WEFT_TRY(weft_node_axis(node, 0, &axis));
  weft_ir_value_t *sums = node->op == &weft_op_gather      ? untake(backward, axis)
                          : node->op == &weft_op_gather_nd ? untake_tuples(backward)
                                                           : untake_elements(backward, axis);
  backward->found[0] = weft_build_reshape(backward->graph, sums, data);
  return WEFT_OK;
}
