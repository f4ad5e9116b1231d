// How a plan reaches the application's memory. Generated kernels are pointed straight at it where that is right and
// quick. Otherwise they use the session's own block, and a copy before or after the steps bridges the two.
#include "runtime/session/drive.h"

// A kernel's scattered writes cross the bus one by one, so only a small output goes straight to the host.
enum { LARGEST_MAPPED_OUTPUT = 4096 };

static bool overlap(const weft_bound_t *a, size_t a_bytes, const weft_bound_t *b, size_t b_bytes) {
  uintptr_t first = (uintptr_t)a->data;
  uintptr_t second = (uintptr_t)b->data;
  return first && second && a_bytes && b_bytes && first < second + b_bytes && second < first + a_bytes;
}

// The first output from `first` on that overlaps a slot, or the slot count.
static size_t find_overlap(const weft_session_t *session, const weft_slot_use_t *slot_uses, size_t slot, size_t first) {
  while (first < session->slot_count && !overlap(&session->slots[slot].bound, slot_uses[slot].bytes,
                                                 &session->slots[first].bound, slot_uses[first].bytes))
    first++;
  return first;
}

const char *weft_slot_name(const weft_session_t *session, size_t slot) {
  const weft_graph_t *graph = session->stage->graph;
  size_t first_output = weft_session_first_output(session);
  return slot < first_output ? graph->inputs.items[slot - WEFT_SLOT_INPUTS].name
                             : graph->outputs.items[slot - first_output].name;
}

weft_status_t weft_session_check_outputs(const weft_session_t *session) {
  const weft_slot_use_t *slot_uses = session->instances->slot_uses;
  for (size_t i = weft_session_first_output(session); i < session->slot_count; i++) {
    const weft_bound_t *bound = &session->slots[i].bound;
    if (!bound->data) continue;
    WEFT_REQUIRE(slot_uses[i].bytes <= bound->bytes, WEFT_ERROR_ARGUMENT,
                 "output \"%s\" needs %zu bytes, but %zu are bound to it", weft_slot_name(session, i),
                 slot_uses[i].bytes, bound->bytes);
    size_t other = find_overlap(session, slot_uses, i, i + 1);
    WEFT_REQUIRE(other == session->slot_count, WEFT_ERROR_ARGUMENT,
                 "outputs \"%s\" and \"%s\" are bound to memory that overlaps", weft_slot_name(session, i),
                 weft_slot_name(session, other));
  }
  return WEFT_OK;
}

static void *device_address(const weft_slot_t *slot) {
  return slot->bound.location.address ? slot->bound.location.address : slot->bounce_buffer;
}

static bool is_direct(const weft_session_t *session, const weft_slot_use_t *slot_uses, size_t slot) {
  const weft_slot_use_t *use = &slot_uses[slot];
  size_t first_output = weft_session_first_output(session);
  if (use->is_fixed || (uintptr_t)device_address(&session->slots[slot]) % session->engine->backend->alignment)
    return false;
  if (session->slots[slot].bound.location.is_remote)
    return slot >= first_output && !use->is_read && use->bytes <= LARGEST_MAPPED_OUTPUT;
  return slot >= first_output || find_overlap(session, slot_uses, slot, first_output) == session->slot_count;
}

void weft_session_find_route(weft_session_t *session, const weft_instance_t *instance) {
  weft_route_t *route = &session->route;
  route->copy_counts[WEFT_BEFORE] = route->copy_counts[WEFT_AFTER] = 0;
  session->uses_bounce_buffers = session->is_routed = false;
  for (size_t i = 0; i < session->slot_count; i++) {
    const weft_slot_use_t *use = &instance->slot_uses[i];
    const weft_slot_t *slot = &session->slots[i];
    void *own = route->addresses[i] = use->block->memory;
    if (!slot->bound.data || !use->bytes) continue;
    bool is_output = i >= weft_session_first_output(session);
    session->uses_bounce_buffers |= weft_bound_is_pageable(&slot->bound);
    if (is_direct(session, instance->slot_uses, i)) {
      route->addresses[i] = device_address(slot);
    } else if (is_output) {
      route->copies[WEFT_AFTER][route->copy_counts[WEFT_AFTER]++] =
          (weft_copy_t){device_address(slot), own, use->bytes};
    } else {
      route->copies[WEFT_BEFORE][route->copy_counts[WEFT_BEFORE]++] =
          (weft_copy_t){own, device_address(slot), use->bytes};
    }
  }
}

