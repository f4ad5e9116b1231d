// Shapes that are prepared ahead and kept, and which of them a request fits.
#include "runtime/engine/cuts.h"
#include "runtime/ir/graph/signature.h"
#include "runtime/session/session.h"

// The inputs as a plan's key sees them: only one that decides a shape has data.
static weft_status_t copy_inputs(const weft_engine_t *engine, const weft_tensor_t *inputs, weft_pool_t *pool,
                                 weft_tensor_t **out_copies) {
  weft_tensor_t *copies = *out_copies = WEFT_NEW(pool, weft_tensor_t, engine->graph->inputs.count);
  WEFT_CHECK_MEMORY(copies);
  for (size_t i = 0; i < engine->graph->inputs.count; i++) {
    copies[i].type = inputs[i].type;
    if (!weft_stage_input_decides_shape(&engine->whole, i)) continue;
    WEFT_REQUIRE(inputs[i].data || !weft_type_bytes(&inputs[i].type), WEFT_ERROR_ARGUMENT,
                 "input \"%s\" decides a shape, so it needs its data", engine->graph->inputs.items[i].name);
    WEFT_CHECK_MEMORY(copies[i].data = weft_pool_copy(pool, inputs[i].data, weft_type_bytes(&inputs[i].type), 1));
  }
  return WEFT_OK;
}

static weft_status_t add_bucket(weft_session_t *session, const weft_tensor_t *inputs, weft_pool_t *scratch) {
  weft_tensor_t *copies;
  weft_instance_t *instance;
  WEFT_TRY(copy_inputs(session->engine, inputs, scratch, &copies));
  WEFT_TRY(weft_session_prepare_shape(session, copies, &instance));
  for (size_t i = 0; i < session->slot_count; i++) {
    weft_slot_t *slot = &session->slots[i];
    if (weft_bound_is_pageable(&slot->bound))
      WEFT_TRY(weft_slot_reserve_bounce_buffer(session, slot, instance->slot_uses[i].bytes));
  }
  if (instance->bucket) return WEFT_OK;
  WEFT_TRY(copy_inputs(session->engine, inputs, &session->pool, &copies));
  instance->bucket = copies;
  return WEFT_OK;
}

// Only running the earlier stages shows which plans the later ones need.
static weft_status_t add_stages(weft_session_t *session, const weft_tensor_t *inputs) {
  session->adds_bucket = true;
  session->is_prepared = false;
  weft_status_t status = weft_session_rehearse(session, inputs);
  session->adds_bucket = false;
  return status;
}

weft_status_t weft_session_add_bucket(weft_session_t *session, const weft_tensor_t *inputs) {
  WEFT_REQUIRE_SESSION(session);
  WEFT_TRY(weft_signature_check(session->stage->graph, inputs));
  if (session->engine->has_cuts) return add_stages(session, inputs);
  weft_pool_t scratch = {.context = session->engine->context};
  weft_status_t status = add_bucket(session, inputs, &scratch);
  weft_pool_clear(&scratch);
  return weft_graph_find_misfit(session->stage->graph, status) ? add_stages(session, inputs) : status;
}

static bool fits(const weft_tensor_t *input, const weft_tensor_t *room) {
  if (room->data) {
    size_t bytes = weft_type_bytes(&room->type);
    return weft_types_equal(&input->type, &room->type) &&
           (!bytes || (input->data && memcmp(input->data, room->data, bytes) == 0));
  }
  bool is_within = input->type.rank == room->type.rank;
  for (int32_t i = 0; is_within && i < room->type.rank; i++) is_within = input->type.dims[i] <= room->type.dims[i];
  return is_within;
}

weft_status_t weft_session_find_bucket(const weft_session_t *session, const weft_tensor_t *inputs,
                                       const weft_tensor_t **out_bucket) {
  WEFT_REQUIRE(out_bucket, WEFT_ERROR_ARGUMENT, "out_bucket is NULL");
  *out_bucket = NULL;
  WEFT_REQUIRE_SESSION(session);
  WEFT_TRY(weft_signature_check(session->stage->graph, inputs));
  WEFT_REQUIRE(!session->engine->has_cuts, WEFT_ERROR_UNSUPPORTED,
               "sizes in the graph depend on the data, so padding an input does not choose their plans");
  const weft_instance_t *best = NULL;
  size_t least = SIZE_MAX;
  for (const weft_instance_t *instance = session->instances; instance; instance = instance->next) {
    bool has_room = instance->bucket && !instance->is_broken;
    size_t bytes = 0;
    for (size_t i = 0; has_room && i < session->stage->graph->inputs.count; i++) {
      has_room = fits(&inputs[i], &instance->bucket[i]);
      bytes += instance->slot_uses[WEFT_SLOT_INPUTS + i].bytes;
    }
    if (!has_room || bytes > least) continue;
    // The list's order changes with use, so a tie goes by the key.
    if (best && bytes == least && memcmp(&instance->compiled->key, &best->compiled->key, sizeof(weft_digest_t)) > 0)
      continue;
    best = instance;
    least = bytes;
  }
  if (!best) return weft_refuse_shapes(session, inputs, "has room for");
  *out_bucket = best->bucket;
  return WEFT_OK;
}
