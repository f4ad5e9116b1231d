// Softmax's shape rule and reference, and its logarithm.
#include "ops/softmax/softmax.h"

#include <math.h>

#include "ops/elementwise/slopes.h"

static weft_status_t softmax_infer(const weft_ir_node_t *node) {
  int32_t axis;
  WEFT_TRY(weft_expect_float(node, 0));
  WEFT_TRY(weft_node_axis(node, -1, &axis));
  *weft_output_type(node) = node->inputs[0]->type;
  return weft_converted_dtype(node, "to", &weft_output_type(node)->dtype);
}

void weft_softmax_loops(const weft_ir_node_t *node, const weft_layout_t *input, const weft_layout_t *output,
                        weft_loop_t *out_rows, weft_loop_t *out_row) {
  int32_t axis = 0;
  weft_node_axis(node, -1, &axis);
  bool flattens = weft_attribute_int(node->attributes, "flatten", 0);
  *out_rows = *out_row = (weft_loop_t){.count = 2};
  for (int32_t i = 0; i < input->type.rank; i++) {
    weft_loop_t *loop = i == axis || (flattens && i > axis) ? out_row : out_rows;
    weft_loop_add_axis(loop, input->type.dims[i], (int64_t[]){input->strides[i], output->strides[i]});
  }
}

static void normalize(weft_number_t *row, int64_t width) {
  double largest = -INFINITY;
  double sum = 0;
  for (int64_t i = 0; i < width; i++) largest = fmax(largest, row[i].real);
  for (int64_t i = 0; i < width; i++) sum += row[i].real = exp(row[i].real - largest);
  for (int64_t i = 0; i < width; i++) row[i].real /= sum;
}

static weft_status_t softmax_reference(const weft_ir_node_t *node, const weft_array_t *inputs,
                                       const weft_array_t *outputs) {
  weft_loop_t rows;
  weft_loop_t row;
  weft_softmax_loops(node, &inputs->layout, &outputs->layout, &rows, &row);
  weft_number_t *numbers = weft_allocate(node->graph->pool.context, weft_loop_size(&row), sizeof *numbers);
  WEFT_CHECK_MEMORY(numbers);
  for (int64_t position = 0; position < weft_loop_size(&rows); position++) {
    int64_t offsets[2];
    weft_loop_locate(&rows, position, offsets);
    for (weft_run_t run = {0}; weft_loop_next(&row, &run);) {
      weft_array_load(inputs, offsets[0] + run.offsets[0], run.strides[0], run.length, numbers + run.position);
    }
    normalize(numbers, weft_loop_size(&row));
    for (weft_run_t run = {0}; weft_loop_next(&row, &run);) {
      weft_array_store(outputs, offsets[1] + run.offsets[1], run.strides[1], run.length, numbers + run.position);
    }
  }
  weft_release(node->graph->pool.context, numbers);
  return WEFT_OK;
}

static uint32_t row_axes(const weft_ir_node_t *node) {
  int32_t axis = 0;
  weft_node_axis(node, -1, &axis);
  return weft_attribute_int(node->attributes, "flatten", 0) ? ~0U << axis : WEFT_BIT(axis);
}

// y (g - sum(g y)). A fully masked row is NaN, and gives zeros if a guard has discarded it.
static weft_status_t softmax_gradient(const weft_backward_t *backward) {
  weft_graph_t *graph = backward->graph;
  weft_ir_value_t *y = backward->node->outputs[0];
  weft_ir_value_t *weighted = weft_build_times_slope(graph, backward->given[0], y);
  weft_ir_value_t *mean = weft_build_reduce(graph, &weft_op_reduce_sum, weighted, row_axes(backward->node));
  backward->found[0] = weft_build_times_slope(graph, y, WEFT_BUILD(graph, sub, backward->given[0], mean));
  return WEFT_OK;
}

const weft_op_def_t weft_op_softmax = {
    .name = "softmax",
    .traits = WEFT_OP_FOLLOWS,
    .required_inputs = 1,
    .attributes = "axis:int flatten:int to:int",
    .infer = softmax_infer,
    .reference = softmax_reference,
    .gradient = softmax_gradient,
};

// The largest element comes out first, so that a row far from 0 loses no digits.
static weft_status_t log_softmax_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  weft_dtype_t dtype = node->inputs[0]->type.dtype;
  uint32_t axes = row_axes(node);
  weft_ir_value_t *x = weft_build_cast(graph, node->inputs[0], weft_dtype_widened(dtype));
  x = WEFT_BUILD(graph, sub, x, weft_build_reduce(graph, &weft_op_reduce_max, x, axes));
  weft_ir_value_t *sum = weft_build_reduce(graph, &weft_op_reduce_sum, WEFT_BUILD(graph, exp, x), axes);
  *out_values =
      weft_build_cast(graph, WEFT_BUILD(graph, sub, x, WEFT_BUILD(graph, log, sum)), weft_output_type(node)->dtype);
  return WEFT_OK;
}

// g - exp(y) sum(g)
static weft_status_t log_softmax_gradient(const weft_backward_t *backward) {
  weft_graph_t *graph = backward->graph;
  weft_ir_value_t *sum = weft_build_reduce(graph, &weft_op_reduce_sum, backward->given[0], row_axes(backward->node));
  weft_ir_value_t *share = WEFT_BUILD(graph, mul, WEFT_BUILD(graph, exp, backward->node->outputs[0]), sum);
  backward->found[0] =
      weft_build_cast(graph, WEFT_BUILD(graph, sub, backward->given[0], share), backward->node->inputs[0]->type.dtype);
  return WEFT_OK;
}

const weft_op_def_t weft_op_log_softmax = {
    .name = "log_softmax",
    .traits = WEFT_OP_CONVERTS,
    .required_inputs = 1,
    .attributes = "axis:int flatten:int to:int",
    .infer = softmax_infer,
    .expand = log_softmax_expand,
    .gradient = log_softmax_gradient,
};
