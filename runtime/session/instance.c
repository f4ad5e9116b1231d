// Binding a plan's slots to a session's memory, and undoing that.
#include "runtime/session/session.h"

// A generated kernel's arguments are known, so it can be pointed elsewhere. Those of other nodes are not.
static void describe_slot_uses(const weft_session_t *session, const weft_tensor_t *inputs, weft_instance_t *instance) {
  const weft_plan_t *plan = instance->compiled->plan;
  weft_slot_use_t *slot_uses = instance->slot_uses;
  slot_uses[WEFT_SLOT_ARENA].bytes = plan->info.arena_bytes;
  for (size_t i = 0; i < plan->graph->inputs.count; i++)
    slot_uses[WEFT_SLOT_INPUTS + i].bytes = weft_type_bytes(&inputs[i].type);
  for (size_t i = 0; i < plan->info.output_count; i++)
    slot_uses[weft_plan_output_slot(plan, i)].bytes = weft_type_bytes(&plan->info.output_types[i]);
  for (const weft_step_t *step = plan->steps; step < plan->steps + plan->info.step_count; step++) {
    bool is_patchable = plan->target.patches_every_step ? !step->regions[0] : weft_lowering_is_kernel(step->lowering);
    slot_uses[WEFT_SLOT_ARENA].is_fixed |= !is_patchable;
    for (uint32_t operand = 0; operand < weft_operand_count(step->node); operand++) {
      const weft_ir_value_t *storage = weft_step_storage(step, operand);
      if (!storage || plan->places[storage->id].slot >= session->slot_count) continue;
      weft_slot_use_t *use = &slot_uses[plan->places[storage->id].slot];
      use->is_fixed |= !is_patchable;
      use->is_read |= operand < step->node->input_count;
    }
  }
}

static weft_status_t build(weft_session_t *session, weft_instance_t *instance) {
  const weft_engine_t *engine = session->engine;
  const weft_plan_t *plan = instance->compiled->plan;
  session->is_routed = false;
  for (size_t i = 0; i < session->slot_count; i++) {
    weft_slot_use_t *use = &instance->slot_uses[i];
    // Each plan is routed anew before its next launch, and an arena holds nothing between launches.
    bool may_move = i == WEFT_SLOT_ARENA && engine->backend->enlarge && !use->is_fixed;
    weft_status_t status = weft_block_acquire(engine, &session->slots[i].blocks, use->bytes, may_move, &use->block);
    WEFT_REQUIRE(status == WEFT_OK || i != WEFT_SLOT_ARENA, status, "the arena: %s", weft_last_error());
    WEFT_REQUIRE(status == WEFT_OK, status, "\"%s\": %s", weft_slot_name(session, i), weft_last_error());
  }
  weft_session_find_route(session, instance);
  WEFT_CHECK_MEMORY(instance->constants = weft_allocate(engine->context, plan->constants.count, sizeof(void *)));
  weft_instance_find_constants(instance, engine);

  void **slots = weft_allocate(engine->context, weft_plan_slot_count(plan) + plan->graph->inputs.count, sizeof *slots);
  WEFT_CHECK_MEMORY(slots);
  for (size_t i = 0; i < session->slot_count; i++) slots[i] = instance->slot_uses[i].block->memory;
  memcpy(slots + weft_plan_constant_slot(plan, 0), instance->constants, plan->constants.count * sizeof *slots);
  weft_states_bind(session, plan, slots);
  void **scalars = slots + weft_plan_slot_count(plan);
  for (size_t i = 0; i < plan->graph->inputs.count; i++) scalars[i] = &session->slots[WEFT_SLOT_INPUTS + i].scalar;
  weft_status_t status =
      engine->backend->build(session->queue, plan, slots, scalars, &session->route, &instance->executable);
  weft_release(engine->context, slots);
  return status;
}

static weft_status_t create(weft_session_t *session, const weft_digest_t *key, const weft_tensor_t *inputs,
                            weft_instance_t **out_instance) {
  weft_engine_t *engine = session->engine;
  weft_instance_t *instance =
      weft_allocate(engine->context, 1, sizeof *instance + session->slot_count * sizeof *instance->slot_uses);
  WEFT_CHECK_MEMORY(instance);
  atomic_init(&instance->capture_references, 0);
  weft_status_t status = weft_cache_acquire(engine, session->stage, session->queue, key, inputs, &instance->compiled);
  if (status == WEFT_OK) {
    describe_slot_uses(session, inputs, instance);
    status = build(session, instance);
  }
  if (status != WEFT_OK) {
    weft_instance_destroy(session, instance);
    return status;
  }
  *out_instance = instance;
  return WEFT_OK;
}

// Each setback rules out one way to run a step, so this ends.
weft_status_t weft_instance_create(weft_session_t *session, const weft_digest_t *key, const weft_tensor_t *inputs,
                                   weft_instance_t **out_instance) {
  for (;;) {
    size_t setbacks = session->engine->tuner.setbacks;
    weft_status_t status = create(session, key, inputs, out_instance);
    if (status == WEFT_OK || session->engine->tuner.setbacks == setbacks) return status;
    weft_cache_forget(session->engine, key);
  }
}

void weft_instance_destroy(weft_session_t *session, weft_instance_t *instance) {
  if (instance->executable) session->engine->backend->destroy(session->queue, instance->executable);
  weft_compiled_release(session->engine, instance->compiled);
  for (size_t i = 0; i < session->slot_count; i++) weft_block_release(instance->slot_uses[i].block);
  weft_release(session->engine->context, instance->constants);
  weft_release(session->engine->context, instance);
}
