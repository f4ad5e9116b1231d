// The norms that models use, spelt with the fused norm or with element-wise ops.
#include <inttypes.h>
#include <math.h>

#include "ops/norm/norm.h"
#include "runtime/ir/build/build.h"

static double epsilon_of(const weft_ir_node_t *node) {
  return weft_attribute_float(node->attributes, "epsilon", 1e-5);
}

static weft_ir_value_t *widened(weft_graph_t *graph, weft_ir_value_t *x) {
  return weft_build_cast(graph, x, weft_dtype_widened(x->type.dtype));
}

static weft_ir_value_t *deviation(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t *variance) {
  return WEFT_BUILD(graph, sqrt, weft_build_with_number(graph, &weft_op_add, variance, epsilon_of(node)));
}

typedef struct moments {
  weft_ir_value_t *mean, *centered, *variance;
} moments_t;

static moments_t moments_of(weft_graph_t *graph, weft_ir_value_t *x, uint32_t axes) {
  x = widened(graph, x);
  moments_t moments = {.mean = weft_build_reduce(graph, &weft_op_reduce_mean, x, axes)};
  moments.centered = WEFT_BUILD(graph, sub, x, moments.mean);
  weft_ir_value_t *squares = WEFT_BUILD(graph, mul, moments.centered, moments.centered);
  moments.variance = weft_build_reduce(graph, &weft_op_reduce_mean, squares, axes);
  return moments;
}

// Layer norm and RMS norm. The first can also give the mean and the inverse deviation.

static weft_status_t trailing_norm_infer(const weft_ir_node_t *node) {
  int32_t axis;
  WEFT_TRY(weft_node_axis(node, -1, &axis));
  for (uint32_t i = 0; i < node->input_count; i++) {
    WEFT_TRY(weft_expect_float(node, i));
    WEFT_EXPECT(!node->inputs[i] || weft_shape_fits(&node->inputs[i]->type, &node->inputs[0]->type),
                "%s does not broadcast to %s", WEFT_SHOW_INPUT(node, i), WEFT_SHOW_INPUT(node, 0));
  }
  weft_type_t type = *weft_output_type(node) = node->inputs[0]->type;
  type.dtype = weft_dtype_widened(type.dtype);
  for (int32_t i = axis; i < type.rank; i++) type.dims[i] = 1;
  for (uint32_t i = 1; i < node->output_count; i++) node->outputs[i]->type = type;
  return WEFT_OK;
}

// Merges the axes from `axis` on, so that an operand of the norm is seen by rows.
static weft_ir_value_t *as_rows(weft_graph_t *graph, weft_ir_value_t *value, const weft_type_t *x, int32_t axis) {
  if (!value || axis == x->rank - 1) return value;
  weft_type_t whole = *x;
  for (int32_t i = 0; i < axis; i++) {
    whole.dims[i] = x->rank - i <= value->type.rank ? weft_dim_from_end(&value->type, x->rank - i) : 1;
  }
  weft_type_t rows = whole;
  rows.rank = axis + 1;
  rows.dims[axis] = weft_shape_product(x, axis, x->rank);
  return weft_build_reshape(graph, weft_build_broadcast(graph, value, &whole), &rows);
}

static weft_status_t trailing_norm_expand(weft_graph_t *graph, const weft_ir_node_t *node,
                                          weft_ir_value_t **out_values) {
  const weft_type_t *type = &node->inputs[0]->type;
  int32_t axis = 0;
  WEFT_TRY(weft_node_axis(node, -1, &axis));
  weft_ir_value_t *inputs[3];
  for (uint32_t i = 0; i < 3; i++) inputs[i] = as_rows(graph, weft_input(node, i), type, axis);
  const weft_attribute_t *attributes =
      WEFT_ATTRIBUTES(WEFT_FLOAT("epsilon", epsilon_of(node)), WEFT_INT("center", node->op == &weft_op_layer_norm));
  *out_values = weft_build_reshape(graph, weft_build(graph, &weft_op_norm, attributes, inputs, 3), type);
  if (node->output_count == 1) return WEFT_OK;
  moments_t moments = moments_of(graph, node->inputs[0], ~0U << axis);
  out_values[1] = moments.mean;
  if (node->output_count > 2) out_values[2] = WEFT_BUILD(graph, reciprocal, deviation(graph, node, moments.variance));
  return WEFT_OK;
}

#define TRAILING_NORM(op, optional, extra)    \
  const weft_op_def_t weft_op_##op = {        \
      .name = #op,                            \
      .traits = WEFT_OP_COMPOSITE,            \
      .required_inputs = 1,                   \
      .optional_inputs = (optional),          \
      .extra_outputs = (extra),               \
      .attributes = "axis:int epsilon:float", \
      .infer = trailing_norm_infer,           \
      .expand = trailing_norm_expand,         \
  };

TRAILING_NORM(layer_norm, 2, 2)
TRAILING_NORM(rms_norm, 1, 0)

// Batch norm. Its parameters have one value for each channel, or one for each element of a sample.

