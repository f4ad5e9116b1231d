// Generated kernels are added to the graph directly. Library calls and custom ops are captured into it, one step at a
// time.
#include "capture/emit/emit.h"

#include "capture/emit/patch.h"

weft_status_t weft_tails_move(weft_emitter_t *emitter, cudaGraphNode_t node, weft_tails_t *tails) {
  *tails = (weft_tails_t){weft_pool_copy(&emitter->pool, &node, 1, sizeof(cudaGraphNode_t)), 1};
  return tails->nodes ? WEFT_OK : WEFT_ERROR_MEMORY;
}

weft_status_t weft_emit_empty(weft_emitter_t *emitter, weft_tails_t *tails) {
  cudaGraphNode_t node;
  WEFT_TRY_CUDA(cudaGraphAddEmptyNode(&node, emitter->graph, tails->nodes, tails->count));
  return weft_tails_move(emitter, node, tails);
}

static weft_status_t enqueue(const weft_libraries_t *libraries, const weft_emission_t *emission) {
  const weft_lowering_t *lowering = emission->lowering;
  if (weft_cuda_of(lowering)->native)
    return weft_cuda_of(lowering)->native->enqueue(emission->node, emission->storages, libraries->stream);
  weft_invocation_t invocation = {
      libraries,          emission->node,     &emission->choice->variants, emission->choice->variant,
      emission->storages, emission->workspace};
  return weft_cuda_of(lowering)->call->enqueue(&invocation);
}

// The capture's last nodes, less those that it began after: they stay on a stream that enqueued nothing itself. So no
// two steps share a tail, and joining steps never gives an edge twice.
static weft_status_t read_new_tails(weft_emitter_t *emitter, const weft_tails_t *before, weft_tails_t *out_tails) {
  enum cudaStreamCaptureStatus state;
  const cudaGraphNode_t *nodes = NULL;
  const cudaGraphEdgeData *edges;
  size_t count = 0;
  WEFT_TRY_CUDA(cudaStreamGetCaptureInfo(emitter->gpu->capturing.stream, &state, NULL, NULL, &nodes, &edges, &count));
  WEFT_LIST(cudaGraphNode_t) added = {0};
  for (size_t i = 0; state == cudaStreamCaptureStatusActive && i < count; i++) {
    bool is_old = false;
    for (size_t old = 0; old < before->count; old++) is_old |= before->nodes[old] == nodes[i];
    WEFT_CHECK_MEMORY(is_old || WEFT_PUSH(&emitter->pool, added, nodes[i]));
  }
  *out_tails = (weft_tails_t){added.items, added.count};
  return WEFT_OK;
}

static weft_status_t capture(weft_emitter_t *emitter, const weft_emission_t *emission, weft_tails_t *tails) {
  cudaStream_t stream = emitter->gpu->capturing.stream;
  WEFT_TRY_CUDA(cudaStreamBeginCaptureToGraph(stream, emitter->graph, tails->nodes, NULL, tails->count,
                                              cudaStreamCaptureModeThreadLocal));
  weft_tails_t added = {0};
  weft_status_t status = enqueue(&emitter->gpu->capturing, emission);
  if (status != WEFT_OK && weft_cuda_of(emission->lowering)->native) status = weft_unless_lost(status);
  if (status == WEFT_OK) status = read_new_tails(emitter, tails, &added);
  cudaGraph_t same;
  cudaError_t ending = cudaStreamEndCapture(stream, &same);
  if (ending != cudaSuccess) {
    emitter->graph = NULL;  // CUDA destroys the graph of a capture that fails.
    if (weft_error_is_sticky(ending)) return weft_cuda_status(ending, "cudaStreamEndCapture");
    cudaGetLastError();
    WEFT_TRY(status);  // A call that failed spoilt the capture, and its message names the cause.
    return weft_driver_status(ending, "it broke the capture of its stream: cudaStreamEndCapture");
  }
  WEFT_TRY(status);
  if (!added.count) return weft_emit_empty(emitter, tails);
  *tails = added;
  return WEFT_OK;
}

static weft_status_t emit_captured(weft_emitter_t *emitter, const weft_emission_t *emission, weft_tails_t *tails) {
  weft_gpu_lock_capture(emitter->gpu);
  weft_status_t status = capture(emitter, emission, tails);
  weft_gpu_unlock_capture(emitter->gpu);
  return status;
}

