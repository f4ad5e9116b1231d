// When each value's storage is in use, and the most bytes in use at once.
#include "runtime/ir/analysis/analysis.h"
#include "runtime/ir/api/boundary.h"
#include "runtime/ir/tensor/type.h"

// A buffer's lifetime is gathered at its first version.
static void touch(weft_analysis_t *analysis, const weft_ir_value_t *value, size_t place) {
  weft_lifetime_t *lifetime = &analysis->lifetimes[value->first_version ? value->first_version : value->id];
  lifetime->begin = lifetime->end ? WEFT_MIN(lifetime->begin, place) : place;
  lifetime->end = WEFT_MAX(lifetime->end, place + 1);
}

static weft_status_t gather_lifetimes(weft_analysis_t *analysis, const weft_graph_t *graph) {
  const bool *is_uninitialized = weft_find_uninitialized(graph, &analysis->pool);
  WEFT_CHECK_MEMORY(is_uninitialized);
  size_t last = analysis->node_count - 1;
  for (size_t place = 0; place <= last; place++) {
    const weft_ir_node_t *node = weft_graph_node(graph, analysis->dependencies.order[place]);
    for (uint32_t i = 0; i < weft_operand_count(node); i++) {
      if (weft_operand(node, i)) touch(analysis, weft_operand(node, i), place);
    }
  }
  for (size_t i = 0; i < graph->outputs.count; i++) touch(analysis, graph->outputs.items[i].value, last);
  for (weft_value_t id = 1; id <= analysis->value_count; id++) {
    const weft_ir_value_t *value = weft_graph_value(graph, id);
    if (!value->producer && !analysis->lifetimes[id].end) continue;
    bool has_contents = !value->producer && (value->kind != WEFT_VALUE_BUFFER || is_uninitialized[id]);
    bool is_output = value->producer && !value->consumer && !weft_graph_declares_outputs(graph);
    if (has_contents) touch(analysis, value, 0);
    if (is_output || value->kind == WEFT_VALUE_EXTERNAL || value->kind == WEFT_VALUE_STATE)
      touch(analysis, value, last);
  }
  return WEFT_OK;
}

static void add_bytes(uint64_t *sum, uint64_t bytes) {
  if (__builtin_add_overflow(*sum, bytes, sum)) *sum = UINT64_MAX;
}

static weft_status_t find_peak(weft_analysis_t *analysis, const weft_graph_t *graph) {
  uint64_t *taken = WEFT_NEW(&analysis->pool, uint64_t, analysis->node_count);
  uint64_t *freed = WEFT_NEW(&analysis->pool, uint64_t, analysis->node_count);
  WEFT_CHECK_MEMORY(taken && freed);
  weft_peak_t *peak = &analysis->peak;
  for (weft_value_t id = 1; id <= analysis->value_count; id++) {
    const weft_ir_value_t *value = weft_graph_value(graph, id);
    weft_lifetime_t lifetime = analysis->lifetimes[id];
    if (!lifetime.end || value->first_version || value->kind == WEFT_VALUE_WEIGHT ||
        value->kind == WEFT_VALUE_LITERAL || value->memory != WEFT_MEMORY_OWNED)
      continue;
    peak->unsized_count += !weft_type_is_static(&value->type);
    add_bytes(&taken[lifetime.begin], weft_type_bytes(&value->type));
    add_bytes(&freed[lifetime.end - 1], weft_type_bytes(&value->type));
  }
  uint64_t live = 0;
  for (size_t place = 0; place < analysis->node_count; place++) {
    add_bytes(&live, taken[place]);
    if (!place || live > peak->bytes) {
      peak->bytes = live;
      peak->node = analysis->dependencies.order[place];
    }
    live -= freed[place];
  }
  return WEFT_OK;
}

weft_status_t weft_analysis_find_lifetimes(weft_analysis_t *analysis, const weft_graph_t *graph) {
  analysis->lifetimes = WEFT_NEW(&analysis->pool, weft_lifetime_t, analysis->value_count + 1);
  WEFT_CHECK_MEMORY(analysis->lifetimes);
  if (!analysis->node_count) return WEFT_OK;
  WEFT_TRY(gather_lifetimes(analysis, graph));
  for (weft_value_t id = 1; id <= analysis->value_count; id++) {
    analysis->lifetimes[id] = analysis->lifetimes[weft_value_first_version(graph, id)];
  }
  return find_peak(analysis, graph);
}

weft_lifetime_t weft_analysis_lifetime(const weft_analysis_t *analysis, weft_value_t value) {
  return analysis && value <= analysis->value_count ? analysis->lifetimes[value] : (weft_lifetime_t){0};
}

weft_peak_t weft_analysis_peak(const weft_analysis_t *analysis) {
  return analysis ? analysis->peak : (weft_peak_t){0};
}
