// The negative log likelihood of targets[N, ...] under scores[N, C, ...], with optional weights[C].
#include "runtime/ir/build/build.h"

enum { SCORES, TARGETS, WEIGHTS };

static const char *reduction_of(const weft_ir_node_t *node) {
  return weft_attribute_string(node->attributes, "reduction", "mean");
}

static bool reduction_is(const weft_ir_node_t *node, const char *name) {
  return strcmp(reduction_of(node), name) == 0;
}

static weft_status_t nll_check(const weft_ir_node_t *node) {
  WEFT_EXPECT(reduction_is(node, "none") || reduction_is(node, "sum") || reduction_is(node, "mean"),
              "reduction is \"%s\", and must be \"none\", \"sum\" or \"mean\"", reduction_of(node));
  return WEFT_OK;
}

static weft_status_t nll_infer(const weft_ir_node_t *node) {
  const weft_type_t *scores = &node->inputs[SCORES]->type;
  const weft_type_t *targets = &node->inputs[TARGETS]->type;
  const weft_ir_value_t *weights = weft_input(node, WEIGHTS);
  WEFT_TRY(weft_expect_float(node, SCORES));
  WEFT_TRY(weft_expect_float(node, WEIGHTS));
  bool fits =
      weft_dtype_class(targets->dtype) == WEFT_CLASS_SIGNED && targets->rank > 0 && targets->rank == scores->rank - 1;
  for (int32_t i = 0; fits && i < targets->rank; i++)
    fits = weft_dims_agree(targets->dims[i], scores->dims[i + (i > 0)]);
  WEFT_EXPECT(fits, "%s is not one signed class index for each position of %s", WEFT_SHOW_INPUT(node, TARGETS),
              WEFT_SHOW_INPUT(node, SCORES));
  WEFT_EXPECT(!weights || (weights->type.rank == 1 && weft_dims_agree(weights->type.dims[0], scores->dims[1])),
              "%s is not one weight for each class of %s", WEFT_SHOW_INPUT(node, WEIGHTS),
              WEFT_SHOW_INPUT(node, SCORES));
  *weft_output_type(node) = reduction_is(node, "none") ? *targets : (weft_type_t){0};
  weft_output_type(node)->dtype = scores->dtype;
  return WEFT_OK;
}

// `is_ignored` may be NULL.
static weft_ir_value_t *zero_where(weft_graph_t *graph, weft_ir_value_t *is_ignored, weft_ir_value_t *x) {
  return is_ignored ? WEFT_BUILD(graph, where, is_ignored, weft_build_scalar(graph, x->type.dtype, 0), x) : x;
}

static weft_ir_value_t *total(weft_graph_t *graph, weft_ir_value_t *x) {
  return WEFT_BUILD(graph, reduce_sum, x);
}

static weft_status_t nll_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  const weft_type_t *type = weft_output_type(node);
  weft_dtype_t dtype = weft_dtype_widened(type->dtype);
  weft_type_t column = node->inputs[SCORES]->type;
  column.dims[1] = 1;
  weft_ir_value_t *targets =
      weft_build_cast(graph, weft_build_reshape(graph, node->inputs[TARGETS], &column), WEFT_I64);
  weft_ir_value_t *is_ignored = NULL;
  if (weft_attributes_find(node->attributes, "ignore_index")) {
    int64_t ignored = weft_attribute_int(node->attributes, "ignore_index", 0);
    is_ignored = WEFT_BUILD(graph, equal, targets, weft_build_integers(graph, &ignored, 1));
  }
  targets = zero_where(graph, is_ignored, targets);
  weft_ir_value_t *weights =
      weft_input(node, WEIGHTS)
          ? weft_build_cast(graph, WEFT_BUILD(graph, gather, node->inputs[WEIGHTS], targets), dtype)
          : weft_build_scalar(graph, dtype, 1);
  weft_ir_value_t *picked =
      WEFT_BUILD_WITH(graph, gather_elements, WEFT_ATTRIBUTES(WEFT_INT("axis", 1)), node->inputs[SCORES], targets);
  weft_ir_value_t *loss = WEFT_BUILD(graph, neg, weft_build_cast(graph, picked, dtype));
  loss = zero_where(graph, is_ignored, WEFT_BUILD(graph, mul, loss, weights));
  if (!reduction_is(node, "none")) loss = total(graph, loss);
  if (reduction_is(node, "mean")) {
    weights = weft_build_broadcast(graph, zero_where(graph, is_ignored, weights), &column);
    loss = WEFT_BUILD(graph, div, loss, total(graph, weights));
  }
  *out_values = weft_build_reshape(graph, weft_build_cast(graph, loss, type->dtype), type);
  return WEFT_OK;
}

const weft_op_def_t weft_op_nll_loss = {
    .name = "nll_loss",
    .traits = WEFT_OP_COMPOSITE,
    .required_inputs = 2,
    .optional_inputs = 1,
    .attributes = "reduction:string ignore_index:int",
    .check = nll_check,
    .infer = nll_infer,
    .expand = nll_expand,
};
