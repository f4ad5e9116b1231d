// The shape rules and references of `integer_product` and `patches`.
#include "ops/integer/integer.h"

#include <math.h>

weft_integer_product_t weft_integer_product_of(const weft_ir_node_t *node) {
  const weft_type_t *a = &node->inputs[0]->type;
  weft_integer_product_t self = {.m = weft_shape_product(a, 0, a->rank - 1),
                                 .n = node->inputs[1]->type.dims[1],
                                 .k = node->inputs[1]->type.dims[0],
                                 .is_scaled = weft_input(node, WEFT_INTEGER_B_SCALES),
                                 .requantizes = weft_attributes_find(node->attributes, "output_scale")};
  if (!self.requantizes) return self;
  self.inverse_scale = 1 / (float)weft_attribute_float(node->attributes, "output_scale", 1);
  self.output_zero = (float)weft_attribute_int(node->attributes, "output_zero", 0);
  self.lowest = (float)weft_dtype_lowest(weft_output_type(node)->dtype);
  self.highest = (float)weft_dtype_highest(weft_output_type(node)->dtype);
  return self;
}

weft_order_t weft_integer_product_order(const weft_ir_node_t *node, uint32_t operand) {
  (void)node;
  return operand == 1 ? weft_order_column_major(2) : WEFT_ROW_MAJOR;
}

static weft_status_t product_infer(const weft_ir_node_t *node) {
  weft_type_t *type = weft_output_type(node);
  *type = node->inputs[0]->type;
  type->dims[type->rank - 1] = node->inputs[1]->type.dims[1];
  type->dtype = (weft_dtype_t)weft_attribute_int(node->attributes, "to",
                                                 weft_input(node, WEFT_INTEGER_B_SCALES) ? WEFT_F32 : WEFT_I32);
  return WEFT_OK;
}

// Element `index` of a dense input; 0 for one that is left out.
static double term(const weft_ir_node_t *node, const weft_array_t *inputs, uint32_t input, int64_t index) {
  if (!weft_input(node, input)) return 0;
  return weft_number_at(inputs[input].layout.type.dtype, inputs[input].data, inputs[input].layout.offset + index,
                        WEFT_F64)
      .real;
}

static int32_t dot(const int16_t *row, const int16_t *column, int64_t depth) {
  int64_t sum = 0;
  for (int64_t i = 0; i < depth; i++) sum += (int64_t)row[i] * column[i];
  return (int32_t)sum;
}

// Scaling and quantising are in float32, as on every device, since a result near a half decides a whole step.
static weft_number_t finished(const weft_ir_node_t *node, const weft_integer_product_t *product,
                              const weft_activation_t *activation, const weft_array_t *inputs, int64_t position,
                              int32_t sum) {
  if (!product->is_scaled) return (weft_number_t){.integer = sum};
  int64_t column = position % product->n;
  float scale =
      (float)(term(node, inputs, WEFT_INTEGER_A_SCALE, 0) * term(node, inputs, WEFT_INTEGER_B_SCALES, column));
  double y =
      weft_activation_apply(activation, fmaf((float)sum, scale, (float)term(node, inputs, WEFT_INPUT_BIAS, column)),
                            term(node, inputs, WEFT_INPUT_RESIDUAL, position));
  if (!product->requantizes) return (weft_number_t){.real = y};
  float step = rintf((float)y * product->inverse_scale) + product->output_zero;
  return (weft_number_t){.integer = (int64_t)fminf(fmaxf(step, product->lowest), product->highest)};
}

static weft_status_t product_reference(const weft_ir_node_t *node, const weft_array_t *inputs,
                                       const weft_array_t *outputs) {
  weft_integer_product_t product = weft_integer_product_of(node);
  weft_activation_t activation = weft_activation_of(node);
  int64_t k = product.k;
  int16_t *rows = weft_allocate(node->graph->pool.context, (product.m + product.n) * k, sizeof *rows);
  WEFT_CHECK_MEMORY(rows);
  int16_t *columns = rows + product.m * k;
  weft_type_t types[] = {inputs[0].layout.type, inputs[1].layout.type};
  types[0].dtype = types[1].dtype = WEFT_I16;
  weft_array_copy(&inputs[0], &(weft_array_t){weft_layout_dense(&types[0], WEFT_ROW_MAJOR), rows});
  weft_array_copy(&inputs[1], &(weft_array_t){weft_layout_dense(&types[1], weft_order_column_major(2)), columns});
  int zero = (int)term(node, inputs, WEFT_INTEGER_A_ZERO, 0);
  for (int64_t i = 0; i < product.m * k; i++) rows[i] = (int16_t)(rows[i] - zero);
  for (int64_t j = 0; j < product.n; j++) {
    zero = (int)term(node, inputs, WEFT_INTEGER_B_ZEROS, j) + (inputs[1].layout.type.dtype == WEFT_U8 ? 128 : 0);
    for (int64_t i = j * k; i < (j + 1) * k; i++) columns[i] = (int16_t)(columns[i] - zero);
  }
  for (int64_t position = 0; position < product.m * product.n; position++) {
    int32_t sum = dot(rows + position / product.n * k, columns + position % product.n * k, k);
    weft_number_t result = finished(node, &product, &activation, inputs, position, sum);
    weft_array_store(outputs, position, 0, 1, &result);
  }
  weft_release(node->graph->pool.context, rows);
  return WEFT_OK;
}

