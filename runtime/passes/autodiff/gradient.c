// Walks a graph backwards, and adds a `gradient` node for each node between the xs and y.
#include "runtime/passes/autodiff/gradient.h"

#include "runtime/ir/api/edit.h"
#include "runtime/ir/build/region.h"
#include "weft/gradient.h"
#include "weft/nodes.h"
#include "weft/ops.h"

static bool may_be_float(const weft_ir_value_t *value) {
  const weft_ir_node_t *cast = value->producer && value->producer->op == &weft_op_cast ? value->producer : NULL;
  int64_t dtype = cast ? weft_attribute_int(cast->attributes, "to", 0) : value->type.dtype;
  return dtype == WEFT_DTYPE_UNKNOWN || (dtype >= WEFT_F16 && dtype <= WEFT_F64);
}

static bool is_wanted(const weft_reversal_t *reversal, const weft_ir_node_t *node, uint32_t input) {
  return weft_input_is_read(node, input) && input >= weft_region_first_input(node) &&
         reversal->is_active[node->inputs[input]->id];
}

static bool passes_gradients(const weft_reversal_t *reversal, const weft_ir_node_t *node) {
  if (node->op->gradient == weft_gradient_is_zero || (weft_notes_read(node)->hints & WEFT_HINT_NO_GRAD)) return false;
  for (uint32_t i = 0; i < node->input_count; i++) {
    if (is_wanted(reversal, node, i)) return true;
  }
  return false;
}

static void activate(weft_reversal_t *reversal, const weft_ir_value_t *value) {
  reversal->is_active[value->id] |= may_be_float(value) && !value->is_frozen;
}

static void accumulate(weft_reversal_t *reversal, weft_value_t value, weft_value_t term) {
  weft_value_t *sum = &reversal->gradients[value];
  if (!reversal->is_active[value]) return;
  *sum = *sum ? weft_add(reversal->graph, *sum, term) : term;
  const weft_ir_value_t *found = weft_graph_value(reversal->graph, value);
  if (found->constant || !found->producer) WEFT_PUSH(&reversal->pool, reversal->side_results, *sum);
}

static weft_value_t filled_like(weft_graph_t *graph, weft_value_t x, double number) {
  weft_value_t element = weft_binary(graph, "cast_like", weft_scalar(graph, WEFT_F32, number), x);
  return weft_binary(graph, "expand", element, weft_unary(graph, "shape", x));
}

// One node's backward step: its inputs and then its outputs' gradients, and which inputs' gradients come of them.
typedef struct step {
  const weft_ir_node_t *node;
  weft_value_t *inputs, *found;
  WEFT_LIST(int64_t) wanted;
} step_t;

static weft_status_t differentiate(weft_graph_t *graph, const weft_value_t *ys, const weft_value_t *seeds,
                                   size_t y_count, const weft_value_t *xs, size_t count, weft_value_t *out_gradients);

// The region's own nodes run again, followed by their backward steps.
static weft_status_t reverse_region(const step_t *step, const weft_graph_t *region, weft_graph_t *graph) {
  size_t count = region->inputs.count;
  size_t output_count = region->outputs.count;
  weft_value_t *inputs = WEFT_NEW(&graph->pool, weft_value_t, count + 2 * output_count + step->wanted.count);
  WEFT_CHECK_MEMORY(inputs);
  weft_value_t *seeds = inputs + count;
  weft_value_t *ys = seeds + output_count;
  weft_value_t *xs = ys + output_count;
  for (size_t i = 0; i < count + output_count; i++) {
    if (step->inputs[weft_region_first_input(step->node) + i])
      inputs[i] = weft_graph_input(graph, weft_pool_format(&graph->pool, "in%zu", i), WEFT_UNKNOWN_TYPE);
  }
  weft_graph_inline(graph, region, NULL, inputs, count, ys, output_count);
  for (size_t i = 0; i < step->wanted.count; i++)
    xs[i] = inputs[step->wanted.items[i] - weft_region_first_input(step->node)];
  WEFT_TRY(weft_graph_report(graph));
  WEFT_TRY(differentiate(graph, ys, seeds, output_count, xs, step->wanted.count, step->found));
  for (size_t i = 0; i < step->wanted.count; i++) {
    weft_value_t gradient = step->found[i] ? step->found[i] : filled_like(graph, xs[i], 0);
    weft_graph_output(graph, weft_pool_format(&graph->pool, "out%zu", i), gradient);
  }
  return weft_graph_report(graph);
}

