// Finding a dequantisation or a quantisation among a chain's members, and running it.
#include "ops/elementwise/scaled_bytes_simd.h"

#include "runtime/ir/graph/builtin.h"

#define FROM_BYTES(name, type)                                                              \
  static void name(const weft_scaling_t *self, int64_t count, const void *from, void *to) { \
    float zero = self->zero;                                                                \
    float scale = self->scale;                                                              \
    WEFT_VECTORIZE for (int64_t i = 0; i < count; i++)((float *)to)[i] =                    \
        ((float)((const type *)from)[i] - zero) * scale;                                    \
  }

FROM_BYTES(from_signed, int8_t)
FROM_BYTES(from_unsigned, uint8_t)

// NaN becomes 0, as in a cast.
static void to_bytes(const weft_scaling_t *self, int64_t count, const void *from, void *to) {
  const weft_scaling_t numbers = *self;
  WEFT_VECTORIZE for (int64_t i = 0; i < count; i++) {
    float x = rintf(((const float *)from)[i] / numbers.scale) + numbers.zero;
    float y = x > numbers.low ? x : numbers.low;
    y = y < numbers.high ? y : numbers.high;
    ((uint8_t *)to)[i] = (uint8_t)(int32_t)(isnan(x) ? 0 : y);
  }
}

// Steps `*value` back over a float32 member whose other inputs are numbers, and gives those in order.
static bool step_back(const weft_ir_value_t **value, const weft_op_def_t *op, float *out_numbers) {
  const weft_ir_node_t *member = (*value)->producer;
  if (!member || member->op != op || (*value)->type.dtype != WEFT_F32) return false;
  for (uint32_t i = 1; i < member->input_count; i++) {
    if (member->inputs[i]->kind != WEFT_VALUE_LITERAL || member->inputs[i]->type.dtype != WEFT_F32) return false;
  }
  for (uint32_t i = 1; out_numbers && i < member->input_count; i++)
    out_numbers[i - 1] = *(const float *)member->inputs[i]->blob->data;
  *value = member->inputs[0];
  return true;
}

static const weft_ir_value_t *match_from_bytes(const weft_ir_value_t *value, weft_scaling_t *scaling) {
  if (!step_back(&value, &weft_op_mul, &scaling->scale)) return NULL;
  step_back(&value, &weft_op_sub, &scaling->zero);
  if (!step_back(&value, &weft_op_cast, NULL) || !weft_dtype_is_byte_integer(value->type.dtype)) return NULL;
  scaling->run = value->type.dtype == WEFT_I8 ? from_signed : from_unsigned;
  return value;
}

static const weft_ir_value_t *match_to_bytes(const weft_ir_value_t *value, weft_scaling_t *scaling) {
  if (value->producer->op != &weft_op_cast) return NULL;
  value = value->producer->inputs[0];
  float bounds[2] = {NAN, NAN};
  if (!step_back(&value, &weft_op_clip, bounds)) return NULL;
  step_back(&value, &weft_op_add, &scaling->zero);
  bool matches = INT8_MIN <= bounds[0] && bounds[0] <= bounds[1] && bounds[1] <= UINT8_MAX &&
                 step_back(&value, &weft_op_round, NULL) && step_back(&value, &weft_op_div, &scaling->scale);
  *scaling = (weft_scaling_t){to_bytes, scaling->scale, scaling->zero, bounds[0], bounds[1]};
  return matches ? value : NULL;
}

const weft_ir_value_t *weft_match_scaling(const weft_ir_value_t *value, weft_scaling_t *out_scaling) {
  *out_scaling = (weft_scaling_t){0};
  if (!value->producer) return NULL;
  return (weft_dtype_is_byte_integer(value->type.dtype) ? match_to_bytes : match_from_bytes)(value, out_scaling);
}
