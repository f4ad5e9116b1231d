// Has each state's next value computed straight into the state.
//
// Layout gave that value storage of its own. The node that first writes it is put off until every other reader of the
// state has run, and the storage is then merged with the state's. Where that cannot be, a copy ends the launch.
#include "runtime/passes/passes.h"

typedef WEFT_LIST(weft_ir_node_t *) nodes_t;

typedef struct task {
  nodes_t followers;  // They cannot run before it.
  nodes_t writers;    // They would overwrite a state that it reads.
  uint32_t needs, readers_left;
  weft_node_t place;  // In the new order, from 1.
} task_t;

// Kept for each value that owns storage, by id.
typedef struct storage {
  nodes_t readers;  // Since the last write.
  const weft_ir_value_t *merged_with;
} storage_t;

typedef struct placer {
  weft_graph_t *graph;
  weft_pool_t pool;
  task_t *tasks;  // By the nodes' old ids.
  storage_t *storages;
  nodes_t updates, order;
  size_t released;    // That many of `order` have let their followers go.
  weft_node_t swept;  // The nodes up to this one have had their turn, and now run as soon as they can.
} placer_t;

static const weft_ir_value_t *state_of(const weft_ir_node_t *update) {
  return update->inputs[WEFT_UPDATE_STATE];
}

static const weft_ir_value_t *next_storage(const weft_ir_node_t *update) {
  return update->inputs[WEFT_UPDATE_NEXT]->view->base;
}

static bool lie_alike(const weft_layout_t *input, const weft_layout_t *output) {
  weft_layout_t seen = weft_layout_broadcast(input, &output->type);
  bool alike = seen.offset == output->offset;
  for (int32_t i = 0; i < output->type.rank; i++)
    alike &= output->type.dims[i] == 1 || seen.strides[i] == output->strides[i];
  return alike;
}

// The first writer of the next value, unless it reads some element of the state after it may have written that.
static weft_ir_node_t *direct_writer(const weft_ir_node_t *update) {
  const weft_ir_value_t *next = next_storage(update);
  weft_ir_node_t *writer = next->producer;
  for (uint32_t i = 0; writer && i < writer->input_count; i++) {
    if (!weft_input_is_read(writer, i) || writer->inputs[i]->view->base != state_of(update)) continue;
    if (!weft_node_works_by_position(writer) || !lie_alike(&writer->inputs[i]->view->layout, &next->view->layout))
      return NULL;
  }
  return writer;
}

static void add_need(placer_t *self, const weft_ir_node_t *earlier, weft_ir_node_t *node) {
  if (earlier && earlier != node && WEFT_PUSH(&self->pool, self->tasks[earlier->id].followers, node))
    self->tasks[node->id].needs++;
}

// A node follows its inputs' producers, its control edges, and the readers of what it overwrites.
static void survey(placer_t *self, weft_ir_node_t *node) {
  bool moves_data = !node->op->view && node->op != &weft_op_update_state && node->op != &weft_op_anchor;
  if (node->op == &weft_op_update_state) WEFT_PUSH(&self->pool, self->updates, node);
  for (uint32_t i = 0; i < node->lineage.after_count; i++)
    add_need(self, weft_graph_node(self->graph, node->lineage.after[i]), node);
  for (uint32_t i = 0; i < node->input_count; i++) {
    if (node->inputs[i]) add_need(self, node->inputs[i]->producer, node);
    if (moves_data && weft_input_is_read(node, i))
      WEFT_PUSH(&self->pool, self->storages[node->inputs[i]->view->base->id].readers, node);
  }
  for (uint32_t i = 0; moves_data && i < node->output_count; i++) {
    nodes_t *readers = &self->storages[node->outputs[i]->view->base->id].readers;
    while (readers->count) add_need(self, readers->items[--readers->count], node);
  }
}

static void wait_for_readers(placer_t *self, const weft_ir_node_t *update) {
  weft_ir_node_t *writer = direct_writer(update);
  const nodes_t *readers = &self->storages[state_of(update)->id].readers;
  for (size_t i = 0; writer && i < readers->count; i++) {
    if (readers->items[i] != writer && WEFT_PUSH(&self->pool, self->tasks[readers->items[i]->id].writers, writer))
      self->tasks[writer->id].readers_left++;
  }
}

static void take(placer_t *self, weft_ir_node_t *node) {
  self->order.items[self->order.count++] = node;
  self->tasks[node->id].place = (weft_node_t)self->order.count;
}

static void take_if_ready(placer_t *self, weft_ir_node_t *node) {
  const task_t *task = &self->tasks[node->id];
  if (node->id <= self->swept && !task->place && !task->needs && !task->readers_left) take(self, node);
}

static void release_followers(placer_t *self) {
  while (self->released < self->order.count) {
    const task_t *task = &self->tasks[self->order.items[self->released++]->id];
    for (size_t i = 0; i < task->followers.count; i++) {
      self->tasks[task->followers.items[i]->id].needs--;
      take_if_ready(self, task->followers.items[i]);
    }
    for (size_t i = 0; i < task->writers.count; i++) {
      self->tasks[task->writers.items[i]->id].readers_left--;
      take_if_ready(self, task->writers.items[i]);
    }
  }
}

