// A backward sweep from the inputs that ops need as literals.
#include "runtime/ir/build/shape_inputs.h"

#include "runtime/ir/build/liveness.h"
#include "runtime/ir/build/region.h"
#include "runtime/ir/graph/builtin.h"

static bool any_output(const weft_ir_node_t *node, const bool *marks) {
  bool is_marked = false;
  for (uint32_t i = 0; i < node->output_count; i++) is_marked |= marks[node->outputs[i]->id];
  return is_marked;
}

bool *weft_find_needed_nodes(const weft_graph_t *graph, weft_pool_t *pool) {
  weft_liveness_t liveness;
  if (weft_liveness_find(graph, pool, &liveness) != WEFT_OK) return NULL;
  if (!graph->outputs.count) memset(liveness.is_live + 1, true, graph->nodes.count);
  return liveness.is_live;
}

bool weft_node_is_transparent(const weft_ir_node_t *node) {
  static const weft_op_def_t *const ops[] = {&weft_op_identity, &weft_op_reshape, &weft_op_squeeze, &weft_op_unsqueeze,
                                             &weft_op_concat,   &weft_op_add,     &weft_op_sub,     &weft_op_mul};
  bool is_listed = false;
  for (size_t i = 0; i < WEFT_COUNT(ops); i++) is_listed |= node->op == ops[i];
  if (node->op != &weft_op_cast) return is_listed;
  weft_dtype_t from = node->inputs[0]->type.dtype;
  return (from == WEFT_I32 || from == WEFT_I64) && weft_attribute_int(node->attributes, "to", 0) != WEFT_BOOL;
}

// The first `deciding_outputs` outputs decide a shape. The sweep stops at a node that `stops` marks, unless that is
// NULL. With NULL for `is_needed`, it finds the needed nodes itself.
static bool *find_deciders(const weft_graph_t *graph, const bool *is_needed, size_t deciding_outputs, const bool *stops,
                           weft_pool_t *pool);

static bool mark_region_deciders(const weft_ir_node_t *node, bool feeds_a_shape, bool *decides, weft_pool_t *pool) {
  uint32_t first = weft_region_first_input(node);
  bool is_known = weft_input_is_static(node, 0) || weft_attribute_int(node->attributes, "known_condition", 0);
  if (first && (feeds_a_shape || is_known)) decides[node->inputs[0]->id] = true;
  for (int r = 0; r < WEFT_MAX_REGIONS && node->regions[r]; r++) {
    const bool *inner = feeds_a_shape ? find_deciders(node->regions[r], NULL, SIZE_MAX, NULL, pool)
                                      : weft_find_region_deciders(node, r, pool);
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

static bool *find_deciders(const weft_graph_t *graph, const bool *is_needed, size_t deciding_outputs, const bool *stops,
                           weft_pool_t *pool) {
  if (!is_needed) is_needed = weft_find_needed_nodes(graph, pool);
  bool *decides = is_needed ? WEFT_NEW(pool, bool, graph->values.count + 1) : NULL;
  for (size_t i = 0; decides && i < WEFT_MIN(deciding_outputs, graph->outputs.count); i++)
    decides[graph->outputs.items[i].value->id] = true;
  for (size_t n = graph->nodes.count; decides && n--;) {
    if (!is_needed[n + 1]) continue;
    const weft_ir_node_t *node = graph->nodes.items[n];
    bool feeds_a_shape = any_output(node, decides) && !(stops && stops[node->id]);
    if (!mark_inputs(node, feeds_a_shape, decides, pool)) return NULL;
  }
  return decides;
}

bool *weft_find_shape_deciders(const weft_graph_t *graph, weft_pool_t *pool) {
  return weft_find_deciders_among(graph, NULL, pool);
}

bool *weft_find_deciders_among(const weft_graph_t *graph, const bool *is_needed, weft_pool_t *pool) {
  return find_deciders(graph, is_needed, 0, NULL, pool);
}

bool *weft_find_region_deciders(const weft_ir_node_t *node, int region, weft_pool_t *pool) {
  return find_deciders(node->regions[region], NULL, node->op == &weft_op_unroll, NULL, pool);
}

// A region's inputs may be literals, and so may what a node with regions gives.
bool *weft_find_folded_deciders(const weft_graph_t *graph, weft_pool_t *pool) {
  bool *is_data = WEFT_NEW(pool, bool, graph->values.count + 1);
  bool *stops = WEFT_NEW(pool, bool, graph->nodes.count + 1);
  if (!is_data || !stops) return NULL;
  for (size_t i = 0; i < graph->inputs.count; i++)
    is_data[graph->inputs.items[i].value->id] = !weft_graph_is_region(graph);
  for (size_t n = 0; n < graph->nodes.count; n++) {
    const weft_ir_node_t *node = graph->nodes.items[n];
    bool reads_data = false;
    for (uint32_t i = 0; !node->regions[0] && i < node->input_count; i++)
      reads_data |= weft_input_is_read(node, i) && is_data[node->inputs[i]->id];
    for (uint32_t i = 0; i < node->output_count; i++) is_data[node->outputs[i]->id] = reads_data;
    stops[node->id] = reads_data && !weft_node_is_transparent(node);
  }
  return find_deciders(graph, NULL, 0, stops, pool);
}
