// A session's lifetime, and launching.
#include "runtime/session/session.h"

#include "runtime/base/context.h"
#include "runtime/session/drive.h"

// Destroyed sessions that some graph still points into. Their engines may be gone too, so nothing else could own them.
// CUDA reports a graph's end on a thread that may not call CUDA, so the freeing is left to a later call.
static weft_session_t *orphans;
static pthread_mutex_t orphans_lock = PTHREAD_MUTEX_INITIALIZER;

static weft_status_t set_up(weft_session_t *session) {
  weft_engine_t *engine = session->engine;
  weft_pool_t *pool = &session->pool;
  size_t inputs = session->stage->graph->inputs.count;
  size_t outputs = session->stage->graph->outputs.count;
  size_t count = WEFT_SLOT_INPUTS + inputs + outputs;
  session->inputs = WEFT_NEW(pool, weft_tensor_t, inputs);
  session->slots = WEFT_NEW(pool, weft_slot_t, count);
  session->route =
      (weft_route_t){.addresses = WEFT_NEW(pool, void *, count),
                     .copies = {WEFT_NEW(pool, weft_copy_t, inputs), WEFT_NEW(pool, weft_copy_t, outputs)}};
  WEFT_CHECK_MEMORY(!pool->failed);
  session->slot_count = count;
  session->by_owner.pool = session->programs_by_key.pool = pool;
  if (session->parent) return WEFT_OK;
  WEFT_TRY(engine->backend->open_queue(engine->device, &session->queue));
  session->queue_link.queue = session->queue;
  weft_engine_add_queue(engine, &session->queue_link);
  return weft_states_create(session);
}

weft_status_t weft_session_create(weft_engine_t *engine, weft_session_t **out_session) {
  WEFT_REQUIRE(out_session, WEFT_ERROR_ARGUMENT, "out_session is NULL");
  *out_session = NULL;
  WEFT_REQUIRE(engine, WEFT_ERROR_ARGUMENT, "the engine is NULL");
  weft_collect();
  weft_session_t *session = weft_allocate(engine->context, 1, sizeof *session);
  WEFT_CHECK_MEMORY(session);
  atomic_fetch_add(&engine->references, 1);
  session->engine = engine;
  session->stage = &engine->whole;
  session->pool.context = engine->context;
  weft_status_t status = set_up(session);
  if (status != WEFT_OK) {
    weft_session_destroy(session);
    return status;
  }
  *out_session = session;
  return WEFT_OK;
}

weft_status_t weft_session_find_part(weft_session_t *session, weft_stage_t *stage, weft_session_t **out_part) {
  *out_part = weft_table_get_pointer(&session->by_owner, stage);
  if (*out_part) return WEFT_OK;
  weft_session_t *part = *out_part = WEFT_NEW(&session->pool, weft_session_t, 1);
  WEFT_CHECK_MEMORY(part);
  *part = (weft_session_t){.engine = session->engine,
                           .stage = stage,
                           .pool.context = session->pool.context,
                           .queue = session->queue,
                           .state_names = session->state_names,
                           .parent = session,
                           .next_part = session->parts};
  session->parts = part;
  WEFT_TRY(set_up(part));
  return weft_table_put_pointer(&session->by_owner, stage, part) ? WEFT_OK : WEFT_ERROR_MEMORY;
}

// What a session or a part has for itself, but for its pool.
static void free_memory(weft_session_t *session) {
  weft_engine_t *engine = session->engine;
  for (weft_session_t *part = session->parts; part; part = part->next_part) {
    free_memory(part);
    weft_pool_clear(&part->pool);
  }
  for (weft_store_t *store = session->stores; store; store = store->next) {
    weft_block_release(store->block);
    weft_blocks_trim(engine, &store->blocks, false);
  }
  while (session->instances) {
    weft_instance_t *instance = session->instances;
    session->instances = instance->next;
    weft_instance_destroy(session, instance);
  }
  for (weft_slot_t *slot = session->slots; slot < session->slots + session->slot_count; slot++) {
    weft_block_release(slot->held);
    weft_blocks_trim(engine, &slot->blocks, false);
    if (slot->bounce_buffer) engine->backend->unpin(engine->device, slot->bounce_buffer);
    weft_release(engine->context, slot->host);
  }
}

// Nothing may be in flight, and no instance captured.
static void free_session(weft_session_t *session) {
  weft_engine_t *engine = session->engine;
  weft_engine_remove_queue(engine, &session->queue_link);
  free_memory(session);
  weft_states_destroy(session);
  if (session->queue) engine->backend->close_queue(session->queue);
  weft_pool_clear(&session->pool);
  weft_release(engine->context, session);
  weft_engine_destroy(engine);
}

static bool is_captured(const weft_session_t *session) {
  const weft_instance_t *instance = session->instances;
  while (instance && !atomic_load(&instance->capture_references)) instance = instance->next;
  return instance;
}

// True if a captured graph refers to one of its instances. Then weft_collect() will free the session.
static bool outlives_owner(weft_session_t *session) {
  if (!is_captured(session)) return false;
  weft_context_retain(session->engine->context);
  pthread_mutex_lock(&orphans_lock);
  session->next_orphan = orphans;
  orphans = session;
  pthread_mutex_unlock(&orphans_lock);
  return true;
}

