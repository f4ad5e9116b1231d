// The loop that every pass shares.
#include "runtime/passes/rewrite/rewrite.h"

#include "runtime/ir/build/expand.h"
#include "runtime/passes/rewrite/keep.h"
#include "runtime/passes/rewrite/lineage.h"

static void rewrite_node(weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  bool is_done = node->output_count && rewrite->replacements[node->outputs[0]->id];
  if (is_done || weft_graph_status(rewrite->graph) != WEFT_OK) return;
  size_t first_new = rewrite->graph->nodes.count;
  rewrite->node = node;
  rewrite->origins.count = rewrite->precision = 0;
  rewrite->graph->lineage = (weft_lineage_t){.blame = node->lineage.blame ? node->lineage.blame : node};
  if (!rewrite->pass->rule(rewrite, node)) {
    if (rewrite->graph->nodes.count == first_new && weft_keep_node(rewrite)) {
      rewrite->spans[node->id] = (weft_span_t){(uint32_t)first_new, (uint32_t)first_new + 1};
      return;
    }
    weft_ir_node_t model = weft_rewrite_model(rewrite, node);
    weft_rewrite_add(rewrite, node, &model);
  }
  weft_lineage_hand_down(rewrite, first_new);
}

static void rewrite_output(weft_rewrite_t *rewrite, const weft_ir_value_t *value) {
  size_t first_new = rewrite->graph->nodes.count;
  rewrite->node = NULL;
  rewrite->origins.count = rewrite->precision = 0;
  rewrite->graph->lineage = (weft_lineage_t){.blame = value->producer ? value->producer->lineage.blame : NULL};
  weft_build_output(
      rewrite->graph, NULL,
      rewrite->pass->output ? rewrite->pass->output(rewrite, value) : weft_replacement_of(rewrite, value));
  if (value->producer) weft_lineage_hand_down_origins(rewrite, value->producer, first_new);
}

static bool is_constant(const weft_ir_node_t *node) {
  return node->output_count && node->outputs[0]->constant;
}

// First the source's values, and once those have come, their replacements. A small graph is in the cache already.
static void look_ahead(const weft_rewrite_t *rewrite, size_t position) {
  enum { MOST_CACHED_NODES = 8192 };
  if (rewrite->source->nodes.count <= MOST_CACHED_NODES || position + WEFT_LOOK_AHEAD >= rewrite->source->nodes.count)
    return;
  weft_node_prefetch(rewrite->source->nodes.items[position + WEFT_LOOK_AHEAD]);
  const weft_ir_node_t *soon = rewrite->source->nodes.items[position + WEFT_LOOK_AHEAD / 2];
  for (uint32_t i = 0; i < soon->input_count; i++) {
    if (soon->inputs[i]) __builtin_prefetch(rewrite->replacements[soon->inputs[i]->id]);
  }
}

static void add_inputs(weft_rewrite_t *rewrite) {
  weft_graph_t *graph = rewrite->graph;
  if (!WEFT_RESERVE(&graph->pool, graph->inputs, rewrite->source->inputs.count)) return;
  for (size_t i = 0; i < rewrite->source->inputs.count; i++) {
    const weft_ir_value_t *input = rewrite->source->inputs.items[i].value;
    if (rewrite->pass->copies) {
      rewrite->replacements[input->id] = weft_build_input(graph, NULL, &rewrite->inputs[i].type);
    } else {
      WEFT_PUSH(&graph->pool, graph->inputs, (weft_port_t){.value = weft_keep_value(rewrite, input)});
    }
  }
}

