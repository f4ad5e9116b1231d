// Loading, emitting, patching and launching the staging kernel.
#include "capture/emit/staging.h"

#include "capture/emit/patch.h"
#include "capture/kernels/module.h"

enum { THREADS = 256, BYTES_PER_BLOCK = 16 * THREADS, MOST_BLOCKS = 1024 };

weft_status_t weft_stage_load(weft_gpu_t *gpu) {
  static const char source[] = "#include \"capture/device/stage.cuh\"\n";
  if (atomic_load(&gpu->stage_kernel)) return WEFT_OK;
  void *function = NULL;
  weft_module_t module = {WEFT_CODE_SOURCE, source, sizeof source - 1};
  WEFT_TRY(weft_module_find(&gpu->programs, &module, "weft_stage", &function));
  // CUDA would otherwise put off loading it until a launch.
  WEFT_TRY_CUDA(cudaFuncGetAttributes(&(struct cudaFuncAttributes){0}, function));
  atomic_store(&gpu->stage_kernel, function);
  return WEFT_OK;
}

static void fill(weft_staging_t *stage, const weft_copy_t *copies, size_t count) {
  stage->count = WEFT_MIN(count, WEFT_STAGE_COPIES);
  memset(stage->copies, 0, sizeof stage->copies);
  memcpy(stage->copies, copies, stage->count * sizeof *copies);
}

// `argument` must hold the address of the stage's copies.
static struct cudaKernelNodeParams launch_of(const weft_gpu_t *gpu, const weft_staging_t *stage, void **argument) {
  size_t bytes = 0;
  for (size_t i = 0; i < stage->count; i++) bytes = WEFT_MAX(bytes, stage->copies[i].bytes);
  unsigned blocks = (unsigned)WEFT_MIN(bytes / BYTES_PER_BLOCK + 1, MOST_BLOCKS);
  return (struct cudaKernelNodeParams){.func = atomic_load(&gpu->stage_kernel),
                                       .gridDim = {blocks, (unsigned)WEFT_MAX(stage->count, 1), 1},
                                       .blockDim = {THREADS, 1, 1},
                                       .kernelParams = argument};
}

weft_status_t weft_stage_emit(weft_emitter_t *emitter, weft_staging_t *stage, weft_frontier_t *frontier) {
  struct cudaKernelNodeParams launch = launch_of(emitter->gpu, stage, (void *[]){stage->copies});
  WEFT_TRY(weft_emit_launch(emitter, &launch, weft_capability_starts_early(emitter->gpu->programs.compute_capability),
                            frontier));
  stage->node = frontier->nodes[0];
  return WEFT_OK;
}

weft_status_t weft_stage_patch(const weft_gpu_t *gpu, weft_staging_t *stage, cudaGraphExec_t instance,
                               const weft_copy_t *copies, size_t count) {
  if (!stage->node) return WEFT_OK;
  weft_staging_t patched = *stage;
  fill(&patched, copies, count);
  if (memcmp(patched.copies, stage->copies, sizeof stage->copies) == 0) return WEFT_OK;
  struct cudaKernelNodeParams launch = launch_of(gpu, &patched, (void *[]){patched.copies});
  stage->copies[0].bytes = SIZE_MAX;  // Until both calls succeed, it matches no route.
  WEFT_TRY(weft_patch_kernel(instance, stage->node, &launch));
  *stage = patched;
  return WEFT_OK;
}

weft_status_t weft_stage_launch_rest(const weft_gpu_t *gpu, const weft_staging_t *stage, const weft_copy_t *copies,
                                     size_t count, cudaStream_t stream) {
  weft_staging_t rest;
  for (size_t done = stage->count; done < count; done += rest.count) {
    fill(&rest, copies + done, count - done);
    struct cudaKernelNodeParams launch = launch_of(gpu, &rest, (void *[]){rest.copies});
    WEFT_TRY_CUDA(cudaLaunchKernel(launch.func, launch.gridDim, launch.blockDim, launch.kernelParams, 0, stream));
  }
  return WEFT_OK;
}
