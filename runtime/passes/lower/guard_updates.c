// Makes a launch that fails change none of its guarded states. A GPU goes on past a bad index, so each such update
// takes its next value only if every index of the launch is in range, and under fp16 if the first output and
// the gradients are finite.
#include <math.h>

#include "runtime/passes/passes.h"

typedef struct state {
  weft_ir_value_t *is_sound;  // NULL if nothing can fail.
  bool is_known;
} state_t;

static bool is_guarded(const weft_ir_node_t *node) {
  return node->op == &weft_op_update_state && weft_attribute_int(node->attributes, "guarded", 0);
}

// The updates come last, after all that can fail.
static weft_status_t guard_analyze(weft_rewrite_t *rewrite) {
  const weft_graph_t *source = rewrite->source;
  weft_node_t *order = WEFT_NEW(&rewrite->pool, weft_node_t, source->nodes.count);
  WEFT_CHECK_MEMORY((rewrite->order = order) && (rewrite->state = WEFT_NEW(&rewrite->pool, state_t, 1)));
  for (int is_late = 0; is_late <= 1; is_late++) {
    for (weft_node_t id = 1; id <= source->nodes.count; id++) {
      if (is_guarded(weft_graph_node(source, id)) == is_late) *order++ = id;
    }
  }
  return WEFT_OK;
}

static bool is_backward(const weft_ir_node_t *node) {
  return node && node->lineage.blame->op == &weft_op_gradient;
}

// The backward pass only uses indices that the forward pass has.
static bool takes_indices(const weft_ir_node_t *node) {
  bool indexes = node->op == &weft_op_gather || node->op == &weft_op_gather_elements ||
                 node->op == &weft_op_gather_nd || node->op == &weft_op_scatter;
  return indexes && !node->inputs[1]->constant && weft_type_count(&node->inputs[1]->type) && !is_backward(node);
}

static weft_ir_value_t *sizes_of(weft_graph_t *graph, const weft_ir_node_t *node) {
  const int64_t *dims = node->inputs[0]->type.dims;
  if (node->op == &weft_op_gather_nd)
    return weft_build_integers(graph, dims + weft_attribute_int(node->attributes, "batch_dims", 0),
                               (size_t)weft_dim_from_end(&node->inputs[1]->type, 1));
  int32_t axis = 0;
  weft_node_axis(node, 0, &axis);
  return weft_build_scalar(graph, WEFT_I64, (double)dims[axis]);
}

static void require(weft_graph_t *graph, state_t *state, weft_ir_value_t *truths) {
  if (weft_type_count(&truths->type) > 1)
    truths = weft_build_reduce(graph, &weft_op_reduce_min, truths, WEFT_BIT(truths->type.rank) - 1);
  truths = weft_build_reshape(graph, truths, &(weft_type_t){.dtype = WEFT_BOOL});
  state->is_sound = state->is_sound ? WEFT_BUILD(graph, and, state->is_sound, truths) : truths;
}

// One number that is not finite spoils a sum, and a sum is one step.
static void require_finite(weft_rewrite_t *rewrite, state_t *state, const weft_ir_value_t *value) {
  weft_graph_t *graph = rewrite->graph;
  weft_ir_value_t *sum = weft_build_cast(graph, weft_replacement_of(rewrite, value), WEFT_F32);
  if (value->type.rank > 0) sum = weft_build_reduce(graph, &weft_op_reduce_sum, sum, WEFT_BIT(value->type.rank) - 1);
  require(graph, state, weft_build_with_number(graph, &weft_op_less, WEFT_BUILD(graph, abs, sum), INFINITY));
}

// A gradient is what the backward pass hands to other nodes.
static void require_finite_gradients(weft_rewrite_t *rewrite, state_t *state) {
  const weft_graph_t *source = rewrite->source;
  for (size_t n = 0; n < source->nodes.count; n++) {
    const weft_ir_node_t *node = source->nodes.items[n];
    for (uint32_t i = 0; rewrite->liveness.is_live[node->id] && !is_backward(node) && i < node->input_count; i++) {
      const weft_ir_value_t *input = node->inputs[i];
      if (input && is_backward(input->producer)) require_finite(rewrite, state, input);
    }
  }
}

static void find_soundness(weft_rewrite_t *rewrite, state_t *state) {
  const weft_graph_t *source = rewrite->source;
  weft_graph_t *graph = rewrite->graph;
  state->is_known = true;
  for (size_t n = 0; n < source->nodes.count; n++) {
    const weft_ir_node_t *node = source->nodes.items[n];
    if (!rewrite->liveness.is_live[node->id] || !takes_indices(node)) continue;
    weft_ir_value_t *indices = weft_build_cast(graph, weft_replacement_of(rewrite, node->inputs[1]), WEFT_I64);
    weft_ir_value_t *sizes = sizes_of(graph, node);
    require(graph, state,
            WEFT_BUILD(graph, and, WEFT_BUILD(graph, less, indices, sizes),
                       WEFT_BUILD(graph, greater_equal, indices, WEFT_BUILD(graph, neg, sizes))));
  }
  if (!source->outputs.count || !weft_graph_narrows_to_fp16(source, rewrite->options)) return;
  require_finite(rewrite, state, source->outputs.items[0].value);
  require_finite_gradients(rewrite, state);
}

static bool guard_rule(weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  state_t *state = rewrite->state;
  if (!is_guarded(node)) return false;
  if (!state->is_known) find_soundness(rewrite, state);
  if (!state->is_sound) return false;
  weft_ir_node_t model = weft_rewrite_model(rewrite, node);
  model.inputs[WEFT_UPDATE_NEXT] = WEFT_BUILD(rewrite->graph, where, state->is_sound, model.inputs[WEFT_UPDATE_NEXT],
                                              model.inputs[WEFT_UPDATE_STATE]);
  weft_rewrite_add(rewrite, node, &model);
  return true;
}

const weft_pass_t weft_pass_guard_updates = {.concerns = is_guarded, .analyze = guard_analyze, .rule = guard_rule};
