// Moves a slice ahead of the products, norms and element-wise nodes that lead to it, so that they compute only the rows
// that it keeps. A decoder then runs its head for the last position alone.
#include "runtime/passes/passes.h"
#include "runtime/passes/rewrite/match.h"

// A run along one axis. A count of 0 stands for the whole value.
typedef struct run {
  int32_t axis;
  int64_t start, count;
} run_t;

// Kept for each value, by id.
typedef struct demand {
  run_t run;  // What all of its users read.
  bool is_known;
  bool is_met;  // Its replacement holds only that run.
} demand_t;

static const run_t whole = {0};

static demand_t *demand_of(const weft_rewrite_t *rewrite, const weft_ir_value_t *value) {
  return &((demand_t *)rewrite->state)[value->id];
}

static bool runs_equal(run_t a, run_t b) {
  return a.axis == b.axis && a.start == b.start && a.count == b.count;
}

static void ask_for(const weft_rewrite_t *rewrite, const weft_ir_value_t *value, run_t run) {
  demand_t *demand = demand_of(rewrite, value);
  demand->run = !demand->is_known || runs_equal(demand->run, run) ? run : whole;
  demand->is_known = true;
}

static bool is_slice(const weft_ir_node_t *node) {
  return node->op == &weft_op_slice && !node->outputs[0]->constant && !weft_node_is_pinned(node);
}

// With every stride 1, a slice's offset is where it starts and its strides are its steps.
static run_t run_of_slice(const weft_ir_node_t *node) {
  weft_layout_t probe = {.type = node->inputs[0]->type};
  for (int32_t i = 0; i < probe.type.rank; i++) probe.strides[i] = 1;
  weft_layout_t taken;
  if (!node->op->view(node, &probe, &taken) || !weft_type_count(&taken.type)) return whole;
  run_t run = whole;
  for (int32_t i = 0; i < probe.type.rank; i++) {
    bool is_cut = taken.type.dims[i] != probe.type.dims[i];
    if (taken.strides[i] != 1 || (is_cut && run.count)) return whole;
    if (is_cut) run = (run_t){i, taken.offset, taken.type.dims[i]};
  }
  return run;
}

// The run that the node need compute, of each output.
static run_t run_of_results(const weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  bool works_by_rows = node->op == &weft_op_product || node->op == &weft_op_norm;
  if (!works_by_rows && !(node->op->traits & WEFT_OP_ELEMENTWISE)) return whole;
  if (node->outputs[0]->constant || weft_node_is_pinned(node)) return whole;
  run_t run = demand_of(rewrite, node->outputs[0])->run;
  for (uint32_t i = 1; i < node->output_count; i++) {
    if (!runs_equal(run, demand_of(rewrite, node->outputs[i])->run)) return whole;
  }
  int32_t row_rank = node->op == &weft_op_norm ? weft_norm_row_rank(node) : 1;
  return works_by_rows && run.axis >= weft_output_type(node)->rank - row_rank ? whole : run;
}

// What it takes of an input to compute `run`. Inputs broadcast, and each row of a product needs all of the second
// factor.
static run_t run_of_input(const weft_ir_node_t *node, uint32_t input, run_t run) {
  const weft_type_t *type = &node->inputs[input]->type;
  int32_t position = run.count ? weft_output_type(node)->rank - run.axis : 0;
  bool is_summed = node->op == &weft_op_product && input == 1 && position == 2;
  if (!position || position > type->rank || is_summed || weft_dim_from_end(type, position) == 1) return whole;
  return (run_t){type->rank - position, run.start, run.count};
}

static weft_status_t slices_analyze(weft_rewrite_t *rewrite) {
  const weft_graph_t *source = rewrite->source;
  WEFT_CHECK_MEMORY(rewrite->state = WEFT_BY_VALUE(rewrite, demand_t));
  rewrite->is_idle = true;
  for (size_t i = 0; i < source->outputs.count; i++) ask_for(rewrite, source->outputs.items[i].value, whole);
  for (size_t n = source->nodes.count; n--;) {
    const weft_ir_node_t *node = source->nodes.items[n];
    if (!rewrite->liveness.is_live[node->id]) continue;
    run_t run = run_of_results(rewrite, node);
    if (run.count) rewrite->is_idle = false;
    for (uint32_t i = 0; i < node->output_count; i++) demand_of(rewrite, node->outputs[i])->is_met = run.count > 0;
    for (uint32_t i = 0; i < node->input_count; i++) {
      if (node->inputs[i])
        ask_for(rewrite, node->inputs[i], !i && is_slice(node) ? run_of_slice(node) : run_of_input(node, i, run));
    }
  }
  return WEFT_OK;
}

static bool slices_rule(weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  if (is_slice(node) && demand_of(rewrite, node->inputs[0])->is_met)
    return weft_replace(rewrite, node->outputs[0], weft_replacement_of(rewrite, node->inputs[0]));
  run_t results = run_of_results(rewrite, node);
  if (!results.count) return false;
  weft_ir_node_t model = weft_rewrite_model(rewrite, node);
  for (uint32_t i = 0; i < node->input_count; i++) {
    if (!node->inputs[i] || demand_of(rewrite, node->inputs[i])->is_met) continue;
    run_t run = run_of_input(node, i, results);
    if (run.count)
      model.inputs[i] = weft_build_slice(rewrite->graph, model.inputs[i], run.axis, run.start, run.start + run.count);
  }
  weft_rewrite_add(rewrite, node, &model);
  return true;
}

const weft_pass_t weft_pass_hoist_slices = {.concerns = is_slice, .analyze = slices_analyze, .rule = slices_rule};
