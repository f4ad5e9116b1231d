// Stands in for the tuner, and gives each step its candidates in turn.
#include "tests/capture/candidates.h"

#include "capture/backend.h"
#include "capture/gpu/gpu.h"
#include "runtime/engine/engine.h"
#include "tests/support/device.h"
#include "tests/support/running.h"

pairings_t candidates_list(weft_plan_t *plan, uint32_t compute_capability) {
  weft_target_t target = plan->target;
  target.compute_capability = compute_capability;
  pairings_t pairings = {0};
  for (size_t step = 0; step < plan->info.step_count; step++) {
    const weft_ir_node_t *node = plan->steps[step].node;
    for (int i = 0; i < WEFT_MAX_LOWERINGS; i++) {
      const weft_lowering_t *lowering = weft_target_lowering(&plan->target, node, i);
      if (weft_lowering_fit(lowering, node, &target) != WEFT_FIT_NONE)
        WEFT_PUSH(&plan->pool, pairings, ((pairing_t){step, node, lowering}));
    }
  }
  return pairings;
}

weft_status_t candidates_request_kernels(weft_plan_t *plan, weft_programs_t *programs) {
  pairings_t pairings = candidates_list(plan, programs->compute_capability);
  for (size_t i = 0; i < pairings.count; i++) {
    const pairing_t *pairing = &pairings.items[i];
    for (uint32_t variant = 0; variant < weft_lowering_variants(pairing->lowering, pairing->node); variant++) {
      weft_kernel_t kernel;
      WEFT_TRY(weft_kernel_describe(pairing->lowering, pairing->node, variant, &plan->pool, &kernel));
      if (kernel.header) WEFT_TRY(weft_programs_request(programs, &kernel));
    }
  }
  return WEFT_OK;
}

static struct rounds { size_t round, count; } rounds;

typedef WEFT_LIST(weft_choice_t) choices_t;

// The device keeps a lowering's variants for all the rounds, as a real library is slow to plan them.
static weft_status_t find_variants(weft_gpu_t *gpu, weft_plan_t *plan, const pairing_t *pairing,
                                   const weft_choice_t **out_owner) {
  weft_tuning_key_t key = {.text.pool = &plan->pool};
  WEFT_TRY(weft_tuning_key_find(&key, pairing->node));
  weft_text_append(&key.text, " %s", weft_lowering_name(pairing->lowering));
  WEFT_TRY(weft_digest(&key.text, &key.digest));
  weft_choice_t *owner = weft_shared_table_acquire(&gpu->choices, &key.digest);
  WEFT_CHECK_MEMORY(*out_owner = owner);
  if (owner->lowering) return WEFT_OK;
  owner->lowering = pairing->lowering;
  WEFT_TRY(weft_choice_plan(owner, &gpu->libraries, pairing->node));
  // A real library may turn a problem down. The simulated ones take all that is valid.
  EXPECT_THAT(owner->variants.count || !test_gpu_is_simulated(), "%s refuses %s: %s", pairing->lowering->library,
              plan->steps[pairing->step].info.label, weft_last_error());
  return WEFT_OK;
}

static weft_status_t select_by_round(void *device, weft_plan_t *plan) {
  weft_gpu_t *gpu = device;
  WEFT_TRY(candidates_request_kernels(plan, &gpu->programs));
  WEFT_TRY(weft_programs_load(&gpu->programs));
  choices_t *choices = WEFT_NEW(&plan->pool, choices_t, plan->info.step_count);
  pairings_t pairings = candidates_list(plan, plan->target.compute_capability);
  for (const pairing_t *pairing = pairings.items; pairing != pairings.items + pairings.count; pairing++) {
    if (pairing->lowering->kind == WEFT_LOWERING_NATIVE) continue;
    const weft_choice_t *owner;
    WEFT_TRY(find_variants(gpu, plan, pairing, &owner));
    for (weft_choice_t choice = *owner; choice.variant < choice.variants.count; choice.variant++)
      WEFT_PUSH(&plan->pool, choices[pairing->step], choice);
  }
  for (size_t i = 0; i < plan->info.step_count; i++) {
    weft_step_t *step = &plan->steps[i];
    if (step->lowering && step->lowering->kind == WEFT_LOWERING_NATIVE) continue;
    WEFT_REQUIRE(choices[i].count, WEFT_ERROR_UNSUPPORTED, "nothing runs %s", step->info.label);
    rounds.count = WEFT_MAX(rounds.count, choices[i].count);
    const weft_choice_t *choice = &choices[i].items[rounds.round % choices[i].count];
    step->lowering = choice->lowering;
    step->choice = choice;
    step->workspace_bytes = choice->variants.workspace_bytes[choice->variant];
  }
  return WEFT_OK;
}

static void adapt_to_rounds(void *device, weft_target_t *target) {
  weft_cuda_backend.adapt(device, target);
  target->select = select_by_round;
}

// Memory that still held the last round's results would hide a kernel that writes nothing.
static weft_status_t allocate_poisoned(void *device, size_t bytes, void **out_memory) {
  WEFT_TRY(weft_cuda_backend.allocate(device, bytes, out_memory));
  WEFT_TRY_CUDA(cudaMemset(*out_memory, 0xff, bytes));
  return WEFT_CUDA(cudaDeviceSynchronize());
}

static void forget_plans(weft_engine_t *engine) {
  while (engine->cache) {
    weft_compiled_t *compiled = engine->cache;
    engine->cache = compiled->next;
    weft_compiled_release(engine, compiled);
  }
}

bool candidates_run_rounds(weft_engine_t *engine, candidates_round_t *round, const void *user) {
  static weft_backend_t backend;
  backend = weft_cuda_backend;
  backend.adapt = adapt_to_rounds;
  backend.allocate = allocate_poisoned;
  engine->backend = &backend;
  engine->tuner.is_settled = true;  // Each round compiles just one plan for a shape.
  for (rounds = (struct rounds){.count = 1}; rounds.round < rounds.count; rounds.round++) {
    if (!EXPECT_THAT(round(engine, user), "in round %zu", rounds.round)) return false;
    forget_plans(engine);
  }
  return true;
}

typedef struct comparison {
  const weft_graph_t *graph;
  weft_session_t *want;
  double tolerance;
} comparison_t;

static bool compare_round(weft_engine_t *engine, const void *user) {
  const comparison_t *comparison = user;
  weft_session_t *session = NULL;
  bool agrees = EXPECT_OK(weft_session_create(engine, &session)) &&
                EXPECT_OK(test_feed(session, comparison->graph, 2)) && EXPECT_OK(weft_session_run(session)) &&
                test_outputs_agree(session, comparison->want, comparison->tolerance);
  weft_session_destroy(session);
  return agrees;
}

bool candidates_agree_with_reference(const weft_graph_t *graph, const weft_engine_options_t *options) {
  comparison_t comparison = {graph, test_run(graph, TEST_UNOPTIMIZED, 2), test_tolerance(options->precision)};
  weft_engine_options_t on_gpu = *options;
  on_gpu.device = WEFT_DEVICE_CUDA;
  weft_engine_t *engine = NULL;
  bool agrees = comparison.want && EXPECT_OK(weft_engine_create(graph, &on_gpu, &engine)) &&
                candidates_run_rounds(engine, compare_round, &comparison);
  weft_engine_destroy(engine);
  weft_session_destroy(comparison.want);
  return agrees;
}