static weft_status_t add_region_step(weft_reversal_t *reversal, const step_t *step, weft_node_t *out_added) {
  const weft_ir_node_t *node = step->node;
  weft_graph_t *graph = reversal->graph;
  weft_graph_t *regions[WEFT_MAX_REGIONS] = {0};
  weft_status_t status = WEFT_OK;
  for (int i = 0; status == WEFT_OK && i < WEFT_MAX_REGIONS && node->regions[i]; i++) {
    status = node->regions[i]->contents.does_more_than_compute
                 ? weft_fail(WEFT_ERROR_UNSUPPORTED, "its gradient would repeat the effects within it")
                 : weft_graph_create(graph->pool.context, &regions[i]);
    if (status == WEFT_OK) status = reverse_region(step, node->regions[i], regions[i]);
  }
  size_t count = 0;
  for (uint32_t i = 0; i < weft_operand_count(node); i++) {
    if (step->inputs[i]) step->inputs[count++] = step->inputs[i];
  }
  if (status == WEFT_OK) {
    *out_added = node->op == &weft_op_if
                     ? weft_if(graph, step->inputs[0], regions[0], regions[1], step->inputs + 1, count - 1, step->found,
                               step->wanted.count)
                     : weft_child(graph, regions[0], step->inputs, count, step->found, step->wanted.count);
  }
  for (int i = 0; i < WEFT_MAX_REGIONS; i++) weft_graph_destroy(regions[i]);
  return status;
}

static weft_status_t add_rule_step(weft_reversal_t *reversal, const step_t *step, weft_node_t *out_added) {
  const weft_ir_node_t *node = step->node;
  WEFT_REQUIRE(weft_op_is_differentiable(node->op), WEFT_ERROR_UNSUPPORTED, "%s has no gradient", node->op->name);
  weft_ir_node_t model = {
      .op = &weft_op_gradient, .input_count = weft_operand_count(node), .output_count = (uint32_t)step->wanted.count};
  model.attributes = weft_attributes_merge(
      &reversal->pool, node->attributes,
      WEFT_ATTRIBUTES(WEFT_STRING("gradient_of", node->op->name), WEFT_INT("gradient_given", node->output_count),
                      WEFT_INTS("gradient_for", step->wanted.items, step->wanted.count)));
  WEFT_CHECK_MEMORY(model.attributes);
  const weft_ir_node_t *added = weft_edit_add(reversal->graph, model, step->inputs, step->found);
  *out_added = added ? added->id : WEFT_NONE;
  return WEFT_OK;
}

static weft_status_t step_back(weft_reversal_t *reversal, const weft_ir_node_t *node) {
  weft_value_t trigger = WEFT_NONE;
  for (uint32_t i = 0; !trigger && i < node->output_count; i++) trigger = reversal->gradients[node->outputs[i]->id];
  if (!trigger || !passes_gradients(reversal, node)) return WEFT_OK;
  weft_pool_t *pool = &reversal->pool;
  step_t step = {node,
                 WEFT_NEW(pool, weft_value_t, weft_operand_count(node)),
                 WEFT_NEW(pool, weft_value_t, node->input_count),
                 {0}};
  for (uint32_t i = 0; i < node->input_count; i++) {
    if (is_wanted(reversal, node, i)) WEFT_PUSH(pool, step.wanted, i);
  }
  WEFT_CHECK_MEMORY(!pool->failed);
  WEFT_TRY(weft_recompute_inputs(reversal, node, trigger, step.inputs));
  for (uint32_t i = 0; i < node->output_count; i++)
    step.inputs[node->input_count + i] = reversal->gradients[node->outputs[i]->id];
  weft_node_t added = WEFT_NONE;
  bool has_regions = node->op == &weft_op_if || node->op == &weft_op_child;
  WEFT_TRY(has_regions ? add_region_step(reversal, &step, &added) : add_rule_step(reversal, &step, &added));
  weft_reversal_name(reversal, added, node, "gradient");
  for (size_t i = 0; i < step.wanted.count; i++)
    accumulate(reversal, node->inputs[step.wanted.items[i]]->id, step.found[i]);
  return WEFT_OK;
}

