// External buffers whose memory overlaps. The passes know a buffer by its value, so the nodes that touch such buffers
// get control edges, in the order that they would otherwise have.
#include "runtime/ir/api/aliases.h"

#include <stdlib.h>

#include "runtime/ir/api/weights.h"
#include "runtime/ir/build/region.h"
#include "runtime/ir/graph/dependencies.h"

// Some memory that a buffer of the graph covers, or one within a node's regions.
typedef struct span {
  uintptr_t begin, end;
  weft_value_t value;
  weft_node_t owner;
} span_t;

// A run of spans that overlap.
typedef struct group {
  weft_node_t writer;
  WEFT_LIST(weft_node_t) readers;  // Since then.
} group_t;

typedef WEFT_LIST(group_t *) groups_t;

typedef struct search {
  weft_pool_t pool;
  WEFT_LIST(span_t) spans;
  weft_node_t owner;
  group_t **of_value;  // By the id of a buffer's first value.
  groups_t *of_node;   // What its regions touch.
} search_t;

static weft_status_t list_spans(void *user, const weft_graph_t *graph) {
  search_t *self = user;
  for (size_t i = 0; i < graph->values.count; i++) {
    const weft_ir_value_t *value = graph->values.items[i];
    if (value->kind != WEFT_VALUE_EXTERNAL || !value->address) continue;
    uintptr_t begin = (uintptr_t)value->address;
    span_t span = {begin, begin + weft_type_bytes(&value->type), value->id, self->owner};
    WEFT_CHECK_MEMORY(WEFT_PUSH(&self->pool, self->spans, span));
  }
  return WEFT_OK;
}

static int by_beginning(const void *a, const void *b) {
  return (((const span_t *)a)->begin > ((const span_t *)b)->begin) -
         (((const span_t *)a)->begin < ((const span_t *)b)->begin);
}

static weft_status_t add_group(search_t *self, const weft_graph_t *graph, const span_t *spans, size_t count) {
  if (!self->of_value) {
    self->of_value = WEFT_NEW(&self->pool, group_t *, graph->values.count + 1);
    self->of_node = WEFT_NEW(&self->pool, groups_t, graph->nodes.count + 1);
  }
  group_t *group = WEFT_NEW(&self->pool, group_t, 1);
  WEFT_CHECK_MEMORY(self->of_value && self->of_node && group);
  for (const span_t *span = spans; span < spans + count; span++) {
    if (!span->owner) self->of_value[span->value] = group;
    WEFT_CHECK_MEMORY(!span->owner || WEFT_PUSH(&self->pool, self->of_node[span->owner], group));
  }
  return WEFT_OK;
}

// Leaves `of_value` NULL if nothing overlaps.
static weft_status_t find_groups(search_t *self, const weft_graph_t *graph) {
  WEFT_TRY(list_spans(self, graph));
  for (self->owner = 1; self->owner <= graph->nodes.count; self->owner++) {
    weft_graph_t *const *regions = weft_graph_node(graph, self->owner)->regions;
    for (int i = 0; i < WEFT_MAX_REGIONS && regions[i]; i++) WEFT_TRY(weft_graph_visit(regions[i], list_spans, self));
  }
  span_t *spans = self->spans.items;
  if (spans) qsort(spans, self->spans.count, sizeof *spans, by_beginning);
  for (size_t first = 0, next = 0; spans && first < self->spans.count; first = next) {
    uintptr_t end = spans[next++].end;
    for (; next < self->spans.count && spans[next].begin < end; next++) end = WEFT_MAX(end, spans[next].end);
    if (next - first > 1) WEFT_TRY(add_group(self, graph, spans + first, next - first));
  }
  return WEFT_OK;
}

static void follow(weft_graph_t *graph, weft_node_t before, weft_node_t after) {
  if (before && before != after) weft_graph_add_edge(graph, before, after);
}

static void touch(search_t *self, weft_graph_t *graph, group_t *group, weft_node_t node, bool writes) {
  follow(graph, group->writer, node);
  if (!writes) {
    WEFT_PUSH(&self->pool, group->readers, node);
    return;
  }
  while (group->readers.count) follow(graph, group->readers.items[--group->readers.count], node);
  group->writer = node;
}

// A node counts as writing all that its regions touch.
static weft_status_t add_edges(search_t *self, weft_graph_t *graph) {
  weft_dependencies_t dependencies;
  WEFT_TRY(weft_dependencies_find(graph, &self->pool, &dependencies));
  for (size_t n = 0; n < dependencies.order_count; n++) {
    const weft_ir_node_t *node = weft_graph_node(graph, dependencies.order[n]);
    const groups_t *inner = &self->of_node[node->id];
    for (size_t i = 0; i < inner->count; i++) touch(self, graph, inner->items[i], node->id, true);
    for (uint32_t i = 0; i < node->input_count; i++) {
      weft_ir_value_t *input = node->inputs[i];
      group_t *group = input ? self->of_value[input->first_version ? input->first_version : input->id] : NULL;
      if (!group) continue;
      input->is_aliased = true;
      touch(self, graph, group, node->id, weft_use_writes(weft_use_of(node, i)));
    }
  }
  if (weft_graph_is_region(graph)) weft_region_survey(graph);
  return self->pool.failed ? WEFT_ERROR_MEMORY : weft_graph_report(graph);
}

weft_status_t weft_graph_order_aliases(weft_graph_t *graph, weft_graph_t **out_graph) {
  search_t self = {.pool.context = graph->pool.context};
  weft_status_t status = find_groups(&self, graph);
  if (status == WEFT_OK && !self.of_value) *out_graph = weft_graph_retain(graph);
  if (status == WEFT_OK && self.of_value) status = weft_graph_copy_exactly(graph, out_graph);
  if (status == WEFT_OK && self.of_value) {
    (*out_graph)->contents = graph->contents;
    status = add_edges(&self, *out_graph);
  }
  weft_pool_clear(&self.pool);
  return status;
}
