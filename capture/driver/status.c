// Messages for failed calls, and the kinds of failure.
#include "capture/driver/status.h"

#include <string.h>

static _Thread_local size_t transient_failures;

size_t weft_transient_failure_count(void) {
  return transient_failures;
}

// Those of which driver_types.h says that the process must be relaunched.
bool weft_error_is_sticky(cudaError_t result) {
  switch (result) {
    case cudaErrorContained:
    case cudaErrorIllegalAddress:
    case cudaErrorLaunchTimeout:
    case cudaErrorAssert:
    case cudaErrorHardwareStackError:
    case cudaErrorIllegalInstruction:
    case cudaErrorMisalignedAddress:
    case cudaErrorInvalidAddressSpace:
    case cudaErrorInvalidPc:
    case cudaErrorLaunchFailure:
    case cudaErrorTensorMemoryLeak:
    case cudaErrorMpsClientTerminated:
    case cudaErrorExternalDevice: return true;
    default: return false;
  }
}

static weft_status_t fail(bool is_memory, const char *call, const char *reason, const char *detail) {
  return weft_fail(is_memory ? WEFT_ERROR_MEMORY : WEFT_ERROR_DEVICE, "%.*s failed: %s%s%s", (int)strcspn(call, "("),
                   call, reason, *detail ? ": " : "", detail);
}

static weft_status_t lose_device(cudaError_t cause) {
  return weft_fail(WEFT_ERROR_DEVICE_LOST, "%s; %s is a sticky CUDA error, so the process must restart to use the GPU",
                   weft_last_error(), cudaGetErrorName(cause));
}

// Any call that needs the context gives its sticky error, and this one neither waits nor touches a stream.
weft_status_t weft_unless_lost(weft_status_t status) {
  cudaError_t result = cudaMemGetInfo(&(size_t){0}, &(size_t){0});
  if (result != cudaSuccess) cudaGetLastError();
  return weft_error_is_sticky(result) && status != WEFT_ERROR_DEVICE_LOST ? lose_device(result) : status;
}

weft_status_t weft_driver_status(cudaError_t result, const char *call) {
  if (result == cudaSuccess) return WEFT_OK;
  transient_failures += result != cudaErrorInvalidValue && result != cudaErrorNotSupported;
  weft_status_t status = fail(result == cudaErrorMemoryAllocation, call, cudaGetErrorString(result), "");
  return weft_error_is_sticky(result) ? lose_device(result) : status;
}

weft_status_t weft_cuda_status(cudaError_t result, const char *call) {
  if (result != cudaSuccess) cudaGetLastError();  // Or the application's next check would find it.
  return weft_driver_status(result, call);
}

weft_status_t weft_cublas_status(cublasStatus_t result, const char *call) {
  if (result == CUBLAS_STATUS_SUCCESS) return WEFT_OK;
  weft_status_t status = fail(result == CUBLAS_STATUS_ALLOC_FAILED, call, cublasLtGetStatusString(result), "");
  if (result == CUBLAS_STATUS_NOT_SUPPORTED || result == CUBLAS_STATUS_INVALID_VALUE) return status;
  transient_failures++;
  return weft_unless_lost(status);
}

weft_status_t weft_cudnn_status(cudnnStatus_t result, const char *call) {
  if (result == CUDNN_STATUS_SUCCESS) return WEFT_OK;
  char detail[512] = "";
  cudnnGetLastErrorString(detail, sizeof detail);
  bool is_memory = result == CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED ||
                   result == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED;
  weft_status_t status = fail(is_memory, call, cudnnGetErrorString(result), detail);
  int category = CUDNN_STATUS_CATEGORY(result);
  if (category == CUDNN_STATUS_NOT_SUPPORTED || category == CUDNN_STATUS_BAD_PARAM) return status;
  transient_failures += result != CUDNN_STATUS_INTERNAL_ERROR_COMPILATION_FAILED;
  return weft_unless_lost(status);
}
