// Carrying origins, hints and control edges across a rewrite.
#include "runtime/passes/rewrite/lineage.h"

#include <stdlib.h>

#include "weft/precision.h"

static void add_origins(weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  uint8_t precision = node->notes ? (uint8_t)weft_node_precision(node->graph, node->id) : node->lineage.precision;
  rewrite->precision = WEFT_MAX(rewrite->precision, precision);
  if (!node->lineage.blame) WEFT_PUSH(&rewrite->pool, rewrite->origins, node->id);
  for (uint32_t i = 0; i < node->lineage.origin_count; i++) {
    WEFT_PUSH(&rewrite->pool, rewrite->origins, node->lineage.origins[i]);
  }
}

void weft_rewrite_absorb(weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  add_origins(rewrite, node);
  for (uint32_t i = 0; i < node->input_count; i++) {
    const weft_ir_value_t *input = node->inputs[i];
    if (!input || input->constant || !input->producer || rewrite->taken_by[input->id] == rewrite->node->id) continue;
    rewrite->taken_by[input->id] = rewrite->node->id;
    weft_rewrite_absorb(rewrite, input->producer);
  }
}

static int compare_ids(const void *a, const void *b) {
  weft_node_t left = *(const weft_node_t *)a;
  weft_node_t right = *(const weft_node_t *)b;
  return (left > right) - (left < right);
}

uint32_t weft_origins_settle(weft_node_t *ids, size_t count) {
  size_t in_order = 1;
  while (in_order < count && ids[in_order - 1] <= ids[in_order]) in_order++;
  if (in_order < count) qsort(ids, count, sizeof *ids, compare_ids);
  uint32_t kept = 0;
  for (size_t i = 0; i < count; i++) {
    if (!kept || ids[i] != ids[kept - 1]) ids[kept++] = ids[i];
  }
  return kept;
}

static void hand_down_origins(weft_rewrite_t *rewrite, size_t first_new) {
  weft_graph_t *graph = rewrite->graph;
  weft_node_t *ids = rewrite->origins.items;
  if (!ids) return;
  uint32_t count = weft_origins_settle(ids, rewrite->origins.count);
  const weft_node_t *origins = weft_pool_copy(&graph->pool, ids, count, sizeof *ids);
  for (size_t i = first_new; origins && i < graph->nodes.count; i++) {
    graph->nodes.items[i]->lineage.origins = origins;
    graph->nodes.items[i]->lineage.origin_count = count;
    graph->nodes.items[i]->lineage.precision = rewrite->precision;
  }
}

void weft_lineage_hand_down_origins(weft_rewrite_t *rewrite, const weft_ir_node_t *node, size_t first_new) {
  if (rewrite->graph->nodes.count == first_new) return;
  add_origins(rewrite, node);
  hand_down_origins(rewrite, first_new);
}

// A user's notes, or a derived node's lineage. Its edges still name the source's nodes.
static weft_lineage_t heritage_of(const weft_ir_node_t *node) {
  weft_lineage_t heritage = node->lineage;
  const weft_notes_t *notes = node->notes;
  heritage.is_pinned = weft_node_is_pinned(node);
  if (!notes) return heritage;
  heritage.stream = (uint32_t)notes->stream + 1;
  heritage.is_in_place = notes->hints & WEFT_HINT_IN_PLACE;
  heritage.after = notes->after.items;
  heritage.after_count = (uint32_t)notes->after.count;
  return heritage;
}

// A constant node runs before any launch, so hints and edges mean nothing to it.
static bool runs_at_launch(const weft_ir_node_t *node) {
  return !node->output_count || !node->outputs[0]->constant;
}

// Edges to and from a pinned node need something to hold on to, even where it has become a value that was there before.
static void keep_a_trace(weft_rewrite_t *rewrite, size_t first_new) {
  weft_graph_t *graph = rewrite->graph;
  const weft_ir_node_t *node = rewrite->node;
  for (uint32_t i = 0; i < node->output_count; i++) {
    weft_ir_value_t **replacement = &rewrite->replacements[node->outputs[i]->id];
    if (!*replacement || (*replacement)->constant) continue;
    const weft_ir_node_t *producer = (*replacement)->producer;
    if (!producer || producer->graph != graph || producer->id <= first_new)
      *replacement = WEFT_BUILD(graph, identity, *replacement);
  }
  for (size_t i = first_new; i < graph->nodes.count; i++) {
    if (runs_at_launch(graph->nodes.items[i])) return;
  }
  weft_ir_node_t anchor = weft_rewrite_model(rewrite, node);
  weft_build_node(
      graph,
      &(weft_ir_node_t){
          .op = &weft_op_anchor, .inputs = anchor.inputs, .input_count = node->output_count ? 0 : node->input_count},
      NULL);
}

static void translate_edges(weft_rewrite_t *rewrite, weft_lineage_t *heritage) {
  weft_graph_t *graph = rewrite->graph;
  WEFT_LIST(weft_node_t) after = {0};
  for (uint32_t i = 0; i < heritage->after_count; i++) {
    weft_span_t span = rewrite->spans[heritage->after[i]];
    for (uint32_t at = span.begin; at < span.end; at++) {
      if (runs_at_launch(graph->nodes.items[at])) WEFT_PUSH(&graph->pool, after, at + 1);
    }
  }
  heritage->after = after.items;
  heritage->after_count = (uint32_t)after.count;
}

void weft_lineage_hand_down(weft_rewrite_t *rewrite, size_t first_new) {
  weft_graph_t *graph = rewrite->graph;
  weft_lineage_t heritage = heritage_of(rewrite->node);
  const bool *is_unfused = rewrite->target ? rewrite->target->is_unfused : NULL;
  if (is_unfused && !heritage.blame) heritage.is_unfused = is_unfused[rewrite->node->id];
  if (heritage.is_pinned) keep_a_trace(rewrite, first_new);
  if (graph->nodes.count == first_new) return;
  rewrite->spans[rewrite->node->id] = (weft_span_t){(uint32_t)first_new, (uint32_t)graph->nodes.count};
  heritage.blame = graph->lineage.blame;
  translate_edges(rewrite, &heritage);
  // An update is pinned by its op. What a rule adds to compute its next value, such as a guard, is free to fuse.
  if (rewrite->node->op == &weft_op_update_state && !heritage.after_count) heritage.is_pinned = false;
  for (size_t i = first_new; i < graph->nodes.count; i++) {
    if (runs_at_launch(graph->nodes.items[i])) graph->nodes.items[i]->lineage = heritage;
  }
  weft_rewrite_absorb(rewrite, rewrite->node);
  hand_down_origins(rewrite, first_new);
}
