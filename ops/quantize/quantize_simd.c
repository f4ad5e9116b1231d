// Decoding, encoding and dynamic quantisation on the CPU.
#include "ops/quantize/lowerings_simd.h"
#include "ops/quantize/range.cuh"

enum { MOST_IN_RUN = 512 };

typedef struct decoder {
  weft_decoding_t decoding;
  weft_dtype_t dtype;
  bool has_scale, has_zero, has_rows;
  uint32_t output;
  weft_parts_t elements;
  float values[UINT8_MAX + 1];  // By code, for a coded type.
} decoder_t;

// NOLINTBEGIN(bugprone-branch-clone): the linter does not look inside a vectorised loop.
static void read_codes(const decoder_t *self, const void *data, int64_t first, int64_t count, float *to) {
  if (self->dtype == WEFT_I8) {
    WEFT_VECTORIZE for (int64_t i = 0; i < count; i++) to[i] = ((const int8_t *)data)[first + i];
  } else if (self->dtype == WEFT_U8) {
    WEFT_VECTORIZE for (int64_t i = 0; i < count; i++) to[i] = ((const uint8_t *)data)[first + i];
  } else {
    int bits = weft_code_format(self->dtype).bits;
    for (int64_t i = 0; i < count; i++) to[i] = self->values[weft_code_at(bits, data, first + i)];
  }
}

static void decode_task(const void *parameters, weft_task_t *task) {
  const decoder_t *self = parameters;
  const int32_t *rows = self->has_rows ? task->operands[WEFT_CODED_ROWS] : NULL;
  weft_range_t range = weft_part(&self->elements, task->index);
  float zeros[MOST_IN_RUN] = {0};
  for (int64_t position = range.first, end = range.first + range.count; position < end;) {
    weft_decoded_run_t run = weft_decoding_run(&self->decoding, rows, position, WEFT_MIN(end - position, MOST_IN_RUN));
    float *y = (float *)task->operands[self->output] + position;
    position += run.count;
    read_codes(self, task->operands[WEFT_CODED_X], run.source, run.count, y);
    if (!self->has_scale) continue;
    if (self->has_zero)
      read_codes(self, task->operands[WEFT_CODED_ZERO], run.scale, run.scale_stride ? run.count : 1, zeros);
    const float *scales = (const float *)task->operands[WEFT_CODED_SCALE] + run.scale;
    if (run.scale_stride) {
      WEFT_VECTORIZE for (int64_t i = 0; i < run.count; i++) y[i] = (y[i] - zeros[i]) * scales[i];
    } else {
      WEFT_VECTORIZE for (int64_t i = 0; i < run.count; i++) y[i] = (y[i] - *zeros) * *scales;
    }
  }
}

// NOLINTEND(bugprone-branch-clone)

static void decode_plan(weft_jobs_t *jobs) {
  const weft_ir_node_t *node = jobs->node;
  decoder_t self = {
      .decoding = weft_decoding_of(node),
      .dtype = node->inputs[WEFT_CODED_X]->type.dtype,
      .has_scale = weft_input(node, WEFT_CODED_SCALE),
      .has_zero = weft_input(node, WEFT_CODED_ZERO),
      .has_rows = weft_input(node, WEFT_CODED_ROWS),
      .output = node->input_count,
      .elements = weft_parts(weft_type_count(weft_output_type(node)), MOST_IN_RUN, weft_jobs_wanted_tasks(jobs))};
  for (int code = 0; weft_dtype_is_coded(self.dtype) && code < 1 << weft_dtype_bits(self.dtype); code++)
    self.values[code] = weft_code_value(weft_code_format(self.dtype), code);
  weft_jobs_add(jobs, decode_task, &self, sizeof self, self.elements.parts, 0);
}

static weft_fit_t decode_fit(const weft_ir_node_t *node, const weft_target_t *target) {
  (void)target;
  const weft_ir_value_t *scale = weft_input(node, WEFT_CODED_SCALE);
  bool fits = weft_dtype_bits(node->inputs[WEFT_CODED_X]->type.dtype) <= 8 &&
              weft_output_type(node)->dtype == WEFT_F32 && (!scale || scale->type.dtype == WEFT_F32);
  return fits ? WEFT_FIT_CANDIDATE : WEFT_FIT_NONE;
}

const weft_lowering_t weft_decode_by_runs = WEFT_CPU_LOWERING("runs", decode_fit, decode_plan);

typedef struct encoder {
  weft_code_format_t format;
  bool saturates;
  int rounding;
  weft_parts_t elements;  // Each starts a byte.
} encoder_t;

static void encode_task(const void *parameters, weft_task_t *task) {
  encoder_t self = *(const encoder_t *)parameters;
  weft_range_t range = weft_part(&self.elements, task->index);
  const float *x = (const float *)task->operands[0] + range.first;
  uint8_t *y = (uint8_t *)task->operands[1] + range.first * self.format.bits / 8;
  memset(y, 0, weft_divide_up(range.count * self.format.bits, 8));
  for (int64_t i = 0; i < range.count; i++)
    weft_code_put(self.format.bits, y, i, weft_code_of(self.format, x[i], self.saturates, self.rounding));
}

