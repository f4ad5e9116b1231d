// Tests of every lowering that fits a batch's steps, whether or not the tuner would pick it.
#include "capture/gpu/gpu.h"
#include "tests/capture/candidates.h"
#include "tests/ops/batch.h"
#include "tests/support/device.h"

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
    if (EXPECT_OK(candidates_request_kernels(plan, &programs)) &&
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
  pairings_t pairings = candidates_list(plan, plan->target.compute_capability);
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

typedef struct trial {
  const batch_t *batch;
  weft_session_t *oracle;
} trial_t;

static bool run_round(weft_engine_t *engine, const void *user) {
  const trial_t *trial = user;
  weft_session_t *session = NULL;
  bool ran = EXPECT_OK(batch_run(trial->batch, engine, &session));
  for (size_t i = 0; ran && i < trial->batch->outputs.count; i++) {
    weft_tensor_t want;
    if (EXPECT_OK(weft_session_output(trial->oracle, i, &want))) batch_expect_output(trial->batch, session, i, &want);
  }
  weft_session_destroy(session);
  return ran;
}

static void run_rounds(const batch_t *batch, weft_session_t *oracle) {
  weft_engine_options_t options = WEFT_ENGINE_OPTIONS_INIT;
  options.device = WEFT_DEVICE_CUDA;
  weft_engine_t *engine;
  ASSERT_OK(weft_engine_create(batch->formulas.graph, &options, &engine));
  candidates_run_rounds(engine, run_round, &(trial_t){batch, oracle});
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
