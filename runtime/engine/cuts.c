// A forward sweep finds what is data, and a backward one what must be a literal. A value that is both makes a cut.
#include "runtime/engine/cuts.h"

#include "runtime/ir/build/region.h"
#include "runtime/ir/build/shape_inputs.h"
#include "runtime/ir/graph/builtin.h"

// A loop's body may be surveyed once for each value that it carries, which nesting would multiply.
enum { DEEPEST_REVISITED = 4 };

static weft_status_t survey(const weft_graph_t *graph, const bool *inputs_are_data, weft_node_t driven,
                            weft_pool_t *pool, weft_cuts_t *out_cuts);

uint32_t weft_carried_count(const weft_ir_node_t *node) {
  if (node->op == &weft_op_while) return node->output_count;
  return node->op == &weft_op_unroll ? (uint32_t)weft_attribute_int(node->attributes, "carried", 0) : 0;
}

bool weft_cuts_value_folds(const weft_cuts_t *cuts, const weft_ir_value_t *value) {
  return !cuts->is_data[value->id] || (value->producer && weft_node_is_transparent(value->producer));
}

static bool is_output_data(const weft_graph_t *region, const weft_cuts_t *inner, size_t index) {
  return inner->is_data[region->outputs.items[index].value->id];
}

// An integer that only comes into a loop and decides its length, as a trip count does, is read back once, so that the
// loop can still unroll.
static weft_status_t fix_trip_counts(const weft_ir_node_t *node, bool *are_data, bool *are_static, weft_pool_t *pool) {
  const bool *decides = weft_find_region_deciders(node, 0, pool);
  WEFT_CHECK_MEMORY(decides);
  for (uint32_t i = weft_carried_count(node); i + 1 < node->input_count; i++) {
    const weft_type_t *type = &node->inputs[i + 1]->type;
    if (type->rank || weft_dtype_is_float(type->dtype) || !decides[node->regions[0]->inputs.items[i].value->id])
      continue;
    are_data[i] = false;
    are_static[i] = true;
  }
  return WEFT_OK;
}

// What one turn leaves as data is data in the next.
static weft_status_t survey_turns(const weft_ir_node_t *node, const weft_graph_t *region, bool *are_data,
                                  weft_pool_t *pool, weft_cuts_t *out_inner) {
  uint32_t carried = weft_carried_count(node);
  for (uint32_t i = 0; i < carried; i++)
    are_data[i] |= node->op == &weft_op_while || region->contents.depth > DEEPEST_REVISITED;
  for (int visits = 1;; visits++) {
    WEFT_TRY(survey(region, are_data, WEFT_NONE, pool, out_inner));
    bool has_changed = false;
    for (uint32_t i = 0; i < carried; i++) has_changed |= !are_data[i] && is_output_data(region, out_inner, i + 1);
    if (!has_changed) return WEFT_OK;
    for (uint32_t i = 0; i < carried; i++)
      are_data[i] |= visits == DEEPEST_REVISITED || is_output_data(region, out_inner, i + 1);
  }
}

static weft_status_t survey_regions(const weft_ir_node_t *node, weft_cuts_t *cuts, weft_pool_t *pool,
                                    bool *out_gives_data) {
  uint32_t first = weft_region_first_input(node);
  bool unrolls = node->op == &weft_op_unroll;
  bool *are_data = WEFT_NEW(pool, bool, node->input_count);
  bool *are_static = cuts->static_inputs[node->id] = WEFT_NEW(pool, bool, node->input_count);
  WEFT_CHECK_MEMORY(are_data && are_static);
  for (uint32_t i = 0; i < node->input_count; i++) are_data[i] = cuts->is_data[node->inputs[i]->id];
  if (first) are_static[0] = unrolls || weft_attribute_int(node->attributes, "known_condition", 0);
  if (unrolls) WEFT_TRY(fix_trip_counts(node, are_data + first, are_static + first, pool));
  bool *is_driven = &cuts->is_driven[node->id];
  *out_gives_data = !unrolls && (node->op != &weft_op_if || (are_data[0] && !are_static[0]));
  for (int r = 0; r < WEFT_MAX_REGIONS && node->regions[r]; r++) {
    const weft_graph_t *region = node->regions[r];
    weft_cuts_t inner;
    WEFT_TRY(survey_turns(node, region, are_data + first, pool, &inner));
    *is_driven |= inner.has_any || (unrolls && is_output_data(region, &inner, 0));
    for (uint32_t i = 0; i < region->inputs.count; i++) {
      if (!inner.sized_node[region->inputs.items[i].value->id]) continue;
      are_static[first + i] = true;
      *is_driven |= i < weft_carried_count(node) && are_data[first + i];
    }
    *out_gives_data |= region->contents.does_more_than_compute;
    for (size_t i = 0; i < region->outputs.count; i++) *out_gives_data |= is_output_data(region, &inner, i);
  }
  if (*is_driven) memset(are_static, 0, node->input_count);
  *out_gives_data |= *is_driven;
  return WEFT_OK;
}

