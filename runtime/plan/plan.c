// Compiling a plan stage by stage, and the public calls that read one.
#include "runtime/plan/plan.h"

#include <inttypes.h>

#include "runtime/base/context.h"
#include "runtime/ir/api/aliases.h"
#include "runtime/ir/graph/signature.h"
#include "runtime/passes/passes.h"

weft_status_t weft_options_resolve(const weft_engine_options_t *options, weft_engine_options_t *out_options) {
  WEFT_TRY(weft_read_options(options, sizeof *out_options, out_options));
  WEFT_REQUIRE((uint32_t)out_options->device <= WEFT_DEVICE_REFERENCE &&
                   (uint32_t)out_options->precision <= WEFT_PRECISION_BF16 &&
                   (uint32_t)out_options->kernels <= WEFT_KERNELS_LIBRARY,
               WEFT_ERROR_ARGUMENT, "the device, precision or kernels option is none of its constants");
  WEFT_REQUIRE(out_options->max_lanes <= WEFT_MAX_LANES, WEFT_ERROR_ARGUMENT, "%u lanes are more than %d",
               out_options->max_lanes, WEFT_MAX_LANES);
  WEFT_REQUIRE(out_options->threads <= WEFT_MAX_THREADS, WEFT_ERROR_ARGUMENT, "%" PRIu64 " threads are more than %d",
               out_options->threads, WEFT_MAX_THREADS);
  return WEFT_OK;
}

static weft_status_t compile(weft_plan_t *plan, const weft_tensor_t *inputs) {
  const weft_target_t *target = &plan->target;
  WEFT_TRY(weft_signature_check(plan->source, inputs));
  WEFT_TRY(weft_passes_run(plan->source, &plan->options, target, inputs, &plan->graph));
  plan->target.is_unfused = NULL;  // Its regions have other nodes.
  weft_type_t *types = WEFT_NEW(&plan->pool, weft_type_t, plan->graph->outputs.count);
  WEFT_CHECK_MEMORY(plan->info.output_types = types);
  plan->info.output_count = plan->graph->outputs.count;
  for (size_t i = 0; i < plan->info.output_count; i++) types[i] = plan->graph->outputs.items[i].value->type;

  WEFT_TRY(weft_plan_list_steps(plan));
  weft_plan_estimate(plan);
  if (target->select) WEFT_TRY(target->select(target->device, plan));
  WEFT_TRY(weft_plan_compile_regions(plan));
  WEFT_TRY(weft_plan_apply_cost_hints(plan));
  WEFT_TRY(weft_plan_assign_lanes(plan));
  WEFT_TRY(weft_plan_add_edges(plan));
  WEFT_TRY(weft_plan_assign_memory(plan));
  return weft_plan_check(plan);
}

// Leaves a plan to destroy, even if it fails.
static weft_status_t attempt(weft_graph_t *source, const weft_engine_options_t *options, const weft_tensor_t *inputs,
                             const weft_target_t *target, weft_plan_t **out_plan) {
  weft_plan_t *plan = *out_plan = weft_allocate(source->pool.context, 1, sizeof *plan);
  WEFT_CHECK_MEMORY(plan);
  plan->pool.context = source->pool.context;
  plan->options = *options;
  plan->target = *target;
  WEFT_TRY(weft_graph_order_aliases(source, &plan->source));
  return compile(plan, inputs);
}

// True if the stuck steps have any node that was not yet marked.
static bool unfuse_stuck_steps(const weft_plan_t *plan, bool *is_unfused) {
  bool has_news = false;
  for (const weft_step_t *step = plan->steps; step < plan->steps + plan->info.step_count; step++) {
    for (size_t i = 0; step->is_stuck && i < step->info.origin_count; i++) {
      has_news |= !is_unfused[step->info.origins[i]];
      is_unfused[step->info.origins[i]] = true;
    }
  }
  return has_news;
}

weft_status_t weft_plan_compile(weft_graph_t *source, const weft_engine_options_t *options, const weft_tensor_t *inputs,
                                const weft_target_t *target, weft_plan_t **out_plan) {
  const weft_context_t *context = source->pool.context;
  weft_status_t status = attempt(source, options, inputs, target, out_plan);
  bool *is_unfused = status == WEFT_ERROR_DEVICE ? weft_allocate(context, source->nodes.count + 1, sizeof(bool)) : NULL;
  weft_target_t simpler = *target;
  simpler.is_unfused = is_unfused;
  while (status == WEFT_ERROR_DEVICE && is_unfused && unfuse_stuck_steps(*out_plan, is_unfused)) {
    weft_log(context, WEFT_LOG_NOTICE, "trying simpler steps for %s", weft_last_error());
    weft_plan_destroy(*out_plan);
    status = attempt(source, options, inputs, &simpler, out_plan);
  }
  weft_release(context, is_unfused);
  if (status != WEFT_OK) {
    weft_plan_destroy(*out_plan);
    *out_plan = NULL;
  }
  return status;
}

weft_status_t weft_graph_find_shape_inputs(const weft_graph_t *graph, bool *out_decides) {
  WEFT_TRY(weft_graph_report(graph));
  WEFT_REQUIRE(out_decides || !graph->inputs.count, WEFT_ERROR_ARGUMENT, "out_decides is NULL");
  weft_pool_t pool = {.context = graph->pool.context};
  const bool *decides = weft_find_shape_deciders(graph, &pool);
  for (size_t i = 0; decides && i < graph->inputs.count; i++)
    out_decides[i] = decides[graph->inputs.items[i].value->id];
  weft_pool_clear(&pool);
  return decides ? WEFT_OK : WEFT_ERROR_MEMORY;
}

void weft_plan_destroy(weft_plan_t *plan) {
  if (!plan) return;
  if (plan->deselect) plan->deselect(plan->target.device, plan);
  for (size_t i = 0; i < plan->info.step_count; i++) {
    for (int region = 0; region < WEFT_MAX_REGIONS; region++) weft_plan_destroy(plan->steps[i].regions[region]);
  }
  weft_graph_destroy(plan->graph);
  weft_graph_destroy(plan->source);
  weft_pool_clear(&plan->pool);
  weft_release(plan->pool.context, plan);
}

const weft_plan_info_t *weft_plan_info(const weft_plan_t *plan) {
  return plan ? &plan->info : NULL;
}

const weft_step_info_t *weft_plan_step(const weft_plan_t *plan, size_t index) {
  return plan && index < plan->info.step_count ? &plan->steps[index].info : NULL;
}

const weft_plan_t *weft_plan_region(const weft_plan_t *plan, size_t step, size_t index) {
  return weft_plan_step(plan, step) && index < WEFT_MAX_REGIONS ? plan->steps[step].regions[index] : NULL;
}

const weft_stage_info_t *weft_plan_earlier_stage(const weft_plan_t *plan, size_t index) {
  return plan && index < plan->earlier_stages.count ? &plan->earlier_stages.items[index] : NULL;
}
