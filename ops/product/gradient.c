// The gradient of a product as expansions make it: with a bias at most, since the rest of an epilogue is fused later.
#include "ops/product/product.h"
#include "runtime/ir/build/backward.h"

static weft_ir_value_t *transposed(weft_graph_t *graph, weft_ir_value_t *x) {
  return weft_build_swap_axes(graph, x, -1, -2);
}

static weft_ir_value_t *as_matrix(weft_graph_t *graph, weft_ir_value_t *x) {
  int64_t rows = weft_shape_product(&x->type, 0, x->type.rank - 1);
  return weft_build_reshape(graph, x, &WEFT_TYPE(x->type.dtype, rows, weft_dim_from_end(&x->type, 1)));
}

weft_status_t weft_product_gradient(const weft_backward_t *backward) {
  weft_graph_t *graph = backward->graph;
  weft_ir_value_t *a = backward->node->inputs[0];
  weft_ir_value_t *b = backward->node->inputs[1];
  weft_ir_value_t *given = backward->given[0];
  if (weft_input(backward->node, WEFT_INPUT_BIAS)) backward->found[WEFT_INPUT_BIAS] = given;
  if (backward->is_wanted[0]) backward->found[0] = WEFT_BUILD(graph, product, given, transposed(graph, b));
  if (!backward->is_wanted[1]) return WEFT_OK;
  // One deep product sums over the batch too.
  if (b->type.rank == 2) {
    a = as_matrix(graph, a);
    given = as_matrix(graph, given);
  }
  // The gradient of a linear layer's weight is to lie as the weight does.
  const weft_ir_node_t *source = b->producer;
  backward->found[1] = source && source->op == &weft_op_transpose
                           ? transposed(graph, WEFT_BUILD(graph, product, transposed(graph, given), a))
                           : WEFT_BUILD(graph, product, transposed(graph, a), given);
  return WEFT_OK;
}
