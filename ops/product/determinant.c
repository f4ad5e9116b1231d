// determinant(matrices), by Gaussian elimination with partial pivoting. Each column adds a few steps.
#include "ops/arrange/spelling.h"

enum { MOST_ROWS = 1024 };

static weft_status_t determinant_infer(const weft_ir_node_t *node) {
  weft_type_t type = node->inputs[0]->type;
  WEFT_TRY(weft_expect_float(node, 0));
  WEFT_EXPECT(type.rank >= 2 && weft_dims_agree(weft_dim_from_end(&type, 1), weft_dim_from_end(&type, 2)),
              "%s does not hold square matrices", WEFT_SHOW_INPUT(node, 0));
  WEFT_REQUIRE(weft_dim_from_end(&type, 1) <= MOST_ROWS, WEFT_ERROR_UNSUPPORTED, "%s has more than %d rows",
               WEFT_SHOW_INPUT(node, 0), MOST_ROWS);
  type.dims[--type.rank] = 0;
  type.dims[--type.rank] = 0;
  *weft_output_type(node) = type;
  return WEFT_OK;
}

// Takes the first column out of matrices [batch, size, size], and gives their factor of the determinant.
static weft_ir_value_t *eliminate(weft_graph_t *graph, weft_ir_value_t **matrices, int64_t batch, int64_t size) {
  const weft_attribute_t *down = WEFT_ATTRIBUTES(WEFT_INT("axis", 1));
  weft_ir_value_t *x = *matrices;
  weft_ir_value_t *chosen =
      WEFT_BUILD_WITH(graph, arg_max, down, WEFT_BUILD(graph, abs, weft_build_pick(graph, x, 2, 0)));
  weft_ir_value_t *row =
      WEFT_BUILD_WITH(graph, gather_elements, down, x, WEFT_BROADCAST(graph, chosen, batch, 1, size));
  weft_ir_value_t *pivot = weft_build_pick(graph, row, 2, 0);
  weft_ir_value_t *is_swapped = WEFT_BUILD(graph, equal, weft_build_positions(graph, 1, size - 1, 1), chosen);
  weft_ir_value_t *rest =
      WEFT_BUILD(graph, where, is_swapped, weft_build_pick(graph, x, 1, 0), weft_build_slice(graph, x, 1, 1, size));
  weft_ir_value_t *divisor = WEFT_BUILD(graph, where, WEFT_WITH_NUMBER(graph, equal, pivot, 0),
                                        weft_build_scalar(graph, x->type.dtype, 1), pivot);
  weft_ir_value_t *shares = WEFT_BUILD(graph, div, weft_build_pick(graph, rest, 2, 0), divisor);
  *matrices = WEFT_BUILD(graph, sub, weft_build_slice(graph, rest, 2, 1, size),
                         WEFT_BUILD(graph, mul, shares, weft_build_slice(graph, row, 2, 1, size)));
  return WEFT_BUILD(graph, where, WEFT_WITH_NUMBER(graph, equal, chosen, 0), pivot, WEFT_BUILD(graph, neg, pivot));
}

static weft_status_t determinant_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  const weft_type_t *output = weft_output_type(node);
  weft_dtype_t wide = weft_dtype_widened(output->dtype);
  int64_t batch = weft_type_count(output);
  int64_t size = weft_dim_from_end(&node->inputs[0]->type, 1);
  weft_ir_value_t *x = WEFT_RESHAPE(graph, weft_build_cast(graph, node->inputs[0], wide), batch, size, size);
  weft_ir_value_t *product = WEFT_BROADCAST(graph, weft_build_scalar(graph, wide, 1), batch, 1, 1);
  for (; size; size--) product = WEFT_BUILD(graph, mul, product, size > 1 ? eliminate(graph, &x, batch, size) : x);
  *out_values = weft_build_reshape(graph, weft_build_cast(graph, product, output->dtype), output);
  return WEFT_OK;
}

const weft_op_def_t weft_op_determinant = {
    .name = "determinant",
    .traits = WEFT_OP_COMPOSITE | WEFT_OP_NO_GRADIENT,
    .required_inputs = 1,
    .infer = determinant_infer,
    .expand = determinant_expand,
};
