// Gives each step a lowering and a variant: the recorded one, else that of a step of nearly its size, else the winner
// of autotuning. A step whose choice has been refused is tuned afresh, and one with nothing left is marked as stuck.
#include "capture/tuning/autotune.h"
#include "capture/tuning/judge.h"
#include "runtime/base/context.h"

typedef struct selection {
  weft_gpu_t *gpu;
  weft_plan_t *plan;
  weft_pool_t pool;
  weft_tuning_key_t key;
  weft_choice_t **choices;  // By step. NULL where there is nothing to choose or to measure.
  bool has_branches, has_cold_weights;
  bool needs_autotune;  // Some step has several candidates and no result.
} selection_t;

static weft_turn_t best_turn(const weft_plan_t *plan, const weft_ir_node_t *node) {
  weft_turn_t best = WEFT_TURN_PLAIN_KERNEL;
  for (int i = 0; i < WEFT_MAX_LOWERINGS; i++) {
    weft_turn_t turn = weft_autotune_turn(plan, weft_target_lowering(&plan->target, node, i), node);
    best = WEFT_MAX(best, turn);
  }
  return best;
}

// Lanes need the cost of a step with no rival too. One that only moves elements keeps its estimate, as it may read a
// few rows of a vast table.
static bool is_worth_measuring(const selection_t *selection, const weft_step_t *step) {
  return selection->has_branches && weft_lowering_is_kernel(step->lowering) &&
         !(step->node->op->traits & (WEFT_OP_MOVES | WEFT_OP_AMENDS));
}

static void survey(selection_t *selection) {
  const weft_plan_t *plan = selection->plan;
  size_t weight_bytes = 0;
  for (uint32_t i = 0; i < plan->info.step_count; i++) {
    const weft_step_t *step = &plan->steps[i];
    bool follows = i == 0;
    for (size_t n = 0; n < step->needs.count; n++) follows |= step->needs.items[n] == i - 1;
    selection->has_branches |= !follows && plan->options.max_lanes != 1;
    for (uint32_t n = 0; n < step->node->input_count && !(step->node->op->traits & WEFT_OP_MOVES); n++) {
      const weft_ir_value_t *input = step->node->inputs[n];
      if (input && input->constant) weight_bytes += weft_type_bytes(&input->type);
    }
  }
  // Activations take their share of the cache.
  selection->has_cold_weights = weight_bytes > selection->gpu->l2_bytes / 2;
}

// Leaves the choice empty if the lowering has no such variant.
static weft_status_t take(const selection_t *selection, const weft_ir_node_t *node, weft_choice_t *choice) {
  const weft_variants_t *variants = &choice->variants;
  bool needs_rank = variants->wanted == WEFT_WANT_RANK;
  uint32_t rank = variants->wanted_rank;
  weft_status_t status = weft_choice_plan(choice, &selection->gpu->libraries, node);
  while (needs_rank && choice->variant < variants->count && variants->ranks[choice->variant] != rank) choice->variant++;
  if (status != WEFT_OK || choice->variant == variants->count) weft_choice_empty(choice, selection->pool.context);
  return status;
}

// A result may come from any file, so it is taken only where timing could have given it.
static const weft_lowering_t *lowering_of(const weft_plan_t *plan, const weft_ir_node_t *node,
                                          weft_tuning_match_t match) {
  const weft_tuning_t *result = match.result;
  if (!result || !result->name || !(result->nanoseconds >= 1 && result->nanoseconds <= 1e15)) return NULL;
  for (int i = 0; i < WEFT_MAX_LOWERINGS; i++) {
    const weft_lowering_t *lowering = weft_target_lowering(&plan->target, node, i);
    weft_turn_t turn = weft_autotune_turn(plan, lowering, node);
    if (turn != WEFT_TURN_NEVER && strcmp(weft_lowering_name(lowering), result->name) == 0)
      return match.is_exact || turn == best_turn(plan, node) ? lowering : NULL;
  }
  return NULL;
}

static bool has_faulted(const selection_t *selection, const weft_lowering_t *lowering) {
  return weft_has_faulted(selection->gpu->tuner, &selection->key, lowering);
}

// A library ranks its algorithms anew for each size, so another size takes the one that it ranks first.
static weft_status_t follow(const selection_t *selection, const weft_ir_node_t *node, weft_tuning_match_t match,
                            weft_choice_t *choice) {
  const weft_lowering_t *lowering = lowering_of(selection->plan, node, match);
  if (!lowering || (!match.is_exact && has_faulted(selection, lowering))) return WEFT_OK;
  const weft_tuning_t *result = match.result;
  bool keeps_variant =
      match.is_exact || (!weft_cuda_of(lowering)->call && result->variant < weft_lowering_variants(lowering, node));
  double growth = match.is_exact ? 1 : (1 + selection->key.size / result->size) / 2;  // Half is a fixed cost.
  *choice = (weft_choice_t){
      .lowering = lowering,
      .variants = {.wanted = keeps_variant ? WEFT_WANT_RANK : WEFT_WANT_FIRST, .wanted_rank = result->variant},
      .nanoseconds = result->nanoseconds * growth};
  return take(selection, node, choice);
}

