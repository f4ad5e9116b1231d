// The shapes that a session has prepared: finding one, adding one, and letting others go.
#include "runtime/session/session.h"

// A native graph's memory is the driver's, and no budget sees it.
enum { MOST_UNPINNED = 64 };

// `older` counts the plans so far that are only kept in case their shape comes again.
static bool is_spare(const weft_session_t *session, const weft_prepared_t *prepared, size_t *older) {
  if (atomic_load(&prepared->loans)) return false;
  if (prepared->is_broken) return true;
  if (prepared->bucket || (prepared == session->prepared && (session->is_prepared || session->has_results)))
    return false;
  return atomic_load(&prepared->compiled->is_evicted) || ++*older >= MOST_UNPINNED;
}

// A session keeps what its engine does, so the engine's budget bounds both.
static weft_status_t make_room(weft_session_t *session) {
  size_t older = 0;
  for (weft_prepared_t **link = &session->prepared; *link;) {
    weft_prepared_t *prepared = *link;
    if (!is_spare(session, prepared, &older)) {
      link = &prepared->next;
      continue;
    }
    WEFT_TRY(weft_session_settle(session));
    *link = prepared->next;
    weft_prepared_destroy(session, prepared);
    session->counters.evictions++;
  }
  for (weft_slot_t *slot = session->slots; slot < session->slots + session->slot_count; slot++) {
    if (!weft_blocks_have_spare(slot->blocks)) continue;
    WEFT_TRY(weft_session_settle(session));
    weft_blocks_trim(session->engine, &slot->blocks, true);
  }
  return WEFT_OK;
}

// The link to the plan, or the list's last.
static weft_prepared_t **find(weft_session_t *session, const weft_digest_t *key) {
  weft_prepared_t **link = &session->prepared;
  while (*link && ((*link)->is_broken || memcmp(&(*link)->compiled->key, key, sizeof *key) != 0)) link = &(*link)->next;
  return link;
}

// Adds the plan at the end of the list.
static weft_status_t add(weft_session_t *session, const weft_digest_t *key, const weft_tensor_t *inputs,
                         weft_prepared_t **out_prepared) {
  WEFT_TRY(weft_prepared_create(session, key, inputs, out_prepared));
  session->counters.builds++;
  weft_status_t status = make_room(session);
  *find(session, key) = *out_prepared;
  return status;
}

weft_status_t weft_session_prepare_shape(weft_session_t *session, const weft_tensor_t *inputs,
                                         weft_prepared_t **out_prepared) {
  weft_digest_t key;
  WEFT_TRY(weft_cache_key(session->engine, inputs, &key));
  *out_prepared = *find(session, &key);
  return *out_prepared ? WEFT_OK : add(session, &key, inputs, out_prepared);
}

weft_status_t weft_session_refresh(weft_session_t *session) {
  const weft_backend_t *backend = session->engine->backend;
  weft_status_t status = backend->refresh ? backend->refresh(session->queue, session->prepared->executable) : WEFT_OK;
  if (status == WEFT_OK) return WEFT_OK;
  session->prepared->is_broken = true;
  session->is_prepared = session->has_results = false;
  return status;
}

weft_status_t weft_refuse_shapes(const weft_session_t *session, const weft_tensor_t *inputs, const char *verb) {
  const weft_graph_t *graph = session->engine->graph;
  weft_set_error("no bucket %s", verb);
  for (size_t i = 0; i < graph->inputs.count; i++) {
    weft_set_error("%s%s \"%s\" %s", weft_last_error(), i ? "," : "", graph->inputs.items[i].name,
                   WEFT_SHOW(NULL, &inputs[i].type));
  }
  return WEFT_ERROR_NO_BUCKET;
}

static weft_status_t switch_shape(weft_session_t *session) {
  const weft_graph_t *graph = session->engine->graph;
  for (size_t i = 0; i < graph->inputs.count; i++) {
    WEFT_REQUIRE(session->inputs[i].type.dtype != WEFT_DTYPE_UNKNOWN, WEFT_ERROR_ARGUMENT,
                 "input \"%s\" is not set: it needs %s", graph->inputs.items[i].name,
                 WEFT_SHOW(graph, &graph->inputs.items[i].value->type));
  }
  session->has_results = session->is_routed = false;
  weft_digest_t key;
  WEFT_TRY(weft_cache_key(session->engine, session->inputs, &key));
  weft_prepared_t *chosen = *find(session, &key);
  if (chosen) {
    session->counters.hits++;
    weft_cache_touch(session->engine, &key);
  } else {
    session->counters.misses++;
    if (session->engine->options.buckets_only) return weft_refuse_shapes(session, session->inputs, "is");
    WEFT_TRY(add(session, &key, session->inputs, &chosen));
  }
  *find(session, &key) = chosen->next;
  chosen->next = session->prepared;
  session->prepared = chosen;
  session->is_prepared = true;
  return weft_session_refresh(session);
}

weft_status_t weft_session_prepare(weft_session_t *session) {
  WEFT_REQUIRE_SESSION(session);
  session->counters.hits += session->is_prepared;
  if (!session->is_prepared) WEFT_TRY(switch_shape(session));
  // Outputs may still be bound for another shape. Unless they are bound again, the launch will say so.
  return session->is_routed || weft_session_check_outputs(session) != WEFT_OK ? WEFT_OK : weft_session_route(session);
}

const weft_session_counters_t *weft_session_counters(const weft_session_t *session) {
  return session ? &session->counters : NULL;
}
