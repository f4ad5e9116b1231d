// Giving an engine new weights. All is prepared while launches go on. Then they are held up and waited for, and the
// constants change together or not at all.
#include "runtime/engine/engine.h"
#include "runtime/ir/api/match_weights.h"

// A handle, and whichever of its old and new contents it does not now have.
typedef struct swap {
  weft_blob_t *handle, *other;
} swap_t;

typedef struct upload {
  weft_constant_t *constant;
  weft_blob_t *contents;
  weft_blob_t *backup;  // What a device with memory of its own has now.
  size_t bytes;
} upload_t;

typedef struct refresh {
  weft_engine_t *engine;
  weft_pool_t pool;
  weft_table_t handles, constants;  // The sets of those in the two lists.
  WEFT_LIST(swap_t) swaps;
  WEFT_LIST(upload_t) uploads;
  void *queue;
} refresh_t;

static weft_status_t list_swaps(refresh_t *self, const weft_namesakes_t *namesakes) {
  for (size_t i = 0; i < namesakes->weights.count; i++) {
    weft_blob_t *handle = namesakes->weights.items[i]->blob;
    if (weft_table_get_pointer(&self->handles, handle)) continue;
    WEFT_CHECK_MEMORY(weft_table_put_pointer(&self->handles, handle, handle) &&
                      WEFT_PUSH(&self->pool, self->swaps, ((swap_t){handle, namesakes->contents})));
    weft_blob_retain(namesakes->contents);
  }
  return WEFT_OK;
}

// Doing it twice undoes it.
static void swap_all(const refresh_t *self) {
  for (swap_t *swap = self->swaps.items; swap < self->swaps.items + self->swaps.count; swap++)
    swap->other = weft_handle_exchange(swap->handle, swap->other);
}

// By value id. Id 0, which stands for an input that is left out, is not stale.
static void find_stale(const refresh_t *self, const weft_graph_t *graph, bool *is_stale) {
  for (size_t i = 0; i < graph->values.count; i++) {
    const weft_ir_value_t *value = graph->values.items[i];
    const weft_ir_node_t *node = value->constant ? value->producer : NULL;
    is_stale[value->id] = value->blob && (self->engine->is_torn || weft_table_get_pointer(&self->handles, value->blob));
    for (uint32_t n = 0; node && n < node->input_count; n++)
      is_stale[value->id] |= is_stale[node->inputs[n] ? node->inputs[n]->id : 0];
  }
}

static weft_status_t compute_own(refresh_t *self, const weft_plan_t *plan, weft_constant_t *const *constants,
                                 bool *is_stale) {
  find_stale(self, plan->graph, is_stale);
  for (size_t i = 0; i < plan->own_constant_count; i++) {
    const weft_ir_value_t *value = plan->constants.items[i];
    size_t bytes = weft_type_bytes(&value->type);
    if (!constants[i] || !constants[i]->is_ready) continue;
    if (!is_stale[value->id] || !bytes || weft_table_get_pointer(&self->constants, constants[i])) continue;
    WEFT_CHECK_MEMORY(weft_table_put_pointer(&self->constants, constants[i], constants[i]) &&
                      WEFT_PUSH(&self->pool, self->uploads, ((upload_t){.constant = constants[i], .bytes = bytes})));
    upload_t *upload = &self->uploads.items[self->uploads.count - 1];
    WEFT_TRY(weft_compute_constant(self->engine, value, &upload->contents));
    if (self->engine->backend->shares_host_memory) continue;
    WEFT_CHECK_MEMORY(upload->backup = weft_blob_create(self->pool.context, bytes));
    WEFT_TRY(self->engine->backend->copy(self->queue, upload->backup->data, constants[i]->memory, bytes));
  }
  return WEFT_OK;
}

static weft_status_t compute_plan(refresh_t *self, const weft_plan_t *plan, weft_constant_t *const *constants) {
  bool *is_stale = weft_allocate(self->pool.context, plan->graph->values.count + 1, sizeof *is_stale);
  WEFT_CHECK_MEMORY(is_stale);
  weft_status_t status = compute_own(self, plan, constants, is_stale);
  weft_release(self->pool.context, is_stale);
  for (const weft_step_t *step = plan->steps; step < plan->steps + plan->info.step_count; step++) {
    for (int r = 0; status == WEFT_OK && r < WEFT_MAX_REGIONS && step->regions[r]; r++)
      status = compute_plan(self, step->regions[r], constants + step->first_constants[r]);
  }
  return status;
}

// Each upload is left with the old blob, to release.
static void move_all(const refresh_t *self) {
  for (upload_t *upload = self->uploads.items; upload < self->uploads.items + self->uploads.count; upload++) {
    weft_blob_t *old = upload->constant->blob;
    upload->constant->blob = upload->contents;
    upload->constant->memory = upload->contents->data;
    upload->contents = old;
  }
  self->engine->moves++;
}

