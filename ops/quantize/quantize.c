// `quantize` and `dequantize`, which are ONNX's linear ones, and `dynamic_quantize`, which finds its own scale.
#include "ops/quantize/quantize.h"

#include <inttypes.h>

#include "ops/quantize/range.cuh"

static int64_t block_size_of(const weft_ir_node_t *node) {
  return weft_attribute_int(node->attributes, "block_size", 0);
}

static bool is_single(const weft_type_t *scale) {
  return weft_type_count(scale) == 1;
}

static bool fits_blocks(const weft_type_t *scale, const weft_type_t *x, int32_t axis, int64_t block) {
  bool fits = scale->rank == x->rank;
  for (int32_t i = 0; fits && i < x->rank; i++) {
    int64_t size = x->dims[i];
    fits = weft_dims_agree(scale->dims[i], i == axis && size > 0 ? (size - 1) / block + 1 : size);
  }
  return fits;
}

weft_status_t weft_scales_check(const weft_ir_node_t *node) {
  const weft_type_t *x = &node->inputs[WEFT_CODED_X]->type;
  const weft_type_t *scale = &node->inputs[WEFT_CODED_SCALE]->type;
  const weft_ir_value_t *zero = weft_input(node, WEFT_CODED_ZERO);
  int64_t block = block_size_of(node);
  WEFT_EXPECT(block >= 0, "the block size is %" PRId64, block);
  WEFT_EXPECT(weft_dtype_class(scale->dtype) == WEFT_CLASS_REAL, "the scale is %s, not a float",
              WEFT_SHOW_INPUT(node, WEFT_CODED_SCALE));
  bool is_alike = !zero || zero->type.rank == scale->rank;
  for (int32_t i = 0; zero && is_alike && i < scale->rank; i++)
    is_alike = weft_dims_agree(zero->type.dims[i], scale->dims[i]);
  WEFT_EXPECT(is_alike || (is_single(scale) && is_single(&zero->type)),
              "the zero point %s is not shaped like the scale %s", WEFT_SHOW_INPUT(node, WEFT_CODED_ZERO),
              WEFT_SHOW_INPUT(node, WEFT_CODED_SCALE));
  if (is_single(scale)) return WEFT_OK;
  int32_t axis;
  WEFT_TRY(weft_node_axis(node, 1, &axis));
  WEFT_EXPECT(
      block ? fits_blocks(scale, x, axis, block) : scale->rank == 1 && weft_dims_agree(scale->dims[0], x->dims[axis]),
      "the scale %s does not fit axis %d of %s with a block size of %" PRId64, WEFT_SHOW_INPUT(node, WEFT_CODED_SCALE),
      axis, WEFT_SHOW_INPUT(node, WEFT_CODED_X), block);
  return WEFT_OK;
}

// The scale or the zero point as float32, shaped to broadcast against x. NULL for one that is left out or is just 0.
static weft_ir_value_t *spread(weft_graph_t *graph, const weft_ir_node_t *node, uint32_t input) {
  weft_ir_value_t *value = weft_input(node, input);
  double number;
  if (!value || (input == WEFT_CODED_ZERO && weft_literal_scalar(value, &number) && number == 0)) return NULL;
  value = weft_build_cast(graph, value, WEFT_F32);
  weft_type_t shape = {.dims = {1, 1, 1, 1, 1, 1, 1, 1}};
  int32_t axis;
  if (is_single(&value->type) || weft_node_axis(node, 1, &axis) != WEFT_OK)
    return weft_build_reshape(graph, value, &shape);
  const weft_type_t *x = &node->inputs[WEFT_CODED_X]->type;
  shape.rank = x->rank - axis;
  shape.dims[0] = x->dims[axis];
  if (!block_size_of(node)) return weft_build_reshape(graph, value, &shape);
  weft_ir_value_t *places =
      WEFT_BUILD(graph, range, weft_build_scalar(graph, WEFT_I64, 0),
                 weft_build_scalar(graph, WEFT_I64, (double)x->dims[axis]), weft_build_scalar(graph, WEFT_I64, 1));
  double block = (double)WEFT_MIN(block_size_of(node), WEFT_MAX_COUNT);
  return WEFT_BUILD_WITH(graph, gather, WEFT_ATTRIBUTES(WEFT_INT("axis", axis)), value,
                         weft_build_with_number(graph, &weft_op_div, places, block));
}

