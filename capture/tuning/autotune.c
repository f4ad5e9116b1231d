// All of a step's candidates are timed, and then judged, the fastest first, until one is right. If none is, the last
// resorts get their turn, one at a time.
#include "capture/tuning/autotune.h"

#include "capture/tuning/judge.h"
#include "runtime/base/context.h"

// A variant that cuDNN compiles delays every start, so it must be this many times faster than any other. It would
// delay each new size too, so those get it only if there is no other.
static const double CLEARLY_FASTER = 1.25, HUGE_HANDICAP = 1e9;

typedef struct entrant {
  const weft_choice_t *candidate;
  uint32_t variant;
  double nanoseconds;
  enum { UNJUDGED, RIGHT, WRONG } verdict;
} entrant_t;

typedef struct autotune {
  weft_measurement_t measurement;
  weft_judge_t judge;
  const weft_plan_t *plan;
  weft_tuning_key_t *key;
  weft_choice_t candidates[WEFT_MAX_LOWERINGS];  // By lowering. They own the library state.
  bool is_doubted[WEFT_MAX_LOWERINGS];           // Some variant of it is wrong.
  WEFT_LIST(entrant_t) entrants;                 // The variants that have been timed.
  bool is_open;                                  // The measurement is.
  bool is_judged;
} autotune_t;

weft_turn_t weft_autotune_turn(const weft_plan_t *plan, const weft_lowering_t *lowering, const weft_ir_node_t *node) {
  weft_fit_t fit = weft_lowering_fit(lowering, node, &plan->target);
  if (fit == WEFT_FIT_NONE) return WEFT_TURN_NEVER;
  if (weft_cuda_of(lowering)->call) return fit == WEFT_FIT_CANDIDATE ? WEFT_TURN_FIRST : WEFT_TURN_SPARE_CALL;
  bool prefers_libraries = plan->options.kernels == WEFT_KERNELS_LIBRARY || plan->options.unoptimized;
  return fit == WEFT_FIT_CANDIDATE && !prefers_libraries ? WEFT_TURN_FIRST : WEFT_TURN_PLAIN_KERNEL;
}

bool weft_autotune_has_rivals(const weft_plan_t *plan, const weft_ir_node_t *node) {
  uint32_t count = 0;
  for (int i = 0; i < WEFT_MAX_LOWERINGS; i++) {
    const weft_lowering_t *lowering = weft_target_lowering(&plan->target, node, i);
    weft_fit_t fit = weft_lowering_fit(lowering, node, &plan->target);
    if (fit != WEFT_FIT_NONE && weft_cuda_of(lowering)->call) return true;
    if (fit == WEFT_FIT_CANDIDATE) count += weft_lowering_variants(lowering, node);
  }
  return count > 1;
}

static weft_choice_t choice_of(const entrant_t *entrant) {
  weft_choice_t choice = *entrant->candidate;
  choice.variant = entrant->variant;
  choice.nanoseconds = entrant->nanoseconds;
  return choice;
}

static weft_status_t time_variant(autotune_t *autotune, weft_choice_t *choice) {
  weft_measurement_t *measurement = &autotune->measurement;
  WEFT_TRY(weft_refusals_check(&measurement->gpu->refusals, autotune->key, choice->lowering,
                               choice->variants.ranks[choice->variant]));
  if (!autotune->is_open) WEFT_TRY(weft_measurement_open(measurement));
  autotune->is_open = true;
  return weft_measurement_time(measurement, choice);
}

static weft_status_t judge_variant(autotune_t *autotune, weft_choice_t *choice) {
  const weft_measurement_t *measurement = &autotune->measurement;
  const weft_lowering_t *witness = weft_judge_witness(&autotune->plan->target, measurement->node, choice->lowering);
  if (witness && weft_has_faulted(measurement->gpu->tuner, autotune->key, witness)) witness = NULL;
  return weft_judge_check(&autotune->judge, choice, witness);
}

