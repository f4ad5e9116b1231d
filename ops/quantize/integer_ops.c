// `integer_matmul` and `integer_conv`: the exact sums of (a - a's zero point) times (b - b's), from 8 bits to 32.
#include "ops/conv/conv.h"
#include "ops/quantize/quantize.h"

enum { A, B, A_ZERO, B_ZERO };

// The type that `op` gives for float factors of the same shapes, as i32.
static weft_status_t infer_as(const weft_op_def_t *op, const weft_ir_node_t *node) {
  weft_ir_value_t factors[2];
  for (uint32_t i = A; i <= B; i++) {
    const weft_ir_value_t *zero = weft_input(node, A_ZERO + i);
    factors[i] = *node->inputs[i];
    weft_dtype_t dtype = factors[i].type.dtype;
    WEFT_EXPECT(weft_dtype_is_byte_integer(dtype), "takes i8 or u8, not %s", WEFT_SHOW_INPUT(node, i));
    WEFT_EXPECT(!zero || zero->type.dtype == dtype, "the zero point of %s is %s", WEFT_SHOW_INPUT(node, i),
                WEFT_SHOW_INPUT(node, A_ZERO + i));
    factors[i].type.dtype = WEFT_F32;
  }
  weft_ir_node_t model = *node;
  model.op = op;
  model.inputs = (weft_ir_value_t *[]){&factors[A], &factors[B]};
  model.input_count = 2;
  WEFT_TRY(op->infer(&model));
  weft_output_type(node)->dtype = WEFT_I32;
  return WEFT_OK;
}

// The shape in which a factor's zero point broadcasts against it. A vector lies along `axis`, counted from the end.
static weft_type_t zero_shape(const weft_ir_node_t *node, uint32_t factor, int32_t position) {
  const weft_type_t *zero = &node->inputs[A_ZERO + factor]->type;
  if (weft_type_count(zero) == 1) return (weft_type_t){0};
  return zero->rank == 1 ? (weft_type_t){zero->dtype, position, {zero->dims[0], 1, 1, 1, 1, 1, 1, 1}} : *zero;
}

static int32_t zero_position(const weft_ir_node_t *node, uint32_t factor) {
  if (node->op == &weft_op_integer_conv) return node->inputs[B]->type.rank;
  return factor == A ? 2 : 1;
}

static weft_status_t check_zeros(const weft_ir_node_t *node) {
  for (uint32_t i = A; i <= B; i++) {
    if (!weft_input(node, A_ZERO + i)) continue;
    weft_type_t shape = zero_shape(node, i, zero_position(node, i));
    bool must_be_single = node->op == &weft_op_integer_conv && i == A && weft_type_is_static(&shape);
    WEFT_EXPECT(weft_shape_fits(&shape, &node->inputs[i]->type) && !(must_be_single && shape.rank),
                "the zero point %s does not fit %s", WEFT_SHOW_INPUT(node, A_ZERO + i), WEFT_SHOW_INPUT(node, i));
  }
  return WEFT_OK;
}

// A factor less its zero point. It is decoded at launch, so that a weight stays as it is.
static weft_ir_value_t *centered(weft_graph_t *graph, const weft_ir_node_t *node, uint32_t factor, weft_dtype_t dtype) {
  weft_ir_value_t *x = node->inputs[factor];
  x = weft_build_cast(graph, x->constant ? WEFT_BUILD(graph, decode, x) : x, dtype);
  if (!weft_input(node, A_ZERO + factor)) return x;
  weft_type_t shape = zero_shape(node, factor, zero_position(node, factor));
  return WEFT_BUILD(graph, sub, x,
                    weft_build_reshape(graph, weft_build_cast(graph, node->inputs[A_ZERO + factor], dtype), &shape));
}

static weft_status_t matmul_infer(const weft_ir_node_t *node) {
  WEFT_TRY(infer_as(&weft_op_matmul, node));
  return check_zeros(node);
}

static weft_status_t matmul_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  weft_ir_value_t *a = centered(graph, node, A, WEFT_I32);
  *out_values = WEFT_BUILD(graph, matmul, a, centered(graph, node, B, WEFT_I32));
  return WEFT_OK;
}

const weft_op_def_t weft_op_integer_matmul = {
    .name = "integer_matmul",
    .traits = WEFT_OP_QUANTIZED | WEFT_OP_NO_GRADIENT,
    .required_inputs = 2,
    .optional_inputs = 2,
    .infer = matmul_infer,
    .expand = matmul_expand,
};

static weft_status_t conv_infer(const weft_ir_node_t *node) {
  WEFT_TRY(infer_as(&weft_op_conv, node));
  return check_zeros(node);
}

// No precision narrows float64, and it holds every sum exactly.
static weft_status_t conv_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  weft_ir_value_t *x = centered(graph, node, A, WEFT_F64);
  weft_ir_value_t *sums = WEFT_BUILD_WITH(graph, conv, node->attributes, x, centered(graph, node, B, WEFT_F64));
  *out_values = weft_build_cast(graph, WEFT_BUILD(graph, round, sums), WEFT_I32);
  return WEFT_OK;
}

const weft_op_def_t weft_op_integer_conv = {
    .name = "integer_conv",
    .traits = WEFT_OP_QUANTIZED | WEFT_OP_NO_GRADIENT,
    .required_inputs = 2,
    .optional_inputs = 2,
    .attributes = "group:int " WEFT_WINDOW_ATTRIBUTES,
    .infer = conv_infer,
    .expand = conv_expand,
};