static bool can_hold_steps(weft_dtype_t dtype) {
  return dtype != WEFT_BOOL && dtype != WEFT_F8E8M0 && !weft_dtype_is_float(dtype) && weft_dtype_bits(dtype) <= 32;
}

static weft_status_t quantize_infer(const weft_ir_node_t *node) {
  const weft_ir_value_t *zero = weft_input(node, WEFT_CODED_ZERO);
  weft_type_t *type = weft_output_type(node);
  *type = node->inputs[WEFT_CODED_X]->type;
  WEFT_TRY(weft_scales_check(node));
  int64_t to = weft_attribute_int(node->attributes, "to", zero ? zero->type.dtype : WEFT_U8);
  WEFT_EXPECT(weft_dtype_from_integer(to, &type->dtype) && can_hold_steps(type->dtype), "cannot quantise to %s",
              weft_dtype_name(type->dtype));
  WEFT_EXPECT(!zero || zero->type.dtype == type->dtype, "the zero point is %s, not %s",
              WEFT_SHOW_INPUT(node, WEFT_CODED_ZERO), weft_dtype_name(type->dtype));
  return WEFT_OK;
}

static weft_status_t quantize_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  weft_dtype_t dtype = weft_output_type(node)->dtype;
  bool is_integer = weft_dtype_class(dtype) != WEFT_CLASS_REAL;
  weft_ir_value_t *x = weft_build_cast(graph, node->inputs[WEFT_CODED_X], WEFT_F32);
  weft_ir_value_t *y = WEFT_BUILD(graph, div, x, spread(graph, node, WEFT_CODED_SCALE));
  if (is_integer) y = WEFT_BUILD(graph, round, y);
  weft_ir_value_t *zero = spread(graph, node, WEFT_CODED_ZERO);
  if (zero) y = WEFT_BUILD(graph, add, y, zero);
  if (is_integer) {
    // Float32 cannot hold the largest integer of 32 bits.
    weft_dtype_t bounds = weft_dtype_bits(dtype) > 16 ? WEFT_F64 : WEFT_F32;
    y = WEFT_BUILD(graph, clip, weft_build_cast(graph, y, bounds),
                   weft_build_scalar(graph, bounds, weft_dtype_lowest(dtype)),
                   weft_build_scalar(graph, bounds, weft_dtype_highest(dtype)));
  }
  *out_values = weft_build_cast_with(graph, y, dtype, node->attributes);
  return WEFT_OK;
}

const weft_op_def_t weft_op_quantize = {
    .name = "quantize",
    .traits = WEFT_OP_QUANTIZED | WEFT_OP_READS_CODES | WEFT_OP_NO_GRADIENT,
    .required_inputs = 2,
    .optional_inputs = 1,
    .attributes = "axis:int block_size:int to:int saturate:int",
    .infer = quantize_infer,
    .expand = quantize_expand,
    .gradient = weft_gradient_is_zero,
};

static weft_status_t dequantize_infer(const weft_ir_node_t *node) {
  const weft_ir_value_t *zero = weft_input(node, WEFT_CODED_ZERO);
  weft_type_t *type = weft_output_type(node);
  *type = node->inputs[WEFT_CODED_X]->type;
  WEFT_EXPECT(can_hold_steps(type->dtype), "does not take %s", weft_dtype_name(type->dtype));
  WEFT_EXPECT(!zero || zero->type.dtype == type->dtype, "the zero point is %s, not %s",
              WEFT_SHOW_INPUT(node, WEFT_CODED_ZERO), weft_dtype_name(type->dtype));
  WEFT_TRY(weft_scales_check(node));
  weft_dtype_t scale = node->inputs[WEFT_CODED_SCALE]->type.dtype;
  int64_t to = weft_attribute_int(node->attributes, "to", weft_dtype_is_float(scale) ? scale : WEFT_F32);
  WEFT_EXPECT(weft_dtype_from_integer(to, &type->dtype) && weft_dtype_is_float(type->dtype),
              "attribute \"to\" is not a float type");
  return WEFT_OK;
}

