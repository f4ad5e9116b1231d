// Keeps 16-bit floats in float32 around a sum, however a model spells it: the element-wise work that only leads to the
// sum, as squares do, and that which takes the sum on until it is spread over a larger tensor again.
#include "runtime/passes/passes.h"

typedef struct marks {
  bool carries_sum;
  uint32_t wide_uses;  // How many of its uses can take it as float32, or do not care.
} marks_t;

typedef struct state {
  marks_t *values;
  bool *is_wide;  // By node id.
} state_t;

static bool gives_halves(const weft_ir_node_t *node) {
  return node->output_count && weft_dtype_is_half(weft_output_type(node)->dtype);
}

// These read and write any float type themselves.
static bool is_reduction(const weft_ir_node_t *node) {
  return node->op == &weft_op_reduce_sum || node->op == &weft_op_reduce_mean || node->op == &weft_op_reduce_prod;
}

static bool is_sum(const weft_ir_node_t *node) {
  bool sums = is_reduction(node) || node->op == &weft_op_norm || node->op == &weft_op_cumulative_sum ||
              node->op == &weft_op_average_pool;
  return sums && node->inputs[0] && weft_dtype_is_float(node->inputs[0]->type.dtype);
}

// A cast to 16 bits is a rounding that the model asks for.
static bool passes_on(const weft_ir_node_t *node) {
  bool rounds = node->op == &weft_op_cast && gives_halves(node);
  return ((node->op->traits & WEFT_OP_ELEMENTWISE) || node->op->view) && !rounds;
}

static bool concerns(const weft_ir_node_t *node) {
  bool widens = node->op == &weft_op_cast && weft_dtype_is_half(node->inputs[0]->type.dtype);
  return widens || (is_sum(node) && gives_halves(node));
}

static void follow_sums(const weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  const state_t *state = rewrite->state;
  if (!node->output_count) return;
  marks_t *result = &state->values[node->outputs[0]->id];
  result->carries_sum = is_reduction(node) && gives_halves(node);
  for (uint32_t i = 0; passes_on(node) && i < node->input_count; i++) {
    const weft_ir_value_t *input = node->inputs[i];
    if (!input || !state->values[input->id].carries_sum) continue;
    state->is_wide[node->id] = true;
    result->carries_sum |=
        gives_halves(node) && weft_type_count(weft_output_type(node)) <= weft_type_count(&input->type);
  }
}

static void lead_to_sums(weft_rewrite_t *rewrite, const weft_ir_node_t *node, bool *feeds_sum) {
  const state_t *state = rewrite->state;
  const weft_ir_value_t *result = node->output_count ? node->outputs[0] : NULL;
  bool leads = result && passes_on(node) && feeds_sum[result->id] && !result->constant &&
               (!gives_halves(node) || state->values[result->id].wide_uses == weft_usage(rewrite, result)->count);
  state->is_wide[node->id] |= leads;
  for (uint32_t i = 0; i < node->input_count; i++) {
    const weft_ir_value_t *input = node->inputs[i];
    if (!input) continue;
    bool is_summed = is_sum(node) && i == 0;
    feeds_sum[input->id] |= leads || is_summed;
    state->values[input->id].wide_uses += is_summed || state->is_wide[node->id] || node->op == &weft_op_probe;
  }
}

static weft_status_t sums_analyze(weft_rewrite_t *rewrite) {
  const weft_graph_t *source = rewrite->source;
  state_t *state = rewrite->state = WEFT_NEW(&rewrite->pool, state_t, 1);
  bool *feeds_sum = WEFT_BY_VALUE(rewrite, bool);
  WEFT_CHECK_MEMORY(state && feeds_sum);
  *state = (state_t){WEFT_BY_VALUE(rewrite, marks_t), WEFT_NEW(&rewrite->pool, bool, source->nodes.count + 1)};
  WEFT_CHECK_MEMORY(state->values && state->is_wide);
  for (size_t n = 0; n < source->nodes.count; n++) follow_sums(rewrite, source->nodes.items[n]);
  rewrite->is_idle = true;
  for (size_t n = source->nodes.count; n--;) {
    const weft_ir_node_t *node = source->nodes.items[n];
    if (rewrite->liveness.is_live[node->id]) lead_to_sums(rewrite, node, feeds_sum);
    bool changes = state->is_wide[node->id] && (gives_halves(node) || node->op == &weft_op_cast);
    if (changes && !node->op->view) rewrite->is_idle = false;
  }
  return WEFT_OK;
}

static weft_ir_value_t *as_declared(weft_rewrite_t *rewrite, const weft_ir_value_t *value) {
  return weft_build_cast(rewrite->graph, weft_replacement_of(rewrite, value), value->type.dtype);
}

// A view or a sum takes its operand as it comes, and the rest of a wide node's are widened.
static bool sums_rule(weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  const state_t *state = rewrite->state;
  bool is_wide = state->is_wide[node->id];
  weft_ir_node_t model = weft_rewrite_model(rewrite, node);
  for (uint32_t i = 0; i < node->input_count; i++) {
    if (!node->inputs[i] || !weft_dtype_is_half(node->inputs[i]->type.dtype)) continue;
    if (i == 0 && (is_sum(node) || (is_wide && (node->op->view || node->op == &weft_op_cast)))) continue;
    model.inputs[i] =
        is_wide ? weft_build_cast(rewrite->graph, model.inputs[i], WEFT_F32) : as_declared(rewrite, node->inputs[i]);
  }
  if (is_sum(node) && (node->op->traits & WEFT_OP_CONVERTS) && gives_halves(node)) {
    weft_dtype_t own = weft_output_type(node)->dtype;
    bool stays_wide = is_reduction(node) && state->values[node->outputs[0]->id].wide_uses;
    model.attributes =
        weft_attributes_merge(&rewrite->pool, node->attributes,
                              WEFT_ATTRIBUTES(WEFT_INT("to", stays_wide ? WEFT_F32 : own), WEFT_INT("sum_to", own)));
  }
  weft_rewrite_add(rewrite, node, &model);
  return true;
}

const weft_pass_t weft_pass_widen_sums = {
    .concerns = concerns, .analyze = sums_analyze, .rule = sums_rule, .output = as_declared};
