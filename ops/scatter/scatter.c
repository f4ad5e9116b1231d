// scatter_elements and scatter_nd, and the one scatter that they are spelt with. The attribute "fault" says what an
// index that is out of range means, in place of the usual message.
#include "ops/scatter/scatter.h"

#include <inttypes.h>

#include "ops/arrange/arrange.h"
#include "ops/elementwise/elementwise.h"

enum { DATA = WEFT_SCATTER_DATA, INDICES = WEFT_SCATTER_INDICES, UPDATES = WEFT_SCATTER_UPDATES, POSITION };

static const char *reduction_name(const weft_ir_node_t *node) {
  return weft_attribute_string(node->attributes, "reduction", "none");
}

// NULL for "none", and for a name that is no reduction.
static const weft_op_def_t *combine_of(const weft_ir_node_t *node) {
  static const weft_op_def_t *const ops[] = {&weft_op_add, &weft_op_mul, &weft_op_max, &weft_op_min};
  for (size_t i = 0; i < WEFT_COUNT(ops); i++) {
    // Of bools, a sum is the largest and a product the smallest.
    if (strcmp(ops[i]->name, reduction_name(node)) == 0)
      return ops[node->inputs[DATA]->type.dtype == WEFT_BOOL ? 2 + i % 2 : i];
  }
  return NULL;
}

weft_scatter_t weft_scatter_describe(const weft_ir_node_t *node, const weft_layout_t *layouts) {
  int32_t axis = 0;
  weft_node_axis(node, 0, &axis);
  weft_scatter_t scatter = {.updates.count = POSITION + 1,
                            .size = layouts[DATA].type.dims[axis],
                            .length = layouts[UPDATES].type.dims[axis],
                            .combine = combine_of(node)};
  for (int i = 0; i < WEFT_SCATTER_OPERANDS; i++) scatter.strides[i] = layouts[i].strides[axis];
  for (int32_t i = 0; i < layouts[UPDATES].type.rank; i++) {
    int64_t strides[] = {i == axis ? 0 : layouts[DATA].strides[i], layouts[INDICES].strides[i],
                         layouts[UPDATES].strides[i], i == axis};
    weft_loop_add_axis(&scatter.updates, layouts[UPDATES].type.dims[i], strides);
  }
  return scatter;
}

// Applies the update at `at`, with the others of its index if there is a reduction.
static weft_status_t apply_update(const weft_scatter_t *scatter, const weft_array_t *inputs, const weft_array_t *output,
                                  const int64_t *at) {
  const int64_t *strides = scatter->strides;
  int64_t index = weft_array_at(&inputs[INDICES], at[INDICES]).integer;
  WEFT_REQUIRE(index >= -scatter->size && index < scatter->size, WEFT_ERROR_FAULT,
               "index %" PRId64 " is out of range for an axis of size %" PRId64, index, scatter->size);
  int64_t target = at[DATA] + (index < 0 ? index + scatter->size : index) * strides[DATA];
  weft_number_t result = weft_array_at(&inputs[UPDATES], at[UPDATES]);
  if (scatter->combine) {
    if (at[POSITION] && weft_array_at(&inputs[INDICES], at[INDICES] - strides[INDICES]).integer == index)
      return WEFT_OK;
    result = weft_array_at(output, target);
    for (int64_t i = 0; at[POSITION] + i < scatter->length; i++) {
      if (weft_array_at(&inputs[INDICES], at[INDICES] + i * strides[INDICES]).integer != index) break;
      result = weft_row_apply(scatter->combine, output->layout.type.dtype, result,
                              weft_array_at(&inputs[UPDATES], at[UPDATES] + i * strides[UPDATES]));
    }
  }
  weft_array_store(output, target, 0, 1, &result);
  return WEFT_OK;
}

static weft_status_t scatter_reference(const weft_ir_node_t *node, const weft_array_t *inputs,
                                       const weft_array_t *outputs) {
  if (outputs->data != inputs[DATA].data) weft_array_copy(&inputs[DATA], outputs);
  weft_scatter_t scatter =
      weft_scatter_describe(node, (weft_layout_t[]){outputs->layout, inputs[INDICES].layout, inputs[UPDATES].layout});
  for (int64_t i = 0; i < weft_loop_size(&scatter.updates); i++) {
    int64_t at[POSITION + 1];
    weft_loop_locate(&scatter.updates, i, at);
    weft_status_t status = apply_update(&scatter, inputs, outputs, at);
    WEFT_REQUIRE(status == WEFT_OK, status, "%s", weft_attribute_string(node->attributes, "fault", weft_last_error()));
  }
  return WEFT_OK;
}

