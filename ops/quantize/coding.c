// `decode` and `encode`, the two ops that read and write codes. Their operands are row-major.
#include "ops/quantize/quantize.h"

weft_decoding_t weft_decoding_of(const weft_ir_node_t *node) {
  const weft_type_t *x = &node->inputs[WEFT_CODED_X]->type;
  const weft_ir_value_t *scale = weft_input(node, WEFT_CODED_SCALE);
  weft_decoding_t self = {.length = 1, .inner = weft_type_count(x), .block = 1};
  if (weft_input(node, WEFT_CODED_ROWS)) {
    self.row_count = x->dims[0];
    self.row_size = weft_shape_product(x, 1, x->rank);
  }
  int32_t axis;
  if (!scale || weft_type_count(&scale->type) == 1 || weft_node_axis(node, 1, &axis) != WEFT_OK) return self;
  int64_t block = weft_attribute_int(node->attributes, "block_size", 0);
  self.length = x->dims[axis];
  self.inner = weft_shape_product(x, axis + 1, x->rank);
  self.block_stride = block ? self.inner : 1;
  if (!block) return self;
  self.block = WEFT_MIN(block, self.length);
  self.inner_stride = 1;
  self.outer_stride = scale->type.dims[axis] * self.inner;
  return self;
}

weft_decoded_run_t weft_decoding_run(const weft_decoding_t *decoding, const int32_t *rows, int64_t position,
                                     int64_t most) {
  weft_decoded_run_t run = {.source = position, .scale_stride = decoding->inner_stride};
  if (rows) {
    int64_t column = position % decoding->row_size;
    run.source =
        WEFT_MIN((uint32_t)rows[position / decoding->row_size], decoding->row_count - 1) * decoding->row_size + column;
    most = WEFT_MIN(most, decoding->row_size - column);
  }
  int64_t line = run.source / decoding->inner;
  int64_t within = run.source % decoding->inner;
  int64_t place = line % decoding->length;
  run.scale = line / decoding->length * decoding->outer_stride + place / decoding->block * decoding->block_stride +
              within * decoding->inner_stride;
  run.count = decoding->inner - within;
  if (decoding->inner == 1) {
    run.count = decoding->length - place;
    run.scale_stride = decoding->block == 1 ? decoding->block_stride : 0;
    if (decoding->block > 1) run.count = WEFT_MIN(run.count, decoding->block - place % decoding->block);
  }
  run.count = WEFT_MIN(run.count, most);
  return run;
}

static weft_status_t decode_infer(const weft_ir_node_t *node) {
  const weft_type_t *x = &node->inputs[WEFT_CODED_X]->type;
  const weft_ir_value_t *rows = weft_input(node, WEFT_CODED_ROWS);
  weft_type_t *type = weft_output_type(node);
  *type = rows ? rows->type : (weft_type_t){0};
  for (int32_t i = rows != NULL; i < x->rank; i++) type->dims[type->rank++] = x->dims[i];
  type->dtype = (weft_dtype_t)weft_attribute_int(node->attributes, "to", WEFT_F32);
  return weft_input(node, WEFT_CODED_SCALE) ? weft_scales_check(node) : WEFT_OK;
}

// An element by its row-major index, whatever the strides: an expansion that is interpreted may pass views.
static float element_at(const weft_array_t *array, int64_t index) {
  int64_t offset = array->layout.offset;
  for (int32_t axis = array->layout.type.rank - 1; axis >= 0; axis--) {
    offset += index % array->layout.type.dims[axis] * array->layout.strides[axis];
    index /= array->layout.type.dims[axis];
  }
  return (float)weft_number_at(array->layout.type.dtype, array->data, offset, WEFT_F64).real;
}

static weft_status_t decode_reference(const weft_ir_node_t *node, const weft_array_t *inputs,
                                      const weft_array_t *outputs) {
  weft_decoding_t decoding = weft_decoding_of(node);
  const int32_t *rows = weft_input(node, WEFT_CODED_ROWS) ? inputs[WEFT_CODED_ROWS].data : NULL;
  weft_number_t numbers[WEFT_MAX_RUN];
  for (int64_t position = 0, count = weft_type_count(weft_output_type(node)); position < count;) {
    weft_decoded_run_t run = weft_decoding_run(&decoding, rows, position, WEFT_MAX_RUN);
    float zero = 0;
    float scale = 1;
    for (int64_t i = 0; i < run.count; i++) {
      bool is_new = !i || run.scale_stride;
      int64_t at = run.scale + i * run.scale_stride;
      if (is_new && weft_input(node, WEFT_CODED_ZERO)) zero = element_at(&inputs[WEFT_CODED_ZERO], at);
      if (is_new && weft_input(node, WEFT_CODED_SCALE)) scale = element_at(&inputs[WEFT_CODED_SCALE], at);
      numbers[i].real = (element_at(inputs, run.source + i) - zero) * scale;
    }
    weft_array_store(outputs, position, 1, run.count, numbers);
    position += run.count;
  }
  return WEFT_OK;
}

const weft_op_def_t weft_op_decode = {
    .name = "decode",
    .traits = WEFT_OP_INTERNAL | WEFT_OP_READS_CODES | WEFT_OP_AT_LAUNCH,
    .required_inputs = 1,
    .optional_inputs = 3,
    .attributes = "axis:int block_size:int to:int",
    .infer = decode_infer,
    .reference = decode_reference,
    .gradient = weft_gradient_is_zero,
};

static weft_status_t read_rounding(const weft_ir_node_t *node, int *out_rounding) {
  static const char *const words[] = {
      [WEFT_ROUND_UP] = "up", [WEFT_ROUND_DOWN] = "down", [WEFT_ROUND_NEAREST] = "nearest", NULL};
  return weft_node_choice(node, "round_mode", words, out_rounding);
}

int weft_encoding_rounding(const weft_ir_node_t *node) {
  int rounding = WEFT_ROUND_UP;
  read_rounding(node, &rounding);
  return rounding;
}

static weft_status_t encode_infer(const weft_ir_node_t *node) {
  *weft_output_type(node) = node->inputs[0]->type;
  weft_output_type(node)->dtype = (weft_dtype_t)weft_attribute_int(node->attributes, "to", 0);
  int rounding;
  return read_rounding(node, &rounding);
}

static weft_status_t encode_reference(const weft_ir_node_t *node, const weft_array_t *inputs,
                                      const weft_array_t *outputs) {
  const weft_type_t *type = weft_output_type(node);
  weft_code_format_t format = weft_code_format(type->dtype);
  bool saturates = weft_attribute_int(node->attributes, "saturate", 1);
  int rounding = weft_encoding_rounding(node);
  memset(outputs->data, 0, weft_type_bytes(type));
  for (int64_t i = 0, count = weft_type_count(type); i < count; i++)
    weft_code_put(format.bits, outputs->data, i, weft_code_of(format, element_at(inputs, i), saturates, rounding));
  return WEFT_OK;
}

const weft_op_def_t weft_op_encode = {
    .name = "encode",
    .traits = WEFT_OP_INTERNAL | WEFT_OP_READS_CODES,
    .required_inputs = 1,
    .attributes = "to:int " WEFT_ENCODING_ATTRIBUTES,
    .infer = encode_infer,
    .reference = encode_reference,
    .gradient = weft_gradient_is_zero,
};