enum { SCALE = 1, BIAS, MEAN, VARIANCE };

static bool is_training(const weft_ir_node_t *node) {
  return weft_attribute_int(node->attributes, "training_mode", 0) != 0;
}

static bool fits_sample(const weft_type_t *parameter, const weft_type_t *x) {
  if (x->rank == 1) return parameter->rank == 1 && weft_dims_agree(parameter->dims[0], 1);
  bool fits = x->rank > 1 && (parameter->rank == 1 || parameter->rank == x->rank - 1);
  for (int32_t i = 0; fits && i < parameter->rank; i++) fits = weft_dims_agree(parameter->dims[i], x->dims[i + 1]);
  return fits;
}

static weft_status_t batch_norm_infer(const weft_ir_node_t *node) {
  const weft_type_t *x = &node->inputs[0]->type;
  WEFT_TRY(weft_expect_float(node, 0));
  for (uint32_t i = SCALE; i <= VARIANCE; i++) {
    const weft_type_t *type = &node->inputs[i]->type;
    WEFT_TRY(weft_expect_float(node, i));
    WEFT_EXPECT(type->rank == node->inputs[SCALE]->type.rank && fits_sample(type, x),
                "%s is not one value for each channel of %s", WEFT_SHOW_INPUT(node, i), WEFT_SHOW_INPUT(node, 0));
  }
  WEFT_EXPECT(node->output_count == 1 || is_training(node), "gives running statistics only in training mode");
  *weft_output_type(node) = *x;
  for (uint32_t i = 1; i < node->output_count; i++) node->outputs[i]->type = node->inputs[MEAN + i - 1]->type;
  return WEFT_OK;
}

// An input whose first axis is that of the channels, shaped to broadcast to `rank` axes, in the type that the norm
// computes in. NULL if it is left out.
static weft_ir_value_t *parameter(weft_graph_t *graph, const weft_ir_node_t *node, uint32_t index, int32_t rank) {
  weft_ir_value_t *value = weft_input(node, index);
  if (!value) return NULL;
  weft_type_t shape = value->type;
  while (shape.rank < rank - 1) shape.dims[shape.rank++] = 1;
  return weft_build_cast(graph, weft_build_reshape(graph, value, &shape),
                         weft_dtype_widened(node->inputs[0]->type.dtype));
}

// Normalises by the batch's own statistics. The further outputs are the running ones, moved towards those. The
// attribute "correction" comes off the count that divides the variance which they take in.
static void train_batch_norm(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t *const *inputs,
                             weft_ir_value_t **out_values) {
  uint32_t axes = node->inputs[SCALE]->type.rank == 1 ? ~WEFT_BIT(1) : WEFT_BIT(0);
  moments_t moments = moments_of(graph, node->inputs[0], axes);
  weft_ir_value_t *factor = WEFT_BUILD(graph, div, inputs[SCALE], deviation(graph, node, moments.variance));
  weft_ir_value_t *y = WEFT_BUILD(graph, add, WEFT_BUILD(graph, mul, moments.centered, factor), inputs[BIAS]);
  out_values[0] = weft_build_cast(graph, y, weft_output_type(node)->dtype);
  double momentum = weft_attribute_float(node->attributes, "momentum", 0.9);
  double count =
      (double)weft_type_count(weft_output_type(node)) / fmax((double)weft_type_count(&moments.mean->type), 1);
  double correction = count / fmax(count - (double)weft_attribute_int(node->attributes, "correction", 0), 1);
  for (uint32_t i = 1; i < node->output_count; i++) {
    const weft_type_t *type = &node->outputs[i]->type;
    weft_ir_value_t *past = weft_build_with_number(graph, &weft_op_mul, inputs[MEAN + i - 1], momentum);
    weft_ir_value_t *present =
        i == 1 ? weft_build_with_number(graph, &weft_op_mul, moments.mean, 1 - momentum)
               : weft_build_with_number(graph, &weft_op_mul, moments.variance, (1 - momentum) * correction);
    weft_ir_value_t *running = weft_build_cast(graph, WEFT_BUILD(graph, add, past, present), type->dtype);
    out_values[i] = weft_build_reshape(graph, running, type);
  }
}

// x * factor + shift. Both depend on weights alone, so they are prepared once, or folded into a convolution.
static weft_status_t batch_norm_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  weft_ir_value_t *x = node->inputs[0];
  weft_ir_value_t *inputs[VARIANCE + 1];
  for (uint32_t i = SCALE; i <= VARIANCE; i++) inputs[i] = parameter(graph, node, i, x->type.rank);
  if (is_training(node)) {
    train_batch_norm(graph, node, inputs, out_values);
    return WEFT_OK;
  }
  weft_ir_value_t *factor = WEFT_BUILD(graph, div, inputs[SCALE], deviation(graph, node, inputs[VARIANCE]));
  weft_ir_value_t *shift = WEFT_BUILD(graph, sub, inputs[BIAS], WEFT_BUILD(graph, mul, inputs[MEAN], factor));
  weft_ir_value_t *scaled = WEFT_BUILD(graph, mul, x, weft_build_cast(graph, factor, x->type.dtype));
  *out_values = WEFT_BUILD(graph, add, scaled, weft_build_cast(graph, shift, x->type.dtype));
  return WEFT_OK;
}

