// Libraries go first, because the first output is what each generated kernel's must agree with.
#include "capture/tuning/autotune.h"

#include "capture/tuning/measure.h"
#include "runtime/base/context.h"

// A variant that cuDNN compiles delays every start, so it must be this many times faster than any other.
static const double CLEARLY_FASTER = 1.25;

typedef struct contest {
  weft_trial_t trial;
  weft_choice_t entrants[WEFT_MAX_LOWERINGS];  // By lowering. They own the library state.
  weft_choice_t quick, slow;                   // The fastest of the variants that plan at once, and of the others.
} contest_t;

weft_fit_t weft_contest_fit(const weft_plan_t *plan, const weft_lowering_t *lowering, const weft_ir_node_t *node) {
  weft_fit_t fit = weft_lowering_fit(lowering, node, &plan->target);
  bool prefers_libraries = plan->options.kernels == WEFT_KERNELS_LIBRARY || plan->options.unoptimized;
  return fit == WEFT_FIT_CANDIDATE && prefers_libraries && !weft_cuda_of(lowering)->call ? WEFT_FIT_LAST_RESORT : fit;
}

static weft_status_t try_variant(contest_t *contest, weft_choice_t tried) {
  weft_trial_t *trial = &contest->trial;
  const weft_context_t *context = trial->gpu->pool.context;
  const char *name = weft_lowering_name(tried.lowering);
  size_t mishaps = weft_mishap_count();
  weft_status_t status = weft_trial_run(trial, &tried);
  // A rejection lasts as long as the cached result does, so it must not rest on a passing failure.
  if (status == WEFT_ERROR_UNSUPPORTED && weft_mishap_count() != mishaps) status = weft_trial_run(trial, &tried);
  if (status == WEFT_ERROR_UNSUPPORTED) {
    weft_log(context, WEFT_LOG_DEBUG, "%s: %s variant %u is rejected: %s", weft_node_label(trial->node).text, name,
             tried.variant, weft_last_error());
    return WEFT_OK;
  }
  WEFT_TRY(status);
  weft_log(context, WEFT_LOG_DEBUG, "%s: %s variant %u takes %.2f us", weft_node_label(trial->node).text, name,
           tried.variant, tried.nanoseconds / 1e3);
  weft_choice_t *best = tried.variants.plans_slowly[tried.variant] ? &contest->slow : &contest->quick;
  if (!best->lowering || tried.nanoseconds < best->nanoseconds) *best = tried;
  return WEFT_OK;
}

static bool has_winner(const contest_t *contest) {
  return contest->quick.lowering || contest->slow.lowering;
}

// Every candidate is tried, but last resorts only until one runs.
static weft_status_t try_lowerings(contest_t *contest, const weft_plan_t *plan, weft_fit_t fit, bool are_calls) {
  const weft_ir_node_t *node = contest->trial.node;
  for (int i = 0; i < WEFT_MAX_LOWERINGS && (fit == WEFT_FIT_CANDIDATE || !has_winner(contest)); i++) {
    const weft_lowering_t *lowering = weft_target_lowering(&plan->target, node, i);
    if (weft_contest_fit(plan, lowering, node) != fit || (weft_cuda_of(lowering)->call != NULL) != are_calls) continue;
    weft_choice_t *entrant = &contest->entrants[i];
    entrant->lowering = lowering;
    WEFT_TRY(weft_choice_plan(entrant, &contest->trial.gpu->libraries, node));
    for (weft_choice_t tried = *entrant; tried.variant < tried.variants.count; tried.variant++)
      WEFT_TRY(try_variant(contest, tried));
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
static weft_status_t record_winner(const contest_t *contest, const weft_choice_t *winner, weft_question_t *question) {
  weft_tuner_t *tuner = contest->trial.gpu->tuner;
  weft_tuning_t result = weft_question_result(question);
  if (winner == &contest->quick || !contest->quick.lowering) return record(tuner, result, winner);
  result.family = NULL;
  WEFT_TRY(record(tuner, result, winner));
  weft_text_append(&question->key, " nearby");
  WEFT_CHECK_MEMORY(!question->key.pool->failed);
  return record(tuner, weft_question_result(question), &contest->quick);
}

static weft_status_t hold(contest_t *contest, const weft_plan_t *plan, weft_question_t *question,
                          weft_choice_t *out_choice) {
  WEFT_TRY(weft_trial_open(&contest->trial));
  for (int fit = WEFT_FIT_CANDIDATE; fit > WEFT_FIT_NONE; fit--) {
    WEFT_TRY(try_lowerings(contest, plan, fit, true));
    WEFT_TRY(try_lowerings(contest, plan, fit, false));
  }
  WEFT_REQUIRE(has_winner(contest), WEFT_ERROR_DEVICE, "no lowering runs: %s", weft_last_error());
  const weft_choice_t *winner = &contest->quick;
  if (!winner->lowering || (contest->slow.lowering && contest->slow.nanoseconds * CLEARLY_FASTER < winner->nanoseconds))
    winner = &contest->slow;
  WEFT_TRY(record_winner(contest, winner, question));
  *out_choice = *winner;
  for (int i = 0; i < WEFT_MAX_LOWERINGS; i++) {
    if (contest->entrants[i].lowering == winner->lowering) contest->entrants[i] = (weft_choice_t){0};
  }
  return WEFT_OK;
}

weft_status_t weft_contest_hold(weft_gpu_t *gpu, const weft_plan_t *plan, const weft_ir_node_t *node,
                                bool has_cold_weights, weft_question_t *question, weft_choice_t *out_choice) {
  contest_t contest = {.trial = {.gpu = gpu, .node = node, .has_cold_weights = has_cold_weights}};
  weft_status_t status = hold(&contest, plan, question, out_choice);
  weft_trial_close(&contest.trial);
  for (int i = 0; i < WEFT_MAX_LOWERINGS; i++) weft_choice_empty(&contest.entrants[i], gpu->pool.context);
  return status;
}