// Four products of bytes cost about as much as one of floats.
static double product_work(const weft_ir_node_t *node) {
  return (double)weft_type_count(weft_output_type(node)) * (double)node->inputs[1]->type.dims[0] / 2;
}

const weft_op_def_t weft_op_integer_product = {
    .name = "integer_product",
    .traits = WEFT_OP_INTERNAL | WEFT_OP_AT_LAUNCH,
    .required_inputs = 2,
    .optional_inputs = WEFT_INTEGER_INPUTS - 2,
    .attributes = WEFT_EPILOGUE_ATTRIBUTES " to:int output_scale:float output_zero:int",
    .infer = product_infer,
    .reference = product_reference,
    .work = product_work,
};

static weft_status_t pack_infer(const weft_ir_node_t *node) {
  *weft_output_type(node) = WEFT_TYPE(WEFT_F32, weft_attribute_int(node->attributes, "count", 0));
  return WEFT_OK;
}

const weft_op_def_t weft_op_pack_quads = {.name = "pack_quads",
                                          .traits = WEFT_OP_INTERNAL,
                                          .required_inputs = 1,
                                          .attributes = "count:int",
                                          .infer = pack_infer};

weft_window_t weft_patches_window(const weft_ir_node_t *node) {
  weft_window_t window = {0};
  weft_window_read(node, weft_attributes_find(node->attributes, "kernel_shape")->as.integers, &window);
  return window;
}

weft_order_t weft_patches_order(const weft_ir_node_t *node, uint32_t operand) {
  return operand ? WEFT_ROW_MAJOR : weft_order_channels_last(node->inputs[0]->type.rank);
}

static weft_status_t patches_infer(const weft_ir_node_t *node) {
  weft_window_t window = weft_patches_window(node);
  weft_type_t *type = weft_output_type(node);
  *type = weft_window_type(&window, &node->inputs[0]->type, 1);
  memmove(&type->dims[1], &type->dims[2], (type->rank - 2) * sizeof *type->dims);
  type->dims[type->rank - 1] = weft_attribute_int(node->attributes, "depth", 0);
  return WEFT_OK;
}

static weft_status_t patches_reference(const weft_ir_node_t *node, const weft_array_t *inputs,
                                       const weft_array_t *outputs) {
  weft_window_t window = weft_patches_window(node);
  weft_layout_t x = weft_window_layout(&inputs->layout);
  const uint8_t *from = weft_layout_start(&x, inputs->data);
  uint8_t *row = weft_layout_start(&outputs->layout, outputs->data);
  memset(row, (uint8_t)weft_array_at(&inputs[1], 0).natural, weft_type_bytes(weft_output_type(node)));
  int64_t positions = weft_window_positions(&window);
  int64_t channels = x.type.dims[1];
  for (int64_t i = 0; i < x.type.dims[0] * positions; i++, row += weft_dim_from_end(weft_output_type(node), 1)) {
    for (int64_t tap = 0, offset; tap < weft_window_taps(&window); tap++) {
      if (weft_window_reach(&window, i % positions, tap, x.strides + 2, &offset) != WEFT_REACH_INPUT) continue;
      for (int64_t c = 0; c < channels; c++)
        row[tap * channels + c] = from[i / positions * x.strides[0] + offset + c * x.strides[1]];
    }
  }
  return WEFT_OK;
}

const weft_op_def_t weft_op_patches = {
    .name = "patches",
    .traits = WEFT_OP_INTERNAL | WEFT_OP_AT_LAUNCH,
    .required_inputs = 2,
    .attributes = "depth:int " WEFT_WINDOW_ATTRIBUTES,
    .infer = patches_infer,
    .reference = patches_reference,
};
