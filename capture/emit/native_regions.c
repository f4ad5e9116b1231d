// Graphs within graphs: child nodes, and the conditional nodes of `if` and `loop`.
#include "capture/emit/emit.h"
#include "capture/kernels/module.h"
#include "runtime/ir/build/region.h"
#include "runtime/ir/graph/builtin.h"

static weft_status_t bind_region(weft_emitter_t *emitter, const weft_emission_t *emission, int region,
                                 weft_frame_t *out_frame) {
  const weft_frame_t *outer = emission->frame;
  const weft_ir_node_t *node = emission->node;
  uint32_t first = weft_region_first_input(node);
  void **slots = weft_region_slots(outer->plan, outer->slots, emission->step, region, &emitter->pool);
  void **scalars = WEFT_NEW(&emitter->pool, void *, node->input_count);
  WEFT_CHECK_MEMORY(slots && scalars);
  for (uint32_t i = first; i < node->input_count; i++) {
    bool is_carried = weft_use_writes(weft_use_of(node, i));
    if (!is_carried) scalars[i - first] = weft_frame_scalar(outer, node->inputs[i]);
  }
  *out_frame = (weft_frame_t){emission->step->regions[region], slots, scalars, .is_region = true,
                              .is_conditional = outer->is_conditional || node->op != &weft_op_child};
  return WEFT_OK;
}

static weft_status_t set_condition(weft_emitter_t *emitter, cudaGraphConditionalHandle handle, void *condition,
                                   weft_frontier_t *frontier) {
  static const char source[] = "#include \"capture/device/condition.cuh\"\n";
  struct cudaKernelNodeParams launch = {
      .gridDim = {1, 1, 1}, .blockDim = {1, 1, 1}, .kernelParams = (void *[]){&handle, &condition}};
  WEFT_TRY(weft_module_find(&emitter->gpu->programs, &(weft_module_t){WEFT_CODE_SOURCE, source, sizeof source - 1},
                            "weft_set_condition", &launch.func));
  return weft_emit_launch(emitter, &launch, false, frontier);
}

// The copies and the kernel only read the body's outputs, so none waits for another.
static weft_status_t end_turn(weft_emitter_t *emitter, const weft_emission_t *emission, const weft_frame_t *body,
                              cudaGraphConditionalHandle handle, weft_frontier_t ends) {
  void *const *outputs = body->slots + weft_plan_output_slot(body->plan, 0);
  for (uint32_t i = 0; i < emission->node->output_count; i++) {
    weft_frontier_t frontier = ends;
    WEFT_TRY(weft_emit_copy(emitter, emission->storages[i], outputs[i],
                            weft_type_bytes(&emission->node->inputs[i]->type), &frontier));
  }
  return set_condition(emitter, handle, outputs[0], &ends);
}

// Fills the emitter's graph with a region. Only a loop uses `handle`.
static weft_status_t fill_region(weft_emitter_t *emitter, const weft_emission_t *emission, int region,
                                 cudaGraphConditionalHandle handle, weft_frontier_t *frontier) {
  weft_frame_t frame;
  WEFT_TRY(bind_region(emitter, emission, region, &frame));
  WEFT_TRY(weft_emit_plan(emitter, &frame, frontier));
  if (!frontier->count) WEFT_TRY(weft_emit_empty(emitter, frontier));
  return emission->node->op == &weft_op_loop ? end_turn(emitter, emission, &frame, handle, *frontier) : WEFT_OK;
}

static weft_status_t fill_child(weft_emitter_t *emitter, const weft_emission_t *emission, weft_frontier_t *frontier) {
  return fill_region(emitter, emission, 0, 0, frontier);
}

// The driver dissolves a child too, and gives its nodes ids that a profile could not trace to the step.
static weft_status_t add_child(weft_emitter_t *emitter, const weft_emission_t *emission, weft_frontier_t *frontier) {
  if (emitter->dissolves_children) return fill_child(emitter, emission, frontier);
  return weft_emit_child(emitter, emission, fill_child, frontier);
}

// A kernel sets the condition just before the node, so a nested one starts afresh each time it is reached.
static weft_status_t add_conditional(weft_emitter_t *emitter, const weft_emission_t *emission,
                                     weft_frontier_t *frontier) {
  cudaGraph_t outer = emitter->graph;
  cudaGraphConditionalHandle handle;
  WEFT_TRY_CUDA(cudaGraphConditionalHandleCreate(&handle, outer, 0, 0));
  WEFT_TRY(set_condition(emitter, handle, emission->storages[0], frontier));
  struct cudaGraphNodeParams how = {.type = cudaGraphNodeTypeConditional};
  how.conditional.handle = handle;
  how.conditional.type = emission->node->op == &weft_op_loop ? cudaGraphCondTypeWhile : cudaGraphCondTypeIf;
  how.conditional.size = emission->step->regions[1] ? 2 : 1;
  cudaGraphNode_t node;
  WEFT_TRY_CUDA(cudaGraphAddNode(&node, outer, frontier->nodes, NULL, frontier->count, &how));
  weft_status_t status = weft_frontier_move(emitter, node, frontier);
  for (int i = 0; status == WEFT_OK && i < WEFT_MAX_REGIONS && emission->step->regions[i]; i++) {
    emitter->graph = how.conditional.phGraph_out[i];
    status = fill_region(emitter, emission, i, handle, &(weft_frontier_t){0});
    if (status == WEFT_OK) status = weft_emitter_count_kernels(emitter);
  }
  emitter->graph = outer;
  return status;
}

const weft_lowering_t weft_native_child = {WEFT_CUDA_NATIVE(.add = add_child)};
const weft_lowering_t weft_native_conditional = {WEFT_CUDA_NATIVE(.add = add_conditional)};
