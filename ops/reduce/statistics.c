// The reductions that are spelt with the core ones and element-wise ops.
#include <math.h>

#include "ops/reduce/reduce.h"
#include "runtime/ir/build/build.h"

// The type that a statistic computes in. Its result is converted back, except for a truth.
typedef enum domain { NUMBERS, REALS, FLOATS_ONLY, TRUTHS } domain_t;

typedef struct fold {
  weft_graph_t *graph;
  const weft_ir_node_t *node;
  uint32_t axes;
} fold_t;

typedef struct statistic {
  domain_t domain;
  weft_ir_value_t *(*build)(const fold_t *fold, weft_ir_value_t *x);  // Keeps the folded axes.
} statistic_t;

static weft_ir_value_t *sum(const fold_t *fold, weft_ir_value_t *x) {
  return weft_build_reduce(fold->graph, &weft_op_reduce_sum, x, fold->axes);
}

static weft_ir_value_t *largest(const fold_t *fold, weft_ir_value_t *x) {
  return weft_build_reduce(fold->graph, &weft_op_reduce_max, x, fold->axes);
}

static weft_ir_value_t *smallest(const fold_t *fold, weft_ir_value_t *x) {
  return weft_build_reduce(fold->graph, &weft_op_reduce_min, x, fold->axes);
}

static weft_ir_value_t *sum_of_magnitudes(const fold_t *fold, weft_ir_value_t *x) {
  return sum(fold, WEFT_BUILD(fold->graph, abs, x));
}

static weft_ir_value_t *sum_of_squares(const fold_t *fold, weft_ir_value_t *x) {
  return sum(fold, WEFT_BUILD(fold->graph, mul, x, x));
}

static weft_ir_value_t *length(const fold_t *fold, weft_ir_value_t *x) {
  return WEFT_BUILD(fold->graph, sqrt, sum_of_squares(fold, x));
}

static weft_ir_value_t *log_sum(const fold_t *fold, weft_ir_value_t *x) {
  return WEFT_BUILD(fold->graph, log, sum(fold, x));
}

// Taking the largest element out keeps exp() in range. An infinite one stays in, or it would give NaN.
static weft_ir_value_t *log_sum_exp(const fold_t *fold, weft_ir_value_t *x) {
  weft_graph_t *graph = fold->graph;
  weft_ir_value_t *peak = largest(fold, x);
  weft_ir_value_t *zero = weft_build_scalar(graph, x->type.dtype, 0);
  weft_ir_value_t *shift = WEFT_BUILD(graph, where, WEFT_BUILD(graph, is_inf, peak), zero, peak);
  weft_ir_value_t *terms = WEFT_BUILD(graph, exp, WEFT_BUILD(graph, sub, x, shift));
  return WEFT_BUILD(graph, add, log_sum(fold, terms), shift);
}

// The divisor is the count less the attribute "correction", and at least 0.
static weft_ir_value_t *variance(const fold_t *fold, weft_ir_value_t *x) {
  double count = 1;
  for (int32_t i = 0; i < x->type.rank; i++) {
    if (fold->axes & WEFT_BIT(i)) count *= (double)x->type.dims[i];
  }
  double divisor = fmax(count - (double)weft_attribute_int(fold->node->attributes, "correction", 0), 0);
  weft_ir_value_t *mean = weft_build_reduce(fold->graph, &weft_op_reduce_mean, x, fold->axes);
  weft_ir_value_t *spread = sum_of_squares(fold, WEFT_BUILD(fold->graph, sub, x, mean));
  return weft_build_with_number(fold->graph, &weft_op_div, spread, divisor);
}

static weft_status_t statistic_infer(const weft_ir_node_t *node) {
  domain_t domain = ((const statistic_t *)node->op->row)->domain;
  weft_dtype_t dtype = node->inputs[0]->type.dtype;
  if (domain == FLOATS_ONLY) WEFT_TRY(weft_expect_float(node, 0));
  WEFT_EXPECT(dtype != WEFT_BOOL || domain == TRUTHS, "does not take bool");
  return weft_reduce_type(node, domain == TRUTHS ? WEFT_BOOL : dtype, weft_output_type(node));
}

static weft_status_t statistic_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  const statistic_t *statistic = node->op->row;
  const weft_type_t *type = weft_output_type(node);
  fold_t fold = {graph, node, 0};
  WEFT_TRY(weft_reduce_axes(node, &fold.axes));
  weft_dtype_t dtype = weft_dtype_widened(type->dtype);
  if (statistic->domain == REALS && !weft_dtype_is_float(dtype)) dtype = WEFT_F64;
  weft_ir_value_t *result = statistic->build(&fold, weft_build_cast(graph, node->inputs[0], dtype));
  *out_values = weft_build_reshape(graph, weft_build_cast(graph, result, type->dtype), type);
  return WEFT_OK;
}

#define STATISTIC(op, domain, build, more_attributes)                        \
  const weft_op_def_t weft_op_##op = {                                       \
      .name = #op,                                                           \
      .traits = WEFT_OP_COMPOSITE,                                           \
      .required_inputs = 1,                                                  \
      .optional_inputs = 1,                                                  \
      .static_inputs = WEFT_BIT(1),                                          \
      .attributes = "keepdims:int noop_with_empty_axes:int" more_attributes, \
      .infer = statistic_infer,                                              \
      .expand = statistic_expand,                                            \
      .gradient = (domain) == TRUTHS ? weft_gradient_is_zero : NULL,         \
      .row = &(const statistic_t){domain, build},                            \
  };

STATISTIC(reduce_l1, NUMBERS, sum_of_magnitudes, "")
STATISTIC(reduce_l2, REALS, length, "")
STATISTIC(reduce_sum_square, NUMBERS, sum_of_squares, "")
STATISTIC(reduce_log_sum, REALS, log_sum, "")
STATISTIC(reduce_log_sum_exp, REALS, log_sum_exp, "")
STATISTIC(variance, FLOATS_ONLY, variance, " correction:int")
STATISTIC(any, TRUTHS, largest, "")
STATISTIC(all, TRUTHS, smallest, "")