// Element-wise ops fuse with their neighbours. They would also be computed ahead for a constant, which is as well only
// for a vector, such as a bias.
static weft_status_t dequantize_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  weft_ir_value_t *x = node->inputs[WEFT_CODED_X];
  weft_dtype_t dtype = weft_output_type(node)->dtype;
  if (weft_dtype_is_coded(x->type.dtype) || block_size_of(node) || (x->constant && x->type.rank > 1)) {
    *out_values = WEFT_BUILD_WITH(
        graph, decode, weft_attributes_merge(&graph->pool, node->attributes, WEFT_ATTRIBUTES(WEFT_INT("to", dtype))), x,
        node->inputs[WEFT_CODED_SCALE], weft_input(node, WEFT_CODED_ZERO));
    return WEFT_OK;
  }
  weft_ir_value_t *y = weft_build_cast(graph, x, WEFT_F32);
  weft_ir_value_t *zero = spread(graph, node, WEFT_CODED_ZERO);
  if (zero) y = WEFT_BUILD(graph, sub, y, zero);
  *out_values = weft_build_cast(graph, WEFT_BUILD(graph, mul, y, spread(graph, node, WEFT_CODED_SCALE)), dtype);
  return WEFT_OK;
}

const weft_op_def_t weft_op_dequantize = {
    .name = "dequantize",
    .traits = WEFT_OP_QUANTIZED | WEFT_OP_READS_CODES | WEFT_OP_AT_LAUNCH | WEFT_OP_NO_GRADIENT,
    .required_inputs = 2,
    .optional_inputs = 1,
    .attributes = "axis:int block_size:int to:int",
    .infer = dequantize_infer,
    .expand = dequantize_expand,
};

static weft_status_t dynamic_infer(const weft_ir_node_t *node) {
  weft_type_t type = node->inputs[0]->type;
  WEFT_EXPECT(type.dtype == WEFT_F32, "takes f32, not %s", WEFT_SHOW_INPUT(node, 0));
  WEFT_EXPECT(node->output_count == WEFT_DYNAMIC_OUTPUTS, "gives %d outputs, not %u", WEFT_DYNAMIC_OUTPUTS,
              node->output_count);
  WEFT_EXPECT(weft_dtype_from_integer(weft_attribute_int(node->attributes, "to", WEFT_U8), &type.dtype) &&
                  weft_dtype_is_byte_integer(type.dtype),
              "attribute \"to\" is neither u8 nor i8");
  node->outputs[WEFT_DYNAMIC_Y]->type = type;
  node->outputs[WEFT_DYNAMIC_SCALE]->type = (weft_type_t){.dtype = WEFT_F32};
  node->outputs[WEFT_DYNAMIC_ZERO]->type = (weft_type_t){.dtype = type.dtype};
  return WEFT_OK;
}

static weft_status_t dynamic_reference(const weft_ir_node_t *node, const weft_array_t *inputs,
                                       const weft_array_t *outputs) {
  weft_loop_t loop = weft_loop_over((weft_layout_t[]){outputs->layout, inputs->layout}, 2);
  weft_number_t numbers[WEFT_MAX_RUN];
  float lowest = 0;
  float highest = 0;
  for (weft_run_t run = {0}; weft_loop_next(&loop, &run);) {
    weft_array_load(inputs, run.offsets[1], run.strides[1], run.length, numbers);
    for (int64_t i = 0; i < run.length; i++) {
      lowest = fminf(lowest, (float)numbers[i].real);
      highest = fmaxf(highest, (float)numbers[i].real);
    }
  }
  weft_steps_t steps = weft_steps_over(lowest, highest);
  int64_t first = (int64_t)weft_dtype_lowest(weft_output_type(node)->dtype);
  weft_array_store(&outputs[WEFT_DYNAMIC_SCALE], 0, 0, 1, &(weft_number_t){.real = steps.scale});
  weft_array_store(&outputs[WEFT_DYNAMIC_ZERO], 0, 0, 1, &(weft_number_t){.integer = first + (int64_t)steps.zero});
  for (weft_run_t run = {0}; weft_loop_next(&loop, &run);) {
    weft_array_load(inputs, run.offsets[1], run.strides[1], run.length, numbers);
    for (int64_t i = 0; i < run.length; i++) numbers[i].integer = first + weft_step_of(steps, (float)numbers[i].real);
    weft_array_store(outputs, run.offsets[0], run.strides[0], run.length, numbers);
  }
  return WEFT_OK;
}

// With "to" as i8, each element and the zero point are 128 less.
const weft_op_def_t weft_op_dynamic_quantize = {
    .name = "dynamic_quantize",
    .traits = WEFT_OP_NO_GRADIENT,
    .required_inputs = 1,
    .extra_outputs = WEFT_DYNAMIC_OUTPUTS - 1,
    .attributes = "to:int",
    .infer = dynamic_infer,
    .reference = dynamic_reference,
};
