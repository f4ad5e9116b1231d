// Deriving edges from uses, and sorting the nodes by them.
#include "runtime/ir/graph/dependencies.h"

#include <stdlib.h>

#include "runtime/ir/graph/builtin.h"

typedef struct edge {
  weft_node_t from, to;
} edge_t;

typedef WEFT_LIST(edge_t) edges_t;

// The node that gives a value its contents is its producer, or else the `init` that came before.
static weft_status_t list_edges(const weft_graph_t *graph, weft_pool_t *pool, edges_t *edges) {
  weft_node_t *initializers = WEFT_NEW(pool, weft_node_t, graph->values.count + 1);
  WEFT_CHECK_MEMORY(initializers);
  for (size_t n = 0; n < graph->nodes.count; n++) {
    const weft_ir_node_t *node = graph->nodes.items[n];
    for (uint32_t i = 0; i < node->input_count; i++) {
      const weft_ir_value_t *input = node->inputs[i];
      if (!input) continue;
      weft_node_t source = input->producer ? input->producer->id : initializers[input->id];
      if (source) WEFT_PUSH(pool, *edges, ((edge_t){source, node->id}));
      if (input->consumer && input->consumer != node->id)
        WEFT_PUSH(pool, *edges, ((edge_t){node->id, input->consumer}));
      if (node->op == &weft_op_init) initializers[input->id] = node->id;
    }
    for (size_t i = 0; node->notes && i < node->notes->after.count; i++) {
      WEFT_PUSH(pool, *edges, ((edge_t){node->notes->after.items[i], node->id}));
    }
  }
  return pool->failed ? WEFT_ERROR_MEMORY : WEFT_OK;
}

static int by_ends(const void *a, const void *b) {
  const edge_t *left = a;
  const edge_t *right = b;
  if (left->from != right->from) return left->from < right->from ? -1 : 1;
  return (left->to > right->to) - (left->to < right->to);
}

static void sort_and_merge(edges_t *edges) {
  if (edges->count) qsort(edges->items, edges->count, sizeof *edges->items, by_ends);
  size_t count = 0;
  for (size_t i = 0; i < edges->count; i++) {
    if (!count || by_ends(&edges->items[i], &edges->items[count - 1])) edges->items[count++] = edges->items[i];
  }
  edges->count = count;
}

static weft_status_t group_edges(const edges_t *edges, size_t node_count, bool by_target, weft_pool_t *pool,
                                 weft_adjacency_t *out_adjacency) {
  size_t *starts = WEFT_NEW(pool, size_t, node_count + 2);
  weft_node_t *ids = WEFT_NEW(pool, weft_node_t, edges->count);
  WEFT_CHECK_MEMORY(starts && ids);
  for (size_t i = 0; i < edges->count; i++) starts[by_target ? edges->items[i].to : edges->items[i].from]++;
  for (size_t id = 1; id <= node_count + 1; id++) starts[id] += starts[id - 1];
  for (size_t i = edges->count; i--;) {
    edge_t edge = edges->items[i];
    ids[--starts[by_target ? edge.to : edge.from]] = by_target ? edge.from : edge.to;
  }
  *out_adjacency = (weft_adjacency_t){starts, ids};
  return WEFT_OK;
}

// A binary heap whose first entry is its lowest.
typedef struct heap {
  weft_node_t *ids;
  size_t count;
} heap_t;

static void heap_push(heap_t *heap, weft_node_t id) {
  size_t at = heap->count++;
  for (; at && heap->ids[(at - 1) / 2] > id; at = (at - 1) / 2) heap->ids[at] = heap->ids[(at - 1) / 2];
  heap->ids[at] = id;
}

static weft_node_t heap_pop(heap_t *heap) {
  weft_node_t lowest = heap->ids[0];
  weft_node_t last = heap->ids[--heap->count];
  size_t at = 0;
  for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
    child += child + 1 < heap->count && heap->ids[child + 1] < heap->ids[child];
    if (heap->ids[child] >= last) break;
    heap->ids[at] = heap->ids[child];
  }
  heap->ids[at] = last;
  return lowest;
}

static weft_status_t sort_nodes(size_t node_count, weft_pool_t *pool, weft_dependencies_t *dependencies) {
  weft_node_t *order = WEFT_NEW(pool, weft_node_t, node_count);
  size_t *waiting = WEFT_NEW(pool, size_t, node_count + 1);
  heap_t ready = {WEFT_NEW(pool, weft_node_t, node_count), 0};
  WEFT_CHECK_MEMORY(order && waiting && ready.ids);
  for (weft_node_t id = 1; id <= node_count; id++) {
    waiting[id] = weft_adjacent_count(&dependencies->predecessors, id);
    if (!waiting[id]) heap_push(&ready, id);
  }
  while (ready.count) {
    weft_node_t id = order[dependencies->order_count++] = heap_pop(&ready);
    const weft_node_t *successors = weft_adjacent(&dependencies->successors, id);
    for (size_t i = 0; i < weft_adjacent_count(&dependencies->successors, id); i++) {
      if (!--waiting[successors[i]]) heap_push(&ready, successors[i]);
    }
  }
  dependencies->order = order;
  return WEFT_OK;
}

weft_status_t weft_dependencies_find(const weft_graph_t *graph, weft_pool_t *pool,
                                     weft_dependencies_t *out_dependencies) {
  *out_dependencies = (weft_dependencies_t){0};
  edges_t edges = {0};
  WEFT_TRY(list_edges(graph, pool, &edges));
  sort_and_merge(&edges);
  WEFT_TRY(group_edges(&edges, graph->nodes.count, true, pool, &out_dependencies->predecessors));
  WEFT_TRY(group_edges(&edges, graph->nodes.count, false, pool, &out_dependencies->successors));
  return sort_nodes(graph->nodes.count, pool, out_dependencies);
}

bool weft_has_backward_edge(const weft_graph_t *graph) {
  for (size_t n = 0; n < graph->nodes.count; n++) {
    const weft_notes_t *notes = graph->nodes.items[n]->notes;
    for (size_t i = 0; notes && i < notes->after.count; i++) {
      if (notes->after.items[i] > n) return true;
    }
  }
  return false;
}
