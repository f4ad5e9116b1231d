// Dropout. Its ratio and mode are read before launch. It drops just if it has a seed, as in a training step, and
// training mode without one is refused. Nodes that share a seed draw apart if their attributes "draw" differ.
// With "obeys_mode", a node that has a seed also drops nothing while its mode is false.
#include "runtime/ir/build/build.h"

enum { X, RATIO, TRAINING, SEED };

static bool is_zero(const weft_ir_value_t *value) {
  double number;
  return weft_literal_scalar(value, &number) && number == 0;
}

static weft_status_t read_ratio(const weft_ir_node_t *node, double *out_ratio) {
  *out_ratio = 0;
  if (!weft_input(node, SEED) || !weft_input(node, RATIO)) return WEFT_OK;
  if (weft_attribute_int(node->attributes, "obeys_mode", 0) && is_zero(weft_input(node, TRAINING))) return WEFT_OK;
  WEFT_EXPECT(weft_literal_scalar(node->inputs[RATIO], out_ratio) && *out_ratio >= 0 && *out_ratio <= 1,
              "its ratio is not one number from 0 to 1");
  WEFT_EXPECT(node->inputs[SEED]->type.dtype == WEFT_U64, "the seed %s is no u64", WEFT_SHOW_INPUT(node, SEED));
  return weft_expect_float(node, X);
}

static weft_status_t dropout_infer(const weft_ir_node_t *node) {
  double ratio;
  WEFT_TRY(read_ratio(node, &ratio));
  const weft_ir_value_t *training = weft_input(node, TRAINING);
  WEFT_REQUIRE(!training || weft_input(node, SEED) || is_zero(training) || is_zero(weft_input(node, RATIO)),
               WEFT_ERROR_UNSUPPORTED,
               "it is in training mode, with a ratio other than 0: export the model after model.eval()");
  *weft_output_type(node) = node->inputs[X]->type;
  return WEFT_OK;
}

static weft_status_t dropout_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  weft_ir_value_t *x = node->inputs[X];
  double ratio;
  WEFT_TRY(read_ratio(node, &ratio));
  if (ratio == 0) {
    *out_values = WEFT_BUILD(graph, identity, x);
    return WEFT_OK;
  }
  weft_ir_value_t *seed = weft_build_with_number(graph, &weft_op_add, WEFT_BUILD(graph, scramble, node->inputs[SEED]),
                                                 (double)weft_attribute_int(node->attributes, "draw", 0));
  weft_ir_value_t *shape = weft_build_integers(graph, x->type.dims, (size_t)x->type.rank);
  weft_ir_value_t *is_kept =
      weft_build_with_number(graph, &weft_op_greater_equal, WEFT_BUILD(graph, random_uniform, shape, seed), ratio);
  weft_ir_value_t *scaled = weft_build_with_number(graph, &weft_op_mul, x, ratio < 1 ? 1 / (1 - ratio) : 0);
  *out_values = WEFT_BUILD(graph, where, is_kept, scaled, weft_build_scalar(graph, x->type.dtype, 0));
  return WEFT_OK;
}

const weft_op_def_t weft_op_dropout = {
    .name = "dropout",
    .traits = WEFT_OP_COMPOSITE,
    .required_inputs = 1,
    .optional_inputs = 3,
    .attributes = "draw:int obeys_mode:int",
    .static_inputs = WEFT_BIT(RATIO) | WEFT_BIT(TRAINING),
    .infer = dropout_infer,
    .expand = dropout_expand,
};
