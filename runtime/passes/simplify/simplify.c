// Removes nodes that change nothing, and merges runs of views, so that each pattern has one spelling.
// The helpers look at the new graph, whose earlier nodes are already simplified.
#include "runtime/passes/passes.h"
#include "runtime/passes/rewrite/match.h"

static weft_ir_value_t *transposed(weft_rewrite_t *rewrite, weft_ir_value_t *x, weft_order_t order) {
  const weft_ir_node_t *inner = weft_match(rewrite, x, &weft_op_transpose);
  weft_order_t inner_order = inner ? weft_transpose_order(inner) : WEFT_ROW_MAJOR;
  if (inner) x = inner->inputs[0];
  int64_t axes[WEFT_MAX_RANK];
  bool moves = false;
  for (int32_t i = 0; i < x->type.rank; i++) {
    axes[i] = (int64_t)inner_order.axes[order.axes[i]];
    moves |= axes[i] != i;
  }
  return moves ? WEFT_BUILD_WITH(rewrite->graph, transpose, WEFT_ATTRIBUTES(WEFT_INTS("perm", axes, x->type.rank)), x)
               : x;
}

// The matrices of a batch are the same however the batch is shaped, so they can be transposed before it is.
static weft_ir_value_t *unbatched_transpose(weft_rewrite_t *rewrite, weft_ir_value_t *x) {
  const weft_ir_node_t *transpose = weft_match(rewrite, x, &weft_op_transpose);
  const weft_ir_node_t *reshape = transpose ? weft_match(rewrite, transpose->inputs[0], &weft_op_reshape) : NULL;
  if (!reshape || x->type.rank < 2 || reshape->inputs[0]->type.rank < 2) return x;
  weft_ir_value_t *batch = reshape->inputs[0];
  weft_order_t order = weft_transpose_order(transpose);
  weft_order_t swap = weft_order_column_major(x->type.rank);
  bool keeps_matrices = memcmp(&order, &swap, sizeof order) == 0 &&
                        weft_dim_from_end(&batch->type, 1) == weft_dim_from_end(&x->type, 2) &&
                        weft_dim_from_end(&batch->type, 2) == weft_dim_from_end(&x->type, 1);
  return keeps_matrices ? transposed(rewrite, batch, weft_order_column_major(batch->type.rank)) : x;
}

static weft_ir_value_t *reshaped(weft_rewrite_t *rewrite, weft_ir_value_t *x, const weft_type_t *shape) {
  const weft_ir_node_t *inner = weft_match(rewrite, x, &weft_op_reshape);
  return weft_build_reshape(rewrite->graph, unbatched_transpose(rewrite, inner ? inner->inputs[0] : x), shape);
}

// A product of flattened rows that is shaped back is a product of the rows as they were.
static weft_ir_value_t *unflattened_product(weft_rewrite_t *rewrite, const weft_ir_node_t *reshape) {
  const weft_ir_node_t *product = weft_match_sole(rewrite, reshape->inputs[0], &weft_op_product);
  weft_type_t rows = *weft_output_type(reshape);
  if (!product || product->inputs[1]->type.rank != 2 || rows.rank < 2 || !weft_type_count(&rows) ||
      weft_dim_from_end(&rows, 1) != product->inputs[1]->type.dims[1] || weft_input(product, WEFT_INPUT_RESIDUAL) ||
      !weft_match(rewrite, product->inputs[0], &weft_op_reshape)) {
    return NULL;
  }
  rows.dims[rows.rank - 1] = product->inputs[1]->type.dims[0];
  weft_ir_node_t model = weft_rewrite_model(rewrite, product);
  model.inputs[0] = reshaped(rewrite, model.inputs[0], &rows);
  return weft_build(rewrite->graph, model.op, model.attributes, model.inputs, model.input_count);
}

static bool is_exactly(const weft_ir_value_t *value, double number) {
  double found;
  return weft_literal_scalar(value, &found) && found == number;
}

// The input that the node passes on unchanged, or NULL.
static const weft_ir_value_t *passed_on(const weft_ir_node_t *node) {
  const weft_op_def_t *op = node->op;
  if (op == &weft_op_identity || op == &weft_op_cast || op == &weft_op_expand) return node->inputs[0];
  if (op == &weft_op_slice) return !weft_input(node, 4) || is_exactly(node->inputs[4], 1) ? node->inputs[0] : NULL;
  for (uint32_t i = 0; op == &weft_op_concat && i < node->input_count; i++) {
    if (weft_shapes_equal(&node->inputs[i]->type, weft_output_type(node))) return node->inputs[i];
  }
  if (op == &weft_op_div || op == &weft_op_pow) return is_exactly(node->inputs[1], 1) ? node->inputs[0] : NULL;
  for (uint32_t i = 0; (op == &weft_op_mul || op == &weft_op_and) && i < 2; i++) {
    if (is_exactly(node->inputs[i], 1)) return node->inputs[1 - i];
  }
  return NULL;
}

// It sums nothing. One of a single row is left alone, as it may be attention over one token.
static bool is_outer_product(const weft_ir_node_t *node) {
  return node->op == &weft_op_product && weft_dim_from_end(&node->inputs[0]->type, 1) == 1 &&
         weft_dim_from_end(&node->inputs[0]->type, 2) > 1 && !weft_input(node, WEFT_INPUT_BIAS);
}

static weft_ir_value_t *simplified(weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  if (node->op == &weft_op_transpose) {
    return transposed(rewrite, weft_replacement_of(rewrite, node->inputs[0]), weft_transpose_order(node));
  }
  if (node->op == &weft_op_reshape) {
    weft_ir_value_t *product = unflattened_product(rewrite, node);
    return product ? product : reshaped(rewrite, weft_replacement_of(rewrite, node->inputs[0]), weft_output_type(node));
  }
  if (is_outer_product(node)) {
    return WEFT_BUILD(rewrite->graph, mul, weft_replacement_of(rewrite, node->inputs[0]),
                      weft_replacement_of(rewrite, node->inputs[1]));
  }
  const weft_ir_value_t *same = passed_on(node);
  return same && weft_types_equal(&same->type, weft_output_type(node)) ? weft_replacement_of(rewrite, same) : NULL;
}

static bool simplify_rule(weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  weft_ir_value_t *replacement = weft_node_is_pinned(node) ? NULL : simplified(rewrite, node);
  return replacement && weft_replace(rewrite, node->outputs[0], replacement);
}

static bool may_simplify(const weft_ir_node_t *node) {
  return node->op->view || is_outer_product(node) || passed_on(node);
}

const weft_pass_t weft_pass_simplify = {.concerns = may_simplify, .rule = simplify_rule};
