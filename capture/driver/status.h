// Turning the result of a CUDA, cuBLASLt or cuDNN call into a status and a message.
#pragma once

#include "capture/driver/imports.h"
#include "runtime/base/error.h"

// `call` is the text of the call, of which the message keeps the function's name.
weft_status_t weft_cuda_status(cudaError_t result, const char *call);
weft_status_t weft_cublas_status(cublasStatus_t result, const char *call);
weft_status_t weft_cudnn_status(cudnnStatus_t result, const char *call);

// For a call of the driver's, which leaves the runtime's last error alone.
weft_status_t weft_driver_status(cudaError_t result, const char *call);

bool weft_error_is_sticky(cudaError_t result);

// Gives the status of a failure, or WEFT_ERROR_DEVICE_LOST if a sticky error lies behind it. The GPU must be current.
weft_status_t weft_unless_lost(weft_status_t status);

// No other way to run a step would do better, or it would win for a reason that does not last.
static inline bool weft_status_ends_search(weft_status_t status) {
  return status == WEFT_ERROR_MEMORY || status == WEFT_ERROR_DEVICE_LOST;
}

// How many of this thread's calls have failed other than by refusing their arguments, and so might work next time.
size_t weft_transient_failure_count(void);

#define WEFT_CUDA(call) weft_cuda_status(call, #call)
#define WEFT_TRY_CUDA(call) WEFT_TRY(weft_cuda_status(call, #call))
#define WEFT_TRY_CUBLAS(call) WEFT_TRY(weft_cublas_status(call, #call))
#define WEFT_TRY_CUDNN(call) WEFT_TRY(weft_cudnn_status(call, #call))
