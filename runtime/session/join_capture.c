// Launching into a stream that the caller is capturing, whose graph then holds a reference to the instance.
#include "runtime/session/session.h"

static const weft_ir_node_t *find_conditional(const weft_plan_t *plan) {
  const weft_ir_node_t *found = NULL;
  for (size_t i = 0; plan && !found && i < plan->info.step_count; i++) {
    const weft_step_t *step = &plan->steps[i];
    found = step->node->op->traits & WEFT_OP_CONDITIONAL ? step->node : find_conditional(step->regions[0]);
  }
  return found;
}

static void release_capture(void *instance) {
  atomic_fetch_sub(&((weft_instance_t *)instance)->capture_references, 1);
}

weft_status_t weft_session_join(weft_session_t *session, weft_stream_t stream) {
  WEFT_REQUIRE(!session->program, WEFT_ERROR_UNSUPPORTED,
               "sizes in the graph depend on the data, so it runs in stages, which cannot join a captured graph");
  weft_instance_t *instance = session->instances;
  const weft_ir_node_t *conditional = find_conditional(instance->compiled->plan);
  WEFT_REQUIRE(!conditional, WEFT_ERROR_UNSUPPORTED, "%s: CUDA lets no conditional node join another graph as a child",
               weft_node_label(conditional).text);
  for (size_t i = WEFT_SLOT_INPUTS; i < session->slot_count; i++) {
    WEFT_REQUIRE(!weft_bound_is_pageable(&session->slots[i].bound), WEFT_ERROR_ARGUMENT,
                 "\"%s\" is bound to pageable memory, which a captured graph cannot reach", weft_slot_name(session, i));
  }
  WEFT_TRY(weft_session_begin_launch(session));
  atomic_fetch_add(&instance->capture_references, 1);
  return weft_session_end_launch(
      session, session->engine->backend->join(session->queue, instance->executable, stream, release_capture, instance));
}