static void encode_plan(weft_jobs_t *jobs) {
  const weft_type_t *type = weft_output_type(jobs->node);
  encoder_t self = {weft_code_format(type->dtype), weft_attribute_int(jobs->node->attributes, "saturate", 1),
                    weft_encoding_rounding(jobs->node),
                    weft_parts(weft_type_count(type), MOST_IN_RUN, weft_jobs_wanted_tasks(jobs))};
  weft_jobs_add(jobs, encode_task, &self, sizeof self, self.elements.parts, 0);
}

const weft_lowering_t weft_encode_by_parts = WEFT_CPU_LOWERING("parts", weft_fit_float, encode_plan);

// Dynamic quantisation takes three jobs: the range of each part, the steps of the whole, and the elements. The ranges
// wait at the start of each part's output.

enum { X, Y, SCALE, ZERO };
enum { PART_UNIT = 1024, CHAINS = 4 };

typedef struct quantizer {
  weft_parts_t elements;
  int lowest;  // Of the output's type.
} quantizer_t;

typedef struct range {
  float lowest, highest;
} range_t;

static range_t range_of(const float *x, int64_t count) {
  weft_vector_t lows[CHAINS] = {0};
  weft_vector_t highs[CHAINS] = {0};
  int64_t i = 0;
  for (; i + (int64_t)CHAINS * WEFT_LANES <= count; i += (int64_t)CHAINS * WEFT_LANES) {
    WEFT_UNROLL for (int64_t c = 0; c < CHAINS; c++) {
      lows[c] = weft_smaller(weft_load(x + i + c * WEFT_LANES), lows[c]);
      highs[c] = weft_larger(weft_load(x + i + c * WEFT_LANES), highs[c]);
    }
  }
  for (; i < count; i += WEFT_LANES) {
    *lows = weft_smaller(weft_load_some(x + i, count - i), *lows);
    *highs = weft_larger(weft_load_some(x + i, count - i), *highs);
  }
  WEFT_UNROLL for (int c = 1; c < CHAINS; c++) {
    *lows = weft_smaller(lows[c], *lows);
    *highs = weft_larger(highs[c], *highs);
  }
  return (range_t){-weft_largest_lane(-*lows), weft_largest_lane(*highs)};
}

static void range_task(const void *parameters, weft_task_t *task) {
  weft_range_t part = weft_part(&((const quantizer_t *)parameters)->elements, task->index);
  range_t range = range_of((const float *)task->operands[X] + part.first, part.count);
  if (part.count >= (int64_t)sizeof range) memcpy((char *)task->operands[Y] + part.first, &range, sizeof range);
}

static void steps_task(const void *parameters, weft_task_t *task) {
  const quantizer_t *self = parameters;
  range_t whole = {0, 0};
  for (int64_t i = 0; i < self->elements.parts; i++) {
    weft_range_t part = weft_part(&self->elements, i);
    range_t range;
    if (part.count >= (int64_t)sizeof range) {
      memcpy(&range, (const char *)task->operands[Y] + part.first, sizeof range);
    } else {
      range = range_of((const float *)task->operands[X] + part.first, part.count);
    }
    whole = (range_t){WEFT_MIN(whole.lowest, range.lowest), WEFT_MAX(whole.highest, range.highest)};
  }
  weft_steps_t steps = weft_steps_over(whole.lowest, whole.highest);
  *(float *)task->operands[SCALE] = steps.scale;
  *(uint8_t *)task->operands[ZERO] = (uint8_t)((int)steps.zero + self->lowest);
}

static void elements_task(const void *parameters, weft_task_t *task) {
  const quantizer_t *self = parameters;
  weft_range_t part = weft_part(&self->elements, task->index);
  int lowest = self->lowest;
  weft_steps_t steps = {*(const float *)task->operands[SCALE],
                        (uint8_t)(*(const uint8_t *)task->operands[ZERO] - lowest)};
  const float *x = (const float *)task->operands[X] + part.first;
  uint8_t *y = (uint8_t *)task->operands[Y] + part.first;
  WEFT_VECTORIZE for (int64_t i = 0; i < part.count; i++) y[i] = (uint8_t)(weft_step_of(steps, x[i]) + lowest);
}

static void dynamic_plan(weft_jobs_t *jobs) {
  const weft_type_t *type = weft_output_type(jobs->node);
  quantizer_t self = {weft_parts(weft_type_count(type), PART_UNIT, jobs->threads), (int)weft_dtype_lowest(type->dtype)};
  weft_jobs_add(jobs, range_task, &self, sizeof self, self.elements.parts, 0);
  weft_jobs_add(jobs, steps_task, &self, sizeof self, 1, 0);
  weft_jobs_add(jobs, elements_task, &self, sizeof self, self.elements.parts, 0);
}

const weft_lowering_t weft_dynamic_quantize_by_parts = WEFT_CPU_LOWERING("parts", NULL, dynamic_plan);
