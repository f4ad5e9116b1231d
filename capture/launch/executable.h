// A plan as an instantiated native graph. The GPU must be current for each call.
#pragma once

#include "capture/emit/staging.h"

// Starts with everything up to `has_stage` set, and with the context of its graph resources.
typedef struct weft_gpu_executable {
  weft_executable_t base;
  weft_gpu_t *gpu;
  weft_frame_t frame;   // Its arrays last as long as the executable.
  cudaStream_t stream;  // For uploads.
  uint32_t *fault;      // The device's address of the word that takes a fault code.
  uint32_t fault_base;
  bool has_stage[WEFT_SIDES];
  weft_graph_resources_t resources;
  weft_staging_t stages[WEFT_SIDES];
  const weft_route_t *route;         // NULL: the frame's first addresses, and no copies.
  uint32_t step_count;               // With those of regions.
  struct weft_gpu_executable *next;  // Of its queue.
  cudaGraphExec_t instance;
} weft_gpu_executable_t;

// Emits the plan and instantiates it. On failure too, clear the executable afterwards.
weft_status_t weft_executable_build(weft_gpu_executable_t *executable);

// Makes later launches see the scalars' present values.
weft_status_t weft_executable_refresh(weft_gpu_executable_t *executable);

weft_status_t weft_executable_route(weft_gpu_executable_t *executable, const weft_route_t *route);

// Launches the graph, and around it any copies of the route that it has no node for.
weft_status_t weft_executable_launch(const weft_gpu_executable_t *executable, cudaStream_t stream);

weft_status_t weft_executable_launch_other_copies(const weft_gpu_executable_t *executable, int side,
                                                  cudaStream_t stream);

// As a launch, into a stream that is being captured. See the back end's `join`.
weft_status_t weft_executable_join(const weft_gpu_executable_t *executable, cudaStream_t stream,
                                   weft_callback_t *release_capture, void *user);

// Frees all that building made.
void weft_executable_clear(weft_gpu_executable_t *executable);

// If the fault code is one of its own, fails with a message that names the node and the regions around it.
weft_status_t weft_executable_blame(const weft_gpu_executable_t *executable, uint32_t code);
