// What steps cost: an estimate that needs no device, a fixed cost plus a roofline; and the user's hints, which override
// all.
#include <stdlib.h>

#include "runtime/plan/plan.h"

double weft_step_bytes(const weft_step_t *step) {
  const weft_ir_node_t *node = step->node;
  double bytes = 0;
  double written = 0;
  for (uint32_t i = 0; i < node->output_count; i++) written += (double)weft_type_bytes(&node->outputs[i]->type);
  // One that amends its first input in place writes only what its last holds.
  bool amends = node->op->traits & WEFT_OP_AMENDS;
  if (amends) written = (double)weft_type_bytes(&node->inputs[node->input_count - 1]->type);
  for (uint32_t i = amends; i < node->input_count; i++) {
    if (!weft_step_storage(step, i)) continue;
    // An op that moves elements reads no more than it writes, however large the table.
    double size = (double)weft_type_bytes(&node->inputs[i]->type);
    bytes += node->op->traits & WEFT_OP_MOVES ? WEFT_MIN(size, written) : size;
  }
  return bytes + written;
}

static double roofline_ns(const weft_costs_t *costs, const weft_step_t *step) {
  const weft_ir_node_t *node = step->node;
  double rate = weft_dtype_is_half(step->info.type.dtype) ? costs->half_work_per_ns : costs->float_work_per_ns;
  double work_ns = node->op->work ? node->op->work(node) / rate : 0;
  return WEFT_MAX(weft_step_bytes(step) / costs->bytes_per_ns, work_ns);
}

void weft_plan_estimate(weft_plan_t *plan) {
  const weft_costs_t *costs = &plan->target.costs;
  for (weft_step_t *step = plan->steps; step < plan->steps + plan->info.step_count; step++) {
    step->lowering = weft_target_first_lowering(&plan->target, &plan->options, step->node);
    step->info.cost_ns = (weft_lowering_is_library(step->lowering) ? costs->library_call_ns : costs->kernel_ns) +
                         roofline_ns(costs, step);
  }
}

// How a node's hint is divided among its steps.
typedef struct share {
  uint32_t step_count;
  double sum;         // Of its parts, or 0 to divide evenly.
  const char *parts;  // Those of the steps to come.
} share_t;

// 0 unless there is a part for each step: the same node may become other steps under other options.
static double sum_of_parts(const char *parts, uint32_t step_count) {
  double sum = 0;
  for (char *rest; step_count--; parts = rest) {
    sum += (double)strtoull(parts, &rest, 10);
    if (rest == parts) return 0;
  }
  return *parts ? 0 : sum;
}

static double take_share(const weft_graph_t *graph, weft_node_t node, share_t *share) {
  if (!share->parts) {
    share->parts = weft_node_metadata(graph, node, WEFT_COST_PARTS);
    if (share->parts) share->sum = sum_of_parts(share->parts, share->step_count);
  }
  if (!share->parts || share->sum == 0) return 1.0 / share->step_count;
  char *rest;
  double part = (double)strtoull(share->parts, &rest, 10);
  share->parts = rest;
  return part / share->sum;
}

// A node's hint is spread over the steps that it became, and a fused step takes the sum of its origins'.
weft_status_t weft_plan_apply_cost_hints(weft_plan_t *plan) {
  weft_step_t *end = plan->steps + plan->info.step_count;
  share_t *shares = weft_allocate(plan->pool.context, plan->source->nodes.count + 1, sizeof *shares);
  WEFT_CHECK_MEMORY(shares);
  for (const weft_step_t *step = plan->steps; step < end; step++) {
    for (size_t i = 0; i < step->info.origin_count; i++) shares[step->info.origins[i]].step_count++;
  }
  for (weft_step_t *step = plan->steps; step < end; step++) {
    double total = WEFT_NO_HINT;
    for (size_t i = 0; i < step->info.origin_count; i++) {
      weft_node_t node = step->info.origins[i];
      double hint = weft_node_cost(plan->source, node);
      if (hint >= 0) total = WEFT_MAX(total, 0) + hint * take_share(plan->source, node, &shares[node]);
    }
    if (total >= 0) step->info.cost_ns = total;
  }
  weft_release(plan->pool.context, shares);
  return WEFT_OK;
}