// NULL if every orphan is still captured. Those passed over are counted.
static weft_session_t *take_orphan(size_t *out_left) {
  *out_left = 0;
  pthread_mutex_lock(&orphans_lock);
  weft_session_t **link = &orphans;
  for (; *link && is_captured(*link); link = &(*link)->next_orphan) ++*out_left;
  weft_session_t *session = *link;
  if (session) *link = session->next_orphan;
  pthread_mutex_unlock(&orphans_lock);
  return session;
}

size_t weft_collect(void) {
  size_t left;
  for (weft_session_t *session; (session = take_orphan(&left));) {
    weft_context_t *context = (weft_context_t *)session->engine->context;
    free_session(session);
    weft_context_destroy(context);
  }
  return left;
}

void weft_session_destroy(weft_session_t *session) {
  if (!session) return;
  if (session->queue) weft_session_settle(session);
  if (!outlives_owner(session)) free_session(session);
  weft_collect();
}

weft_status_t weft_session_require_prepared(const weft_session_t *session) {
  WEFT_REQUIRE_SESSION(session);
  WEFT_REQUIRE(session->is_prepared, WEFT_ERROR_ARGUMENT,
               "the session is not prepared for its inputs: call weft_session_prepare");
  return WEFT_OK;
}

weft_status_t weft_session_is_capturing(weft_session_t *session, weft_stream_t stream, bool *out_is_capturing) {
  const weft_backend_t *backend = session->engine->backend;
  *out_is_capturing = false;
  return stream && backend->is_capturing ? backend->is_capturing(session->queue, stream, out_is_capturing) : WEFT_OK;
}

weft_status_t weft_session_start(weft_session_t *session, weft_stream_t stream) {
  session->stream = stream;
  weft_status_t status = weft_session_begin_launch(session);
  session->stream = NULL;
  WEFT_TRY(status);
  weft_executable_t *executable = weft_session_front(session)->instances->executable;
  return weft_session_end_launch(session, session->engine->backend->launch(session->queue, executable, stream));
}

weft_status_t weft_session_launch(weft_session_t *session, weft_stream_t stream) {
  WEFT_TRY(weft_session_require_prepared(session));
  bool is_capturing;
  WEFT_TRY(weft_session_is_capturing(session, stream, &is_capturing));
  if (is_capturing) return weft_session_join(session, stream);
  weft_session_doubt_bound_inputs(session);
  return weft_session_start(session, stream);
}

weft_status_t weft_session_run(weft_session_t *session) {
  WEFT_TRY(weft_session_prepare(session));
  WEFT_TRY(weft_session_start(session, NULL));
  return weft_session_wait(session);
}

weft_status_t weft_session_time(weft_session_t *session, double *out_microseconds) {
  WEFT_TRY(weft_session_require_prepared(session));
  WEFT_REQUIRE(out_microseconds, WEFT_ERROR_ARGUMENT, "out_microseconds is NULL");
  if (!session->parent) session->is_fresh = false;
  session->stage_microseconds = 0;
  session->times_stages = true;
  weft_status_t status = weft_session_begin_launch(session);
  session->times_stages = false;
  WEFT_TRY(status);
  weft_executable_t *executable = weft_session_front(session)->instances->executable;
  WEFT_TRY(
      weft_session_end_launch(session, session->engine->backend->time(session->queue, executable, out_microseconds)));
  *out_microseconds += session->stage_microseconds;
  return weft_session_wait(session);
}

weft_engine_t *weft_session_engine(const weft_session_t *session) {
  return session ? session->engine : NULL;
}

const weft_plan_t *weft_session_plan(const weft_session_t *session) {
  return session && session->is_prepared ? weft_session_front(session)->instances->compiled->plan : NULL;
}

weft_native_graph_t weft_session_native_graph(const weft_session_t *session) {
  return weft_session_plan(session) ? weft_session_front(session)->instances->executable->native_graph : NULL;
}

size_t weft_session_stage_count(const weft_session_t *session) {
  if (!weft_session_plan(session)) return 0;
  return session->program ? session->parts_run.count : 1;
}

static const weft_session_t *stage_at(const weft_session_t *session, size_t index) {
  return session->program ? session->parts_run.items[index] : session;
}

size_t weft_session_kernel_count(const weft_session_t *session) {
  size_t count = 0;
  for (size_t i = 0; i < weft_session_stage_count(session); i++)
    count += stage_at(session, i)->instances->executable->kernel_count;
  return count;
}

uint64_t weft_session_device_bytes(const weft_session_t *session) {
  if (!weft_session_plan(session)) return 0;
  uint64_t bytes = 0;
  for (size_t stage = 0; stage < weft_session_stage_count(session); stage++) {
    const weft_session_t *part = stage_at(session, stage);
    bytes += part->instances->compiled->plan->info.constant_bytes;
    for (size_t i = 0; i < part->slot_count; i++) bytes += part->instances->slot_uses[i].bytes;
  }
  for (size_t i = 0; i < session->engine->graph->states.count; i++)
    bytes += weft_type_bytes(&session->states[i].value->type);
  return bytes;
}
