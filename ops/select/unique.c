// unique(x): the distinct elements, or the distinct slices along "axis". Its outputs are those, where each first
// occurs, which of them each element or slice is, how often each occurs, and the count.
#include "ops/region/splice.h"
#include "ops/select/select.h"

enum { VALUES, FIRSTS, INVERSE, OCCURRENCES, COUNT, OUTPUTS };

// A sort is a few rounds of merging, each a node.
enum { NODES_OF_A_SORT = 8 };

weft_ir_value_t *weft_build_sorting_order(weft_graph_t *graph, weft_ir_value_t *x, int32_t axis, bool descends) {
  weft_ir_node_t sort = {.op = &weft_op_sort,
                         .attributes = WEFT_ATTRIBUTES(WEFT_INT("axis", axis), WEFT_INT("descending", descends)),
                         .inputs = &x,
                         .input_count = 1,
                         .output_count = 2};
  weft_ir_value_t *sorted[2];
  weft_build_node(graph, &sort, sorted);
  return sorted[1];
}

static weft_status_t unique_infer(const weft_ir_node_t *node) {
  weft_type_t type = node->inputs[0]->type;
  int32_t axis = 0;
  if (weft_attributes_find(node->attributes, "axis")) {
    WEFT_TRY(weft_node_axis(node, 0, &axis));
  } else {
    type = WEFT_TYPE(type.dtype, weft_count_as_dim(&type));
  }
  for (uint32_t i = 0; i < node->output_count; i++)
    node->outputs[i]->type = i == VALUES ? type : WEFT_TYPE(WEFT_I64, type.dims[axis]);
  weft_set_count_type(node, COUNT);
  return WEFT_OK;
}

static weft_ir_value_t *prepend(weft_graph_t *graph, weft_ir_value_t *first, weft_ir_value_t *rest) {
  return weft_build_concat(graph, (weft_ir_value_t *[]){first, rest}, 2, 0);
}

// Stable sorts from the last column to the first put the rows in order. Gives that order, and a mask of the sorted rows
// that differ from the one before.
static weft_ir_value_t *sort_rows(weft_graph_t *graph, weft_ir_value_t *rows, weft_ir_value_t **out_is_new) {
  int64_t length = rows->type.dims[0];
  int64_t width = rows->type.dims[1];
  weft_ir_value_t *order = weft_build_positions(graph, 0, length, 0);
  for (int64_t column = width; column-- && weft_graph_status(graph) == WEFT_OK;) {
    weft_ir_value_t *keys = weft_build_flat(graph, weft_build_slice(graph, rows, 1, column, column + 1));
    bool is_first = column == width - 1;
    weft_ir_value_t *moves =
        weft_build_sorting_order(graph, is_first ? keys : WEFT_BUILD(graph, gather, keys, order), 0, false);
    order = is_first ? moves : WEFT_BUILD(graph, gather, order, moves);
  }
  weft_ir_value_t *sorted = WEFT_BUILD(graph, gather, rows, order);
  weft_ir_value_t *is_same = WEFT_BUILD(graph, equal, weft_build_slice(graph, sorted, 0, 1, length),
                                        weft_build_slice(graph, sorted, 0, 0, length - 1));
  is_same = weft_build_flat(graph, weft_build_reduce(graph, &weft_op_reduce_min, is_same, WEFT_BIT(1)));
  *out_is_new =
      prepend(graph, weft_build_flat(graph, weft_build_scalar(graph, WEFT_BOOL, 1)), WEFT_BUILD(graph, not, is_same));
  return order;
}

static void find_groups(weft_graph_t *graph, weft_ir_value_t *rows, bool is_sorted, weft_ir_value_t **results) {
  int64_t length = rows->type.dims[0];
  weft_ir_value_t *own = weft_build_positions(graph, 0, length, 0);
  weft_ir_value_t *end = weft_build_integers(graph, &length, 1);
  weft_ir_value_t *is_new;
  weft_ir_value_t *order = sort_rows(graph, rows, &is_new);
  weft_ir_value_t *starts = weft_build_true_positions(graph, is_new, &results[COUNT]);
  weft_ir_value_t *is_real = WEFT_BUILD(graph, less, own, results[COUNT]);
  weft_ir_value_t *bounds = prepend(graph, WEFT_BUILD(graph, where, is_real, starts, end), end);
  weft_ir_value_t *groups = WEFT_BUILD(graph, cumulative_sum, weft_build_cast(graph, is_new, WEFT_I64),
                                       weft_build_scalar(graph, WEFT_I64, 0));
  results[FIRSTS] = WEFT_BUILD(graph, gather, order, starts);
  results[INVERSE] =
      WEFT_BUILD(graph, scatter_elements, own, order, weft_build_with_number(graph, &weft_op_sub, groups, 1));
  results[OCCURRENCES] = WEFT_BUILD(graph, sub, weft_build_slice(graph, bounds, 0, 1, length + 1),
                                    weft_build_slice(graph, bounds, 0, 0, length));
  if (is_sorted) return;
  weft_ir_value_t *moves =
      weft_build_sorting_order(graph, WEFT_BUILD(graph, where, is_real, results[FIRSTS], end), 0, false);
  results[FIRSTS] = WEFT_BUILD(graph, gather, results[FIRSTS], moves);
  results[INVERSE] = WEFT_BUILD(graph, gather, WEFT_BUILD(graph, scatter_elements, own, moves, own), results[INVERSE]);
  results[OCCURRENCES] = WEFT_BUILD(graph, gather, results[OCCURRENCES], moves);
}

static weft_status_t unique_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  weft_ir_value_t *x = weft_build_reshape(graph, node->inputs[0], weft_output_type(node));
  int32_t axis = 0;
  if (weft_attributes_find(node->attributes, "axis")) WEFT_TRY(weft_node_axis(node, 0, &axis));
  const weft_type_t *type = weft_output_type(node);
  int64_t length = type->dims[axis];
  int64_t outer = weft_shape_product(type, 0, axis);
  int64_t inner = weft_shape_product(type, axis + 1, type->rank);
  weft_ir_value_t *none = weft_build_positions(graph, 0, 0, 0);
  weft_ir_value_t *results[OUTPUTS] = {x, none, none, none, weft_build_integers(graph, (int64_t[]){0}, 1)};
  if (length) {
    WEFT_TRY(weft_count_unrolled(graph, (size_t)(outer * inner) * NODES_OF_A_SORT));
    weft_ir_value_t *rows = weft_build_reshape(graph, x, &WEFT_TYPE(type->dtype, outer, length, inner));
    WEFT_TRY(weft_graph_status(graph));
    rows = weft_build_reshape(graph, weft_build_swap_axes(graph, rows, 0, 1),
                              &WEFT_TYPE(type->dtype, length, outer * inner));
    find_groups(graph, rows, weft_attribute_int(node->attributes, "sorted", 1), results);
    results[VALUES] = WEFT_BUILD_WITH(graph, gather, WEFT_ATTRIBUTES(WEFT_INT("axis", axis)), x, results[FIRSTS]);
  }
  for (uint32_t i = 0; i < WEFT_MIN(node->output_count, OUTPUTS); i++) out_values[i] = results[i];
  return WEFT_OK;
}

const weft_op_def_t weft_op_unique = {
    .name = "unique",
    .traits = WEFT_OP_COMPOSITE | WEFT_OP_NO_GRADIENT,
    .required_inputs = 1,
    .extra_outputs = OUTPUTS - 1,
    .attributes = "axis:int sorted:int",
    .infer = unique_infer,
    .expand = unique_expand,
};
