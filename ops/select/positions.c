// Where a mask is true: true_positions, non_zero and masked_scatter.
#include "ops/select/select.h"

static weft_status_t expect_mask(const weft_ir_node_t *node, uint32_t index) {
  WEFT_EXPECT(node->inputs[index]->type.dtype == WEFT_BOOL, "the mask is %s, not bool", WEFT_SHOW_INPUT(node, index));
  return WEFT_OK;
}

static weft_status_t positions_infer(const weft_ir_node_t *node) {
  *weft_output_type(node) = WEFT_TYPE(WEFT_I64, weft_count_as_dim(&node->inputs[0]->type));
  weft_set_count_type(node, 1);
  return expect_mask(node, 0);
}

// Writes the positions at which the mask is `wanted`, from `next` on, and gives the place after them.
static int64_t list_positions(const weft_array_t *mask, bool wanted, const weft_array_t *positions, int64_t next) {
  const uint8_t *flags = (const uint8_t *)mask->data + mask->layout.offset;
  int64_t *first = (int64_t *)positions->data + positions->layout.offset;
  int64_t stride = positions->layout.strides[0];
  weft_loop_t loop = {.count = 1};
  for (int32_t i = 0; i < mask->layout.type.rank; i++)
    weft_loop_add_axis(&loop, mask->layout.type.dims[i], &mask->layout.strides[i]);
  int64_t position = 0;
  for (weft_run_t run = {0}; weft_loop_next(&loop, &run);) {
    for (int64_t i = 0; i < run.length; i++, position++) {
      if ((flags[run.offsets[0] + i * run.strides[0]] != 0) == wanted) first[next++ * stride] = position;
    }
  }
  return next;
}

static weft_status_t positions_reference(const weft_ir_node_t *node, const weft_array_t *inputs,
                                         const weft_array_t *outputs) {
  weft_number_t count = {.integer = 0};
  if (weft_type_count(&inputs->layout.type)) {
    count.integer = list_positions(inputs, true, outputs, 0);
    list_positions(inputs, false, outputs, count.integer);
  }
  if (node->output_count > 1) weft_array_store(&outputs[1], 0, 0, 1, &count);
  return WEFT_OK;
}

// For each element of a flat mask, how many are true up to and including it.
static weft_ir_value_t *build_ranks(weft_graph_t *graph, weft_ir_value_t *flat) {
  return WEFT_BUILD(graph, cumulative_sum, weft_build_cast(graph, flat, WEFT_I64),
                    weft_build_scalar(graph, WEFT_I64, 0));
}

static weft_status_t positions_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  int64_t length = weft_type_count(&node->inputs[0]->type);
  weft_ir_value_t *count = weft_build_integers(graph, (int64_t[]){0}, 1);
  weft_ir_value_t *own = out_values[0] = weft_build_positions(graph, 0, length, 0);
  if (length) {
    weft_ir_value_t *flat = weft_build_flat(graph, node->inputs[0]);
    weft_ir_value_t *ranks = build_ranks(graph, flat);
    count = weft_build_slice(graph, ranks, 0, length - 1, length);
    weft_ir_value_t *places = WEFT_BUILD(graph, where, flat, weft_build_with_number(graph, &weft_op_sub, ranks, 1),
                                         WEFT_BUILD(graph, add, count, WEFT_BUILD(graph, sub, own, ranks)));
    out_values[0] = WEFT_BUILD(graph, scatter_elements, own, places, own);
  }
  if (node->output_count > 1) out_values[1] = count;
  return WEFT_OK;
}

// The row-major positions of a mask's true elements and then of its false ones, so that the padding is in range.
const weft_op_def_t weft_op_true_positions = {
    .name = "true_positions",
    .required_inputs = 1,
    .extra_outputs = 1,
    .infer = positions_infer,
    .expand = positions_expand,
    .reference = positions_reference,
    .gradient = weft_gradient_is_zero,
};

weft_ir_value_t *weft_build_true_positions(weft_graph_t *graph, weft_ir_value_t *mask, weft_ir_value_t **out_count) {
  weft_ir_value_t *outputs[2];
  weft_build_node(
      graph, &(weft_ir_node_t){.op = &weft_op_true_positions, .inputs = &mask, .input_count = 1, .output_count = 2},
      outputs);
  *out_count = outputs[1];
  return outputs[0];
}

static weft_status_t non_zero_infer(const weft_ir_node_t *node) {
  const weft_type_t *x = &node->inputs[0]->type;
  *weft_output_type(node) = WEFT_TYPE(WEFT_I64, WEFT_MAX(x->rank, 1), weft_count_as_dim(x));
  weft_set_count_type(node, 1);
  return WEFT_OK;
}

