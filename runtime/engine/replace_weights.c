// Giving an engine new weights. All that can run out of memory comes first, and only then is any constant written over.
#include "runtime/engine/engine.h"
#include "runtime/ir/api/match_weights.h"

// A handle, and whichever of its old and new contents it does not now have.
typedef struct swap {
  weft_blob_t *handle, *other;
} swap_t;

typedef struct upload {
  weft_constant_t *constant;
  weft_blob_t *contents;
  weft_blob_t *new_blob;  // Where the constant moves to, if it has no memory of its own yet.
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
    is_stale[value->id] = value->blob && weft_table_get_pointer(&self->handles, value->blob);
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
    if (constants[i]->borrowed && !constants[i]->blob)
      WEFT_CHECK_MEMORY(upload->new_blob = weft_blob_create(self->pool.context, bytes));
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

static weft_status_t upload_all(refresh_t *self) {
  for (size_t i = 0; i < self->uploads.count; i++) {
    const upload_t *upload = &self->uploads.items[i];
    void *memory = upload->new_blob ? upload->new_blob->data : upload->constant->memory;
    weft_status_t status = self->engine->backend->copy(self->queue, memory, upload->contents->data, upload->bytes);
    WEFT_REQUIRE(status == WEFT_OK, status, "the weights are replaced only in part: %s", weft_last_error());
    if (!upload->new_blob) continue;
    upload->constant->blob = weft_blob_retain(upload->new_blob);
    upload->constant->memory = memory;
    self->engine->moves++;
  }
  return WEFT_OK;
}

static weft_status_t refresh(refresh_t *self, const weft_new_weights_t *replacement, const weft_compiled_t *plans) {
  for (size_t i = 0; i < replacement->changed.count; i++) WEFT_TRY(list_swaps(self, replacement->changed.items[i]));
  if (!self->swaps.count) return WEFT_OK;
  WEFT_TRY(self->engine->backend->open_queue(self->engine->device, &self->queue));
  swap_all(self);
  weft_status_t status = WEFT_OK;
  for (; status == WEFT_OK && plans; plans = plans->next_alive)
    status = compute_plan(self, plans->plan, plans->constants);
  if (status == WEFT_OK) return upload_all(self);
  swap_all(self);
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
  release_plans(engine, plans);
  if (self.queue) engine->backend->close_queue(self.queue);
  for (size_t i = 0; i < self.uploads.count; i++) {
    weft_blob_release(self.uploads.items[i].contents);
    weft_blob_release(self.uploads.items[i].new_blob);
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
