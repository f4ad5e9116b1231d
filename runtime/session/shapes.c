// The shapes that a session has prepared: finding one, adding one, and letting others go.
#include "runtime/engine/cuts.h"
#include "runtime/ir/graph/signature.h"
#include "runtime/session/drive.h"

// A native graph's memory is the driver's, and no budget sees it.
enum { MOST_UNPINNED = 64 };

// `older` counts the plans so far that are only kept in case their shape comes again.
static bool is_spare(const weft_session_t *session, const weft_instance_t *instance, size_t *older) {
  if (atomic_load(&instance->capture_references)) return false;
  if (instance->is_broken) return true;
  if (instance->bucket || instance->is_kept ||
      (instance == session->instances && (session->is_prepared || session->has_results)))
    return false;
  return atomic_load(&instance->compiled->is_evicted) || ++*older >= MOST_UNPINNED;
}

// A session keeps what its engine does, so the engine's budget bounds both.
static weft_status_t make_room(weft_session_t *session) {
  size_t older = 0;
  for (weft_instance_t **link = &session->instances; *link;) {
    weft_instance_t *instance = *link;
    if (!is_spare(session, instance, &older)) {
      link = &instance->next;
      continue;
    }
    WEFT_TRY(weft_session_settle(session));
    *link = instance->next;
    weft_instance_destroy(session, instance);
    weft_session_root(session)->counters.evictions++;
  }
  for (weft_slot_t *slot = session->slots; slot < session->slots + session->slot_count; slot++) {
    if (!weft_blocks_have_spare(slot->blocks)) continue;
    WEFT_TRY(weft_session_settle(session));
    weft_blocks_trim(session->engine, &slot->blocks, true);
  }
  return WEFT_OK;
}

// The link to the plan, or the list's last.
static weft_instance_t **find(weft_session_t *session, const weft_digest_t *key) {
  weft_instance_t **link = &session->instances;
  while (*link && ((*link)->is_broken || memcmp(&(*link)->compiled->key, key, sizeof *key) != 0)) link = &(*link)->next;
  return link;
}

// Adds the plan at the end of the list.
static weft_status_t add(weft_session_t *session, const weft_digest_t *key, const weft_tensor_t *inputs,
                         weft_instance_t **out_instance) {
  WEFT_TRY(weft_instance_create(session, key, inputs, out_instance));
  weft_session_root(session)->counters.builds++;
  weft_status_t status = make_room(session);
  *find(session, key) = *out_instance;
  return status;
}

weft_status_t weft_session_prepare_shape(weft_session_t *session, const weft_tensor_t *inputs,
                                         weft_instance_t **out_instance) {
  weft_digest_t key;
  WEFT_TRY(weft_cache_key(session->stage, inputs, &key));
  *out_instance = *find(session, &key);
  return *out_instance ? WEFT_OK : add(session, &key, inputs, out_instance);
}

weft_status_t weft_session_refresh(weft_session_t *session) {
  const weft_backend_t *backend = session->engine->backend;
  weft_status_t status = backend->refresh ? backend->refresh(session->queue, session->instances->executable) : WEFT_OK;
  if (status == WEFT_OK) return WEFT_OK;
  session->instances->is_broken = true;
  session->is_prepared = session->has_results = false;
  return status;
}

weft_status_t weft_refuse_shapes(const weft_session_t *session, const weft_tensor_t *inputs, const char *verb) {
  const weft_graph_t *graph = session->stage->graph;
  weft_set_error("no bucket %s", verb);
  for (size_t i = 0; i < graph->inputs.count; i++) {
    weft_set_error("%s%s \"%s\" %s", weft_last_error(), i ? "," : "", graph->inputs.items[i].name,
                   WEFT_SHOW(NULL, &inputs[i].type));
  }
  return WEFT_ERROR_NO_BUCKET;
}

// Gives a program instead, if a conditional keeps the inputs from being one plan.
static weft_status_t choose_plan(weft_session_t *session, const weft_program_t **out_program) {
  weft_digest_t key;
  WEFT_TRY(weft_cache_key(session->stage, session->inputs, &key));
  *out_program = weft_table_get(&session->programs_by_key, &key, sizeof key);
  if (*out_program) return WEFT_OK;
  weft_instance_t *chosen = *find(session, &key);
  weft_session_t *root = weft_session_root(session);
  if (chosen) {
    weft_cache_touch(session->engine, &key);
  } else {
    root->has_missed = true;
    if (session->engine->options.buckets_only && !root->adds_bucket)
      return weft_refuse_shapes(root, root->inputs, "is");
    weft_status_t status = add(session, &key, session->inputs, &chosen);
    weft_node_t misfit = weft_graph_find_misfit(session->stage->graph, status);
    if (misfit) {
      WEFT_TRY(weft_session_find_program(session, misfit, out_program));
      return weft_table_put(&session->programs_by_key, &key, sizeof key, (void *)*out_program) ? WEFT_OK
                                                                                               : WEFT_ERROR_MEMORY;
    }
    WEFT_TRY(status);
  }
  if (session->program) WEFT_TRY(weft_session_settle(session));
  session->program = NULL;
  session->last_part = NULL;
  *find(session, &key) = chosen->next;
  chosen->next = session->instances;
  session->instances = chosen;
  chosen->is_kept |= root->adds_bucket;
  session->is_prepared = true;
  return weft_session_refresh(session);
}

weft_status_t weft_session_switch_shape(weft_session_t *session) {
  if (session->is_prepared) return WEFT_OK;
  const weft_graph_t *graph = session->stage->graph;
  for (size_t i = 0; i < graph->inputs.count; i++) {
    WEFT_REQUIRE(session->inputs[i].type.dtype != WEFT_DTYPE_UNKNOWN, WEFT_ERROR_ARGUMENT,
                 "input \"%s\" is not set: it needs %s", graph->inputs.items[i].name,
                 WEFT_SHOW(graph, &graph->inputs.items[i].value->type));
  }
  session->has_results = session->is_routed = false;
  const weft_program_t *program = session->program;
  if (session->parent || !session->engine->has_cuts) {
    WEFT_TRY(choose_plan(session, &program));
  } else {
    WEFT_TRY(weft_signature_check(graph, session->inputs));
    if (!program) WEFT_TRY(weft_session_find_program(session, WEFT_NONE, &program));
  }
  return program ? weft_session_drive(session, program) : WEFT_OK;
}

weft_status_t weft_session_find_plan(weft_session_t *session) {
  weft_session_doubt_bound_inputs(session);
  if (session->program && !session->is_fresh) session->is_prepared = false;
  session->has_missed = false;
  weft_status_t status = weft_session_switch_shape(session);
  session->counters.misses += session->has_missed;
  session->counters.hits += !session->has_missed && status == WEFT_OK;
  return status;
}

weft_status_t weft_session_prepare(weft_session_t *session) {
  WEFT_REQUIRE_SESSION(session);
  WEFT_TRY(weft_session_find_plan(session));
  if (session->program) WEFT_TRY(weft_session_forward_outputs(session));
  weft_session_t *front = weft_session_front(session);
  // Outputs may still be bound for another shape. Unless they are bound again, the launch will say so.
  return front->is_routed || weft_session_check_outputs(front) != WEFT_OK ? WEFT_OK : weft_session_route(front);
}

const weft_session_counters_t *weft_session_counters(const weft_session_t *session) {
  return session ? &session->counters : NULL;
}
