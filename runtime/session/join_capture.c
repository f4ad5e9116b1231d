// Lending a prepared plan to a graph that the caller is capturing, and keeping a session for as long as that graph
// lives. CUDA reports the graph's end on a thread that may not call CUDA, so the freeing is left to a later call.
#include "runtime/base/context.h"
#include "runtime/session/session.h"

// Destroyed sessions that some graph still points into. Their engines may be gone too, so nothing else could own them.
static weft_session_t *orphans;
static pthread_mutex_t orphans_lock = PTHREAD_MUTEX_INITIALIZER;

static const weft_ir_node_t *find_conditional(const weft_plan_t *plan) {
  const weft_ir_node_t *found = NULL;
  for (size_t i = 0; plan && !found && i < plan->info.step_count; i++) {
    const weft_step_t *step = &plan->steps[i];
    found = step->node->op->traits & WEFT_OP_CONDITIONAL ? step->node : find_conditional(step->regions[0]);
  }
  return found;
}

static void give_back(void *prepared) {
  atomic_fetch_sub(&((weft_prepared_t *)prepared)->loans, 1);
}

weft_status_t weft_session_join(weft_session_t *session, weft_stream_t stream) {
  weft_prepared_t *prepared = session->prepared;
  const weft_ir_node_t *conditional = find_conditional(prepared->compiled->plan);
  WEFT_REQUIRE(!conditional, WEFT_ERROR_UNSUPPORTED, "%s: CUDA lets no conditional node join another graph as a child",
               weft_node_label(conditional).text);
  for (size_t i = WEFT_SLOT_INPUTS; i < session->slot_count; i++) {
    WEFT_REQUIRE(!weft_bound_is_pageable(&session->slots[i].bound), WEFT_ERROR_ARGUMENT,
                 "\"%s\" is bound to pageable memory, which a captured graph cannot reach", weft_slot_name(session, i));
  }
  WEFT_TRY(weft_session_load(session));
  atomic_fetch_add(&prepared->loans, 1);
  return session->engine->backend->join(session->queue, prepared->executable, stream, give_back, prepared);
}

static bool is_lent(const weft_session_t *session) {
  const weft_prepared_t *prepared = session->prepared;
  while (prepared && !atomic_load(&prepared->loans)) prepared = prepared->next;
  return prepared;
}

bool weft_session_outlives_owner(weft_session_t *session) {
  if (!is_lent(session)) return false;
  weft_context_retain(session->engine->context);
  pthread_mutex_lock(&orphans_lock);
  session->next_orphan = orphans;
  orphans = session;
  pthread_mutex_unlock(&orphans_lock);
  return true;
}

// NULL if every orphan is still lent. Those passed over are counted.
static weft_session_t *take_orphan(size_t *out_left) {
  *out_left = 0;
  pthread_mutex_lock(&orphans_lock);
  weft_session_t **link = &orphans;
  for (; *link && is_lent(*link); link = &(*link)->next_orphan) ++*out_left;
  weft_session_t *session = *link;
  if (session) *link = session->next_orphan;
  pthread_mutex_unlock(&orphans_lock);
  return session;
}

size_t weft_collect(void) {
  size_t left;
  for (weft_session_t *session; (session = take_orphan(&left));) {
    weft_context_t *context = (weft_context_t *)session->engine->context;
    weft_session_free(session);
    weft_context_destroy(context);
  }
  return left;
}
