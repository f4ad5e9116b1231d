// The kernel that makes a route's copies. It takes less time than copy nodes do, is patched in one call however many
// pointers change, and reads and writes pinned host memory across the bus.
#pragma once

#include "capture/emit/emit.h"

enum { WEFT_STAGE_COPIES = 16 };

// The copies before a plan's steps, or those after.
typedef struct weft_staging {
  cudaGraphNode_t node;                   // NULL if the graph was built with no need of one.
  weft_copy_t copies[WEFT_STAGE_COPIES];  // The node's arguments.
  size_t count;
} weft_staging_t;

// Loads the kernel, unless that is done. The GPU must be current, as for the rest.
weft_status_t weft_stage_load(weft_gpu_t *gpu);

weft_status_t weft_stage_emit(weft_emitter_t *emitter, weft_staging_t *stage, weft_frontier_t *frontier);

// Gives the stage's node as many of the copies as it takes.
weft_status_t weft_stage_patch(const weft_gpu_t *gpu, weft_staging_t *stage, cudaGraphExec_t instance,
                               const weft_copy_t *copies, size_t count);

// Launches the copies that the node did not take.
weft_status_t weft_stage_launch_rest(const weft_gpu_t *gpu, const weft_staging_t *stage, const weft_copy_t *copies,
                                     size_t count, cudaStream_t stream);
