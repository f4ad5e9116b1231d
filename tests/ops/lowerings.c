// Tests of every lowering that fits a batch's steps, whether or not the tuner would pick it.
#include "capture/backend.h"
#include "capture/gpu/gpu.h"
#include "runtime/engine/engine.h"
#include "tests/ops/batch.h"
#include "tests/support/device.h"

// A lowering that fits a step.
typedef struct pairing {
  size_t step;
  const weft_ir_node_t *node;
  const weft_lowering_t *lowering;
} pairing_t;

typedef WEFT_LIST(pairing_t) pairings_t;

static pairings_t list_pairings(weft_plan_t *plan, uint32_t compute_capability) {
  weft_target_t target = plan->target;
  target.compute_capability = compute_capability;
  pairings_t pairings = {0};
  for (size_t step = 0; step < plan->info.step_count; step++) {
    const weft_ir_node_t *node = plan->steps[step].node;
    for (int i = 0; i < WEFT_MAX_LOWERINGS; i++) {
      if (weft_lowering_fit(weft_target_lowering(&plan->target, node, i), node, &target) != WEFT_FIT_NONE)
        WEFT_PUSH(&plan->pool, pairings, ((pairing_t){step, node, weft_target_lowering(&plan->target, node, i)}));
    }
  }
  return pairings;
}

