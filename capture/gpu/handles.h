// cuBLASLt's and cuDNN's handles. Destroying one synchronises the device, which spoils a capture on any thread of the
// application. So they last as long as the process, and pass from one engine to the next.
#pragma once

#include "capture/gpu/scope.h"

typedef struct weft_handles {
  cublasLtHandle_t cublaslt;  // Several threads may use it at once.
  cudnnHandle_t cudnn[2];
  // One for each cuDNN handle. They stay with it, because moving a handle to the default stream spoils a capture too.
  cudaStream_t streams[2];

  unsigned long long context_id;
  struct weft_handles *next;
} weft_handles_t;

// For the context that is current. On failure too, give back what it gave.
weft_status_t weft_handles_take(const weft_primary_t *primary, weft_handles_t **out_handles);

// Accepts NULL.
void weft_handles_give_back(weft_handles_t *handles);
