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

static bool *find_deciders(const weft_graph_t *graph, bool outputs_decide, weft_pool_t *pool) {
  bool *decides = WEFT_NEW(pool, bool, graph->values.count + 1);
  for (size_t i = 0; decides && outputs_decide && i < graph->outputs.count; i++)
    decides[graph->outputs.items[i].value->id] = true;
  for (size_t n = graph->nodes.count; decides && n--;) {
    const weft_ir_node_t *node = graph->nodes.items[n];
    bool feeds_a_shape = false;
    for (uint32_t i = 0; i < node->output_count; i++) feeds_a_shape |= decides[node->outputs[i]->id];
    if (node->regions[0] && !mark_region_deciders(node, feeds_a_shape, decides, pool)) return NULL;
    for (uint32_t i = 0; !node->regions[0] && i < node->input_count; i++) {
      bool is_needed = weft_input_is_static(node, i) || (feeds_a_shape && weft_input_is_read(node, i));
      if (node->inputs[i] && is_needed) decides[node->inputs[i]->id] = true;
    }
  }
  return decides;
}

bool *weft_find_shape_deciders(const weft_graph_t *graph, weft_pool_t *pool) {
  return find_deciders(graph, false, pool);
}