// A rejection lasts as long as the cached result does, so it must not rest on a transient failure.
static weft_status_t put_to_test(autotune_t *autotune, weft_status_t (*test)(autotune_t *, weft_choice_t *),
                                 weft_choice_t *choice, bool *out_passes) {
  size_t transient_failures = weft_transient_failure_count();
  weft_status_t status = test(autotune, choice);
  if (status == WEFT_ERROR_UNSUPPORTED && weft_transient_failure_count() != transient_failures)
    status = test(autotune, choice);
  *out_passes = status == WEFT_OK;
  if (status != WEFT_ERROR_UNSUPPORTED) return status;
  weft_log(autotune->judge.pool.context, test == judge_variant ? WEFT_LOG_NOTICE : WEFT_LOG_DEBUG,
           "%s: %s variant %u is rejected: %s", weft_node_label(autotune->measurement.node).text,
           weft_lowering_name(choice->lowering), choice->variant, weft_last_error());
  return WEFT_OK;
}

static weft_status_t time_lowering(autotune_t *autotune, int index) {
  const weft_ir_node_t *node = autotune->measurement.node;
  weft_gpu_t *gpu = autotune->measurement.gpu;
  weft_choice_t *candidate = &autotune->candidates[index];
  candidate->lowering = weft_target_lowering(&autotune->plan->target, node, index);
  if (weft_has_faulted(gpu->tuner, autotune->key, candidate->lowering)) {
    weft_set_error("%s faulted in an earlier start; delete %s to try it again", weft_lowering_name(candidate->lowering),
                   gpu->tuner->path);
    return WEFT_OK;
  }
  WEFT_TRY(weft_choice_plan(candidate, &gpu->libraries, node));
  for (weft_choice_t tried = *candidate; tried.variant < tried.variants.count; tried.variant++) {
    bool runs;
    WEFT_TRY(put_to_test(autotune, time_variant, &tried, &runs));
    if (!runs) continue;
    weft_log(gpu->pool.context, WEFT_LOG_DEBUG, "%s: %s variant %u takes %.2f us", weft_node_label(node).text,
             weft_lowering_name(tried.lowering), tried.variant, tried.nanoseconds / 1e3);
    entrant_t entrant = {candidate, tried.variant, tried.nanoseconds, UNJUDGED};
    WEFT_CHECK_MEMORY(WEFT_PUSH(&autotune->judge.pool, autotune->entrants, entrant));
  }
  return WEFT_OK;
}

static double handicapped_time(const entrant_t *entrant, double handicap) {
  return entrant->nanoseconds * (entrant->candidate->variants.plans_slowly[entrant->variant] ? handicap : 1);
}

static entrant_t *first_like(const autotune_t *autotune, entrant_t *entrant) {
  while (entrant > autotune->entrants.items && entrant[-1].candidate == entrant->candidate) entrant--;
  return entrant;
}

static weft_status_t judge_entrant(autotune_t *autotune, entrant_t *entrant) {
  if (entrant->verdict != UNJUDGED) return WEFT_OK;
  weft_choice_t choice = choice_of(entrant);
  bool is_right = true;
  if (autotune->is_judged) WEFT_TRY(put_to_test(autotune, judge_variant, &choice, &is_right));
  entrant->verdict = is_right ? RIGHT : WRONG;
  autotune->is_doubted[entrant->candidate - autotune->candidates] |= !is_right;
  return WEFT_OK;
}

static bool is_doubted(const autotune_t *autotune, const entrant_t *entrant) {
  return autotune->is_doubted[entrant->candidate - autotune->candidates];
}

static entrant_t *fastest(const autotune_t *autotune, bool is_for_other_sizes) {
  entrant_t *best = NULL;
  for (size_t i = 0; i < autotune->entrants.count; i++) {
    entrant_t *entrant = &autotune->entrants.items[i];
    if (entrant->verdict == WRONG || (is_for_other_sizes && is_doubted(autotune, entrant))) continue;
    double handicap = is_for_other_sizes ? HUGE_HANDICAP : CLEARLY_FASTER;
    if (!best || handicapped_time(entrant, handicap) < handicapped_time(best, handicap)) best = entrant;
  }
  return best;
}

// Other sizes run what a library ranks first, unjudged, so that must be right here too. Leaves the choice empty if no
// entrant will do.
static weft_status_t find_best(autotune_t *autotune, bool is_for_other_sizes, weft_choice_t *out_choice) {
  for (entrant_t *best; (best = fastest(autotune, is_for_other_sizes));) {
    WEFT_TRY(judge_entrant(autotune, best));
    if (is_for_other_sizes && weft_lowering_is_library(best->candidate->lowering))
      WEFT_TRY(judge_entrant(autotune, first_like(autotune, best)));
    if (best != fastest(autotune, is_for_other_sizes)) continue;
    *out_choice = choice_of(best);
    break;
  }
  return WEFT_OK;
}