static weft_status_t request_kernels(weft_plan_t *plan, weft_programs_t *programs) {
  pairings_t pairings = list_pairings(plan, programs->compute_capability);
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

static void with_plan(const op_family_t *family, void (*check)(weft_plan_t *plan)) {
  batch_t batch = batch_create(family);
  weft_plan_t *plan;
  if (EXPECT_OK(weft_plan_create(batch.formulas.graph, NULL, batch.formulas.inputs.items, &plan))) check(plan);
  weft_plan_destroy(plan);
  weft_graph_destroy(batch.formulas.graph);
}

static void expect_cubins(weft_plan_t *plan) {
  static const uint32_t capabilities[] = {75, 90};
  for (size_t i = 0; i < WEFT_COUNT(capabilities); i++) {
    weft_programs_t programs = {.lock = PTHREAD_MUTEX_INITIALIZER, .compute_capability = capabilities[i]};
    weft_code_image_t image;
    if (EXPECT_OK(request_kernels(plan, &programs)) &&
        EXPECT_OK(weft_programs_compile(&programs, &plan->pool, &image))) {
      EXPECT(programs.pending.count > 0 && memcmp(image.code, "\177ELF", 4) == 0);
    }
    weft_programs_clear(&programs);
  }
}

void batch_test_kernels_compile(const void *family) {
  with_plan(family, expect_cubins);
}

// With no handles, a library call is described to the real library and nothing more.
static void expect_descriptions(weft_plan_t *plan) {
  pairings_t pairings = list_pairings(plan, plan->target.compute_capability);
  for (size_t i = 0; i < pairings.count; i++) {
    const pairing_t *pairing = &pairings.items[i];
    if (!weft_cuda_of(pairing->lowering)->call) continue;
    weft_variants_t variants = {0};
    weft_status_t status =
        weft_cuda_of(pairing->lowering)->call->plan(&(weft_libraries_t){0}, pairing->node, &variants);
    EXPECT_THAT(status == WEFT_OK, "%s: %s", plan->steps[pairing->step].info.label, weft_last_error());
    if (variants.state) weft_cuda_of(pairing->lowering)->call->release(NULL, variants.state);
  }
}

void batch_test_library_calls(const void *family) {
  with_plan(family, expect_descriptions);
}

// The batch is compiled once a round, and in round n each step takes the nth of its choices.
typedef WEFT_LIST(weft_choice_t) choices_t;
static struct rounds {
  size_t round, count;
  choices_t *choices;  // By step.
} rounds;

static void list_choices(weft_gpu_t *gpu, const weft_plan_t *plan, const pairing_t *pairing) {
  weft_digest_t key = {0};
  memcpy(&key, pairing, sizeof *pairing);
  weft_choice_t *owner = weft_shared_table_acquire(&gpu->choices, &key);
  *owner = (weft_choice_t){.lowering = pairing->lowering};
  EXPECT_OK(weft_choice_plan(owner, &gpu->libraries, pairing->node));
  // A real library may turn a problem down. The simulated ones take all that is valid.
  EXPECT_THAT(owner->variants.count || !test_gpu_is_simulated(), "%s refuses %s: %s", pairing->lowering->library,
              plan->steps[pairing->step].info.label, weft_last_error());
  choices_t *choices = &rounds.choices[pairing->step];
  for (weft_choice_t choice = *owner; choice.variant < choice.variants.count; choice.variant++)
    WEFT_PUSH(&gpu->pool, *choices, choice);
  rounds.count = WEFT_MAX(rounds.count, choices->count);
}

static weft_status_t select_by_round(void *device, weft_plan_t *plan) {
  weft_gpu_t *gpu = device;
  if (rounds.round == 0) {
    WEFT_TRY(request_kernels(plan, &gpu->programs));
    WEFT_TRY(weft_programs_load(&gpu->programs));
    rounds.choices = WEFT_NEW(&gpu->pool, choices_t, plan->info.step_count);
    pairings_t pairings = list_pairings(plan, plan->target.compute_capability);
    for (size_t i = 0; i < pairings.count; i++) list_choices(gpu, plan, &pairings.items[i]);
  }
  for (size_t i = 0; i < plan->info.step_count; i++) {
    weft_step_t *step = &plan->steps[i];
    WEFT_REQUIRE(rounds.choices[i].count, WEFT_ERROR_UNSUPPORTED, "nothing runs %s", step->info.label);
    const weft_choice_t *choice = &rounds.choices[i].items[rounds.round % rounds.choices[i].count];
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

static bool run_round(const batch_t *batch, weft_engine_t *engine, weft_session_t *oracle) {
  weft_session_t *session = NULL;
  bool ran = EXPECT_OK(batch_run(batch, engine, &session));
  for (size_t i = 0; ran && i < batch->outputs.count; i++) {
    weft_tensor_t want;
    if (EXPECT_OK(weft_session_output(oracle, i, &want))) batch_expect_output(batch, session, i, &want);
  }
  weft_session_destroy(session);
  weft_compiled_release(engine, engine->cache);
  engine->cache = NULL;
  return ran;
}

static void run_rounds(const batch_t *batch, weft_session_t *oracle) {
  weft_engine_options_t options = WEFT_ENGINE_OPTIONS_INIT;
  options.device = WEFT_DEVICE_CUDA;
  weft_engine_t *engine;
  ASSERT_OK(weft_engine_create(batch->formulas.graph, &options, &engine));
  weft_backend_t backend = weft_cuda_backend;
  backend.adapt = adapt_to_rounds;
  backend.allocate = allocate_poisoned;
  engine->backend = &backend;
  engine->tuner.is_settled = true;  // Each round compiles just one plan.
  rounds = (struct rounds){.count = 1};
  while (rounds.round < rounds.count && run_round(batch, engine, oracle)) rounds.round++;
  weft_engine_destroy(engine);
}

void batch_test_lowerings(const void *family) {
  if (!test_gpu_present()) return;
  batch_t batch = batch_create(family);
  weft_engine_options_t options = WEFT_ENGINE_OPTIONS_INIT;
  options.device = WEFT_DEVICE_REFERENCE;
  weft_engine_t *cpu;
  weft_session_t *oracle = NULL;
  if (EXPECT_OK(weft_engine_create(batch.formulas.graph, &options, &cpu)) &&
      EXPECT_OK(batch_run(&batch, cpu, &oracle))) {
    run_rounds(&batch, oracle);
  }
  weft_session_destroy(oracle);
  weft_engine_destroy(cpu);
  weft_graph_destroy(batch.formulas.graph);
}
