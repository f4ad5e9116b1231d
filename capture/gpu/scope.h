// Making a GPU current for the length of a call, and leaving the caller's thread as it was.
#pragma once

#include <cuda.h>

#include "capture/driver/status.h"

// A GPU's primary context. It is pushed and popped through the driver, because going back with cudaSetDevice would
// create a context on device 0 for a thread that never used it.
typedef struct weft_primary {
  CUcontext context;  // NULL until it is retained.
  __typeof__(cuCtxPushCurrent) *push;
  __typeof__(cuCtxPopCurrent) *pop;
  __typeof__(cuCtxGetId) *identify;
} weft_primary_t;

// It is never released, as the runtime never releases its own: the application may still have memory in it.
weft_status_t weft_primary_retain(weft_primary_t *primary, int index);

// What a thread had before it entered.
typedef struct weft_device_scope {
  enum cudaStreamCaptureMode mode;
  cudaError_t unread_error;  // The application's.
  bool is_pushed;
} weft_device_scope_t;

struct weft_gpu;

// Makes the GPU current until weft_gpu_leave(), which also clears any error that the calls between them left.
weft_device_scope_t weft_gpu_enter(const struct weft_gpu *gpu);
void weft_gpu_leave(const struct weft_gpu *gpu, weft_device_scope_t previous);
