// Libraries go first, because the first output is what each generated kernel's must agree with.
#include "capture/tuning/autotune.h"

#include "capture/tuning/measure.h"
#include "runtime/base/context.h"

// A variant that cuDNN compiles delays every start, so it must be this many times faster than any other.
static const double CLEARLY_FASTER = 1.25;

typedef struct autotune {
  weft_measurement_t measurement;
  weft_choice_t candidates[WEFT_MAX_LOWERINGS];  // By lowering. They own the library state.
  weft_choice_t quick, slow;                     // The fastest of the variants that plan at once, and of the others.
} autotune_t;

weft_fit_t weft_autotune_fit(const weft_plan_t *plan, const weft_lowering_t *lowering, const weft_ir_node_t *node) {
  weft_fit_t fit = weft_lowering_fit(lowering, node, &plan->target);
  bool prefers_libraries = plan->options.kernels == WEFT_KERNELS_LIBRARY || plan->options.unoptimized;
  return fit == WEFT_FIT_CANDIDATE && prefers_libraries && !weft_cuda_of(lowering)->call ? WEFT_FIT_LAST_RESORT : fit;
}

static weft_status_t try_variant(autotune_t *autotune, weft_choice_t tried) {
  weft_measurement_t *measurement = &autotune->measurement;
  const weft_context_t *context = measurement->gpu->pool.context;
  const char *name = weft_lowering_name(tried.lowering);
  size_t transient_failures = weft_transient_failure_count();
  weft_status_t status = weft_measurement_run(measurement, &tried);
  // A rejection lasts as long as the cached result does, so it must not rest on a transient failure.
  if (status == WEFT_ERROR_UNSUPPORTED && weft_transient_failure_count() != transient_failures)
    status = weft_measurement_run(measurement, &tried);
  if (status == WEFT_ERROR_UNSUPPORTED) {
    weft_log(context, WEFT_LOG_DEBUG, "%s: %s variant %u is rejected: %s", weft_node_label(measurement->node).text,
             name, tried.variant, weft_last_error());
    return WEFT_OK;
  }
  WEFT_TRY(status);
  weft_log(context, WEFT_LOG_DEBUG, "%s: %s variant %u takes %.2f us", weft_node_label(measurement->node).text, name,
           tried.variant, tried.nanoseconds / 1e3);
  weft_choice_t *best = tried.variants.plans_slowly[tried.variant] ? &autotune->slow : &autotune->quick;
  if (!best->lowering || tried.nanoseconds < best->nanoseconds) *best = tried;
  return WEFT_OK;
}

static bool has_winner(const autotune_t *autotune) {
  return autotune->quick.lowering || autotune->slow.lowering;
}

// Every candidate is tried, but last resorts only until one runs.
static weft_status_t try_lowerings(autotune_t *autotune, const weft_plan_t *plan, weft_fit_t fit, bool are_calls) {
  const weft_ir_node_t *node = autotune->measurement.node;
  for (int i = 0; i < WEFT_MAX_LOWERINGS && (fit == WEFT_FIT_CANDIDATE || !has_winner(autotune)); i++) {
    const weft_lowering_t *lowering = weft_target_lowering(&plan->target, node, i);
    if (weft_autotune_fit(plan, lowering, node) != fit || (weft_cuda_of(lowering)->call != NULL) != are_calls) continue;
    weft_choice_t *candidate = &autotune->candidates[i];
    candidate->lowering = lowering;
    WEFT_TRY(weft_choice_plan(candidate, &autotune->measurement.gpu->libraries, node));
    for (weft_choice_t tried = *candidate; tried.variant < tried.variants.count; tried.variant++)
      WEFT_TRY(try_variant(autotune, tried));
  }
  return WEFT_OK;
}

static weft_status_t record(weft_tuner_t *tuner, weft_tuning_t result, const weft_choice_t *choice) {
  result.name = weft_lowering_name(choice->lowering);
  result.variant = choice->variants.ranks[choice->variant];
  result.nanoseconds = choice->nanoseconds;
  return weft_tuner_record(tuner, result);
}

// A slow planner that wins keeps to its own size, and a second result gives the runner-up to the rest of the family.
static weft_status_t record_winner(const autotune_t *autotune, const weft_choice_t *winner, weft_tuning_key_t *key) {
  weft_tuner_t *tuner = autotune->measurement.gpu->tuner;
  weft_tuning_t result = weft_tuning_key_result(key);
  if (winner == &autotune->quick || !autotune->quick.lowering) return record(tuner, result, winner);
  result.family = NULL;
  WEFT_TRY(record(tuner, result, winner));
  weft_text_append(&key->text, " nearby");
  WEFT_CHECK_MEMORY(!key->text.pool->failed);
  return record(tuner, weft_tuning_key_result(key), &autotune->quick);
}

static weft_status_t find_winner(autotune_t *autotune, const weft_plan_t *plan, weft_tuning_key_t *key,
                                 weft_choice_t *out_choice) {
  WEFT_TRY(weft_measurement_open(&autotune->measurement));
  for (int fit = WEFT_FIT_CANDIDATE; fit > WEFT_FIT_NONE; fit--) {
    WEFT_TRY(try_lowerings(autotune, plan, fit, true));
    WEFT_TRY(try_lowerings(autotune, plan, fit, false));
  }
  WEFT_REQUIRE(has_winner(autotune), WEFT_ERROR_DEVICE, "no lowering runs: %s", weft_last_error());
  const weft_choice_t *winner = &autotune->quick;
  if (!winner->lowering ||
      (autotune->slow.lowering && autotune->slow.nanoseconds * CLEARLY_FASTER < winner->nanoseconds))
    winner = &autotune->slow;
  WEFT_TRY(record_winner(autotune, winner, key));
  *out_choice = *winner;
  for (int i = 0; i < WEFT_MAX_LOWERINGS; i++) {
    if (autotune->candidates[i].lowering == winner->lowering) autotune->candidates[i] = (weft_choice_t){0};
  }
  return WEFT_OK;
}

weft_status_t weft_autotune_step(weft_gpu_t *gpu, const weft_plan_t *plan, const weft_ir_node_t *node,
                                 bool has_cold_weights, weft_tuning_key_t *key, weft_choice_t *out_choice) {
  autotune_t autotune = {.measurement = {.gpu = gpu, .node = node, .has_cold_weights = has_cold_weights}};
  weft_status_t status = find_winner(&autotune, plan, key, out_choice);
  weft_measurement_close(&autotune.measurement);
  for (int i = 0; i < WEFT_MAX_LOWERINGS; i++) weft_choice_empty(&autotune.candidates[i], gpu->pool.context);
  return status;
}