static int64_t word_of(const weft_emitter_t *emitter, const weft_emission_t *emission, const weft_word_t *argument) {
  switch (argument->kind) {
    case WEFT_WORD_POINTER: return (intptr_t)emission->storages[argument->operand] + argument->word;
    case WEFT_WORD_WORKSPACE: return (intptr_t)emission->workspace;
    case WEFT_WORD_FAULT: return (intptr_t)emitter->fault;
    case WEFT_WORD_FAULT_CODE: return emission->fault_code;
    default: return argument->word;
  }
}

static weft_status_t is_kernel(cudaGraphNode_t node, bool *out_is_kernel) {
  enum cudaGraphNodeType type;
  cudaError_t result = cudaGraphNodeGetType(node, &type);
  *out_is_kernel = result == cudaSuccess && type == cudaGraphNodeTypeKernel;
  // A custom op may capture a node that only the driver has a type for.
  weft_status_t status = weft_cuda_status(result, "cudaGraphNodeGetType");
  return result == cudaErrorUnknown ? WEFT_OK : status;
}

// Only the edge from the first tail is programmatic, and only if that is a kernel: a library call may end otherwise.
weft_status_t weft_emit_launch(weft_emitter_t *emitter, const struct cudaKernelNodeParams *parameters,
                               bool is_programmatic, weft_tails_t *tails) {
  is_programmatic &= tails->count > 0;
  if (is_programmatic) WEFT_TRY(is_kernel(tails->nodes[0], &is_programmatic));
  size_t full_edges = tails->count - is_programmatic;
  cudaGraphNode_t node;
  WEFT_TRY_CUDA(cudaGraphAddKernelNode(&node, emitter->graph, full_edges ? tails->nodes + is_programmatic : NULL,
                                       full_edges, parameters));
  cudaGraphEdgeData edge = {.from_port = cudaGraphKernelNodePortProgrammatic,
                            .type = cudaGraphDependencyTypeProgrammatic};
  if (is_programmatic) WEFT_TRY_CUDA(cudaGraphAddDependencies(emitter->graph, tails->nodes, &node, &edge, 1));
  return weft_tails_move(emitter, node, tails);
}

static weft_status_t emit_kernel(weft_emitter_t *emitter, const weft_emission_t *emission, weft_pool_t *scratch,
                                 weft_tails_t *tails) {
  weft_kernel_t kernel;
  uint32_t variant = emission->choice ? emission->choice->variant : 0;
  WEFT_TRY(weft_kernel_describe(emission->lowering, emission->node, variant, scratch, &kernel));
  if (!kernel.header) return WEFT_OK;
  cudaKernel_t handle;
  WEFT_TRY(weft_programs_find(&emitter->gpu->programs, &kernel, &handle));
  int64_t *words = WEFT_NEW(scratch, int64_t, kernel.arguments.count);
  WEFT_CHECK_MEMORY(words);
  for (size_t i = 0; i < kernel.arguments.count; i++) words[i] = word_of(emitter, emission, &kernel.arguments.items[i]);
  struct cudaKernelNodeParams parameters = {.func = handle,
                                            .gridDim = {(unsigned)kernel.blocks[0], (unsigned)kernel.blocks[1], 1},
                                            .blockDim = {kernel.threads, 1, 1},
                                            .sharedMemBytes = kernel.shared_bytes,
                                            .kernelParams = (void *[]){words}};
  bool follows_own_call =
      weft_cuda_of(emission->lowering)->call && weft_capability_starts_early(emitter->gpu->programs.compute_capability);
  WEFT_TRY(weft_emit_launch(emitter, &parameters, emission->is_programmatic || follows_own_call, tails));
  return weft_patch_remember(emitter, emission, &kernel, &parameters, tails->nodes[0]);
}

weft_status_t weft_emit_step(weft_emitter_t *emitter, const weft_emission_t *emission, weft_tails_t *tails) {
  const weft_native_node_t *native = weft_cuda_of(emission->lowering)->native;
  if (native) return (native->add ? native->add : emit_captured)(emitter, emission, tails);
  if (weft_cuda_of(emission->lowering)->call) WEFT_TRY(emit_captured(emitter, emission, tails));
  weft_pool_t scratch = {.context = emitter->pool.context};
  weft_status_t status = emit_kernel(emitter, emission, &scratch, tails);
  weft_pool_clear(&scratch);
  return status;
}