const weft_op_def_t weft_op_batch_norm = {
    .name = "batch_norm",
    .traits = WEFT_OP_COMPOSITE,
    .required_inputs = 5,
    .extra_outputs = 2,
    .attributes = "epsilon:float training_mode:int momentum:float correction:int",
    .infer = batch_norm_infer,
    .expand = batch_norm_expand,
};

// Group norm, and instance norm, which has a group for each channel. A scale or bias has one value for each channel, or
// for each group.

static int64_t group_count(const weft_ir_node_t *node) {
  if (node->op == &weft_op_instance_norm) return node->inputs[0]->type.dims[1];
  return weft_attribute_int(node->attributes, "num_groups", 1);
}

static weft_status_t group_norm_infer(const weft_ir_node_t *node) {
  const weft_type_t *x = &node->inputs[0]->type;
  for (uint32_t i = 0; i < node->input_count; i++) WEFT_TRY(weft_expect_float(node, i));
  WEFT_EXPECT(x->rank >= 2, "%s has no axis of channels", WEFT_SHOW_INPUT(node, 0));
  int64_t groups = group_count(node);
  WEFT_EXPECT(node->op == &weft_op_instance_norm || (groups > 0 && (x->dims[1] < 0 || x->dims[1] % groups == 0)),
              "the channels of %s do not make %" PRId64 " equal groups", WEFT_SHOW_INPUT(node, 0), groups);
  for (uint32_t i = SCALE; i < node->input_count; i++) {
    if (!node->inputs[i]) continue;
    const weft_type_t *type = &node->inputs[i]->type;
    WEFT_EXPECT(type->rank == 1 && (fits_sample(type, x) || type->dims[0] == groups),
                "%s is not one value for each channel or group of %s", WEFT_SHOW_INPUT(node, i),
                WEFT_SHOW_INPUT(node, 0));
  }
  *weft_output_type(node) = *x;
  return WEFT_OK;
}

static weft_ir_value_t *by_group(weft_graph_t *graph, weft_ir_value_t *value, int64_t groups) {
  if (!value) return NULL;
  return weft_build_reshape(graph, value, &WEFT_TYPE(value->type.dtype, groups, value->type.dims[0] / groups, 1));
}

static weft_status_t group_norm_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  const weft_type_t *type = weft_output_type(node);
  *out_values = node->inputs[0];
  if (!weft_type_count(type)) return WEFT_OK;
  int64_t groups = group_count(node);
  int64_t channels = type->dims[1] / groups;
  int64_t positions = weft_shape_product(type, 2, type->rank);
  weft_type_t rows = WEFT_TYPE(type->dtype, type->dims[0], groups, channels * positions);
  weft_type_t planes = WEFT_TYPE(type->dtype, type->dims[0], groups, channels, positions);
  bool takes_planes = channels > 1 && channels * positions > WEFT_NORM_WIDEST;
  weft_ir_value_t *x = widened(graph, weft_build_reshape(graph, node->inputs[0], takes_planes ? &planes : &rows));
  const weft_attribute_t *attributes =
      WEFT_ATTRIBUTES(WEFT_FLOAT("epsilon", epsilon_of(node)), WEFT_INT("center", 1), WEFT_INT("planes", takes_planes));
  weft_ir_value_t *scale = parameter(graph, node, SCALE, rows.rank);
  weft_ir_value_t *bias = parameter(graph, node, BIAS, rows.rank);
  if (channels == 1) {
    x = WEFT_BUILD_WITH(graph, norm, attributes, x, scale, bias);
  } else if (takes_planes) {
    x = WEFT_BUILD_WITH(graph, norm, attributes, x, by_group(graph, scale, groups), by_group(graph, bias, groups));
  } else {
    x = weft_build_reshape(graph, WEFT_BUILD_WITH(graph, norm, attributes, x), &planes);
    if (scale) x = WEFT_BUILD(graph, mul, x, by_group(graph, scale, groups));
    if (bias) x = WEFT_BUILD(graph, add, x, by_group(graph, bias, groups));
  }
  *out_values = weft_build_reshape(graph, weft_build_cast(graph, x, type->dtype), type);
  return WEFT_OK;
}

#define GROUP_NORM(op, declaration)    \
  const weft_op_def_t weft_op_##op = { \
      .name = #op,                     \
      .traits = WEFT_OP_COMPOSITE,     \
      .required_inputs = 1,            \
      .optional_inputs = 2,            \
      .attributes = (declaration),     \
      .infer = group_norm_infer,       \
      .expand = group_norm_expand,     \
  };

GROUP_NORM(group_norm, "epsilon:float num_groups:int")
GROUP_NORM(instance_norm, "epsilon:float")
