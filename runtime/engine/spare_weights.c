// Holding each weight once. On the host, a constant that only rearranges a weight has all of its elements. So the
// engine lets go of the weight if nothing else holds it, and works it back from the constant if it is ever needed.
#include "runtime/engine/engine.h"

// Small weights are not worth it, and the limit on depth bounds the search.
enum { LEAST_BYTES = 16 << 10, MOST_MOVES = 6 };

typedef struct move {
  const weft_ir_node_t *node;
  uint32_t input;
} move_t;

struct weft_spare {
  weft_blob_t *handle;
  weft_compiled_t *compiled;  // A reference, which keeps the constant and the nodes.
  const weft_constant_t *constant;
  move_t moves[MOST_MOVES];  // From the constant back to the weight.
  uint32_t move_count;
};

static weft_spare_t *find(const weft_engine_t *engine, const weft_blob_t *handle) {
  return weft_table_get_pointer(&engine->spares.by_handle, handle);
}

static void let_go(const weft_spare_t *spare) {
  const weft_blob_t *contents = weft_handle_contents(spare->handle);
  if (contents && !contents->is_lent && atomic_load(&contents->references) == 1)
    weft_blob_release(weft_handle_exchange(spare->handle, NULL));
}

static bool covers_its_base(const weft_ir_value_t *value) {
  const weft_layout_t *layout = &value->view->layout;
  return layout->type.dtype == value->view->base->type.dtype &&
         weft_type_count(&layout->type) == weft_type_count(&value->view->base->type) &&
         weft_layout_is_dense(layout, weft_order_of(layout));
}

static weft_status_t note(weft_engine_t *engine, weft_spare_t path, weft_blob_t *handle) {
  weft_spares_t *spares = &engine->spares;
  weft_spare_t *spare = find(engine, handle);
  if (!spare) {
    path.handle = handle;
    WEFT_CHECK_MEMORY((spare = weft_pool_copy(&spares->pool, &path, 1, sizeof path)) &&
                      WEFT_PUSH(&spares->pool, spares->all, spare));
    weft_compiled_retain(engine, spare->compiled);
    if (!weft_table_put_pointer(&spares->by_handle, handle, spare)) {
      weft_compiled_release(engine, spares->all.items[--spares->all.count]->compiled);
      return WEFT_ERROR_MEMORY;
    }
  }
  let_go(spare);
  return WEFT_OK;
}

static weft_status_t search(weft_engine_t *engine, const weft_target_t *target, weft_spare_t path,
                            const weft_ir_value_t *value) {
  if (weft_type_bytes(&value->type) < LEAST_BYTES) return WEFT_OK;
  if (value->blob) return value->blob->keeper && path.move_count ? note(engine, path, value->blob) : WEFT_OK;
  const weft_ir_node_t *node = value->producer;
  if (!node || path.move_count == MOST_MOVES || !weft_target_support(target, node->op)->restore) return WEFT_OK;
  move_t *move = &path.moves[path.move_count++];
  for (*move = (move_t){node, 0}; move->input < node->input_count; move->input++) {
    const weft_ir_value_t *input = node->inputs[move->input];
    bool keeps_bits = input->type.dtype == value->type.dtype || (node->op->traits & WEFT_OP_READS_CODES);
    if (keeps_bits && covers_its_base(input)) WEFT_TRY(search(engine, target, path, input->view->base));
  }
  return WEFT_OK;
}

weft_status_t weft_spares_find(weft_engine_t *engine, weft_compiled_t *compiled, const weft_constant_t *constant,
                               const weft_ir_value_t *value) {
  if (!engine->backend->shares_host_memory) return WEFT_OK;
  weft_target_t target = weft_engine_target(engine, (weft_plan_variant_t){0});
  return search(engine, &target, (weft_spare_t){.compiled = compiled, .constant = constant}, value);
}

void weft_spares_let_go(weft_engine_t *engine) {
  for (size_t i = 0; i < engine->spares.all.count; i++) let_go(engine->spares.all.items[i]);
}

weft_status_t weft_spares_restore(weft_engine_t *engine, weft_blob_t *blob) {
  if (!blob->keeper || weft_handle_contents(blob)) return WEFT_OK;
  const weft_spare_t *spare = find(engine, blob);
  weft_target_t target = weft_engine_target(engine, (weft_plan_variant_t){0});
  weft_blob_t *later = weft_blob_retain(spare->constant->blob);
  for (const move_t *move = spare->moves; later && move < spare->moves + spare->move_count; move++) {
    const weft_ir_value_t *input = move->node->inputs[move->input];
    weft_blob_t *earlier = weft_blob_create(engine->context, weft_type_bytes(&input->type));
    if (earlier) {
      weft_target_support(&target, move->node->op)
          ->restore(move->node, move->input, &(weft_array_t){*weft_output_layout(move->node), later->data},
                    &(weft_array_t){input->view->layout, earlier->data});
    }
    weft_blob_release(later);
    later = earlier;
  }
  WEFT_CHECK_MEMORY(later);
  weft_handle_exchange(blob, later);
  return WEFT_OK;
}

// For code outside the engine, which may keep a pointer to the contents until the weight is replaced.
static bool recall(weft_keeper_t *keeper, weft_blob_t *handle) {
  weft_engine_t *engine = (weft_engine_t *)((char *)keeper - offsetof(weft_engine_t, spares.keeper));
  pthread_mutex_lock(&engine->compile_lock);
  bool is_held = weft_spares_restore(engine, handle) == WEFT_OK;
  if (is_held) weft_handle_contents(handle)->is_lent = true;
  pthread_mutex_unlock(&engine->compile_lock);
  return is_held;
}

void weft_spares_open(weft_engine_t *engine) {
  engine->spares = (weft_spares_t){{recall}, {.context = engine->context}, .by_handle.pool = &engine->spares.pool};
}

void weft_spares_close(weft_engine_t *engine) {
  for (size_t i = 0; i < engine->spares.all.count; i++)
    weft_compiled_release(engine, engine->spares.all.items[i]->compiled);
  weft_pool_clear(&engine->spares.pool);
}
