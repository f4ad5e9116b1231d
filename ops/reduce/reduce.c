// The reductions' shape rule and reference.
#include "ops/reduce/reduce.h"

#include <math.h>
#include <stdlib.h>

#include "ops/elementwise/elementwise.h"
#include "ops/elementwise/slopes.h"

weft_status_t weft_reduce_axes(const weft_ir_node_t *node, uint32_t *out_axes) {
  int32_t rank = node->inputs[0]->type.rank;
  if (node->op == &weft_op_arg_max || node->op == &weft_op_arg_min) {
    int32_t axis = 0;
    WEFT_TRY(weft_node_axis(node, 0, &axis));
    *out_axes = WEFT_BIT(axis);
    return WEFT_OK;
  }
  WEFT_TRY(weft_static_axes(node, 1, rank, out_axes));
  if (!*out_axes && !weft_attribute_int(node->attributes, "noop_with_empty_axes", 0)) *out_axes = WEFT_BIT(rank) - 1;
  return WEFT_OK;
}

static bool keeps_dims(const weft_ir_node_t *node) {
  return weft_attribute_int(node->attributes, "keepdims", 1) != 0;
}

weft_status_t weft_reduce_type(const weft_ir_node_t *node, weft_dtype_t dtype, weft_type_t *out_type) {
  const weft_type_t *input = &node->inputs[0]->type;
  uint32_t axes = 0;
  WEFT_TRY(weft_reduce_axes(node, &axes));
  weft_type_t type = {.dtype = dtype};
  for (int32_t i = 0; i < input->rank; i++) {
    bool is_reduced = axes & WEFT_BIT(i);
    if (!is_reduced || keeps_dims(node)) type.dims[type.rank++] = is_reduced ? 1 : input->dims[i];
  }
  *out_type = type;
  return WEFT_OK;
}

static weft_status_t reduce_infer(const weft_ir_node_t *node) {
  const weft_reduction_t *reduction = node->op->row;
  WEFT_EXPECT(node->inputs[0]->type.dtype != WEFT_BOOL || isinf(reduction->start), "does not take bool");
  weft_dtype_t dtype;
  WEFT_TRY(weft_converted_dtype(node, "to", &dtype));
  return weft_reduce_type(node, dtype, weft_output_type(node));
}

void weft_reduce_loops(const weft_ir_node_t *node, const weft_layout_t *input, const weft_layout_t *output,
                       weft_loop_t *out_kept, weft_loop_t *out_folded) {
  uint32_t axes = 0;
  weft_reduce_axes(node, &axes);
  *out_kept = (weft_loop_t){.count = 2};
  *out_folded = (weft_loop_t){.count = 1};
  for (int32_t i = 0, kept = 0; i < input->type.rank; i++) {
    if (axes & WEFT_BIT(i)) {
      weft_loop_add_axis(out_folded, input->type.dims[i], &input->strides[i]);
      kept += keeps_dims(node);
    } else {
      weft_loop_add_axis(out_kept, input->type.dims[i], (int64_t[]){input->strides[i], output->strides[kept++]});
    }
  }
}

void weft_reduce_sort_axes(weft_loop_t *loop) {
  weft_loop_t sorted = {.count = loop->count};
  uint32_t taken = 0;
  for (int32_t n = 0; n < loop->rank; n++) {
    int32_t outermost = -1;
    for (int32_t axis = 0; axis < loop->rank; axis++) {
      if (taken & WEFT_BIT(axis)) continue;
      if (outermost < 0 || llabs(loop->strides[axis][0]) > llabs(loop->strides[outermost][0])) outermost = axis;
    }
    taken |= WEFT_BIT(outermost);
    weft_loop_add_axis(&sorted, loop->dims[outermost], loop->strides[outermost]);
  }
  *loop = sorted;
}

weft_number_t weft_reduction_start(const weft_reduction_t *reduction, weft_dtype_t dtype) {
  if (weft_dtype_is_float(dtype)) return (weft_number_t){.real = reduction->start};
  if (!isinf(reduction->start)) return (weft_number_t){.integer = (int64_t)reduction->start};
  bool is_signed = weft_dtype_class(dtype) == WEFT_CLASS_SIGNED;
  uint64_t highest = dtype == WEFT_BOOL ? 1 : UINT64_MAX >> (64 - 8 * weft_dtype_size(dtype) + is_signed);
  uint64_t lowest = is_signed ? ~highest : 0;
  return (weft_number_t){.natural = reduction->start > 0 ? highest : lowest};
}