// Of the writers that wait only for readers, the one whose state is cheapest to copy. NULL if there is none.
static weft_ir_node_t *find_cheapest_waiter(const placer_t *self) {
  const weft_ir_value_t *cheapest = NULL;
  for (size_t i = 0; i < self->updates.count; i++) {
    const weft_ir_value_t *next = next_storage(self->updates.items[i]);
    const task_t *task = next->producer ? &self->tasks[next->producer->id] : NULL;
    if (!task || task->place || task->needs) continue;
    if (!cheapest || weft_type_bytes(&next->type) < weft_type_bytes(&cheapest->type)) cheapest = next;
  }
  return cheapest ? cheapest->producer : NULL;
}

// Nodes keep their order unless they must wait. When all that are left wait for each other, one writer goes ahead.
static void sort_nodes(placer_t *self) {
  while (self->swept < self->graph->nodes.count) {
    take_if_ready(self, self->graph->nodes.items[self->swept++]);
    release_followers(self);
  }
  for (weft_ir_node_t *writer; (writer = find_cheapest_waiter(self));) {
    take(self, writer);
    release_followers(self);
  }
}

static void merge_if_safe(placer_t *self, const weft_ir_node_t *update) {
  weft_ir_node_t *writer = direct_writer(update);
  if (!writer) return;
  const nodes_t *readers = &self->storages[state_of(update)->id].readers;
  for (size_t i = 0; i < readers->count; i++) {
    if (self->tasks[readers->items[i]->id].place > self->tasks[writer->id].place) return;
  }
  self->storages[next_storage(update)->id].merged_with = state_of(update);
}

static weft_status_t move_views(placer_t *self) {
  weft_graph_t *graph = self->graph;
  for (size_t i = 0; i < graph->values.count; i++) {
    weft_ir_value_t *value = graph->values.items[i];
    const weft_ir_value_t *state = value->view ? self->storages[value->view->base->id].merged_with : NULL;
    if (!state) continue;
    // What layout copied for a scatter to amend is now a copy onto itself.
    weft_ir_node_t *node = value->producer;
    if (value->view->base == value && node->op == &weft_op_copy && node->inputs[0]->view->base == state)
      node->op = &weft_op_identity;
    weft_view_t moved = {state, value->view->layout};
    WEFT_CHECK_MEMORY(value->view = weft_pool_copy(&graph->pool, &moved, 1, sizeof moved));
  }
  return WEFT_OK;
}

static weft_status_t renumber_nodes(placer_t *self) {
  for (size_t n = 0; n < self->order.count; n++) {
    weft_ir_node_t *node = self->order.items[n];
    weft_node_t *after = WEFT_NEW(&self->graph->pool, weft_node_t, node->lineage.after_count);
    WEFT_CHECK_MEMORY(after);
    for (uint32_t i = 0; i < node->lineage.after_count; i++) after[i] = self->tasks[node->lineage.after[i]].place;
    node->lineage.after = after;
    node->id = (weft_node_t)n + 1;
  }
  memcpy((void *)self->graph->nodes.items, (void *)self->order.items, self->order.count * sizeof *self->order.items);
  return WEFT_OK;
}

static weft_status_t copy_at_end(weft_graph_t *graph, weft_ir_node_t *update) {
  graph->lineage = update->lineage;
  graph->lineage.is_pinned = false;
  weft_ir_value_t *copy = WEFT_BUILD(graph, copy, update->inputs[WEFT_UPDATE_NEXT]);
  copy->view = state_of(update)->view;
  return weft_graph_report(graph);
}

static weft_status_t place(placer_t *self) {
  weft_graph_t *graph = self->graph;
  self->tasks = WEFT_NEW(&self->pool, task_t, graph->nodes.count + 1);
  self->storages = WEFT_NEW(&self->pool, storage_t, graph->values.count + 1);
  self->order.items = WEFT_NEW(&self->pool, weft_ir_node_t *, graph->nodes.count);
  WEFT_CHECK_MEMORY(self->tasks && self->storages && self->order.items);
  for (size_t n = 0; n < graph->nodes.count; n++) survey(self, graph->nodes.items[n]);
  for (size_t i = 0; i < self->updates.count; i++) wait_for_readers(self, self->updates.items[i]);
  WEFT_CHECK_MEMORY(!self->pool.failed);
  sort_nodes(self);
  for (size_t i = 0; i < self->updates.count; i++) merge_if_safe(self, self->updates.items[i]);
  WEFT_TRY(move_views(self));
  WEFT_TRY(renumber_nodes(self));
  for (size_t i = 0; i < self->updates.count; i++) {
    weft_ir_node_t *update = self->updates.items[i];
    if (next_storage(update) != state_of(update)) WEFT_TRY(copy_at_end(graph, update));
  }
  return WEFT_OK;
}

weft_status_t weft_place_state(weft_graph_t *graph) {
  if (!graph->states.count) return WEFT_OK;
  placer_t self = {.graph = graph, .pool.context = graph->pool.context};
  weft_status_t status = place(&self);
  weft_pool_clear(&self.pool);
  return status;
}