static weft_status_t find_winner(autotune_t *autotune, weft_choice_t *out_winner) {
  const weft_ir_node_t *node = autotune->measurement.node;
  for (weft_turn_t turn = WEFT_TURN_FIRST; turn > WEFT_TURN_NEVER && !out_winner->lowering; turn--) {
    for (int i = 0; i < WEFT_MAX_LOWERINGS && !out_winner->lowering; i++) {
      if (weft_autotune_turn(autotune->plan, weft_target_lowering(&autotune->plan->target, node, i), node) == turn)
        WEFT_TRY(time_lowering(autotune, i));
      if (turn != WEFT_TURN_FIRST || i + 1 == WEFT_MAX_LOWERINGS) WEFT_TRY(find_best(autotune, false, out_winner));
    }
  }
  return out_winner->lowering ? WEFT_OK : WEFT_ERROR_UNSUPPORTED;
}

static weft_status_t record(weft_tuner_t *tuner, weft_tuning_t result, const weft_choice_t *choice) {
  result.name = weft_lowering_name(choice->lowering);
  result.variant = choice->variants.ranks[choice->variant];
  result.nanoseconds = choice->nanoseconds;
  return weft_tuner_record(tuner, result);
}

// A winner that cannot serve other sizes keeps to its own, and a second result gives the runner-up to the family.
static weft_status_t record_winner(autotune_t *autotune, const weft_choice_t *winner) {
  weft_tuner_t *tuner = autotune->measurement.gpu->tuner;
  weft_tuning_key_t *key = autotune->key;
  weft_choice_t runner_up = {0};
  WEFT_TRY(find_best(autotune, true, &runner_up));
  weft_tuning_t result = weft_tuning_key_result(key);
  if (runner_up.lowering && runner_up.lowering == winner->lowering && runner_up.variant == winner->variant)
    return record(tuner, result, winner);
  result.family = NULL;
  WEFT_TRY(record(tuner, result, winner));
  if (!runner_up.lowering) return WEFT_OK;
  weft_text_append(&key->text, " nearby");
  WEFT_CHECK_MEMORY(!key->text.pool->failed);
  return record(tuner, weft_tuning_key_result(key), &runner_up);
}

// The fault may have been the application's, so it never bars the last lowering that is left.
static void remember_fault(const autotune_t *autotune, const weft_lowering_t *culprit) {
  const weft_ir_node_t *node = autotune->measurement.node;
  weft_tuner_t *tuner = autotune->measurement.gpu->tuner;
  for (int i = 0; i < WEFT_MAX_LOWERINGS; i++) {
    const weft_lowering_t *other = weft_target_lowering(&autotune->plan->target, node, i);
    if (other == culprit || !weft_autotune_turn(autotune->plan, other, node) ||
        weft_has_faulted(tuner, autotune->key, other))
      continue;
    weft_faults_add(tuner, autotune->key, culprit);
    return;
  }
}

// A step with no rival is timed only for its cost.
weft_status_t weft_autotune_step(weft_gpu_t *gpu, const weft_plan_t *plan, const weft_ir_node_t *node,
                                 bool has_cold_weights, weft_tuning_key_t *key, weft_choice_t *out_choice) {
  autotune_t autotune = {.measurement = {.gpu = gpu, .node = node, .has_cold_weights = has_cold_weights},
                         .judge = {.measurement = &autotune.measurement, .pool.context = gpu->pool.context},
                         .plan = plan,
                         .key = key,
                         .is_judged = weft_autotune_has_rivals(plan, node) && !(node->op->traits & WEFT_OP_AMENDS)};
  weft_choice_t winner = {0};
  weft_status_t status = find_winner(&autotune, &winner);
  if (status == WEFT_OK) status = record_winner(&autotune, &winner);
  if (status == WEFT_OK) *out_choice = winner;
  weft_measurement_close(&autotune.measurement);
  if (autotune.measurement.culprit) remember_fault(&autotune, autotune.measurement.culprit);

  for (int i = 0; i < WEFT_MAX_LOWERINGS; i++) {
    if (status != WEFT_OK || autotune.candidates[i].lowering != winner.lowering)
      weft_choice_empty(&autotune.candidates[i], gpu->pool.context);
  }
  weft_pool_clear(&autotune.judge.pool);
  return status;
}
