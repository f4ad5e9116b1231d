// Building, refreshing and freeing a native graph and its instance.
#include "capture/launch/executable.h"

#include "capture/emit/patch.h"
#include "runtime/base/context.h"

static weft_status_t emit(weft_gpu_executable_t *self, weft_emitter_t *emitter) {
  weft_frontier_t frontier = {0};
  if (self->has_stage[WEFT_BEFORE]) WEFT_TRY(weft_stage_emit(emitter, &self->stages[WEFT_BEFORE], &frontier));
  WEFT_TRY(weft_emit_plan(emitter, &self->frame, &frontier));
  return self->has_stage[WEFT_AFTER] ? weft_stage_emit(emitter, &self->stages[WEFT_AFTER], &frontier) : WEFT_OK;
}

static void clear_graph(weft_gpu_executable_t *executable) {
  weft_graph_resources_t *resources = &executable->resources;
  if (executable->instance) cudaGraphExecDestroy(executable->instance);
  if (executable->base.native_graph) cudaGraphDestroy(executable->base.native_graph);
  weft_pool_clear(&resources->pool);
  *resources = (weft_graph_resources_t){.pool.context = executable->gpu->pool.context, .events = resources->events};
  executable->base = (weft_executable_t){0};
  executable->instance = NULL;
}

static weft_status_t build(weft_gpu_executable_t *executable, bool wants_full_edges) {
  weft_gpu_t *gpu = executable->gpu;
  weft_emitter_t emitter = {.gpu = gpu,
                            .pool.context = gpu->pool.context,
                            .fault = executable->fault,
                            .fault_base = executable->fault_base,
                            .resources = &executable->resources,
                            .dissolves_children = executable->frame.emitting != NULL,
                            .wants_full_edges = wants_full_edges};
  WEFT_TRY_CUDA(cudaGraphCreate(&emitter.graph, 0));
  weft_status_t status = emit(executable, &emitter);
  if (status == WEFT_OK) status = weft_emitter_count_kernels(&emitter);
  executable->base = (weft_executable_t){emitter.graph, emitter.kernel_count};
  executable->step_count = emitter.step_count;
  weft_pool_clear(&emitter.pool);
  WEFT_TRY(status);
  status = weft_emitter_instantiate(&emitter, &executable->instance);
  if (!emitter.wants_full_edges) return status;
  weft_log(gpu->pool.context, WEFT_LOG_NOTICE, "trying the graph without programmatic edges: %s", weft_last_error());
  clear_graph(executable);
  return build(executable, true);
}

weft_status_t weft_executable_build(weft_gpu_executable_t *executable) {
  WEFT_TRY(build(executable, false));
  // So that the first launch is as quick as the rest.
  return weft_gpu_finish(executable->stream, WEFT_CUDA(cudaGraphUpload(executable->instance, executable->stream)));
}

weft_status_t weft_executable_refresh(weft_gpu_executable_t *executable) {
  bool is_stale;
  WEFT_TRY(weft_graph_resources_refresh(&executable->resources, executable->instance, &is_stale));
  if (!is_stale) return WEFT_OK;
  clear_graph(executable);
  return weft_executable_build(executable);
}

weft_status_t weft_executable_route(weft_gpu_executable_t *executable, const weft_route_t *route) {
  const weft_frame_t *frame = &executable->frame;
  executable->route = route;
  memcpy((void *)frame->slots, route->addresses, weft_plan_constant_slot(frame->plan, 0) * sizeof *frame->slots);
  for (int side = 0; side < WEFT_SIDES; side++) {
    WEFT_TRY(weft_stage_patch(executable->gpu, &executable->stages[side], executable->instance, route->copies[side],
                              route->copy_counts[side]));
  }
  return weft_patch_pointers(&executable->resources, executable->instance, frame->slots);
}

weft_status_t weft_executable_launch_other_copies(const weft_gpu_executable_t *executable, int side,
                                                  cudaStream_t stream) {
  if (!executable->route) return WEFT_OK;
  return weft_stage_launch_rest(executable->gpu, &executable->stages[side], executable->route->copies[side],
                                executable->route->copy_counts[side], stream);
}

weft_status_t weft_executable_launch(const weft_gpu_executable_t *executable, cudaStream_t stream) {
  WEFT_TRY(weft_executable_launch_other_copies(executable, WEFT_BEFORE, stream));
  WEFT_TRY_CUDA(cudaGraphLaunch(executable->instance, stream));
  return weft_executable_launch_other_copies(executable, WEFT_AFTER, stream);
}

void weft_executable_clear(weft_gpu_executable_t *executable) {
  struct weft_events *events = &executable->resources.events;
  clear_graph(executable);
  for (size_t i = 0; i < events->all.count; i++) {
    if (events->all.items[i]) cudaEventDestroy(events->all.items[i]);
  }
  weft_pool_clear(&events->pool);
  *events = (struct weft_events){0};
}

// Counts the steps off in the order that they were emitted, and fails at the last.
static weft_status_t blame(const weft_plan_t *plan, uint32_t *steps_left) {
  for (const weft_step_t *step = plan->steps; step < plan->steps + plan->info.step_count; step++) {
    const char *fault = weft_attribute_string(step->node->attributes, "fault", "an index is out of range");
    weft_status_t status = --*steps_left ? WEFT_OK : weft_fail(WEFT_ERROR_FAULT, "%s", fault);
    for (int i = 0; status == WEFT_OK && i < WEFT_MAX_REGIONS && step->regions[i]; i++)
      status = blame(step->regions[i], steps_left);
    WEFT_REQUIRE(status == WEFT_OK, status, "%s: %s", weft_node_label(step->node).text, weft_last_error());
  }
  return WEFT_OK;
}

weft_status_t weft_executable_blame(const weft_gpu_executable_t *executable, uint32_t code) {
  code -= executable->fault_base;
  return code && code <= executable->step_count ? blame(executable->frame.plan, &code) : WEFT_OK;
}
