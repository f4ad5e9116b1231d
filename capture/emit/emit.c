// Generated kernels are added to the graph directly. Library calls and custom ops are captured into it, one step at a
// time.
#include "capture/emit/emit.h"

#include "capture/emit/patch.h"
#include "runtime/base/context.h"

weft_status_t weft_frontier_move(weft_emitter_t *emitter, cudaGraphNode_t node, weft_frontier_t *frontier) {
  *frontier = (weft_frontier_t){weft_pool_copy(&emitter->pool, &node, 1, sizeof(cudaGraphNode_t)), 1};
  return frontier->nodes ? WEFT_OK : WEFT_ERROR_MEMORY;
}

weft_status_t weft_emit_empty(weft_emitter_t *emitter, weft_frontier_t *frontier) {
  cudaGraphNode_t node;
  WEFT_TRY_CUDA(cudaGraphAddEmptyNode(&node, emitter->graph, frontier->nodes, frontier->count));
  return weft_frontier_move(emitter, node, frontier);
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
// two steps share a node of their frontiers, and joining steps never gives an edge twice.
static weft_status_t read_new_frontier(weft_emitter_t *emitter, const weft_frontier_t *before,
                                       weft_frontier_t *out_frontier) {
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
  *out_frontier = (weft_frontier_t){added.items, added.count};
  return WEFT_OK;
}

static weft_status_t capture(weft_emitter_t *emitter, const weft_emission_t *emission, weft_frontier_t *frontier) {
  cudaStream_t stream = emitter->gpu->capturing.stream;
  WEFT_TRY_CUDA(cudaStreamBeginCaptureToGraph(stream, emitter->graph, frontier->nodes, NULL, frontier->count,
                                              cudaStreamCaptureModeThreadLocal));
  weft_frontier_t added = {0};
  weft_status_t status = enqueue(&emitter->gpu->capturing, emission);
  if (status != WEFT_OK && weft_cuda_of(emission->lowering)->native) status = weft_unless_lost(status);
  if (status == WEFT_OK) status = read_new_frontier(emitter, frontier, &added);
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
  if (!added.count) return weft_emit_empty(emitter, frontier);
  *frontier = added;
  return WEFT_OK;
}

weft_status_t weft_emit_child(weft_emitter_t *emitter, const weft_emission_t *emission, weft_fill_t *fill,
                              weft_frontier_t *frontier) {
  cudaGraph_t outer = emitter->graph;
  cudaGraph_t child;
  WEFT_TRY_CUDA(cudaGraphCreate(&child, 0));
  emitter->graph = child;
  weft_status_t status = fill(emitter, emission, &(weft_frontier_t){0});
  if (status == WEFT_OK) status = weft_emitter_count_kernels(emitter);
  cudaGraphNode_t node = NULL;
  if (status == WEFT_OK)
    status = WEFT_CUDA(cudaGraphAddChildGraphNode(&node, outer, frontier->nodes, frontier->count, child));
  if (emitter->graph) cudaGraphDestroy(child);  // The node has a clone.
  emitter->graph = outer;
  return status == WEFT_OK ? weft_frontier_move(emitter, node, frontier) : status;
}

// A broken capture destroys the graph that it goes into, and a graph that has lost a conditional's body could never be
// destroyed. So there the capture goes into a child.
static weft_status_t emit_captured(weft_emitter_t *emitter, const weft_emission_t *emission,
                                   weft_frontier_t *frontier) {
  bool is_in_conditional = emission->frame && emission->frame->is_conditional;
  pthread_mutex_lock(&emitter->gpu->capture_lock);
  weft_status_t status =
      is_in_conditional ? weft_emit_child(emitter, emission, capture, frontier) : capture(emitter, emission, frontier);
  pthread_mutex_unlock(&emitter->gpu->capture_lock);
  return status;
}

static int64_t word_of(const weft_emitter_t *emitter, const weft_emission_t *emission, const weft_word_t *argument) {
  switch (argument->kind) {
    case WEFT_WORD_POINTER: return (intptr_t)emission->storages[argument->operand] + argument->word;
    case WEFT_WORD_WORKSPACE: return (intptr_t)emission->workspace + argument->word;
    case WEFT_WORD_FAULT: return (intptr_t)emitter->fault;
    case WEFT_WORD_ALARM: return (intptr_t)(emitter->fault + 1);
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

// A driver that refuses the edge gets a full one.
static weft_status_t add_programmatic_edge(weft_emitter_t *emitter, cudaGraphNode_t from, cudaGraphNode_t to) {
  cudaGraphEdgeData edge = {.from_port = cudaGraphKernelNodePortProgrammatic,
                            .type = cudaGraphDependencyTypeProgrammatic};
  weft_status_t status = WEFT_CUDA(cudaGraphAddDependencies(emitter->graph, &from, &to, &edge, 1));
  emitter->has_programmatic_edges |= status == WEFT_OK;
  if (status != WEFT_ERROR_DEVICE) return status;
  weft_log(emitter->pool.context, WEFT_LOG_DEBUG, "a programmatic edge is refused: %s", weft_last_error());
  return WEFT_CUDA(cudaGraphAddDependencies(emitter->graph, &from, &to, NULL, 1));
}

// Only the edge from the frontier's first node is programmatic, and only if that is a kernel: a library call may end
// otherwise.
weft_status_t weft_emit_launch(weft_emitter_t *emitter, const struct cudaKernelNodeParams *parameters,
                               bool is_programmatic, weft_frontier_t *frontier) {
  is_programmatic &= frontier->count > 0 && !emitter->wants_full_edges;
  if (is_programmatic) WEFT_TRY(is_kernel(frontier->nodes[0], &is_programmatic));
  size_t full_edges = frontier->count - is_programmatic;
  cudaGraphNode_t node;
  WEFT_TRY_CUDA(cudaGraphAddKernelNode(&node, emitter->graph, full_edges ? frontier->nodes + is_programmatic : NULL,
                                       full_edges, parameters));
  if (is_programmatic) WEFT_TRY(add_programmatic_edge(emitter, frontier->nodes[0], node));
  return weft_frontier_move(emitter, node, frontier);
}

weft_status_t weft_emitter_instantiate(weft_emitter_t *emitter, cudaGraphExec_t *out_instance) {
  weft_status_t status = WEFT_CUDA(cudaGraphInstantiate(out_instance, emitter->graph, 0));
  emitter->wants_full_edges = status == WEFT_ERROR_DEVICE && emitter->has_programmatic_edges;
  return status;
}

static weft_status_t emit_kernel(weft_emitter_t *emitter, const weft_emission_t *emission, const weft_kernel_t *kernel,
                                 bool is_programmatic, weft_frontier_t *frontier) {
  cudaKernel_t handle;
  WEFT_TRY(weft_programs_find(&emitter->gpu->programs, kernel, &handle));
  int64_t *words = WEFT_NEW(kernel->source.pool, int64_t, kernel->arguments.count);
  WEFT_CHECK_MEMORY(words);
  for (size_t i = 0; i < kernel->arguments.count; i++)
    words[i] = word_of(emitter, emission, &kernel->arguments.items[i]);
  struct cudaKernelNodeParams parameters = {.func = handle,
                                            .gridDim = {(unsigned)kernel->blocks[0], (unsigned)kernel->blocks[1], 1},
                                            .blockDim = {kernel->threads, 1, 1},
                                            .sharedMemBytes = kernel->shared_bytes,
                                            .kernelParams = (void *[]){words}};
  WEFT_TRY(weft_emit_launch(emitter, &parameters, is_programmatic, frontier));
  return weft_patch_remember(emitter, emission, kernel, &parameters, frontier->nodes[0]);
}

weft_status_t weft_emit_step(weft_emitter_t *emitter, const weft_emission_t *emission, weft_frontier_t *frontier) {
  const weft_cuda_lowering_t *parts = weft_cuda_of(emission->lowering);
  if (parts->native) return (parts->native->add ? parts->native->add : emit_captured)(emitter, emission, frontier);
  if (parts->call) WEFT_TRY(emit_captured(emitter, emission, frontier));
  weft_pool_t scratch = {.context = emitter->pool.context};
  weft_kernel_t first;
  uint32_t variant = emission->choice ? emission->choice->variant : 0;
  weft_status_t status = weft_kernel_describe(emission->lowering, emission->node, variant, &scratch, &first);
  bool starts_early = weft_capability_starts_early(emitter->gpu->programs.compute_capability);
  if (starts_early && !emission->has_company)
    weft_kernel_keep_blocks_apart(&first, emitter->gpu->multiprocessors, emitter->gpu->shared_bytes);
  for (const weft_kernel_t *kernel = &first; status == WEFT_OK && kernel && kernel->header; kernel = kernel->next) {
    if (kernel != &first && !kernel->blocks[0]) continue;
    bool follows_own_work = parts->call || kernel != &first;
    status =
        emit_kernel(emitter, emission, kernel, follows_own_work ? starts_early : emission->is_programmatic, frontier);
  }
  weft_pool_clear(&scratch);
  return status;
}

static weft_status_t join_frontier(weft_emitter_t *emitter, const uint32_t *steps, size_t count,
                                   const weft_frontier_t *ends, weft_frontier_t *out_frontier) {
  WEFT_LIST(cudaGraphNode_t) nodes = {0};
  for (size_t i = 0; i < count; i++) {
    const weft_frontier_t *end = &ends[steps[i]];
    for (size_t n = 0; n < end->count; n++) WEFT_CHECK_MEMORY(WEFT_PUSH(&emitter->pool, nodes, end->nodes[n]));
  }
  *out_frontier = (weft_frontier_t){nodes.items, nodes.count};
  return WEFT_OK;
}

// Each step precedes the next of its lane, so only the last of a lane can end the plan.
static weft_status_t join_lanes(weft_emitter_t *emitter, const weft_plan_t *plan, const weft_frontier_t *ends,
                                weft_frontier_t *out_frontier) {
  uint32_t lasts[WEFT_MAX_LANES];
  bool is_seen[WEFT_MAX_LANES] = {0};
  size_t count = 0;
  for (uint32_t i = (uint32_t)plan->info.step_count; i--;) {
    if (!is_seen[plan->steps[i].info.lane]) lasts[count++] = i;
    is_seen[plan->steps[i].info.lane] = true;
  }
  return join_frontier(emitter, lasts, count, ends, out_frontier);
}

// Tuning ran the choice on other memory, or for another size, or not at all. The engine compiles the plan again.
static weft_status_t emit_or_note_refusal(weft_emitter_t *emitter, const weft_emission_t *emission,
                                          weft_frontier_t *frontier) {
  size_t transient_failures = weft_transient_failure_count();
  weft_status_t status = weft_emit_step(emitter, emission, frontier);
  if (status == WEFT_OK || weft_status_ends_search(status) || weft_cuda_of(emission->lowering)->native) return status;
  const weft_choice_t *choice = emission->choice;
  WEFT_TRY(weft_refusals_add(&emitter->gpu->refusals, emission->node, emission->lowering,
                             choice ? choice->variants.ranks[choice->variant] : 0,
                             weft_transient_failure_count() != transient_failures));
  emitter->gpu->tuner->setbacks++;
  return status;
}

static weft_status_t emit_planned_step(weft_emitter_t *emitter, const weft_frame_t *frame, uint32_t index,
                                       const weft_frontier_t *start, weft_frontier_t *ends) {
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
                              .has_company = step->has_company,
                              .fault_code = emitter->fault_base + ++emitter->step_count};
  WEFT_TRY(join_frontier(emitter, step->info.dependencies, step->info.dependency_count, ends, &ends[index]));
  if (!step->info.dependency_count) {
    ends[index] = *start;
    emission.is_programmatic = weft_lowering_is_kernel(step->lowering) && plan->target.has_programmatic_edges;
  }
  return emit_or_note_refusal(emitter, &emission, &ends[index]);
}

weft_status_t weft_emit_plan(weft_emitter_t *emitter, const weft_frame_t *frame, weft_frontier_t *frontier) {
  const weft_plan_t *plan = frame->plan;
  weft_frontier_t *ends = WEFT_NEW(&emitter->pool, weft_frontier_t, plan->info.step_count);
  WEFT_CHECK_MEMORY(ends);
  for (uint32_t i = 0; i < plan->info.step_count; i++) {
    // Nsight Systems traces a replayed node to the range that was open when the node was made.
    nvtxEventAttributes_t range = {.version = NVTX_VERSION,
                                   .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                   .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                   .message.ascii = plan->steps[i].info.label};
    nvtxDomainRangePushEx(emitter->gpu->domain, &range);
    if (frame->emitting) *frame->emitting = &plan->steps[i];
    weft_status_t status = emit_planned_step(emitter, frame, i, frontier, ends);
    if (frame->emitting) *frame->emitting = NULL;
    nvtxDomainRangePop(emitter->gpu->domain);
    WEFT_REQUIRE(status == WEFT_OK, status, "%s: %s", weft_node_label(plan->steps[i].node).text, weft_last_error());
  }
  return plan->info.step_count ? join_lanes(emitter, plan, ends, frontier) : WEFT_OK;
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