static weft_status_t non_zero_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  const weft_type_t *x = &node->inputs[0]->type;
  weft_ir_value_t *count;
  weft_ir_value_t *positions =
      weft_build_true_positions(graph, weft_build_cast(graph, node->inputs[0], WEFT_BOOL), &count);
  if (x->rank > 1) {
    int64_t strides[WEFT_MAX_RANK];
    int64_t sizes[WEFT_MAX_RANK];
    for (int32_t i = 0; i < x->rank; i++) {
      strides[i] = WEFT_MAX(weft_shape_product(x, i + 1, x->rank), 1);
      sizes[i] = WEFT_MAX(x->dims[i], 1);
    }
    weft_type_t column = WEFT_TYPE(WEFT_I64, x->rank, 1);
    positions = WEFT_BUILD(graph, div, positions, weft_build_literal(graph, &column, strides));
    positions = WEFT_BUILD(graph, mod, positions, weft_build_literal(graph, &column, sizes));
  }
  out_values[0] = weft_build_reshape(graph, positions, weft_output_type(node));
  if (node->output_count > 1) out_values[1] = count;
  return WEFT_OK;
}

// The same as a row of indices for each axis. A scalar counts as one element of one axis.
const weft_op_def_t weft_op_non_zero = {
    .name = "non_zero",
    .traits = WEFT_OP_COMPOSITE,
    .required_inputs = 1,
    .extra_outputs = 1,
    .infer = non_zero_infer,
    .expand = non_zero_expand,
    .gradient = weft_gradient_is_zero,
};

enum { DATA, MASK, SOURCE };

static weft_status_t masked_scatter_infer(const weft_ir_node_t *node) {
  const weft_type_t *data = &node->inputs[DATA]->type;
  WEFT_EXPECT(weft_shape_fits(&node->inputs[MASK]->type, data), "the mask %s does not broadcast to the data %s",
              WEFT_SHOW_INPUT(node, MASK), WEFT_SHOW_INPUT(node, DATA));
  WEFT_EXPECT(weft_attribute_int(node->attributes, "broadcasts", 1) || weft_shape_fits(data, &node->inputs[MASK]->type),
              "the mask %s is smaller than the data %s", WEFT_SHOW_INPUT(node, MASK), WEFT_SHOW_INPUT(node, DATA));
  WEFT_EXPECT(node->inputs[SOURCE]->type.dtype == data->dtype, "element types differ: %s and %s",
              WEFT_SHOW_INPUT(node, DATA), WEFT_SHOW_INPUT(node, SOURCE));
  *weft_output_type(node) = *data;
  return expect_mask(node, MASK);
}

// The source gets one element in front, for the places that take none of its own. A source that is too short then
// faults as an index out of range.
static weft_status_t masked_scatter_expand(weft_graph_t *graph, const weft_ir_node_t *node,
                                           weft_ir_value_t **out_values) {
  weft_ir_value_t *data = node->inputs[DATA];
  weft_ir_value_t *mask = node->inputs[MASK];
  weft_ir_value_t *source = node->inputs[SOURCE];
  if (weft_attribute_int(node->attributes, "whole_source", 0)) {
    if (weft_shapes_equal(&mask->type, &data->type) && weft_shapes_equal(&source->type, &data->type)) {
      *out_values = WEFT_BUILD(graph, where, mask, source, data);
      return WEFT_OK;
    }
    source = WEFT_BUILD(graph, gather_nd, source, WEFT_BUILD(graph, transpose, WEFT_BUILD(graph, non_zero, mask)));
    WEFT_TRY(weft_graph_status(graph));
  }
  mask = weft_build_broadcast(graph, mask, &data->type);
  weft_ir_value_t *parts[] = {weft_build_flat(graph, weft_build_scalar(graph, data->type.dtype, 0)),
                              weft_build_flat(graph, source)};
  weft_ir_value_t *ranks = weft_build_reshape(graph, build_ranks(graph, weft_build_flat(graph, mask)), &data->type);
  weft_ir_value_t *taken = WEFT_BUILD(graph, gather, weft_build_concat(graph, parts, 2, 0), ranks);
  *out_values = WEFT_BUILD(graph, where, mask, taken, data);
  return WEFT_OK;
}

// masked_scatter(data, mask, source): where the mask is true, the next element of the source, in row-major order. With
// "whole_source", the mask first picks from the source too. With "broadcasts" 0, it must have the data's shape.
const weft_op_def_t weft_op_masked_scatter = {
    .name = "masked_scatter",
    .traits = WEFT_OP_COMPOSITE,
    .required_inputs = 3,
    .attributes = "whole_source:int broadcasts:int",
    .infer = masked_scatter_infer,
    .expand = masked_scatter_expand,
};
