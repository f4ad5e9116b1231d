// Planning a graph with no engine. Where sizes depend on the data, its stages first run on the CPU to find them.
#include "runtime/engine/cuts.h"
#include "runtime/ir/api/seal.h"
#include "runtime/session/session.h"

static void release_plan(void *plan) {
  weft_plan_destroy(plan);
}

static weft_status_t plan_part(const weft_session_t *part, const weft_engine_options_t *options,
                               const weft_target_t *target, weft_plan_t **out_plan) {
  weft_engine_options_t own = weft_stage_options(part->stage, options);
  return weft_plan_compile(part->stage->graph, &own, part->inputs, target, out_plan);
}

// The last stage's plan owns the others.
static weft_status_t plan_parts(const weft_session_t *session, const weft_engine_options_t *options,
                                const weft_target_t *target, weft_plan_t **out_plan) {
  WEFT_TRY(plan_part(weft_session_front(session), options, target, out_plan));
  weft_plan_t *last = *out_plan;
  for (size_t i = 0; i + 1 < session->parts_run.count; i++) {
    const weft_session_t *part = session->parts_run.items[i];
    if (part->program) continue;  // In a later turn it was cut further, and its parts follow.
    weft_plan_t *plan;
    WEFT_TRY(plan_part(part, options, target, &plan));
    WEFT_CHECK_MEMORY(weft_pool_defer(&last->pool, release_plan, plan));
    weft_graph_t *graph = weft_graph_retain((weft_graph_t *)part->stage->source);
    WEFT_CHECK_MEMORY(weft_pool_hold_graph(&last->pool, graph));
    weft_stage_info_t info = {plan, graph, weft_pool_string(&last->pool, part->stage->cause)};
    WEFT_CHECK_MEMORY(info.cause && WEFT_PUSH(&last->pool, last->earlier_stages, info));
  }
  return WEFT_OK;
}

static weft_status_t plan_in_stages(const weft_graph_t *graph, const weft_engine_options_t *options,
                                    const weft_tensor_t *inputs, const weft_target_t *target, weft_plan_t **out_plan) {
  weft_engine_options_t on_cpu = {.struct_size = sizeof on_cpu, .device = WEFT_DEVICE_CPU, .cache_directory = "off"};
  weft_engine_t *engine;
  weft_session_t *session;
  WEFT_TRY(weft_engine_create(graph, &on_cpu, &engine));
  weft_status_t status = weft_session_create(engine, &session);
  weft_engine_destroy(engine);
  if (status == WEFT_OK) status = weft_session_rehearse(session, inputs);
  if (status == WEFT_OK) status = plan_parts(session, options, target, out_plan);
  weft_session_destroy(session);
  return status;
}

static weft_status_t plan_sealed(weft_graph_t *graph, const weft_engine_options_t *options, const weft_tensor_t *inputs,
                                 const weft_target_t *target, weft_plan_t **out_plan) {
  weft_pool_t pool = {.context = graph->pool.context};
  weft_cuts_t cuts;
  weft_status_t status = weft_cuts_find(graph, WEFT_NONE, &pool, &cuts);
  weft_pool_clear(&pool);
  WEFT_TRY(status);
  if (!cuts.has_any) {
    status = weft_plan_compile(graph, options, inputs, target, out_plan);
    if (!weft_graph_find_misfit(graph, status)) return status;
  }
  return plan_in_stages(graph, options, inputs, target, out_plan);
}

weft_status_t weft_plan_create(const weft_graph_t *graph, const weft_engine_options_t *options,
                               const weft_tensor_t *inputs, weft_plan_t **out_plan) {
  WEFT_REQUIRE(out_plan, WEFT_ERROR_ARGUMENT, "out_plan is NULL");
  *out_plan = NULL;
  weft_engine_options_t resolved;
  weft_graph_t *copy;
  const weft_device_kind_t *kind;
  WEFT_TRY(weft_options_resolve(options, &resolved));
  WEFT_TRY(weft_device_kind_find(resolved.device, &kind));
  WEFT_TRY(weft_graph_seal(graph, &copy));
  weft_status_t status = plan_sealed(copy, &resolved, inputs, kind->target, out_plan);
  weft_graph_destroy(copy);
  if (status != WEFT_OK) {
    weft_plan_destroy(*out_plan);
    *out_plan = NULL;
  }
  return status;
}