static weft_status_t join_tails(weft_emitter_t *emitter, const uint32_t *steps, size_t count, const weft_tails_t *ends,
                                weft_tails_t *out_tails) {
  WEFT_LIST(cudaGraphNode_t) nodes = {0};
  for (size_t i = 0; i < count; i++) {
    const weft_tails_t *end = &ends[steps[i]];
    for (size_t n = 0; n < end->count; n++) WEFT_CHECK_MEMORY(WEFT_PUSH(&emitter->pool, nodes, end->nodes[n]));
  }
  *out_tails = (weft_tails_t){nodes.items, nodes.count};
  return WEFT_OK;
}

// Each step precedes the next of its lane, so only the last of a lane can end the plan.
static weft_status_t join_lanes(weft_emitter_t *emitter, const weft_plan_t *plan, const weft_tails_t *ends,
                                weft_tails_t *out_tails) {
  uint32_t lasts[WEFT_MAX_LANES];
  bool is_seen[WEFT_MAX_LANES] = {0};
  size_t count = 0;
  for (uint32_t i = (uint32_t)plan->info.step_count; i--;) {
    if (!is_seen[plan->steps[i].info.lane]) lasts[count++] = i;
    is_seen[plan->steps[i].info.lane] = true;
  }
  return join_tails(emitter, lasts, count, ends, out_tails);
}

static weft_status_t emit_planned_step(weft_emitter_t *emitter, const weft_frame_t *frame, uint32_t index,
                                       const weft_tails_t *start, weft_tails_t *ends) {
  const weft_plan_t *plan = frame->plan;
  const weft_step_t *step = &plan->steps[index];
  void **storages = WEFT_NEW(&emitter->pool, void *, weft_operand_count(step->node));
  WEFT_CHECK_MEMORY(storages);
  for (uint32_t i = 0; i < weft_operand_count(step->node); i++) {
    if (weft_step_storage(step, i)) storages[i] = weft_plan_storage(plan, frame->slots, weft_operand(step->node, i));
  }
  weft_emission_t emission = {.node = step->node,
                              .lowering = step->lowering,
                              .choice = step->is_choice_open ? NULL : step->choice,
                              .frame = frame,
                              .step = step,
                              .storages = storages,
                              .workspace = weft_step_workspace(plan, frame->slots, step),
                              .is_programmatic = step->info.programmatic,
                              .fault_code = emitter->fault_base + ++emitter->step_count};
  WEFT_TRY(join_tails(emitter, step->info.dependencies, step->info.dependency_count, ends, &ends[index]));
  if (!step->info.dependency_count) {
    ends[index] = *start;
    emission.is_programmatic = weft_lowering_is_kernel(step->lowering) && plan->target.has_programmatic_edges;
  }
  return weft_emit_step(emitter, &emission, &ends[index]);
}

weft_status_t weft_emit_plan(weft_emitter_t *emitter, const weft_frame_t *frame, weft_tails_t *tails) {
  const weft_plan_t *plan = frame->plan;
  weft_tails_t *ends = WEFT_NEW(&emitter->pool, weft_tails_t, plan->info.step_count);
  WEFT_CHECK_MEMORY(ends);
  for (uint32_t i = 0; i < plan->info.step_count; i++) {
    // Nsight Systems traces a replayed node to the range that was open when the node was made.
    nvtxEventAttributes_t range = {.version = NVTX_VERSION,
                                   .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                   .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                   .message.ascii = plan->steps[i].info.label};
    nvtxDomainRangePushEx(emitter->gpu->domain, &range);
    if (frame->emitting) *frame->emitting = &plan->steps[i];
    weft_status_t status = emit_planned_step(emitter, frame, i, tails, ends);
    if (frame->emitting) *frame->emitting = NULL;
    nvtxDomainRangePop(emitter->gpu->domain);
    WEFT_REQUIRE(status == WEFT_OK, status, "%s: %s", weft_node_label(plan->steps[i].node).text, weft_last_error());
  }
  return plan->info.step_count ? join_lanes(emitter, plan, ends, tails) : WEFT_OK;
}

weft_status_t weft_emitter_count_kernels(weft_emitter_t *emitter) {
  size_t count = 0;
  WEFT_TRY_CUDA(cudaGraphGetNodes(emitter->graph, NULL, &count));
  cudaGraphNode_t *nodes = WEFT_NEW(&emitter->pool, cudaGraphNode_t, count);
  WEFT_CHECK_MEMORY(nodes);
  if (count) WEFT_TRY_CUDA(cudaGraphGetNodes(emitter->graph, nodes, &count));
  for (size_t i = 0; i < count; i++) {
    bool counts = false;
    WEFT_TRY(is_kernel(nodes[i], &counts));
    emitter->kernel_count += counts;
  }
  return WEFT_OK;
}
