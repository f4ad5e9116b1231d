// The engine's constants on the device. Plans that prepare the same thing from the same weights share it.
#include "runtime/base/context.h"
#include "runtime/engine/engine.h"

typedef struct recipe {
  weft_digest_t digest;
  bool has_weight;  // Otherwise it follows from the shapes, and belongs to few plans.
} recipe_t;

static void describe(const weft_ir_value_t *value, recipe_t *recipes, weft_text_t *text) {
  recipe_t *recipe = &recipes[value->id];
  weft_text_append_bytes(text, &value->kind, sizeof value->kind);
  weft_type_append_key(&value->type, text);
  if (value->kind == WEFT_VALUE_EXTERNAL) {
    weft_text_append_bytes(text, &(uintptr_t){(uintptr_t)value->address}, sizeof(uintptr_t));
    recipe->has_weight = true;
  } else if (value->kind == WEFT_VALUE_WEIGHT) {
    weft_text_append_bytes(text, &(uintptr_t){(uintptr_t)value->blob}, sizeof(uintptr_t));
    recipe->has_weight = true;
  } else if (value->kind == WEFT_VALUE_LITERAL) {
    weft_text_append_bytes(text, value->blob->data, weft_type_bytes(&value->type));
  } else {
    const weft_ir_node_t *node = value->producer;
    weft_text_append_bytes(text, node->op->name, strlen(node->op->name) + 1);
    weft_text_append_bytes(text, (uint32_t[]){node->input_count, value->id - node->outputs[0]->id},
                           2 * sizeof(uint32_t));
    weft_text_append_bytes(text, value->view->layout.strides, value->type.rank * sizeof(int64_t));
    weft_attributes_append_key(node->attributes, text);
    for (uint32_t i = 0; i < node->input_count; i++) {
      const recipe_t *input = &recipes[node->inputs[i] ? node->inputs[i]->id : 0];
      weft_text_append_bytes(text, &input->digest, sizeof input->digest);
      recipe->has_weight |= input->has_weight;
    }
  }
}

static void clear_constant(void *user, void *item) {
  const weft_engine_t *engine = user;
  weft_constant_t *constant = item;
  if (constant->memory && !engine->backend->shares_host_memory && !constant->is_external)
    engine->backend->release(engine->device, constant->memory);
  weft_blob_release(constant->blob);
}

void weft_constants_open(weft_engine_t *engine) {
  weft_shared_table_open(&engine->constants, engine->context, sizeof(weft_constant_t), clear_constant, engine);
}

static weft_status_t upload(weft_engine_t *engine, void *queue, const weft_ir_value_t *value,
                            weft_constant_t *constant) {
  constant->is_external = value->kind == WEFT_VALUE_EXTERNAL;
  constant->memory = value->address;
  if (constant->is_external) return WEFT_OK;
  WEFT_TRY(weft_compute_constant(engine, value, &constant->blob));
  if (engine->backend->shares_host_memory) {
    constant->memory = constant->blob->data;
    return WEFT_OK;
  }
  size_t bytes = weft_type_bytes(&value->type);
  void *memory = NULL;
  weft_status_t status = engine->backend->allocate(engine->device, bytes, &memory);
  constant->memory = memory;
  if (status != WEFT_OK) weft_set_error("a weight of %s: %s", WEFT_SHOW(NULL, &value->type), weft_last_error());
  if (status == WEFT_OK && bytes) status = engine->backend->copy(queue, constant->memory, constant->blob->data, bytes);
  weft_blob_release(constant->blob);
  constant->blob = NULL;
  return status;
}

// `plan` is the compiled one or a region within it, whose constants start at `first`.
static weft_status_t acquire(weft_engine_t *engine, void *queue, weft_compiled_t *compiled, const weft_plan_t *plan,
                             size_t first, weft_pool_t *pool) {
  recipe_t *recipes = WEFT_NEW(pool, recipe_t, plan->graph->values.count + 1);
  WEFT_CHECK_MEMORY(recipes);
  weft_text_t text = {.pool = pool};
  for (size_t i = 0; i < plan->graph->values.count; i++) {
    const weft_ir_value_t *value = plan->graph->values.items[i];
    if (!value->constant && value->kind != WEFT_VALUE_EXTERNAL) continue;
    text.length = 0;
    describe(value, recipes, &text);
    WEFT_TRY(weft_digest(&text, &recipes[value->id].digest));
  }
  for (size_t i = 0; i < plan->own_constant_count; i++) {
    const weft_ir_value_t *value = plan->constants.items[i];
    const recipe_t *recipe = &recipes[value->id];
    if (!recipe->has_weight) compiled->bytes += weft_type_bytes(&value->type);
    weft_constant_t *constant = weft_shared_table_acquire(&engine->constants, &recipe->digest);
    WEFT_CHECK_MEMORY(compiled->constants[first + i] = constant);
    if (constant->is_ready) continue;
    weft_log(engine->context, WEFT_LOG_PROGRESS, "preparing weights %zu/%zu", first + i + 1,
             compiled->plan->constants.count);
    WEFT_TRY(upload(engine, queue, value, constant));
    constant->is_ready = true;
    WEFT_TRY(weft_spares_find(engine, compiled, constant, value));
  }
  for (const weft_step_t *step = plan->steps; step < plan->steps + plan->info.step_count; step++) {
    for (int r = 0; r < WEFT_MAX_REGIONS && step->regions[r]; r++) {
      WEFT_TRY(acquire(engine, queue, compiled, step->regions[r], first + step->first_constants[r], pool));
    }
  }
  return WEFT_OK;
}

weft_status_t weft_constants_acquire(weft_engine_t *engine, void *queue, weft_compiled_t *compiled) {
  weft_pool_t pool = {.context = engine->context};
  weft_status_t status = acquire(engine, queue, compiled, compiled->plan, 0, &pool);
  weft_spares_let_go(engine);
  weft_pool_clear(&pool);
  return status;
}
