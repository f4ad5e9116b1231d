// The CUDA back end's device, which an engine's sessions share.
#pragma once

#include <nvtx3/nvToolsExt.h>
#include <pthread.h>

#include "capture/gpu/choice.h"
#include "capture/gpu/handles.h"
#include "capture/gpu/memory.h"
#include "capture/gpu/scope.h"
#include "capture/gpu/setbacks.h"
#include "capture/kernels/program.h"
#include "runtime/backend/backend.h"
#include "runtime/plan/plan.h"

typedef struct weft_gpu {
  int index;
  weft_primary_t primary;
  weft_handles_t *handles;
  char name[256];
  size_t l2_bytes;
  uint32_t multiprocessors, shared_bytes;  // The bytes are those of one multiprocessor.
  nvtxDomainHandle_t domain;
  _Atomic(void *) stage_kernel;  // NULL until something is bound.
  _Atomic(bool) has_reported_no_bf16;

  // These three have locks of their own, which are not held while anything is compiled or timed.
  weft_programs_t programs;
  weft_shared_table_t choices;  // Of weft_choice_t.
  weft_refusals_t refusals;

  // Sessions build their graphs with a second stream and cuDNN handle, so that planning and timing never hold them up.
  pthread_mutex_t capture_lock;  // Held while one step is captured. It also keeps a library's plan to one thread.
  weft_libraries_t capturing;

  // The rest is used only in selection, which the engine lets one thread do at a time.
  weft_libraries_t libraries;
  weft_pool_t pool;
  weft_tuner_t *tuner;  // The engine's.
  char target[512];     // What a result must have been measured on.
} weft_gpu_t;

// Runs a statement with the GPU current.
#define WEFT_ON_GPU(gpu, statement)                      \
  do {                                                   \
    weft_device_scope_t previous_ = weft_gpu_enter(gpu); \
    statement;                                           \
    weft_gpu_leave(gpu, previous_);                      \
  } while (0)

// Records the second event, waits for the stream, and gives the time since the first.
weft_status_t weft_gpu_finish_timing(cudaStream_t stream, const cudaEvent_t *events, double *out_microseconds);

// Launches between two events, waits, and gives the time between them.
weft_status_t weft_gpu_time(cudaGraphExec_t executable, cudaStream_t stream, const cudaEvent_t *events,
                            double *out_microseconds);

// Settles how each step runs, timing the candidates if no result says, and loads its kernel. One thread at a time.
weft_status_t weft_gpu_select(weft_gpu_t *gpu, weft_plan_t *plan);
