// Removes a concat by moving each of its inputs into the part of its output that it would be copied to.
#include "runtime/passes/passes.h"

// Planning compares the parts of one storage in pairs.
enum { MOST_PARTS = 64 };

typedef struct reading {
  const weft_ir_node_t *node;
  uint32_t input;
  struct reading *next;
} reading_t;

// Kept for each value that owns storage, by id.
typedef struct storage {
  reading_t *readings;
  uint32_t part_count;
  bool is_shared;     // Another value lies in it, or it is an output.
  bool is_rewritten;  // A later step writes it again.
} storage_t;

static bool is_concat(const weft_ir_node_t *node) {
  return node->op == &weft_op_concat && node->input_count > 1 && !node->outputs[0]->constant &&
         !weft_node_is_pinned(node) && !node->lineage.stream && node->outputs[0]->view->base->kind != WEFT_VALUE_STATE;
}

static weft_status_t survey(const weft_graph_t *graph, weft_pool_t *pool, storage_t *storages) {
  for (size_t n = 0; n < graph->nodes.count; n++) {
    const weft_ir_node_t *node = graph->nodes.items[n];
    for (uint32_t i = 0; i < node->input_count; i++) {
      if (!node->inputs[i] || node->inputs[i]->constant) continue;
      reading_t **first = &storages[node->inputs[i]->id].readings;
      WEFT_CHECK_MEMORY(*first = weft_pool_copy(pool, &(reading_t){node, i, *first}, 1, sizeof **first));
    }
    for (uint32_t i = 0; i < node->output_count; i++) {
      const weft_ir_value_t *base = node->outputs[i]->view->base;
      if (base == node->outputs[i]) continue;
      storages[base->id].is_shared = true;
      storages[base->id].is_rewritten |= !node->op->view;
    }
  }
  for (size_t i = 0; i < graph->outputs.count; i++) storages[graph->outputs.items[i].value->id].is_shared = true;
  return WEFT_OK;
}

// Its lowerings leave the gaps in an output alone. A misaligned one would cost a library more than the concat does.
static bool can_write(const weft_target_t *target, const weft_ir_node_t *node, const weft_layout_t *layout) {
  const weft_op_def_t *op = node->op;
  if (node->output_count != 1 || weft_node_is_pinned(node)) return false;
  if ((op->traits & WEFT_OP_ELEMENTWISE) || op == &weft_op_chain || op == &weft_op_concat) return true;
  return (op == &weft_op_product || op == &weft_op_conv || op == &weft_op_max_pool || op == &weft_op_average_pool) &&
         weft_layout_alignment(layout) >= 16 && weft_target_accepts(target, node, node->input_count, layout);
}

static bool can_move(const weft_target_t *target, const storage_t *storages, const weft_ir_node_t *concat,
                     uint32_t input, const weft_layout_t *layout) {
  const weft_ir_value_t *part = concat->inputs[input];
  if (part->constant || !part->producer || part->view->base != part || storages[part->id].is_shared ||
      !weft_type_count(&part->type) || !can_write(target, part->producer, layout)) {
    return false;
  }
  bool is_lost = storages[concat->outputs[0]->view->base->id].is_rewritten;
  for (const reading_t *reading = storages[part->id].readings; reading; reading = reading->next) {
    if (reading->node == concat && reading->input == input) continue;
    if (is_lost || reading->node == concat || (reading->node->op->traits & WEFT_OP_STRUCTURED) ||
        !weft_target_accepts(target, reading->node, reading->input, layout)) {
      return false;
    }
  }
  return true;
}

static weft_status_t join(const weft_target_t *target, weft_graph_t *graph, storage_t *storages,
                          weft_ir_node_t *concat) {
  weft_view_t next = *concat->outputs[0]->view;
  storage_t *whole = &storages[next.base->id];
  if (whole->part_count + concat->input_count > MOST_PARTS) return WEFT_OK;
  int32_t axis = 0;
  WEFT_TRY(weft_node_axis(concat, 0, &axis));
  weft_view_t views[MOST_PARTS];
  for (uint32_t i = 0; i < concat->input_count; i++) {
    next.layout.type = concat->inputs[i]->type;
    if (!can_move(target, storages, concat, i, &next.layout)) return WEFT_OK;
    views[i] = next;
    next.layout.offset += next.layout.type.dims[axis] * next.layout.strides[axis];
  }
  const weft_view_t *kept = weft_pool_copy(&graph->pool, views, concat->input_count, sizeof *views);
  WEFT_CHECK_MEMORY(kept);
  for (uint32_t i = 0; i < concat->input_count; i++) concat->inputs[i]->view = &kept[i];
  whole->part_count += concat->input_count;
  concat->op = &weft_op_joined;
  return WEFT_OK;
}

// Last first, so that a concat within another already has its place.
static weft_status_t join_all(const weft_target_t *target, weft_graph_t *graph, weft_pool_t *pool) {
  storage_t *storages = NULL;
  for (size_t n = graph->nodes.count; n--;) {
    if (!is_concat(graph->nodes.items[n])) continue;
    if (!storages) {
      WEFT_CHECK_MEMORY(storages = WEFT_NEW(pool, storage_t, graph->values.count + 1));
      WEFT_TRY(survey(graph, pool, storages));
    }
    WEFT_TRY(join(target, graph, storages, graph->nodes.items[n]));
  }
  return WEFT_OK;
}

weft_status_t weft_join_in_place(weft_graph_t *graph, const weft_target_t *target) {
  weft_pool_t pool = {.context = graph->pool.context};
  weft_status_t status = join_all(target, graph, &pool);
  weft_pool_clear(&pool);
  return status;
}