weft_status_t weft_session_route(weft_session_t *session) {
  weft_session_find_route(session, session->instances);
  WEFT_TRY(session->engine->backend->route(session->queue, session->instances->executable, &session->route));
  session->is_routed = true;
  return WEFT_OK;
}

static weft_status_t hold_weights(weft_session_t *session) {
  weft_engine_t *engine = session->engine;
  pthread_rwlock_rdlock(&engine->launch_lock);
  if (engine->is_torn) {
    pthread_rwlock_unlock(&engine->launch_lock);
    return weft_fail(WEFT_ERROR_DEVICE, "the GPU failed while the weights were replaced: replace them again");
  }
  if (session->instances->moves != engine->moves) {
    weft_instance_find_constants(session->instances, engine);
    engine->backend->follow(session->instances->executable, session->instances->constants);
  }
  return WEFT_OK;
}

// A launch that failed has no results, so no later wait may write to the pageable memory that was bound for them.
weft_status_t weft_session_end_launch(weft_session_t *session, weft_status_t status) {
  session->has_results = status == WEFT_OK;
  session->unchecked_launches++;
  if (session->last_part) return weft_session_end_launch(session->last_part, status);
  pthread_rwlock_unlock(&session->engine->launch_lock);
  for (size_t i = 0; status != WEFT_OK && i < session->slot_count; i++) session->slots[i].pending_copy = NULL;
  return status;
}

// All stages of a launch must see the same weights. A part leaves that to the application's session.
static weft_status_t begin_last_stage(weft_session_t *session) {
  for (;;) {
    if (!session->is_fresh) WEFT_TRY(weft_session_drive(session, session->program));
    session->is_fresh = false;
    WEFT_TRY(weft_session_forward_outputs(session));
    WEFT_TRY(weft_session_begin_launch(weft_session_front(session)));
    if (session->parent || session->weight_version == session->engine->weight_version) return WEFT_OK;
    weft_session_end_launch(weft_session_front(session), WEFT_ERROR_ARGUMENT);
  }
}

weft_status_t weft_session_begin_launch(weft_session_t *session) {
  if (session->program) return begin_last_stage(session);
  if (!session->is_routed) {
    WEFT_TRY(weft_session_check_outputs(session));
    WEFT_TRY(weft_session_route(session));
  }
  if (session->uses_bounce_buffers) WEFT_TRY(weft_session_settle(session));
  WEFT_TRY(hold_weights(session));
  for (size_t i = WEFT_SLOT_INPUTS; i < session->slot_count; i++) {
    weft_slot_t *slot = &session->slots[i];
    size_t bytes = session->instances->slot_uses[i].bytes;
    slot->result = session->route.addresses[i];
    if (!session->uses_bounce_buffers || !weft_bound_is_pageable(&slot->bound) || !bytes) continue;
    if (i < weft_session_first_output(session)) {
      memcpy(slot->bounce_buffer, slot->bound.data, bytes);
    } else {
      slot->pending_copy = slot->bound.data;
      slot->pending_bytes = bytes;
      session->has_pending_copies = true;
    }
  }
  return WEFT_OK;
}

weft_status_t weft_session_settle(weft_session_t *session) {
  session = weft_session_front(session);
  pthread_rwlock_rdlock(&session->engine->launch_lock);
  weft_status_t status = session->engine->backend->wait(session->queue);
  pthread_rwlock_unlock(&session->engine->launch_lock);
  if (status == WEFT_ERROR_ARGUMENT) return status;  // The launches are still in flight.
  if (!session->has_pending_copies) return status;
  session->has_pending_copies = false;
  for (weft_slot_t *slot = session->slots; slot < session->slots + session->slot_count; slot++) {
    if (slot->pending_copy && status == WEFT_OK) memcpy(slot->pending_copy, slot->bounce_buffer, slot->pending_bytes);
    slot->pending_copy = NULL;
  }
  return status;
}

weft_status_t weft_session_wait(weft_session_t *session) {
  WEFT_REQUIRE_SESSION(session);
  weft_status_t status = weft_session_settle(session);
  if (status == WEFT_OK) status = session->engine->backend->take_fault(session->queue);
  if (status == WEFT_ERROR_OVERFLOW) status = weft_session_explain_alarm(weft_session_root(session));
  if (status != WEFT_ERROR_ARGUMENT) session->unchecked_launches = 0;
  if (status != WEFT_OK && status != WEFT_ERROR_ARGUMENT) session->has_results = false;
  return status;
}