static weft_status_t rewrite_graph(weft_rewrite_t *rewrite) {
  const weft_graph_t *source = rewrite->source;
  WEFT_TRY(weft_graph_create(source->pool.context, &rewrite->graph));
  rewrite->graph->intercept = weft_expand_and_fold;
  WEFT_CHECK_MEMORY(rewrite->replacements = WEFT_BY_VALUE(rewrite, weft_ir_value_t *));
  WEFT_CHECK_MEMORY(rewrite->taken_by = WEFT_BY_VALUE(rewrite, weft_node_t));
  WEFT_CHECK_MEMORY(rewrite->is_kept = WEFT_BY_VALUE(rewrite, bool));
  WEFT_CHECK_MEMORY(rewrite->spans = WEFT_NEW(&rewrite->pool, weft_span_t, source->nodes.count + 1));
  WEFT_TRY(weft_liveness_find(source, &rewrite->pool, &rewrite->liveness));
  const bool *is_live = rewrite->liveness.is_live;
  uint32_t widest = 0;
  for (size_t i = 0; i < source->nodes.count; i++) {
    if (!is_live[i + 1]) continue;
    widest = WEFT_MAX(widest, source->nodes.items[i]->input_count);
    rewrite->may_narrow |= weft_working_dtype(rewrite->options, source->nodes.items[i]) != WEFT_F32;
  }
  WEFT_CHECK_MEMORY(rewrite->model_inputs = WEFT_NEW(&rewrite->pool, weft_ir_value_t *, widest + WEFT_SPARE_INPUTS));
  add_inputs(rewrite);
  WEFT_TRY(weft_graph_report(rewrite->graph));
  if (rewrite->pass->analyze) WEFT_TRY(rewrite->pass->analyze(rewrite));
  if (rewrite->is_idle) return WEFT_OK;
  weft_graph_t *graph = rewrite->graph;
  WEFT_CHECK_MEMORY(WEFT_RESERVE(&graph->pool, graph->nodes, source->nodes.count + source->nodes.count / 8));
  WEFT_CHECK_MEMORY(WEFT_RESERVE(&graph->pool, graph->outputs, source->outputs.count));
  for (size_t i = 0; !rewrite->keeps_constants_in_place && i < source->nodes.count; i++) {
    if (is_live[i + 1] && is_constant(source->nodes.items[i])) rewrite_node(rewrite, source->nodes.items[i]);
  }
  for (size_t i = 0; i < source->nodes.count; i++) {
    weft_node_t id = rewrite->order ? rewrite->order[i] : (weft_node_t)i + 1;
    if (!is_live[id]) continue;
    look_ahead(rewrite, i);
    const weft_ir_node_t *node = source->nodes.items[id - 1];
    if (rewrite->keeps_constants_in_place || !is_constant(node)) rewrite_node(rewrite, node);
  }
  // A rule that ran out of memory may have built something wrong, which is no fault of the graph.
  WEFT_REQUIRE(!rewrite->pool.failed, WEFT_ERROR_MEMORY, "out of host memory while compiling");
  WEFT_TRY(weft_graph_report(rewrite->graph));
  for (size_t i = 0; i < source->outputs.count; i++) rewrite_output(rewrite, source->outputs.items[i].value);
  WEFT_CHECK_MEMORY(!rewrite->pool.failed);
  return weft_graph_report(rewrite->graph);
}

weft_status_t weft_pass_run(const weft_pass_t *pass, const weft_engine_options_t *options, const weft_target_t *target,
                            const weft_tensor_t *inputs, weft_graph_t **graph) {
  const weft_graph_t *source = *graph;
  bool is_concerned = !pass->concerns;
  for (size_t i = 0; !is_concerned && i < source->nodes.count; i++)
    is_concerned = pass->concerns(source->nodes.items[i]);
  if (!is_concerned) return WEFT_OK;

  weft_rewrite_t rewrite = {.pass = pass,
                            .pool = {.context = source->pool.context},
                            .options = options,
                            .target = target,
                            .inputs = inputs,
                            .source = source};
  weft_status_t status = rewrite_graph(&rewrite);
  if (status == WEFT_OK && !rewrite.is_idle) status = weft_keep_finish(&rewrite, *graph);
  weft_pool_clear(&rewrite.pool);
  bool replaces = status == WEFT_OK && !rewrite.is_idle;
  weft_graph_destroy(replaces ? *graph : rewrite.graph);
  if (replaces) *graph = rewrite.graph;
  return status;
}
