// Runs a batch on the CPU back end against the reference: with each instruction set, alone and on threads.
#include <stdlib.h>

#include "runtime/cpu/backend.h"
#include "runtime/engine/engine.h"
#include "tests/ops/batch.h"
#include "tests/support/running.h"

// So that even the smallest step is cut up for threads.
static void adapt_to_threads(void *device, weft_target_t *target) {
  weft_cpu_backend.adapt(device, target);
  target->costs.kernel_ns = target->costs.library_call_ns = 1e9;
}

// Zeros would hide a kernel that writes nothing, or that reads scratch it has not filled.
static weft_status_t allocate_poisoned(void *device, size_t bytes, void **out_memory) {
  WEFT_TRY(weft_cpu_backend.allocate(device, bytes, out_memory));
  memset(*out_memory, 0xff, bytes);
  return WEFT_OK;
}

// Only what has nothing to read may leave float32 to the reference.
static void expect_kernels(const weft_plan_t *plan) {
  for (const weft_step_t *step = plan->steps; step < plan->steps + plan->info.step_count; step++) {
    const weft_ir_node_t *node = step->node;
    if (step->choice || !weft_input(node, 0)) continue;
    EXPECT_THAT(node->inputs[0]->type.dtype != WEFT_F32 || !weft_type_count(&node->inputs[0]->type),
                "%s runs by its reference", step->info.label);
  }
}

static void expect_agreement(const batch_t *batch, weft_session_t *oracle, const weft_engine_options_t *options) {
  weft_engine_t *engine;
  ASSERT_OK(weft_engine_create(batch->formulas.graph, options, &engine));
  weft_backend_t backend = weft_cpu_backend;
  backend.adapt = adapt_to_threads;
  backend.allocate = allocate_poisoned;
  engine->backend = &backend;
  weft_session_t *session = NULL;
  if (EXPECT_OK(batch_run(batch, engine, &session))) {
    expect_kernels(weft_session_plan(session));
    for (size_t i = 0; i < batch->outputs.count; i++) {
      weft_tensor_t want;
      if (EXPECT_OK(weft_session_output(oracle, i, &want))) batch_expect_output(batch, session, i, &want);
    }
  }
  weft_session_destroy(session);
  weft_engine_destroy(engine);
}

void batch_test_cpu(const void *family) {
  batch_t batch = batch_create(family);
  weft_engine_t *reference;
  weft_session_t *oracle = NULL;
  if (EXPECT_OK(weft_engine_create(batch.formulas.graph, TEST_OPTIONS(.device = WEFT_DEVICE_REFERENCE), &reference)) &&
      EXPECT_OK(batch_run(&batch, reference, &oracle))) {
    for (size_t i = 0; i < WEFT_COUNT(test_instruction_sets); i++) {
      setenv("WEFT_CPU_INSTRUCTIONS", test_instruction_sets[i], true);
      expect_agreement(&batch, oracle, TEST_OPTIONS(.device = WEFT_DEVICE_CPU, .threads = 1));
      expect_agreement(&batch, oracle, TEST_OPTIONS(.device = WEFT_DEVICE_CPU, .threads = 3));
    }
    unsetenv("WEFT_CPU_INSTRUCTIONS");
    expect_agreement(&batch, oracle,
                     TEST_OPTIONS(.device = WEFT_DEVICE_CPU, .threads = 3, .kernels = WEFT_KERNELS_LIBRARY));
  }
  weft_session_destroy(oracle);
  weft_engine_destroy(reference);
  weft_graph_destroy(batch.formulas.graph);
}
