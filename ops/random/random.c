// Seeded random tensors. An element follows from the seed and its row-major position alone, by integer arithmetic, so
// every device and layout draws the same bits.
#include <float.h>
#include <math.h>

#include "runtime/ir/build/build.h"

enum { SHAPE, SEED };

static weft_status_t random_infer(const weft_ir_node_t *node) {
  const weft_type_t *seed = &node->inputs[SEED]->type;
  int64_t to = weft_attribute_int(node->attributes, "to", WEFT_F32);
  WEFT_EXPECT(to >= WEFT_F16 && to <= WEFT_F64, "attribute \"to\" is not a float type");
  WEFT_EXPECT(!weft_dtype_is_float(seed->dtype) && weft_dims_agree(weft_type_count(seed), 1),
              "the seed %s is not one integer", WEFT_SHOW_INPUT(node, SEED));
  return weft_static_shape(node, SHAPE, (weft_dtype_t)to, weft_output_type(node));
}

// The positions are added axis by axis, so that no table of the output's size is stored.
static weft_ir_value_t *random_bits(weft_graph_t *graph, const weft_ir_node_t *node) {
  const weft_type_t *type = weft_output_type(node);
  weft_ir_value_t *zero = weft_build_scalar(graph, WEFT_U64, 0);
  if (!weft_type_count(type)) return weft_build_broadcast(graph, zero, type);
  weft_ir_value_t *seed = weft_build_reshape(graph, node->inputs[SEED], &zero->type);
  weft_ir_value_t *counter = WEFT_BUILD(graph, scramble, weft_build_cast(graph, seed, WEFT_U64));
  for (int32_t axis = 0; axis < type->rank; axis++) {
    double stride = (double)weft_shape_product(type, axis + 1, type->rank);
    weft_ir_value_t *end = weft_build_scalar(graph, WEFT_U64, stride * (double)type->dims[axis]);
    weft_ir_value_t *offsets = WEFT_BUILD(graph, range, zero, end, weft_build_scalar(graph, WEFT_U64, stride));
    weft_type_t column = {.rank = type->rank - axis, .dims = {type->dims[axis], 1, 1, 1, 1, 1, 1, 1}};
    counter = WEFT_BUILD(graph, add, counter, weft_build_reshape(graph, offsets, &column));
  }
  return WEFT_BUILD(graph, scramble, counter);
}

// As many leading bits as `dtype` has digits, as a fraction in [0, 1). No step rounds, so none can reach 1.
static weft_ir_value_t *fraction(weft_graph_t *graph, weft_ir_value_t *bits, weft_dtype_t dtype) {
  static const int digits[] = {[WEFT_F16] = 11, [WEFT_BF16] = 8, [WEFT_F32] = FLT_MANT_DIG, [WEFT_F64] = DBL_MANT_DIG};
  weft_ir_value_t *leading = weft_build_with_number(graph, &weft_op_shift_right, bits, 64 - digits[dtype]);
  return weft_build_with_number(graph, &weft_op_mul, weft_build_cast(graph, leading, dtype), ldexp(1, -digits[dtype]));
}

static weft_status_t uniform_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  *out_values = fraction(graph, random_bits(graph, node), weft_output_type(node)->dtype);
  return WEFT_OK;
}

// The Box-Muller transform. It works in float64, where the devices' log and cos differ too little to show in a narrower
// result.
static weft_status_t normal_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  const double turn = 6.283185307179586;
  weft_dtype_t dtype = weft_output_type(node)->dtype;
  weft_ir_value_t *bits = random_bits(graph, node);
  weft_ir_value_t *tail = weft_build_with_number(graph, &weft_op_add, fraction(graph, bits, WEFT_F64), 0x1p-53);
  weft_ir_value_t *square = weft_build_with_number(graph, &weft_op_mul, WEFT_BUILD(graph, log, tail), -2);
  weft_ir_value_t *radius = WEFT_BUILD(graph, sqrt, square);
  weft_ir_value_t *turns = fraction(graph, WEFT_BUILD(graph, scramble, bits), WEFT_F64);
  weft_ir_value_t *angle = weft_build_with_number(graph, &weft_op_mul, turns, turn);
  weft_ir_value_t *normal = WEFT_BUILD(graph, mul, radius, WEFT_BUILD(graph, cos, angle));
  *out_values = weft_build_cast(graph, weft_build_cast(graph, normal, weft_dtype_widened(dtype)), dtype);
  return WEFT_OK;
}

#define RANDOM(op, expansion)            \
  const weft_op_def_t weft_op_##op = {   \
      .name = #op,                       \
      .traits = WEFT_OP_COMPOSITE,       \
      .required_inputs = 2,              \
      .static_inputs = WEFT_BIT(SHAPE),  \
      .attributes = "to:int",            \
      .infer = random_infer,             \
      .gradient = weft_gradient_is_zero, \
      .expand = (expansion),             \
  };

RANDOM(random_uniform, uniform_expand)
RANDOM(random_normal, normal_expand)
