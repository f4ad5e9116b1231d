// The engine's plans by shape. The least recently used leave when the budget is spent.
#include "runtime/engine/engine.h"

// A detector's stage takes a count for each class, and so needs a new plan for nearly every request.
enum { MOST_USUAL_COUNTS = 8, MOST_CROWDED_PLANS = 4 };

weft_status_t weft_cache_key(const weft_stage_t *stage, const weft_tensor_t *inputs, weft_digest_t *out_key) {
  weft_pool_t pool = {.context = stage->graph->pool.context};
  weft_text_t key = {.pool = &pool};
  if (*stage->name) weft_text_append_bytes(&key, stage->name, strlen(stage->name) + 1);
  for (size_t i = 0; i < stage->graph->inputs.count; i++) {
    const weft_type_t *type = &inputs[i].type;
    weft_type_append_key(type, &key);
    if (inputs[i].data) weft_text_append_bytes(&key, inputs[i].data, weft_type_bytes(type));
  }
  weft_status_t status = weft_digest(&key, out_key);
  weft_pool_clear(&pool);
  return status;
}

// The caller holds the lock.
static weft_compiled_t *bring_to_front(weft_engine_t *engine, const weft_digest_t *key) {
  weft_compiled_t **link = &engine->cache;
  while (*link && memcmp(&(*link)->key, key, sizeof *key) != 0) link = &(*link)->next;
  weft_compiled_t *found = *link;
  if (found) {
    *link = found->next;
    found->next = engine->cache;
    engine->cache = found;
  }
  return found;
}

void weft_cache_touch(weft_engine_t *engine, const weft_digest_t *key) {
  pthread_mutex_lock(&engine->lock);
  bring_to_front(engine, key);
  pthread_mutex_unlock(&engine->lock);
}

void weft_cache_forget(weft_engine_t *engine, const weft_digest_t *key) {
  pthread_mutex_lock(&engine->lock);
  weft_compiled_t *found = bring_to_front(engine, key);
  if (found) {
    engine->cache = found->next;
    engine->counters.cached_bytes -= found->bytes;
    atomic_store(&found->is_evicted, true);
  }
  pthread_mutex_unlock(&engine->lock);
  weft_compiled_release(engine, found);
}

static weft_compiled_t *find(weft_engine_t *engine, const weft_digest_t *key) {
  pthread_mutex_lock(&engine->lock);
  weft_compiled_t *found = bring_to_front(engine, key);
  if (found) {
    found->references++;
    engine->counters.hits++;
  }
  pthread_mutex_unlock(&engine->lock);
  return found;
}

// Unlinks the plans that must leave. The first always stays, and with it the weights. The caller holds the lock.
static weft_compiled_t *take_surplus(weft_engine_t *engine) {
  weft_compiled_t *first = engine->cache;
  weft_compiled_t *surplus = NULL;
  size_t bytes = first->bytes;
  size_t alike = 1;
  for (weft_compiled_t **link = &first->next; *link;) {
    weft_compiled_t *plan = *link;
    bool is_crowded_out =
        first->crowded_stage && plan->crowded_stage == first->crowded_stage && ++alike > MOST_CROWDED_PLANS;
    if (!is_crowded_out && (bytes += plan->bytes) <= engine->options.plan_cache_bytes) {
      link = &plan->next;
      continue;
    }
    *link = plan->next;
    plan->next = surplus;
    surplus = plan;
  }
  return surplus;
}

static void insert(weft_engine_t *engine, weft_compiled_t *compiled) {
  pthread_mutex_lock(&engine->lock);
  compiled->references++;
  compiled->next = engine->cache;
  engine->cache = compiled;
  weft_compiled_t *evicted = take_surplus(engine);
  engine->counters.misses++;
  engine->counters.cached_bytes += compiled->bytes;
  for (weft_compiled_t *leaving = evicted; leaving; leaving = leaving->next) {
    atomic_store(&leaving->is_evicted, true);
    engine->counters.evictions++;
    engine->counters.cached_bytes -= leaving->bytes;
  }
  pthread_mutex_unlock(&engine->lock);
  while (evicted) {
    weft_compiled_t *next = evicted->next;
    weft_compiled_release(engine, evicted);
    evicted = next;
  }
}

static weft_status_t compile(weft_engine_t *engine, const weft_stage_t *stage, void *queue, const weft_digest_t *key,
                             const weft_tensor_t *inputs, weft_compiled_t **out_compiled) {
  WEFT_TRY(engine->tuner.target
               ? weft_compile_fastest(engine, stage, queue, key, inputs, out_compiled)
               : weft_compiled_create(engine, stage, queue, inputs, (weft_plan_variant_t){0}, out_compiled));
  weft_tuner_flush(&engine->tuner);
  (*out_compiled)->key = *key;
  size_t counts = 0;
  for (size_t i = 0; *stage->name && i < stage->graph->inputs.count; i++) counts += inputs[i].data != NULL;
  if (counts > MOST_USUAL_COUNTS) (*out_compiled)->crowded_stage = stage;
  insert(engine, *out_compiled);
  return WEFT_OK;
}

weft_status_t weft_cache_acquire(weft_engine_t *engine, const weft_stage_t *stage, void *queue,
                                 const weft_digest_t *key, const weft_tensor_t *inputs,
                                 weft_compiled_t **out_compiled) {
  *out_compiled = find(engine, key);
  if (*out_compiled) return WEFT_OK;
  pthread_mutex_lock(&engine->compile_lock);
  *out_compiled = find(engine, key);  // Another thread may have compiled it meanwhile.
  weft_status_t status = *out_compiled ? WEFT_OK : compile(engine, stage, queue, key, inputs, out_compiled);
  pthread_mutex_unlock(&engine->compile_lock);
  return status;
}

weft_status_t weft_engine_counters(weft_engine_t *engine, weft_engine_counters_t *out_counters) {
  WEFT_REQUIRE(engine && out_counters, WEFT_ERROR_ARGUMENT, "the engine or out_counters is NULL");
  WEFT_REQUIRE(out_counters->struct_size >= sizeof *out_counters, WEFT_ERROR_ARGUMENT,
               "out_counters is not initialised with WEFT_ENGINE_COUNTERS_INIT");
  pthread_mutex_lock(&engine->lock);
  *out_counters = engine->counters;
  pthread_mutex_unlock(&engine->lock);
  out_counters->struct_size = sizeof *out_counters;
  return WEFT_OK;
}
