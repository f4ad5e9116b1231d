// The matrix products that models use, spelt with `product`.
#include "ops/product/product.h"
#include "runtime/ir/build/build.h"

// A vector is one row on the left and one column on the right.
static weft_type_t as_matrix(const weft_type_t *type, bool is_left) {
  if (type->rank != 1) return *type;
  return is_left ? WEFT_TYPE(type->dtype, 1, type->dims[0]) : WEFT_TYPE(type->dtype, type->dims[0], 1);
}

static weft_status_t infer_with_vectors(const weft_ir_node_t *node, const weft_type_t *a, const weft_type_t *b) {
  WEFT_EXPECT(a->rank && b->rank, "does not take scalars: %s x %s", WEFT_SHOW_INPUT(node, 0), WEFT_SHOW_INPUT(node, 1));
  weft_type_t matrices[] = {as_matrix(a, true), as_matrix(b, false)};
  weft_type_t type = {0};
  WEFT_TRY(weft_product_type(node, &matrices[0], &matrices[1], &type));
  if (a->rank == 1) type.dims[type.rank - 2] = type.dims[type.rank - 1];
  type.rank -= (a->rank == 1) + (b->rank == 1);
  *weft_output_type(node) = type;
  return WEFT_OK;
}

static weft_ir_value_t *multiply(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t *a,
                                 weft_ir_value_t *b, weft_ir_value_t *bias) {
  weft_type_t matrices[] = {as_matrix(&a->type, true), as_matrix(&b->type, false)};
  a = weft_build_reshape(graph, a, &matrices[0]);
  b = weft_build_reshape(graph, b, &matrices[1]);
  return weft_build_reshape(graph, WEFT_BUILD(graph, product, a, b, bias), weft_output_type(node));
}

static weft_status_t matmul_infer(const weft_ir_node_t *node) {
  return infer_with_vectors(node, &node->inputs[0]->type, &node->inputs[1]->type);
}

static weft_status_t matmul_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  *out_values = multiply(graph, node, node->inputs[0], node->inputs[1], NULL);
  return WEFT_OK;
}

const weft_op_def_t weft_op_matmul = {
    .name = "matmul",
    .traits = WEFT_OP_COMPOSITE,
    .required_inputs = 2,
    .infer = matmul_infer,
    .expand = matmul_expand,
};

static weft_status_t linear_infer(const weft_ir_node_t *node) {
  const weft_type_t *weight = &node->inputs[1]->type;
  WEFT_EXPECT(weight->rank == 2, "the weight %s is not a matrix", WEFT_SHOW_INPUT(node, 1));
  WEFT_TRY(
      infer_with_vectors(node, &node->inputs[0]->type, &WEFT_TYPE(weight->dtype, weight->dims[1], weight->dims[0])));
  return weft_epilogue_check(node, weft_output_type(node)->rank - 1);
}

static weft_status_t linear_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  weft_ir_value_t *weight = weft_build_swap_axes(graph, node->inputs[1], 0, 1);
  *out_values = multiply(graph, node, node->inputs[0], weight, weft_input(node, WEFT_INPUT_BIAS));
  return WEFT_OK;
}

const weft_op_def_t weft_op_linear = {
    .name = "linear",
    .traits = WEFT_OP_COMPOSITE,
    .required_inputs = 2,
    .optional_inputs = 1,
    .infer = linear_infer,
    .expand = linear_expand,
};

static bool is_transposed(const weft_ir_node_t *node, uint32_t index) {
  return weft_attribute_int(node->attributes, index ? "transB" : "transA", 0) != 0;
}

static weft_status_t gemm_infer(const weft_ir_node_t *node) {
  weft_type_t factors[2];
  for (uint32_t i = 0; i < 2; i++) {
    const weft_type_t *type = &node->inputs[i]->type;
    WEFT_EXPECT(type->rank == 2, "%s is not a matrix", WEFT_SHOW_INPUT(node, i));
    factors[i] = is_transposed(node, i) ? WEFT_TYPE(type->dtype, type->dims[1], type->dims[0]) : *type;
  }
  WEFT_TRY(infer_with_vectors(node, &factors[0], &factors[1]));
  WEFT_EXPECT(!weft_input(node, 2) || weft_shape_fits(&node->inputs[2]->type, weft_output_type(node)),
              "%s does not broadcast to %s", WEFT_SHOW_INPUT(node, 2), WEFT_SHOW(node->graph, weft_output_type(node)));
  return WEFT_OK;
}

static weft_ir_value_t *scaled(weft_graph_t *graph, weft_ir_value_t *x, double factor) {
  if (!x || factor == 1) return x;
  weft_ir_value_t *real = weft_dtype_is_float(x->type.dtype) ? x : weft_build_cast(graph, x, WEFT_F64);
  return weft_build_cast(graph, weft_build_with_number(graph, &weft_op_mul, real, factor), x->type.dtype);
}

static weft_status_t gemm_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  weft_ir_value_t *factors[2];
  for (uint32_t i = 0; i < 2; i++) {
    factors[i] = is_transposed(node, i) ? weft_build_swap_axes(graph, node->inputs[i], 0, 1) : node->inputs[i];
  }
  double alpha = weft_attribute_float(node->attributes, "alpha", 1);
  double beta = weft_attribute_float(node->attributes, "beta", 1);
  weft_ir_value_t *term = beta == 0 ? NULL : scaled(graph, weft_input(node, 2), beta);
  bool is_bias = term && alpha == 1 && term->type.rank == 1 && term->type.dims[0] == weft_output_type(node)->dims[1];
  weft_ir_value_t *y = scaled(graph, multiply(graph, node, factors[0], factors[1], is_bias ? term : NULL), alpha);
  *out_values = term && !is_bias ? WEFT_BUILD(graph, add, y, term) : y;
  return WEFT_OK;
}

const weft_op_def_t weft_op_gemm = {
    .name = "gemm",
    .traits = WEFT_OP_COMPOSITE,
    .required_inputs = 2,
    .optional_inputs = 1,
    .attributes = "alpha:float beta:float transA:int transB:int",
    .infer = gemm_infer,
    .expand = gemm_expand,
};
