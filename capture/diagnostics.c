// Running a plan on a GPU by the lowerings that the doctor gave its steps.
#include "capture/diagnostics.h"

#include "capture/driver/survey.h"
#include "capture/gpu/gpu.h"

static weft_status_t request_variant(weft_gpu_t *gpu, const weft_lowering_t *lowering, const weft_ir_node_t *node,
                                     uint32_t variant) {
  weft_pool_t scratch = {.context = gpu->pool.context};
  weft_kernel_t kernel;
  weft_status_t status = weft_kernel_describe(lowering, node, variant, &scratch, &kernel);
  if (status == WEFT_OK && kernel.header) status = weft_programs_request(&gpu->programs, &kernel);
  weft_pool_clear(&scratch);
  return status;
}

static weft_status_t request(void *device, const weft_lowering_t *lowering, const weft_ir_node_t *node) {
  for (uint32_t variant = 0; variant < weft_lowering_variants(lowering, node); variant++)
    WEFT_TRY(request_variant(device, lowering, node, variant));
  return WEFT_OK;
}

static weft_status_t compile(void *device) {
  weft_gpu_t *gpu = device;
  weft_status_t status;
  WEFT_ON_GPU(gpu, status = weft_programs_load(&gpu->programs));
  return status;
}

static void empty_choices(void *device, weft_plan_t *plan) {
  weft_gpu_t *gpu = device;
  for (weft_step_t *step = plan->steps; step < plan->steps + plan->info.step_count; step++) {
    if (step->choice) WEFT_ON_GPU(gpu, weft_choice_empty((weft_choice_t *)step->choice, gpu->pool.context));
  }
}

// A library is asked only for its first algorithm, as planning each may take a second. It may still give more.
static weft_status_t force_step(weft_gpu_t *gpu, weft_plan_t *plan, weft_step_t *step, weft_forcing_t *forcing) {
  WEFT_REQUIRE(step->lowering, WEFT_ERROR_UNSUPPORTED, "there is no way to run %s on a GPU", step->info.op);
  weft_choice_t *choice = WEFT_NEW(&plan->pool, weft_choice_t, 1);
  WEFT_CHECK_MEMORY(step->choice = choice);
  *choice = (weft_choice_t){.lowering = step->lowering, .variants.wanted = WEFT_WANT_FIRST};
  WEFT_TRY(weft_choice_plan(choice, &gpu->libraries, step->node));
  uint32_t count = choice->variants.count;
  bool is_forced = step->lowering == forcing->lowering;
  if (is_forced) forcing->variant_count = count ? WEFT_MAX(forcing->variant_count, count) : 0;
  if (!count) return WEFT_ERROR_UNSUPPORTED;  // The library's reason is the message.
  choice->variant = is_forced ? forcing->variant % count : 0;
  step->workspace_bytes = choice->variants.workspace_bytes[choice->variant];
  return request_variant(gpu, step->lowering, step->node, choice->variant);
}

static weft_status_t force(void *device, weft_plan_t *plan, weft_forcing_t *forcing) {
  weft_gpu_t *gpu = device;
  plan->deselect = empty_choices;
  weft_status_t status = WEFT_OK;
  for (size_t i = 0; status == WEFT_OK && i < plan->info.step_count; i++)
    WEFT_ON_GPU(gpu, status = force_step(gpu, plan, &plan->steps[i], forcing));
  return status == WEFT_OK ? compile(gpu) : status;
}

static const char *enqueue_copy(const weft_custom_call_t *call, weft_stream_t stream) {
  cudaError_t result = cudaMemcpyAsync(call->outputs->data, call->inputs->data, weft_type_bytes(&call->inputs->type),
                                       cudaMemcpyDeviceToDevice, stream);
  return result == cudaSuccess ? NULL : cudaGetErrorString(result);
}

const weft_diagnostics_t weft_cuda_diagnostics = {weft_cuda_survey, request, compile, force, enqueue_copy};