static weft_status_t scatter_infer(const weft_ir_node_t *node) {
  const weft_type_t *data = &node->inputs[DATA]->type;
  WEFT_EXPECT(weft_dtype_class(node->inputs[INDICES]->type.dtype) == WEFT_CLASS_SIGNED,
              "the indices are %s, not signed integers", WEFT_SHOW_INPUT(node, INDICES));
  WEFT_EXPECT(node->inputs[UPDATES]->type.dtype == data->dtype, "element types differ: %s and %s",
              WEFT_SHOW_INPUT(node, DATA), WEFT_SHOW_INPUT(node, UPDATES));
  WEFT_EXPECT(combine_of(node) || strcmp(reduction_name(node), "none") == 0,
              "reduction \"%s\" is not none, add, mul, max or min", reduction_name(node));
  // An empty result has no step to report a bad index.
  WEFT_EXPECT(weft_type_count(data) || weft_type_count(&node->inputs[UPDATES]->type) <= 0,
              "every index is out of range for %s", WEFT_SHOW_INPUT(node, DATA));
  *weft_output_type(node) = *data;
  return WEFT_OK;
}

const weft_op_def_t weft_op_scatter = {
    .name = "scatter",
    .traits = WEFT_OP_INTERNAL | WEFT_OP_AMENDS,
    .required_inputs = 3,
    .attributes = "axis:int reduction:string fault:string",
    .infer = scatter_infer,
    .reference = scatter_reference,
};

static weft_ir_value_t *build_scatter(weft_graph_t *graph, const weft_ir_node_t *node, int32_t axis,
                                      weft_ir_value_t *data, weft_ir_value_t *indices, weft_ir_value_t *updates) {
  const weft_attribute_t *fault = weft_attributes_find(node->attributes, "fault");
  return WEFT_BUILD_WITH(graph, scatter,
                         WEFT_ATTRIBUTES(WEFT_INT("axis", axis), WEFT_STRING("reduction", reduction_name(node)),
                                         fault ? *fault : (weft_attribute_t){0}),
                         data, indices, updates);
}

// Makes equal places neighbours, and moves the updates with them by an op of the gather family.
static void sort_by_place(weft_graph_t *graph, const weft_op_def_t *gather, int32_t axis, weft_ir_value_t **places,
                          weft_ir_value_t **updates) {
  const weft_attribute_t *along = WEFT_ATTRIBUTES(WEFT_INT("axis", axis));
  weft_ir_node_t sort = {
      .op = &weft_op_sort, .attributes = along, .inputs = places, .input_count = 1, .output_count = 2};
  weft_ir_value_t *sorted[2];
  weft_build_node(graph, &sort, sorted);
  *places = sorted[0];
  *updates = WEFT_BUILD_OP(graph, gather, along, *updates, sorted[1]);
}

static weft_status_t expect_fit(const weft_ir_node_t *node, bool fits) {
  WEFT_EXPECT(fits, "the indices %s and updates %s do not fit the data %s", WEFT_SHOW_INPUT(node, INDICES),
              WEFT_SHOW_INPUT(node, UPDATES), WEFT_SHOW_INPUT(node, DATA));
  return scatter_infer(node);
}

static weft_status_t elements_infer(const weft_ir_node_t *node) {
  const weft_type_t *data = &node->inputs[DATA]->type;
  const weft_type_t *indices = &node->inputs[INDICES]->type;
  const weft_type_t *updates = &node->inputs[UPDATES]->type;
  int32_t axis = 0;
  WEFT_TRY(weft_node_axis(node, 0, &axis));
  bool fits = indices->rank == data->rank && updates->rank == data->rank;
  for (int32_t i = 0; fits && i < data->rank; i++) {
    fits = weft_dims_agree(indices->dims[i], updates->dims[i]) &&
           (i == axis || data->dims[i] < 0 || indices->dims[i] <= data->dims[i]);
  }
  return expect_fit(node, fits);
}

