// Runs just the nodes that one constant needs, so that little memory is held at a time.
#include "runtime/engine/engine.h"
#include "runtime/ir/build/evaluate.h"

typedef struct computation {
  weft_engine_t *engine;
  weft_pool_t pool;
  weft_table_t storages;  // From the id of a computed value to its memory.
  WEFT_LIST(const weft_ir_node_t *) nodes;
} computation_t;

static void *storage_of(const computation_t *self, const weft_ir_value_t *base) {
  return base->blob ? base->blob->data : weft_table_get(&self->storages, &base->id, sizeof base->id);
}

// Lists the producer of `base` and gives its outputs memory. `memory` is that of `base` itself, or NULL.
static weft_status_t require(computation_t *self, const weft_ir_value_t *base, void *memory) {
  if (base->blob) return weft_spares_restore(self->engine, base->blob);
  if (storage_of(self, base)) return WEFT_OK;
  const weft_ir_node_t *node = base->producer;
  for (uint32_t i = 0; i < node->output_count; i++) {
    const weft_ir_value_t *output = node->outputs[i];
    void *storage =
        output == base && memory ? memory : weft_pool_allocate(&self->pool, weft_type_bytes(&output->type), 1);
    WEFT_CHECK_MEMORY(storage && weft_table_put(&self->storages, &output->id, sizeof output->id, storage));
  }
  WEFT_CHECK_MEMORY(WEFT_PUSH(&self->pool, self->nodes, node));
  return WEFT_OK;
}

static weft_status_t compute(computation_t *self, const weft_ir_node_t *node) {
  uint32_t count = weft_operand_count(node);
  weft_array_t *operands = WEFT_NEW(&self->pool, weft_array_t, count);
  WEFT_CHECK_MEMORY(operands);
  for (uint32_t i = 0; i < count; i++) {
    const weft_ir_value_t *value = weft_operand(node, i);
    if (value) operands[i] = (weft_array_t){value->view->layout, storage_of(self, value->view->base)};
  }
  const weft_backend_t *backend = self->engine->backend;
  weft_status_t status = backend->evaluate ? backend->evaluate(self->engine->device, node, operands)
                                           : weft_evaluate_node(node, operands, operands + node->input_count);
  return status == WEFT_OK ? WEFT_OK : weft_fail(status, "%s: %s", weft_node_label(node).text, weft_last_error());
}

static weft_status_t compute_all(computation_t *self, const weft_ir_value_t *constant, void *memory) {
  WEFT_TRY(require(self, constant, memory));
  for (size_t n = 0; n < self->nodes.count; n++) {
    const weft_ir_node_t *node = self->nodes.items[n];
    for (uint32_t i = 0; i < node->input_count; i++) {
      if (node->inputs[i]) WEFT_TRY(require(self, node->inputs[i]->view->base, NULL));
    }
  }
  weft_nodes_sort(self->nodes.items, self->nodes.count);
  for (size_t n = 0; n < self->nodes.count; n++) WEFT_TRY(compute(self, self->nodes.items[n]));
  return WEFT_OK;
}

weft_status_t weft_compute_constant(weft_engine_t *engine, const weft_ir_value_t *constant, weft_blob_t **out_blob) {
  if (constant->blob) {
    WEFT_TRY(weft_spares_restore(engine, constant->blob));
    *out_blob = weft_blob_retain(constant->blob->keeper ? weft_handle_contents(constant->blob) : constant->blob);
    return WEFT_OK;
  }
  computation_t self = {engine, .pool.context = engine->context};
  self.storages.pool = &self.pool;
  WEFT_CHECK_MEMORY(*out_blob = weft_blob_create(self.pool.context, weft_type_bytes(&constant->type)));
  weft_status_t status = compute_all(&self, constant, (*out_blob)->data);
  weft_pool_clear(&self.pool);
  if (status != WEFT_OK) {
    weft_blob_release(*out_blob);
    *out_blob = NULL;
  }
  return status;
}
