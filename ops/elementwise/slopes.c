// The gradients of element-wise ops. Most are the output's gradient times a slope, which is itself a row.
#include "ops/elementwise/slopes.h"

#include "ops/elementwise/row.h"
#include "ops/elementwise/slope_rows.h"

#define INNER_ROW(op, arity, expression) INNER_ROW_SPELT_OUT(op, arity, expression)
#define INNER_ROW_SPELT_OUT(op, arity, expression)                               \
  ROW_FUNCTIONS(op, expression, 0)                                               \
  static const weft_op_def_t op = {ROW_FIELDS(op, arity, FLOATS, expression, 0), \
                                   .traits = WEFT_OP_ELEMENTWISE | WEFT_OP_INTERNAL};

INNER_ROW(times_slope, 2, TIMES_SLOPE)

weft_ir_value_t *weft_build_times_slope(weft_graph_t *graph, weft_ir_value_t *a, weft_ir_value_t *b) {
  return WEFT_BUILD_OP(graph, &times_slope, NULL, a, b);
}

weft_ir_value_t *weft_build_indicator(weft_graph_t *graph, weft_ir_value_t *a, weft_ir_value_t *b) {
  return weft_build_cast(graph, WEFT_BUILD(graph, equal, a, b), a->type.dtype);
}

#define DEFINE(op, input, source, arity, expression) INNER_ROW(op##_slope_##input, arity, expression)
SLOPES(DEFINE)

typedef struct slope {
  const weft_op_def_t *op, *row;
  uint32_t input;
  enum { INPUT, OUTPUT } source;
} slope_t;

#define LIST(op, input, source, arity, expression) {&weft_op_##op, &op##_slope_##input, input, source},
static const slope_t slopes[] = {SLOPES(LIST)};

// For the ops whose slopes are other values of the graph, or constant. NULL for any other op.
static weft_ir_value_t *plain_gradient(const weft_backward_t *backward, uint32_t input) {
  weft_graph_t *graph = backward->graph;
  const weft_ir_node_t *node = backward->node;
  weft_ir_value_t *given = backward->given[0];
  if (node->op == &weft_op_neg || (node->op == &weft_op_sub && input)) return WEFT_BUILD(graph, neg, given);
  if (node->op == &weft_op_add || node->op == &weft_op_sub || node->op == &weft_op_copy || node->op == &weft_op_cast)
    return given;
  if (node->op == &weft_op_mul) {
    // The passes can merge a plain product with a literal into its neighbours.
    weft_ir_value_t *other = node->inputs[1 - input];
    return other->kind == WEFT_VALUE_LITERAL ? WEFT_BUILD(graph, mul, given, other)
                                             : weft_build_times_slope(graph, given, other);
  }
  if (node->op != &weft_op_where) return NULL;
  weft_ir_value_t *zero = weft_build_scalar(graph, weft_output_type(node)->dtype, 0);
  return WEFT_BUILD(graph, where, node->inputs[0], input == 1 ? given : zero, input == 1 ? zero : given);
}

weft_status_t weft_row_gradient(const weft_backward_t *backward) {
  const weft_ir_node_t *node = backward->node;
  for (uint32_t i = 0; i < node->input_count; i++) {
    if (!backward->is_wanted[i] || (backward->found[i] = plain_gradient(backward, i))) continue;
    const slope_t *slope = slopes;
    while (slope < slopes + WEFT_COUNT(slopes) && (slope->op != node->op || slope->input != i)) slope++;
    WEFT_REQUIRE(slope < slopes + WEFT_COUNT(slopes), WEFT_ERROR_UNSUPPORTED, "%s has no gradient", node->op->name);
    weft_ir_value_t *steepness = weft_build(backward->graph, slope->row, NULL,
                                            slope->source == OUTPUT ? node->outputs : node->inputs, node->input_count);
    backward->found[i] = weft_build_times_slope(backward->graph, backward->given[0], steepness);
  }
  return WEFT_OK;
}