// The first that works, in the op's own order. Leaves the choice empty if none does.
static weft_status_t take_untimed(const selection_t *selection, const weft_ir_node_t *node, weft_choice_t *choice) {
  for (weft_turn_t turn = WEFT_TURN_FIRST; turn > WEFT_TURN_NEVER; turn--) {
    for (int i = 0; i < WEFT_MAX_LOWERINGS && !choice->lowering; i++) {
      const weft_lowering_t *lowering = weft_target_lowering(&selection->plan->target, node, i);
      if (weft_autotune_turn(selection->plan, lowering, node) != turn || has_faulted(selection, lowering)) continue;
      *choice = (weft_choice_t){.lowering = lowering, .variants.wanted = WEFT_WANT_FIRST};
      WEFT_TRY(take(selection, node, choice));
    }
  }
  return WEFT_OK;
}

// Older plans may still hold a choice that has been refused, so each refusal gives the step a new one.
static weft_choice_t *acquire_choice(weft_gpu_t *gpu, weft_digest_t digest, uint32_t refusals) {
  digest.bytes[0] ^= (unsigned char)refusals;
  return weft_shared_table_acquire(&gpu->choices, &digest);
}

static weft_status_t recall(selection_t *selection, weft_step_t *step) {
  const weft_ir_node_t *node = step->node;
  weft_tuner_t *tuner = selection->gpu->tuner;
  WEFT_REQUIRE(step->lowering, WEFT_ERROR_UNSUPPORTED, "there is no way to run it on a GPU");
  bool has_rivals = weft_autotune_has_rivals(selection->plan, node);
  bool is_timed = weft_operand_count(node) <= WEFT_MAX_OPERANDS && (has_rivals || is_worth_measuring(selection, step));
  if (!is_timed && !tuner->setbacks) return WEFT_OK;
  weft_tuning_key_t *key = &selection->key;
  WEFT_TRY(weft_tuning_key_find(key, node));
  uint32_t refusals = weft_refusals_count(&selection->gpu->refusals, key);
  if (!is_timed && !refusals) return WEFT_OK;
  weft_choice_t *choice = acquire_choice(selection->gpu, key->digest, refusals);
  WEFT_CHECK_MEMORY(step->choice = selection->choices[step - selection->plan->steps] = choice);
  if (choice->lowering) return WEFT_OK;
  if (!refusals) {
    weft_tuning_match_t match;
    WEFT_TRY(weft_tuner_recall(tuner, weft_tuning_key_result(key), key->reach, &match));
    WEFT_TRY(follow(selection, node, match, choice));
    if (choice->lowering || !has_rivals) return WEFT_OK;
    if (tuner->is_anticipating || (tuner->is_settled && !match.is_exact))
      WEFT_TRY(take_untimed(selection, node, choice));
  }
  selection->needs_autotune |= !choice->lowering;
  return WEFT_OK;
}

// One that cannot be described fails when it is timed or emitted.
static weft_status_t request_kernel(const selection_t *selection, const weft_lowering_t *lowering, weft_step_t *step,
                                    uint32_t variant) {
  weft_pool_t scratch = {.context = selection->pool.context};
  weft_kernel_t kernel;
  weft_status_t status = weft_kernel_describe(lowering, step->node, variant, &scratch, &kernel);
  step->workspace_bytes = WEFT_MAX(step->workspace_bytes, weft_kernel_workspace_bytes(&kernel));
  if (status == WEFT_OK && kernel.header) status = weft_programs_request(&selection->gpu->programs, &kernel);
  weft_pool_clear(&scratch);
  return weft_status_ends_search(status) ? status : WEFT_OK;
}

static weft_status_t request_kernels(selection_t *selection, weft_step_t *step) {
  const weft_ir_node_t *node = step->node;
  const weft_choice_t *choice = step->choice;
  if (choice && choice->lowering) return request_kernel(selection, choice->lowering, step, choice->variant);
  if (!choice || !weft_autotune_has_rivals(selection->plan, node))
    return request_kernel(selection, step->lowering, step, 0);
  weft_turn_t best = best_turn(selection->plan, node);
  for (int i = 0; i < WEFT_MAX_LOWERINGS; i++) {
    const weft_lowering_t *lowering = weft_target_lowering(&selection->plan->target, node, i);
    if (weft_autotune_turn(selection->plan, lowering, node) != best) continue;
    for (uint32_t variant = 0; variant < weft_lowering_variants(lowering, node); variant++)
      WEFT_TRY(request_kernel(selection, lowering, step, variant));
    const weft_lowering_t *witness = weft_judge_witness(&selection->plan->target, node, lowering);
    if (witness) WEFT_TRY(request_kernel(selection, witness, step, 0));
  }
  return WEFT_OK;
}

