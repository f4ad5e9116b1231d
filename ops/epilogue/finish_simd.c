// Planning an epilogue for the CPU, and its late part.
#include "ops/epilogue/finish_simd.h"

#include "ops/elementwise/program_simd.h"

static bool is_clamp(const weft_activation_t *activation) {
  const struct weft_stage *stage = activation->stages;
  return activation->count == 1 && !activation->is_self_gated &&
         (stage->op == &weft_op_relu || (stage->op == &weft_op_clip && stage->operands[0] <= stage->operands[1]));
}

weft_finish_t weft_finish_plan(const weft_jobs_t *jobs) {
  const weft_ir_node_t *node = jobs->node;
  weft_activation_t activation = weft_activation_of(node);
  weft_finish_t finish = {.bias = weft_input(node, WEFT_INPUT_BIAS) ? WEFT_INPUT_BIAS : -1,
                          .residual = weft_input(node, WEFT_INPUT_RESIDUAL) ? WEFT_INPUT_RESIDUAL : -1,
                          .output = (int32_t)node->input_count,
                          .is_gated = weft_epilogue_is_gated(node),
                          .is_self_gated = activation.is_self_gated};
  finish.adds_residual_late = finish.residual >= 0 && activation.count && activation.precedes_residual;
  finish.clamps = is_clamp(&activation) && !finish.is_gated;
  if (finish.clamps) {
    bool is_relu = activation.stages->op == &weft_op_relu;
    finish.low = is_relu ? 0 : (float)activation.stages->operands[0];
    finish.high = is_relu ? INFINITY : (float)activation.stages->operands[1];
  } else {
    finish.stage_count = activation.count;
  }
  for (int32_t s = 0; s < finish.stage_count; s++) {
    const struct weft_stage *stage = &activation.stages[s];
    finish.stages[s].function = weft_float_row(stage->op);
    for (uint32_t i = 1; i < stage->op->required_inputs; i++)
      finish.stages[s].operands[i - 1] = weft_block_of(jobs->pool, stage->operands[i - 1]);
  }
  finish.is_late = finish.stage_count || finish.is_gated || finish.adds_residual_late;
  return finish;
}

// At most a block of results.
static void finish_run(const weft_finish_t *finish, const float *sums, const float *residual, float *to,
                       int64_t count) {
  _Alignas(WEFT_CACHE_LINE) float arguments[WEFT_BLOCK];
  _Alignas(WEFT_CACHE_LINE) float results[WEFT_BLOCK];
  const float *x = sums;
  if (finish->is_gated) {
    WEFT_VECTORIZE for (int64_t i = 0; i < count; i++) arguments[i] = sums[2 * i];
    x = arguments;
  }
  bool ends_with_stages = !finish->is_self_gated && !finish->is_gated && !finish->adds_residual_late;
  const float *y = x;
  for (int32_t s = 0; s < finish->stage_count; s++) {
    float *next = ends_with_stages && s + 1 == finish->stage_count ? to : results;
    finish->stages[s].function(count, y, finish->stages[s].operands[0], finish->stages[s].operands[1], next);
    y = next;
  }
  if (finish->is_self_gated) {
    float *next = finish->is_gated || finish->adds_residual_late ? results : to;
    WEFT_VECTORIZE for (int64_t i = 0; i < count; i++) next[i] = y[i] * x[i];
    y = next;
  }
  if (finish->is_gated) {
    WEFT_VECTORIZE for (int64_t i = 0; i < count; i++) to[i] = y[i] * sums[2 * i + 1];
  } else if (finish->adds_residual_late) {
    WEFT_VECTORIZE for (int64_t i = 0; i < count; i++) to[i] = y[i] + residual[i];
  }
}

void weft_finish_late(const weft_finish_t *finish, weft_rows_t sums, const weft_destination_t *to, int64_t rows,
                      int64_t columns) {
  int64_t width = columns >> finish->is_gated;
  if (sums.pitch == columns && to->output.pitch == width &&
      (!finish->adds_residual_late || to->residual.pitch == width)) {
    width *= rows;
    rows = 1;
  }
  for (int64_t row = 0; row < rows; row++) {
    for (int64_t i = 0; i < width; i += WEFT_BLOCK) {
      finish_run(finish, weft_rows_from(sums, row, i << finish->is_gated).data,
                 finish->adds_residual_late ? weft_rows_from(to->residual, row, i).data : NULL,
                 weft_rows_from(to->output, row, i).data, WEFT_MIN(width - i, WEFT_BLOCK));
    }
  }
}