static weft_status_t elements_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  int32_t axis = 0;
  WEFT_TRY(weft_node_axis(node, 0, &axis));
  weft_ir_value_t *data = node->inputs[DATA];
  weft_ir_value_t *places = node->inputs[INDICES];
  weft_ir_value_t *updates = node->inputs[UPDATES];
  if (combine_of(node)) {
    // Looking an index up checks it, and gives a negative one its other spelling.
    places = WEFT_BUILD(graph, gather, weft_build_positions(graph, 0, data->type.dims[axis], 0), places);
    sort_by_place(graph, &weft_op_gather_elements, axis, &places, &updates);
  }
  *out_values = build_scatter(graph, node, axis, data, places, updates);
  return WEFT_OK;
}

const weft_op_def_t weft_op_scatter_elements = {
    .name = "scatter_elements",
    .traits = WEFT_OP_COMPOSITE,
    .required_inputs = 3,
    .attributes = "axis:int reduction:string fault:string",
    .infer = elements_infer,
    .expand = elements_expand,
    .gradient = weft_scatter_gradient,
};

static weft_status_t tuples_infer(const weft_ir_node_t *node) {
  const weft_type_t *data = &node->inputs[DATA]->type;
  const weft_type_t *indices = &node->inputs[INDICES]->type;
  const weft_type_t *updates = &node->inputs[UPDATES]->type;
  if (!indices->rank) return expect_fit(node, false);
  int32_t outer = indices->rank - 1;
  int64_t depth = indices->dims[outer];
  if (depth < 0) return scatter_infer(node);
  bool fits = depth <= data->rank && updates->rank == outer + data->rank - depth;
  for (int32_t i = 0; fits && i < updates->rank; i++)
    fits = weft_dims_agree(updates->dims[i], i < outer ? indices->dims[i] : data->dims[depth + i - outer]);
  return expect_fit(node, fits);
}

// The data is seen as rows, and each tuple of indices is looked up in a table of the rows' numbers.
static weft_status_t tuples_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  const weft_type_t *data = &node->inputs[DATA]->type;
  const weft_type_t *indices = &node->inputs[INDICES]->type;
  weft_type_t table = *data;
  table.rank = (int32_t)weft_dim_from_end(indices, 1);
  int64_t rows = weft_type_count(&table);
  int64_t width = weft_shape_product(data, table.rank, data->rank);
  int64_t count = weft_shape_product(indices, 0, indices->rank - 1);
  weft_ir_value_t *places = weft_build_scalar(graph, WEFT_I64, 0);
  if (table.rank) {
    weft_ir_value_t *numbers = weft_build_reshape(graph, weft_build_positions(graph, 0, rows, 0), &table);
    weft_ir_value_t *tuples = weft_build_reshape(graph, node->inputs[INDICES], &WEFT_TYPE(WEFT_I64, count, table.rank));
    places = WEFT_BUILD(graph, gather_nd, numbers, tuples);
  }
  places = weft_build_broadcast(graph, places, &WEFT_TYPE(WEFT_I64, count));
  weft_type_t shape = WEFT_TYPE(data->dtype, count, width);
  weft_ir_value_t *updates = weft_build_reshape(graph, node->inputs[UPDATES], &shape);
  if (combine_of(node)) sort_by_place(graph, &weft_op_gather, 0, &places, &updates);
  places = weft_build_broadcast(graph, weft_build_reshape(graph, places, &WEFT_TYPE(WEFT_I64, count, 1)), &shape);
  weft_ir_value_t *matrix = weft_build_reshape(graph, node->inputs[DATA], &WEFT_TYPE(data->dtype, rows, width));
  *out_values = weft_build_reshape(graph, build_scatter(graph, node, 0, matrix, places, updates), data);
  return WEFT_OK;
}

const weft_op_def_t weft_op_scatter_nd = {
    .name = "scatter_nd",
    .traits = WEFT_OP_COMPOSITE,
    .required_inputs = 3,
    .attributes = "reduction:string",
    .infer = tuples_infer,
    .expand = tuples_expand,
    .gradient = weft_scatter_gradient,
};