static weft_status_t tune(selection_t *selection, const weft_step_t *step, weft_choice_t *choice) {
  const weft_plan_t *plan = selection->plan;
  weft_log(selection->pool.context, WEFT_LOG_PROGRESS, "tuning step %td/%zu", step - plan->steps + 1,
           plan->info.step_count);
  WEFT_TRY(weft_tuning_key_find(&selection->key, step->node));
  weft_status_t status =
      weft_operand_count(step->node) > WEFT_MAX_OPERANDS
          ? weft_refusals_check(&selection->gpu->refusals, &selection->key, step->lowering, 0)
          : weft_autotune_step(selection->gpu, plan, step->node, selection->has_cold_weights, &selection->key, choice);
  if (status != WEFT_ERROR_UNSUPPORTED) return status;
  WEFT_CHECK_MEMORY(choice->failure = weft_pool_string(&selection->pool, weft_last_error()));
  return WEFT_OK;
}

// A step with no rival is measured only while others are, so that it never holds up a new shape.
static weft_status_t choose(selection_t *selection, weft_step_t *step) {
  weft_choice_t *choice = selection->choices[step - selection->plan->steps];
  if (choice && !choice->lowering && !choice->failure && selection->needs_autotune)
    WEFT_TRY(tune(selection, step, choice));
  step->is_stuck = choice && choice->failure;
  step->is_choice_open = choice && !choice->lowering;
  if (!choice || !choice->lowering) return WEFT_OK;
  step->lowering = choice->lowering;
  step->workspace_bytes = choice->variants.workspace_bytes[choice->variant];
  if (choice->nanoseconds > 0) step->info.cost_ns = choice->nanoseconds;
  return WEFT_OK;
}

static weft_status_t refuse_if_stuck(selection_t *selection, weft_step_t *step) {
  WEFT_REQUIRE(!step->is_stuck, WEFT_ERROR_DEVICE, "no way to run it works on this GPU: %s",
               selection->choices[step - selection->plan->steps]->failure);
  return WEFT_OK;
}

static weft_status_t for_each_step(selection_t *selection, weft_status_t (*action)(selection_t *, weft_step_t *)) {
  for (size_t i = 0; i < selection->plan->info.step_count; i++) {
    weft_step_t *step = &selection->plan->steps[i];
    weft_status_t status = action(selection, step);
    WEFT_REQUIRE(status == WEFT_OK, status, "%s: %s", weft_node_label(step->node).text, weft_last_error());
  }
  return WEFT_OK;
}

static weft_status_t select_all(selection_t *selection) {
  WEFT_CHECK_MEMORY(selection->choices = WEFT_NEW(&selection->pool, weft_choice_t *, selection->plan->info.step_count));
  survey(selection);
  // All is recalled before anything is timed, so no step borrows from another of its own plan.
  WEFT_TRY(for_each_step(selection, recall));
  // NVRTC's start costs far more than a kernel does, so all that a plan may need is compiled at once.
  WEFT_TRY(for_each_step(selection, request_kernels));
  WEFT_TRY(weft_programs_load(&selection->gpu->programs));
  WEFT_TRY(for_each_step(selection, choose));
  return for_each_step(selection, refuse_if_stuck);
}

static void deselect(void *device, weft_plan_t *plan) {
  weft_gpu_t *gpu = device;
  weft_device_scope_t previous = weft_gpu_enter(gpu);
  for (size_t i = 0; i < plan->info.step_count; i++) {
    weft_shared_table_release(&gpu->choices, plan->steps[i].choice);
  }
  weft_gpu_leave(gpu, previous);
}

weft_status_t weft_gpu_select(weft_gpu_t *gpu, weft_plan_t *plan) {
  plan->deselect = deselect;
  selection_t selection = {.gpu = gpu, .plan = plan, .pool.context = gpu->pool.context};
  selection.key.text.pool = &selection.pool;
  weft_status_t status = select_all(&selection);
  for (size_t i = 0; selection.choices && i < plan->info.step_count; i++) {
    if (selection.choices[i]) selection.choices[i]->failure = NULL;
  }
  weft_pool_clear(&selection.pool);
  return status;
}