static weft_status_t sweep(weft_reversal_t *reversal, const weft_value_t *ys, const weft_value_t *seeds,
                           size_t y_count) {
  weft_graph_t *graph = reversal->graph;
  for (size_t n = 0; n < reversal->node_count; n++) {
    const weft_ir_node_t *node = graph->nodes.items[n];
    if (!passes_gradients(reversal, node)) continue;
    for (uint32_t i = 0; i < node->output_count; i++) activate(reversal, node->outputs[i]);
  }
  // A seed gets a node of its own, so that every gradient has one to carry its mark.
  for (size_t i = 0; i < y_count; i++) {
    if (seeds[i] && reversal->is_active[ys[i]]) accumulate(reversal, ys[i], weft_unary(graph, "identity", seeds[i]));
  }
  for (size_t n = reversal->node_count; n-- && weft_graph_status(graph) == WEFT_OK;) {
    weft_status_t status = step_back(reversal, graph->nodes.items[n]);
    if (status != WEFT_OK && weft_graph_status(graph) == WEFT_OK)
      weft_graph_record(graph, status, graph->nodes.items[n]);
  }
  for (weft_value_t id = 1; id <= reversal->value_count; id++) weft_mark_gradient(graph, id, reversal->gradients[id]);
  WEFT_CHECK_MEMORY(!reversal->pool.failed);
  return weft_graph_report(graph);
}

// A y whose seed is WEFT_NONE counts for nothing.
static weft_status_t differentiate(weft_graph_t *graph, const weft_value_t *ys, const weft_value_t *seeds,
                                   size_t y_count, const weft_value_t *xs, size_t count, weft_value_t *out_gradients) {
  size_t ids = graph->values.count + 1;
  weft_reversal_t reversal = {
      .graph = graph, .pool.context = graph->pool.context, .node_count = graph->nodes.count, .value_count = ids - 1};
  reversal.is_active = WEFT_NEW(&reversal.pool, bool, ids);
  reversal.gradients = WEFT_NEW(&reversal.pool, weft_value_t, ids);
  reversal.recomputed = WEFT_NEW(&reversal.pool, weft_value_t, ids);
  reversal.delayed = WEFT_NEW(&reversal.pool, weft_value_t, ids);
  reversal.delayed_by = WEFT_NEW(&reversal.pool, weft_node_t, ids);
  weft_status_t status = reversal.pool.failed ? WEFT_ERROR_MEMORY : WEFT_OK;
  for (size_t i = 0; status == WEFT_OK && i < count; i++) activate(&reversal, weft_graph_value(graph, xs[i]));
  if (status == WEFT_OK) status = sweep(&reversal, ys, seeds, y_count);
  for (size_t i = 0; status == WEFT_OK && i < count; i++) out_gradients[i] = reversal.gradients[xs[i]];
  weft_pool_clear(&reversal.pool);
  return status;
}

static weft_status_t check_float(const weft_graph_t *graph, weft_value_t id, const char *role) {
  const weft_ir_value_t *value = weft_graph_value(graph, id);
  WEFT_REQUIRE(value, WEFT_ERROR_ARGUMENT, "gradients: %s is %u, which is no value of this graph", role, id);
  WEFT_REQUIRE(may_be_float(value), WEFT_ERROR_GRAPH, "gradients: %s is %s, of type %s, and only floats have any", role,
               weft_value_label(value).text, WEFT_SHOW(graph, &value->type));
  return WEFT_OK;
}

static weft_status_t add_gradients(weft_graph_t *graph, weft_value_t y, weft_value_t seed, const weft_value_t *xs,
                                   size_t count, weft_value_t *out_gradients) {
  WEFT_REQUIRE(!count || (xs && out_gradients), WEFT_ERROR_ARGUMENT, "gradients: xs or out_gradients is NULL");
  WEFT_TRY(check_float(graph, y, "y"));
  if (seed) WEFT_TRY(check_float(graph, seed, "the seed"));
  for (size_t i = 0; i < count; i++) {
    WEFT_TRY(check_float(graph, xs[i], "an x"));
    WEFT_REQUIRE(weft_value_kind(graph, xs[i]) != WEFT_VALUE_LITERAL, WEFT_ERROR_GRAPH,
                 "gradients: x %zu is a literal, which may be folded: make it a weight", i);
  }
  if (!seed) seed = filled_like(graph, y, 1);
  WEFT_TRY(weft_graph_report(graph));
  return differentiate(graph, &y, &seed, 1, xs, count, out_gradients);
}

void weft_gradients(weft_graph_t *graph, weft_value_t y, weft_value_t seed, const weft_value_t *xs, size_t count,
                    weft_value_t *out_gradients) {
  weft_status_t status = weft_graph_status(graph);
  if (status == WEFT_OK) status = add_gradients(graph, y, seed, xs, count, out_gradients);
  if (status == WEFT_OK) return;
  if (weft_graph_status(graph) == WEFT_OK) weft_graph_record(graph, status, NULL);
  weft_edit_invalidate(out_gradients, count);
}