static weft_status_t find_data(const weft_ir_node_t *node, weft_cuts_t *cuts, weft_pool_t *pool) {
  uint32_t traits = node->op->traits;
  bool gives_data = (traits & (WEFT_OP_AT_LAUNCH | WEFT_OP_EFFECT)) && !(traits & WEFT_OP_COMPOSITE);
  for (uint32_t i = 0; i < node->input_count; i++)
    gives_data |= weft_input_is_read(node, i) && cuts->is_data[node->inputs[i]->id];
  if (node->regions[0]) WEFT_TRY(survey_regions(node, cuts, pool, &gives_data));
  for (uint32_t i = 0; i < node->output_count; i++) cuts->is_data[node->outputs[i]->id] = gives_data;
  cuts->has_any |= cuts->is_driven[node->id];
  return WEFT_OK;
}

static void find_literals(const weft_ir_node_t *node, weft_cuts_t *cuts) {
  const weft_ir_node_t *sized = NULL;
  for (uint32_t i = 0; i < node->output_count; i++) {
    const weft_ir_value_t *output = node->outputs[i];
    if (cuts->sized_node[output->id] && weft_cuts_value_folds(cuts, output)) sized = cuts->sized_node[output->id];
  }
  for (uint32_t i = 0; i < node->input_count; i++) {
    const weft_ir_value_t *input = node->inputs[i];
    if (!input) continue;
    bool is_folded_in = sized && weft_input_is_read(node, i) && !(node->regions[0] && cuts->is_data[input->id]);
    if (is_folded_in) cuts->sized_node[input->id] = sized;
    if (weft_cuts_input_is_static(cuts, node, i)) cuts->sized_node[input->id] = node;
  }
}

// With NULL, every input is data.
static weft_status_t survey(const weft_graph_t *graph, const bool *inputs_are_data, weft_node_t driven,
                            weft_pool_t *pool, weft_cuts_t *out_cuts) {
  size_t values = graph->values.count + 1;
  size_t nodes = graph->nodes.count + 1;
  weft_cuts_t *cuts = out_cuts;
  *cuts = (weft_cuts_t){.is_data = WEFT_NEW(pool, bool, values),
                        .sized_node = WEFT_NEW(pool, const weft_ir_node_t *, values),
                        .is_needed = weft_find_needed_nodes(graph, pool),
                        .is_driven = WEFT_NEW(pool, bool, nodes),
                        .static_inputs = WEFT_NEW(pool, bool *, nodes)};
  bool *is_input = WEFT_NEW(pool, bool, values);
  WEFT_CHECK_MEMORY(!pool->failed);
  cuts->is_driven[driven] = true;
  for (weft_value_t id = 1; id < values; id++) {
    weft_value_kind_t kind = weft_graph_value(graph, id)->kind;
    cuts->is_data[id] = kind != WEFT_VALUE_WEIGHT && kind != WEFT_VALUE_LITERAL;
  }
  for (size_t i = 0; i < graph->inputs.count; i++) {
    is_input[graph->inputs.items[i].value->id] = true;
    cuts->is_data[graph->inputs.items[i].value->id] = !inputs_are_data || inputs_are_data[i];
  }
  for (weft_node_t id = 1; id < nodes; id++) {
    if (cuts->is_needed[id]) WEFT_TRY(find_data(weft_graph_node(graph, id), cuts, pool));
  }
  for (size_t id = nodes; --id;) {
    if (cuts->is_needed[id]) find_literals(graph->nodes.items[id - 1], cuts);
  }
  for (weft_value_t id = 1; id < values; id++)
    cuts->has_any |= cuts->sized_node[id] && !is_input[id] && !weft_cuts_value_folds(cuts, weft_graph_value(graph, id));
  return WEFT_OK;
}

weft_status_t weft_cuts_find(const weft_graph_t *graph, weft_node_t driven, weft_pool_t *pool, weft_cuts_t *out_cuts) {
  return survey(graph, NULL, driven, pool, out_cuts);
}

// Whether a conditional's regions agree in their types shows only once they are bound. An error of a node begins with
// its label.
static bool is_to_blame(const weft_ir_node_t *node, const char *error) {
  if (!(node->op->traits & WEFT_OP_CONDITIONAL) || weft_node_is_pinned(node)) return false;
  // A loop that unrolls is to blame only for branches within it whose types differ.
  if (node->op == &weft_op_unroll && !strstr(error, " in one branch and ")) return false;
  for (int i = 0; i < WEFT_MAX_REGIONS && node->regions[i]; i++) {
    if (node->regions[i]->contents.does_more_than_compute) return false;
  }
  weft_label_t label = weft_node_label(node);
  size_t length = strlen(label.text);
  return strncmp(error, label.text, length) == 0 && error[length] == ':';
}

weft_node_t weft_graph_find_misfit(const weft_graph_t *graph, weft_status_t status) {
  if (status != WEFT_ERROR_GRAPH && status != WEFT_ERROR_UNSUPPORTED) return WEFT_NONE;
  for (weft_node_t id = 1; id <= graph->nodes.count; id++) {
    if (is_to_blame(weft_graph_node(graph, id), weft_last_error())) return id;
  }
  return WEFT_NONE;
}
