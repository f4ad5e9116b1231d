// Registers each family's tests, and holds those that need only the reference.
#include "runtime/backend/backend.h"
#include "tests/ops/batch.h"

static const op_family_t *families;

static void expect_given_outputs(const batch_t *batch, bool unoptimized) {
  weft_engine_options_t options = WEFT_ENGINE_OPTIONS_INIT;
  options.device = WEFT_DEVICE_REFERENCE;
  options.unoptimized = unoptimized;
  weft_engine_t *engine;
  weft_session_t *session = NULL;
  ASSERT_OK(weft_engine_create(batch->formulas.graph, &options, &engine));
  if (EXPECT_OK(batch_run(batch, engine, &session))) {
    for (size_t i = 0; i < batch->outputs.count; i++) {
      const weft_tensor_t *given = &batch->outputs.items[i].given;
      if (given->type.dtype) batch_expect_output(batch, session, i, given);
    }
  }
  weft_session_destroy(session);
  weft_engine_destroy(engine);
}

static void expect_error(const op_case_t *entry) {
  formula_graph_t formulas = {0};
  ASSERT_OK(weft_graph_create(NULL, &formulas.graph));
  formula_add(&formulas, entry->formula, WEFT_DTYPE_UNKNOWN, "culprit");
  const char *error = weft_graph_error(formulas.graph, 0);
  EXPECT_THAT(error && strstr(error, "\"culprit\": ") && strstr(error, entry->error),
              "%s is refused with \"%s\", not \"%s\"", entry->formula, error ? error : "", entry->error);
  weft_graph_destroy(formulas.graph);
}

static void test_on_reference(const void *argument) {
  const op_family_t *family = argument;
  batch_t batch = batch_create(family);
  expect_given_outputs(&batch, false);
  expect_given_outputs(&batch, true);
  weft_graph_destroy(batch.formulas.graph);
  for (size_t i = 0; i < family->count; i++) {
    if (family->cases[i].error) expect_error(&family->cases[i]);
  }
}

void op_family_register(op_family_t *family) {
  family->next = families;
  families = family;
  test_register("ops", family->name, family->file, 1, test_on_reference, family);
  test_register("cpu_ops", family->name, family->file, 1, batch_test_cpu, family);
#if WEFT_HAS_CUDA
  test_register("gpu_ops", family->name, family->file, 1, batch_test_lowerings, family);
  test_register("op_kernels_compile", family->name, family->file, 1, batch_test_kernels_compile, family);
  test_register("op_library_calls", family->name, family->file, 1, batch_test_library_calls, family);
#endif
}

const op_family_t *op_families(void) {
  return families;
}

static void note(weft_table_t *seen, const void *address) {
  weft_table_put(seen, &address, sizeof address, seen);
}

static bool is_noted(const weft_table_t *seen, const void *address) {
  return weft_table_get(seen, &address, sizeof address) != NULL;
}

// An op counts only where its case gives the elements of its result.
static void note_ops(weft_table_t *seen, const batch_t *batch, const weft_plan_t *plan) {
  for (size_t i = 0; i < batch->outputs.count; i++) {
    if (!batch->outputs.items[i].given.data) continue;
    note(seen, batch->formulas.graph->outputs.items[i].value->producer->op);
    note(seen, plan->graph->outputs.items[i].value->producer->op);
  }
  for (const weft_step_t *step = plan->steps; step < plan->steps + plan->info.step_count; step++) {
    for (int i = 0; i < WEFT_MAX_LOWERINGS; i++) {
      const weft_lowering_t *const *lowering = &weft_target_support(&plan->target, step->node->op)->lowerings[i];
      if (weft_lowering_fit(*lowering, step->node, &plan->target) != WEFT_FIT_NONE) note(seen, lowering);
    }
  }
}

TEST(ops, every_op_and_lowering_has_a_case) {
  weft_pool_t pool = {0};
  weft_table_t seen = {.pool = &pool};
  for (const op_family_t *family = families; family; family = family->next) {
    batch_t batch = batch_create(family);
    weft_plan_t *plan;
    if (EXPECT_OK(weft_plan_create(batch.formulas.graph, NULL, batch.formulas.inputs.items, &plan)))
      note_ops(&seen, &batch, plan);
    weft_plan_destroy(plan);
    weft_graph_destroy(batch.formulas.graph);
  }
  const weft_op_def_t *op;
  for (size_t index = 0; (op = weft_op_at(index)); index++) {
    // A formula cannot spell these. tests/runtime/engine/nodes_test.c and tests/capture/ build them.
    if (op->traits & (WEFT_OP_STRUCTURED | WEFT_OP_EFFECT)) continue;
    EXPECT_THAT(is_noted(&seen, op), "no case gives the values of %s", op->name);
    const weft_support_t *support = weft_target_support(weft_device_kind_at(0)->target, op);
    for (int i = 0; i < WEFT_MAX_LOWERINGS && support->lowerings[i]; i++)
      EXPECT_THAT(is_noted(&seen, &support->lowerings[i]), "no case fits lowering %d of %s", i, op->name);
  }
  weft_pool_clear(&pool);
}
