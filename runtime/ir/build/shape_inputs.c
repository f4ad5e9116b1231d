// A backward sweep from the inputs that ops need as literals.
#include "runtime/ir/build/shape_inputs.h"

#include "runtime/ir/build/region.h"

static bool *find_deciders(const weft_graph_t *graph, bool outputs_decide, weft_pool_t *pool);

static bool mark_region_deciders(const weft_ir_node_t *node, bool feeds_a_shape, bool *decides, weft_pool_t *pool) {
  uint32_t first = weft_region_first_input(node);
  bool is_known = weft_input_is_static(node, 0) || weft_attribute_int(node->attributes, "known_condition", 0);
  if (first && (feeds_a_shape || is_known)) decides[node->inputs[0]->id] = true;
  for (int r = 0; r < WEFT_MAX_REGIONS && node->regions[r]; r++) {
    const bool *inner = find_deciders(node->regions[r], feeds_a_shape, pool);
    if (!inner) return false;
    for (uint32_t i = first; i < node->input_count; i++)
      decides[node->inputs[i]->id] |= inner[node->regions[r]->inputs.items[i - first].value->id];
  }
  return true;
}

// False when out of memory.
static bool mark_inputs(const weft_ir_node_t *node, bool feeds_a_shape, bool *decides, weft_pool_t *pool) {
  if (node->regions[0]) return mark_region_deciders(node, feeds_a_shape, decides, pool);
  for (uint32_t i = 0; i < node->input_count; i++) {
    bool is_needed = weft_input_is_static(node, i) || (feeds_a_shape && weft_input_is_read(node, i));
    if (node->inputs[i] && is_needed) decides[node->inputs[i]->id] = true;
  }
  return true;
}

static bool *find_deciders(const weft_graph_t *graph, bool outputs_decide, weft_pool_t *pool) {
  bool *decides = WEFT_NEW(pool, bool, graph->values.count + 1);
  for (size_t i = 0; decides && outputs_decide && i < graph->outputs.count; i++)
    decides[graph->outputs.items[i].value->id] = true;
  for (size_t n = graph->nodes.count; decides && n--;) {
    const weft_ir_node_t *node = graph->nodes.items[n];
    bool feeds_a_shape = false;
    for (uint32_t i = 0; i < node->output_count; i++) feeds_a_shape |= decides[node->outputs[i]->id];
    if (!mark_inputs(node, feeds_a_shape, decides, pool)) return NULL;
  }
  return decides;
}

bool *weft_find_shape_deciders(const weft_graph_t *graph, weft_pool_t *pool) {
  return find_deciders(graph, false, pool);
}

static bool *find_data(const weft_graph_t *graph, weft_pool_t *pool) {
  bool *is_data = WEFT_NEW(pool, bool, graph->values.count + 1);
  for (size_t i = 0; is_data && i < graph->inputs.count; i++) is_data[graph->inputs.items[i].value->id] = true;
  for (size_t n = 0; is_data && n < graph->nodes.count; n++) {
    const weft_ir_node_t *node = graph->nodes.items[n];
    bool reads_data = false;
    for (uint32_t i = 0; i < node->input_count; i++)
      reads_data |= weft_input_is_read(node, i) && is_data[node->inputs[i]->id];
    for (uint32_t i = 0; i < node->output_count; i++) is_data[node->outputs[i]->id] = reads_data;
  }
  return is_data;
}

// A conditional whose results decide a shape may have branches of different shapes, so the cut comes before it.
weft_status_t weft_find_shape_cut(const weft_graph_t *graph, weft_pool_t *pool, weft_shape_cut_t *out_cut) {
  const bool *decides = weft_find_shape_deciders(graph, pool);
  const bool *is_data = find_data(graph, pool);
  *out_cut = (weft_shape_cut_t){.is_known = WEFT_NEW(pool, bool, graph->values.count + 1)};
  WEFT_CHECK_MEMORY(decides && is_data && out_cut->is_known);
  for (size_t n = graph->nodes.count; n--;) {
    const weft_ir_node_t *node = graph->nodes.items[n];
    bool feeds_a_shape = false;
    for (uint32_t i = 0; i < node->output_count; i++) {
      weft_value_t id = node->outputs[i]->id;
      feeds_a_shape |= node->regions[0] ? decides[id] : out_cut->is_known[id] && !is_data[id];
    }
    WEFT_CHECK_MEMORY(mark_inputs(node, feeds_a_shape, out_cut->is_known, pool));
  }
  for (size_t i = 0; i < graph->values.count; i++) {
    weft_ir_value_t *value = graph->values.items[i];
    if (!out_cut->is_known[value->id] || !is_data[value->id]) continue;
    WEFT_CHECK_MEMORY(WEFT_PUSH(pool, out_cut->values, value));
    out_cut->is_computed |= value->producer != NULL;
  }
  return WEFT_OK;
}
