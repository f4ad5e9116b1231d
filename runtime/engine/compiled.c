// A compiled plan's lifetime: making it with its constants, and freeing it with its last reference.
#include "runtime/engine/engine.h"

weft_target_t weft_engine_target(const weft_engine_t *engine, weft_plan_variant_t variant) {
  weft_target_t target = *engine->kind->target;
  target.device = engine->device;
  target.variant = variant;
  target.survey = engine->survey;
  engine->backend->adapt(engine->device, &target);
  return target;
}

weft_engine_options_t weft_stage_options(const weft_stage_t *stage, const weft_engine_options_t *options) {
  weft_engine_options_t own = *options;
  if (stage->precision)
    own.precision = stage->precision == WEFT_PRECISION_FP32 ? WEFT_PRECISION_MODEL : stage->precision;
  return own;
}

// A step also counts for what it takes in one session's executable, which nothing can measure on a GPU.
static size_t host_bytes(const weft_plan_t *plan) {
  enum { EXECUTABLE_BYTES_PER_STEP = 2048 };
  size_t bytes = sizeof *plan + plan->pool.bytes + sizeof *plan->graph + plan->graph->pool.bytes;
  for (const weft_step_t *step = plan->steps; step < plan->steps + plan->info.step_count; step++) {
    bytes += EXECUTABLE_BYTES_PER_STEP;
    for (int i = 0; i < WEFT_MAX_REGIONS && step->regions[i]; i++) bytes += host_bytes(step->regions[i]);
  }
  return bytes;
}

weft_status_t weft_compiled_create(weft_engine_t *engine, const weft_stage_t *stage, void *queue,
                                   const weft_tensor_t *inputs, weft_plan_variant_t variant,
                                   weft_compiled_t **out_compiled) {
  *out_compiled = NULL;
  weft_target_t target = weft_engine_target(engine, variant);
  target.surveyed_owner = stage->owner;
  weft_engine_options_t options = weft_stage_options(stage, &engine->options);
  weft_plan_t *plan;
  WEFT_TRY(weft_plan_compile(stage->graph, &options, inputs, &target, &plan));
  weft_compiled_t *compiled =
      weft_allocate(engine->context, 1, sizeof *compiled + plan->constants.count * sizeof(weft_constant_t *));
  if (!compiled) {
    weft_plan_destroy(plan);
    return WEFT_ERROR_MEMORY;
  }
  compiled->references = 1;
  compiled->plan = plan;
  compiled->bytes = sizeof *compiled + host_bytes(plan);
  pthread_mutex_lock(&engine->lock);
  compiled->next_alive = engine->alive;
  engine->alive = compiled;
  pthread_mutex_unlock(&engine->lock);
  weft_status_t status = weft_constants_acquire(engine, queue, compiled);
  if (status != WEFT_OK) {
    weft_compiled_release(engine, compiled);
    return status;
  }
  *out_compiled = compiled;
  return WEFT_OK;
}

void weft_compiled_retain(weft_engine_t *engine, weft_compiled_t *compiled) {
  pthread_mutex_lock(&engine->lock);
  compiled->references++;
  pthread_mutex_unlock(&engine->lock);
}

void weft_compiled_release(weft_engine_t *engine, weft_compiled_t *compiled) {
  if (!compiled) return;
  pthread_mutex_lock(&engine->lock);
  bool is_last = --compiled->references == 0;
  if (is_last) {
    weft_compiled_t **link = &engine->alive;
    while (*link != compiled) link = &(*link)->next_alive;
    *link = compiled->next_alive;
  }
  pthread_mutex_unlock(&engine->lock);
  if (!is_last) return;
  for (size_t i = 0; i < compiled->plan->constants.count; i++)
    weft_shared_table_release(&engine->constants, compiled->constants[i]);
  weft_plan_destroy(compiled->plan);
  weft_release(engine->context, compiled);
}