// Captured graphs hold the addresses, so the constants are written over.
static weft_status_t upload_all(const refresh_t *self) {
  weft_engine_t *engine = self->engine;
  const upload_t *upload = self->uploads.items;
  weft_status_t status = WEFT_OK;
  for (; status == WEFT_OK && upload < self->uploads.items + self->uploads.count; upload++)
    status = engine->backend->copy(self->queue, upload->constant->memory, upload->contents->data, upload->bytes);
  if (status == WEFT_OK) engine->is_torn = false;
  while (status != WEFT_OK && upload > self->uploads.items) {
    upload--;
    weft_status_t undoing =
        engine->backend->copy(self->queue, upload->constant->memory, upload->backup->data, upload->bytes);
    engine->is_torn |= undoing != WEFT_OK;
  }
  return status;
}

static weft_status_t commit(const refresh_t *self) {
  weft_engine_t *engine = self->engine;
  weft_status_t status = WEFT_OK;
  pthread_rwlock_wrlock(&engine->launch_lock);
  pthread_mutex_lock(&engine->lock);
  for (const weft_queue_link_t *link = engine->queues; engine->backend->drain && link && status == WEFT_OK;
       link = link->next)
    status = engine->backend->drain(link->queue);
  pthread_mutex_unlock(&engine->lock);
  if (engine->backend->shares_host_memory) {
    move_all(self);
  } else if (status == WEFT_OK) {
    status = upload_all(self);
  }
  engine->weight_version++;
  pthread_rwlock_unlock(&engine->launch_lock);
  return status;
}

static weft_status_t refresh(refresh_t *self, const weft_new_weights_t *replacement, const weft_compiled_t *plans) {
  for (size_t i = 0; i < replacement->changed.count; i++) WEFT_TRY(list_swaps(self, replacement->changed.items[i]));
  if (!self->swaps.count) return WEFT_OK;
  WEFT_TRY(self->engine->backend->open_queue(self->engine->device, &self->queue));
  swap_all(self);
  weft_status_t status = WEFT_OK;
  for (; status == WEFT_OK && plans; plans = plans->next_alive)
    status = compute_plan(self, plans->plan, plans->constants);
  if (status == WEFT_OK) status = commit(self);
  if (status != WEFT_OK) swap_all(self);
  return status;
}

// No plan is made under the compile lock, and none that is held can end, so the list then stands still.
static weft_compiled_t *hold_plans(weft_engine_t *engine) {
  pthread_mutex_lock(&engine->lock);
  weft_compiled_t *first = engine->alive;
  for (weft_compiled_t *compiled = first; compiled; compiled = compiled->next_alive) compiled->references++;
  pthread_mutex_unlock(&engine->lock);
  return first;
}

static void release_plans(weft_engine_t *engine, weft_compiled_t *compiled) {
  while (compiled) {
    weft_compiled_t *next = compiled->next_alive;
    weft_compiled_release(engine, compiled);
    compiled = next;
  }
}

weft_status_t weft_engine_replace(weft_engine_t *engine, weft_new_weights_t *replacement) {
  WEFT_REQUIRE(engine, WEFT_ERROR_ARGUMENT, "the engine is NULL");
  refresh_t self = {.engine = engine, .pool.context = engine->context};
  self.handles.pool = self.constants.pool = &self.pool;
  pthread_mutex_lock(&engine->compile_lock);
  weft_compiled_t *plans = hold_plans(engine);
  weft_status_t status = weft_new_weights_match(replacement, engine->graph);
  if (status == WEFT_OK) status = refresh(&self, replacement, plans);
  if (status == WEFT_OK) weft_new_weights_note(replacement, engine->graph);
  release_plans(engine, plans);
  if (self.queue) engine->backend->close_queue(self.queue);
  for (size_t i = 0; i < self.uploads.count; i++) {
    weft_blob_release(self.uploads.items[i].contents);
    weft_blob_release(self.uploads.items[i].backup);
  }
  for (size_t i = 0; i < self.swaps.count; i++) weft_blob_release(self.swaps.items[i].other);
  weft_new_weights_drop(replacement);
  weft_spares_let_go(engine);
  pthread_mutex_unlock(&engine->compile_lock);
  weft_pool_clear(&self.pool);
  return status;
}

weft_status_t weft_engine_replace_weights(weft_engine_t *engine, const weft_weight_t *weights, size_t count,
                                          char **out_misfits) {
  weft_new_weights_t replacement = {.given = weights, .count = count};
  return weft_new_weights_finish(&replacement, weft_engine_replace(engine, &replacement), out_misfits);
}
