// The shape rule, reference and gradient of cumulative_sum(x, axis) and cumulative_product(x, axis).
#include "ops/scan/scan.h"

#include "ops/elementwise/elementwise.h"
#include "ops/elementwise/slopes.h"

static weft_status_t scan_axis(const weft_ir_node_t *node, int32_t *out_axis) {
  weft_integers_t axis;
  WEFT_TRY(weft_static_integers(node, 1, 1, &axis));
  WEFT_EXPECT(axis.count == 1, "the axis is %s, not one integer", WEFT_SHOW_INPUT(node, 1));
  return weft_axis_resolve(axis.items[0], node->inputs[0]->type.rank, out_axis);
}

static weft_status_t scan_infer(const weft_ir_node_t *node) {
  WEFT_EXPECT(node->inputs[0]->type.dtype != WEFT_BOOL, "does not take bool");
  *weft_output_type(node) = node->inputs[0]->type;
  return scan_axis(node, &(int32_t){0});
}

weft_scan_t weft_scan_describe(const weft_ir_node_t *node, const weft_layout_t *input, const weft_layout_t *output) {
  int32_t axis = 0;
  scan_axis(node, &axis);
  weft_scan_t scan = {.reduction = ((const weft_op_def_t *)node->op->row)->row,
                      .length = input->type.dims[axis],
                      .is_exclusive = weft_attribute_int(node->attributes, "exclusive", 0) != 0};
  scan.lines = weft_loop_across((weft_layout_t[]){*output, *input}, 2, axis, scan.strides);
  for (int i = 0; i < 2 && weft_attribute_int(node->attributes, "reverse", 0); i++) {
    scan.starts[i] = (scan.length - 1) * scan.strides[i];
    scan.strides[i] = -scan.strides[i];
  }
  return scan;
}

static weft_status_t scan_reference(const weft_ir_node_t *node, const weft_array_t *inputs,
                                    const weft_array_t *outputs) {
  weft_scan_t scan = weft_scan_describe(node, &inputs->layout, &outputs->layout);
  weft_dtype_t dtype = inputs->layout.type.dtype;
  for (int64_t line = 0; line < weft_loop_size(&scan.lines); line++) {
    int64_t offsets[2];
    weft_loop_locate(&scan.lines, line, offsets);
    weft_number_t total = weft_reduction_start(scan.reduction, dtype);
    for (int64_t i = 0; i < scan.length; i++) {
      weft_number_t before = total;
      weft_number_t element = weft_array_at(inputs, offsets[1] + scan.starts[1] + i * scan.strides[1]);
      total = weft_row_apply(scan.reduction->combine, dtype, total, element);
      weft_array_store(outputs, offsets[0] + scan.starts[0] + i * scan.strides[0], 0, 1,
                       scan.is_exclusive ? &before : &total);
    }
  }
  return WEFT_OK;
}

// For each element, the sum of `terms` over the outputs that it went into.
static weft_ir_value_t *sum_backwards(const weft_backward_t *backward, weft_ir_value_t *terms) {
  const weft_ir_node_t *node = backward->node;
  const weft_attribute_t *opposite =
      WEFT_ATTRIBUTES(WEFT_INT("exclusive", weft_attribute_int(node->attributes, "exclusive", 0)),
                      WEFT_INT("reverse", !weft_attribute_int(node->attributes, "reverse", 0)));
  return WEFT_BUILD_WITH(backward->graph, cumulative_sum, opposite, terms, node->inputs[1]);
}

static weft_status_t cumulative_sum_gradient(const weft_backward_t *backward) {
  backward->found[0] = sum_backwards(backward, backward->given[0]);
  return WEFT_OK;
}

// A slope is y / x, but for the first zero of a line, whose slopes are the products with 1 in its place.
static weft_status_t cumulative_product_gradient(const weft_backward_t *backward) {
  weft_graph_t *graph = backward->graph;
  const weft_ir_node_t *node = backward->node;
  weft_ir_value_t *x = node->inputs[0];
  weft_ir_value_t *is_zero = weft_build_zero_indicator(graph, x);
  const weft_attribute_t *earlier = WEFT_ATTRIBUTES(
      WEFT_INT("exclusive", 1), WEFT_INT("reverse", weft_attribute_int(node->attributes, "reverse", 0)));
  weft_ir_value_t *zeros = WEFT_BUILD_WITH(graph, cumulative_sum, earlier, is_zero, node->inputs[1]);
  weft_ir_value_t *is_first = WEFT_BUILD(graph, mul, is_zero, weft_build_zero_indicator(graph, zeros));
  weft_ir_value_t *others =
      WEFT_BUILD_OP(graph, node->op, node->attributes, WEFT_BUILD(graph, add, x, is_first), node->inputs[1]);
  weft_ir_value_t *at_first = sum_backwards(backward, WEFT_BUILD(graph, mul, backward->given[0], others));
  weft_ir_value_t *elsewhere = sum_backwards(backward, WEFT_BUILD(graph, mul, backward->given[0], node->outputs[0]));
  elsewhere = WEFT_BUILD(graph, div, elsewhere, WEFT_BUILD(graph, add, x, is_zero));
  backward->found[0] = WEFT_BUILD(graph, add, elsewhere, weft_build_times_slope(graph, at_first, is_first));
  return WEFT_OK;
}

#define SCAN(op, reduction)                      \
  const weft_op_def_t weft_op_##op = {           \
      .name = #op,                               \
      .required_inputs = 2,                      \
      .static_inputs = WEFT_BIT(1),              \
      .attributes = "exclusive:int reverse:int", \
      .infer = scan_infer,                       \
      .reference = scan_reference,               \
      .gradient = op##_gradient,                 \
      .row = &weft_op_##reduction,               \
  };

SCAN(cumulative_sum, reduce_sum)
SCAN(cumulative_product, reduce_prod)
