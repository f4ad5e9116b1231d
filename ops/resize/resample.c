// Resampling's shape rule and reference.
#include "ops/resize/resample.h"

static weft_status_t resample_infer(const weft_ir_node_t *node) {
  const weft_attribute_t *axes = weft_attributes_find(node->attributes, "axes");
  weft_type_t type = node->inputs[0]->type;
  WEFT_TRY(weft_converted_dtype(node, "to", &type.dtype));
  for (int32_t a = 0; a < (int32_t)axes->count; a++)
    type.dims[axes->as.integers[a]] = node->inputs[weft_resample_starts(a)]->type.dims[0];
  *weft_output_type(node) = type;
  return WEFT_OK;
}

weft_resample_t weft_resample_describe(const weft_ir_node_t *node, const weft_layout_t *data,
                                       const weft_layout_t *output) {
  const weft_attribute_t *axes = weft_attributes_find(node->attributes, "axes");
  weft_resample_t resample = {.count = (int32_t)axes->count};
  weft_layout_t layouts[] = {*output, *data, {.type = output->type}, {.type = output->type}};
  for (int32_t a = 0; a < resample.count; a++) {
    int64_t axis = axes->as.integers[a];
    resample.axes[a].taps = node->inputs[weft_resample_weights(a)]->type.dims[1];
    resample.axes[a].size = data->type.dims[axis];
    resample.axes[a].stride = data->strides[axis];
    layouts[WEFT_RESAMPLE_DATA].strides[axis] = 0;
    layouts[WEFT_RESAMPLE_POSITION + a].strides[axis] = 1;
  }
  resample.loop = weft_loop_over(layouts, WEFT_COUNT(layouts));
  return resample;
}

static double blend(const weft_resample_t *resample, const weft_array_t *inputs, const int64_t *positions, int32_t a,
                    int64_t offset) {
  if (a == resample->count) return weft_array_at(inputs, offset).real;
  int64_t start = weft_array_at(&inputs[weft_resample_starts(a)], positions[a]).integer;
  int64_t taps = resample->axes[a].taps;
  double sum = -0.0;  // Adding to it changes nothing, not even a sign.
  for (int64_t tap = 0; tap < taps; tap++) {
    double weight = weft_array_at(&inputs[weft_resample_weights(a)], positions[a] * taps + tap).real;
    int64_t at = WEFT_MAX(WEFT_MIN(start + tap, resample->axes[a].size - 1), 0);
    if (weight != 0) sum += weight * blend(resample, inputs, positions, a + 1, offset + at * resample->axes[a].stride);
  }
  return sum;
}

static weft_status_t resample_reference(const weft_ir_node_t *node, const weft_array_t *inputs,
                                        const weft_array_t *outputs) {
  weft_resample_t resample = weft_resample_describe(node, &inputs->layout, &outputs->layout);
  for (int64_t i = 0, size = weft_loop_size(&resample.loop); i < size; i++) {
    int64_t at[WEFT_MAX_OPERANDS];
    weft_loop_locate(&resample.loop, i, at);
    weft_number_t sum = {.real = blend(&resample, inputs, at + WEFT_RESAMPLE_POSITION, 0, at[WEFT_RESAMPLE_DATA])};
    weft_array_store(outputs, at[WEFT_RESAMPLE_OUTPUT], 0, 1, &sum);
  }
  return WEFT_OK;
}

const weft_op_def_t weft_op_resample = {
    .name = "resample",
    .traits = WEFT_OP_INTERNAL | WEFT_OP_CONVERTS,
    .required_inputs = 3,
    .optional_inputs = 2,
    .attributes = "axes:ints to:int",
    .infer = resample_infer,
    .reference = resample_reference,
    .gradient = weft_resample_gradient,
};
