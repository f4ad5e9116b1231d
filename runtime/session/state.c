// A session's states. Each keeps one address for the session's life, which every plan is built on.
#include "weft/state.h"

#include "runtime/session/session.h"

enum { ZEROS_AT_ONCE = 4 << 20 };

static weft_status_t fill_with_zeros(const weft_session_t *session, char *memory, size_t bytes) {
  const weft_engine_t *engine = session->engine;
  void *zeros = weft_allocate(engine->context, WEFT_MIN(bytes, ZEROS_AT_ONCE), 1);
  WEFT_CHECK_MEMORY(zeros);
  weft_status_t status = WEFT_OK;
  for (size_t at = 0; status == WEFT_OK && at < bytes; at += ZEROS_AT_ONCE)
    status = engine->backend->copy(session->queue, memory + at, zeros, WEFT_MIN(bytes - at, ZEROS_AT_ONCE));
  weft_release(engine->context, zeros);
  return status;
}

// NULL data means zeros.
static weft_status_t fill(const weft_session_t *session, const weft_state_t *state, const void *data) {
  size_t bytes = weft_type_bytes(&state->value->type);
  if (!bytes) return WEFT_OK;
  return data ? session->engine->backend->copy(session->queue, state->memory, data, bytes)
              : fill_with_zeros(session, state->memory, bytes);
}

static weft_status_t reset(const weft_session_t *session, const weft_state_t *state) {
  return fill(session, state, state->value->blob ? state->value->blob->data : NULL);
}

weft_status_t weft_states_create(weft_session_t *session) {
  const weft_engine_t *engine = session->engine;
  session->state_names.pool = &session->pool;
  WEFT_CHECK_MEMORY(session->states = WEFT_NEW(&session->pool, weft_state_t, engine->graph->states.count));
  for (size_t i = 0; i < engine->graph->states.count; i++) {
    weft_state_t *state = &session->states[i];
    state->value = engine->graph->states.items[i];
    WEFT_CHECK_MEMORY(weft_table_put_string(&session->state_names, state->value->name, state));
    weft_status_t status =
        engine->backend->allocate(engine->device, weft_type_bytes(&state->value->type), &state->memory);
    WEFT_REQUIRE(status == WEFT_OK, status, "state \"%s\": %s", state->value->name, weft_last_error());
    WEFT_TRY(reset(session, state));
  }
  return WEFT_OK;
}

void weft_states_destroy(weft_session_t *session) {
  const weft_engine_t *engine = session->engine;
  for (size_t i = 0; session->states && i < engine->graph->states.count; i++) {
    if (session->states[i].memory) engine->backend->release(engine->device, session->states[i].memory);
    weft_release(engine->context, session->states[i].host);
  }
}

void weft_states_bind(const weft_session_t *session, const weft_plan_t *plan, void **slots) {
  for (size_t i = 0; i < plan->graph->states.count; i++) {
    const weft_state_t *state = weft_table_get_string(&session->state_names, plan->graph->states.items[i]->name);
    slots[weft_plan_state_slot(plan, i)] = state->memory;
  }
}

size_t weft_session_state_count(const weft_session_t *session) {
  return session ? session->engine->graph->states.count : 0;
}

const char *weft_session_state_name(const weft_session_t *session, size_t index) {
  return index < weft_session_state_count(session) ? session->states[index].value->name : NULL;
}

static weft_status_t find(const weft_session_t *session, const char *name, weft_state_t **out_state) {
  WEFT_REQUIRE_SESSION(session);
  WEFT_REQUIRE(name, WEFT_ERROR_ARGUMENT, "the state's name is NULL");
  *out_state = weft_table_get_string(&session->state_names, name);
  WEFT_REQUIRE(*out_state, WEFT_ERROR_ARGUMENT, "the model has no state \"%s\"", name);
  return WEFT_OK;
}

weft_status_t weft_session_state(weft_session_t *session, const char *name, weft_tensor_t *out_tensor) {
  WEFT_REQUIRE(out_tensor, WEFT_ERROR_ARGUMENT, "out_tensor is NULL");
  *out_tensor = (weft_tensor_t){0};
  weft_state_t *state;
  WEFT_TRY(find(session, name, &state));
  WEFT_TRY(weft_session_wait(session));
  size_t bytes = weft_type_bytes(&state->value->type);
  if (!state->host) WEFT_CHECK_MEMORY(state->host = weft_allocate(session->engine->context, bytes, 1));
  if (bytes) WEFT_TRY(session->engine->backend->copy(session->queue, state->host, state->memory, bytes));
  *out_tensor = (weft_tensor_t){state->value->type, state->host};
  return WEFT_OK;
}

weft_status_t weft_session_set_state(weft_session_t *session, const char *name, const weft_tensor_t *tensor) {
  weft_state_t *state;
  WEFT_TRY(find(session, name, &state));
  WEFT_TRY(weft_tensor_check(tensor));
  WEFT_REQUIRE(weft_types_equal(&tensor->type, &state->value->type), WEFT_ERROR_ARGUMENT, "state \"%s\" is %s, not %s",
               name, WEFT_SHOW(NULL, &state->value->type), WEFT_SHOW(NULL, &tensor->type));
  WEFT_TRY(weft_session_settle(session));
  session->is_fresh = false;
  return fill(session, state, tensor->data);
}

weft_status_t weft_session_reset_state(weft_session_t *session, const char *name) {
  WEFT_REQUIRE_SESSION(session);
  weft_state_t *first = session->states;
  if (name) WEFT_TRY(find(session, name, &first));
  WEFT_TRY(weft_session_settle(session));
  session->is_fresh = false;
  for (size_t i = 0, count = name ? 1 : weft_session_state_count(session); i < count; i++)
    WEFT_TRY(reset(session, &first[i]));
  return WEFT_OK;
}