static weft_status_t reduce_reference(const weft_ir_node_t *node, const weft_array_t *inputs,
                                      const weft_array_t *outputs) {
  const weft_reduction_t *reduction = node->op->row;
  weft_dtype_t dtype = inputs->layout.type.dtype;
  weft_loop_t kept;
  weft_loop_t folded;
  weft_reduce_loops(node, &inputs->layout, &outputs->layout, &kept, &folded);
  weft_number_t count = {.integer = weft_loop_size(&folded)};
  weft_numbers_convert(WEFT_I64, dtype, 1, &count);
  for (int64_t position = 0; position < weft_loop_size(&kept); position++) {
    int64_t offsets[2];
    weft_loop_locate(&kept, position, offsets);
    weft_number_t result = weft_reduction_start(reduction, dtype);
    for (weft_run_t run = {0}; weft_loop_next(&folded, &run);) {
      weft_number_t numbers[WEFT_MAX_RUN];
      weft_array_load(inputs, offsets[0] + run.offsets[0], run.strides[0], run.length, numbers);
      for (int64_t i = 0; i < run.length; i++) result = weft_row_apply(reduction->combine, dtype, result, numbers[i]);
    }
    if (reduction->averages) result = weft_row_apply(&weft_op_div, dtype, result, count);
    weft_array_store(outputs, offsets[1], 0, 1, &result);
  }
  return WEFT_OK;
}

// The output's gradient, or the output, with the reduced axes back in place.
static weft_ir_value_t *kept(const weft_backward_t *backward, uint32_t axes, weft_ir_value_t *value) {
  weft_type_t type = backward->node->inputs[0]->type;
  for (int32_t i = 0; i < type.rank; i++) type.dims[i] = axes & WEFT_BIT(i) ? 1 : type.dims[i];
  return weft_build_cast(backward->graph, weft_build_reshape(backward->graph, value, &type), type.dtype);
}

// The product of the other elements. It is not y / x, as x may hold zeros.
static weft_ir_value_t *product_slope(weft_graph_t *graph, weft_ir_value_t *x, uint32_t axes) {
  weft_ir_value_t *is_zero = weft_build_zero_indicator(graph, x);
  weft_ir_value_t *filled = WEFT_BUILD(graph, add, x, is_zero);
  weft_ir_value_t *alone =
      WEFT_BUILD(graph, equal, weft_build_reduce(graph, &weft_op_reduce_sum, is_zero, axes), is_zero);
  weft_ir_value_t *others =
      WEFT_BUILD(graph, div, weft_build_reduce(graph, &weft_op_reduce_prod, filled, axes), filled);
  return WEFT_BUILD(graph, where, alone, others, weft_build_scalar(graph, x->type.dtype, 0));
}

// Elements that tie for the extreme share its gradient.
static weft_status_t reduce_gradient(const weft_backward_t *backward) {
  weft_graph_t *graph = backward->graph;
  const weft_reduction_t *reduction = backward->node->op->row;
  weft_ir_value_t *x = backward->node->inputs[0];
  uint32_t axes = 0;
  WEFT_TRY(weft_reduce_axes(backward->node, &axes));
  weft_ir_value_t *gradient = kept(backward, axes, backward->given[0]);
  if (reduction->averages && weft_type_count(&x->type)) {
    double share = (double)weft_type_count(&backward->given[0]->type) / (double)weft_type_count(&x->type);
    gradient = weft_build_cast(graph, gradient, weft_dtype_widened(x->type.dtype));
    gradient = weft_build_with_number(graph, &weft_op_mul, gradient, share);
  } else if (reduction->combine == &weft_op_mul) {
    gradient = WEFT_BUILD(graph, mul, gradient, product_slope(graph, x, axes));
  } else if (reduction->combine != &weft_op_add) {
    weft_ir_value_t *ones = weft_build_indicator(graph, x, kept(backward, axes, backward->node->outputs[0]));
    gradient = WEFT_BUILD(graph, div, gradient, weft_build_reduce(graph, &weft_op_reduce_sum, ones, axes));
    gradient = WEFT_BUILD(graph, mul, gradient, ones);
  }
  backward->found[0] = weft_build_broadcast(graph, gradient, &x->type);
  return WEFT_OK;
}

#define REDUCTION(op, ...)                                          \
  const weft_op_def_t weft_op_##op = {                              \
      .name = #op,                                                  \
      .traits = WEFT_OP_CONVERTS,                                   \
      .required_inputs = 1,                                         \
      .optional_inputs = 1,                                         \
      .static_inputs = WEFT_BIT(1),                                 \
      .attributes = "keepdims:int noop_with_empty_axes:int to:int", \
      .infer = reduce_infer,                                        \
      .reference = reduce_reference,                                \
      .gradient = reduce_gradient,                                  \
      .row = &(const weft_reduction_t){__VA_ARGS__},                \
  };

REDUCTION(reduce_sum, &weft_op_add, .start = 0)
REDUCTION(reduce_mean, &weft_op_add, .start = 0, .averages = true)
REDUCTION(reduce_prod, &weft_op_mul, .start = 1)
REDUCTION(reduce_max, &weft_op_max, .start = -INFINITY)
REDUCTION(reduce_min, &weft_op_min, .start = INFINITY)
