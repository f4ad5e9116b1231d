// The primary context, the capture mode and the last error, which all belong to the caller's thread.
#include "capture/gpu/gpu.h"
#include "runtime/base/context.h"

static weft_status_t find_in_driver(const char *name, void *out_function) {
  enum { SIGNATURES_OF = 12000 };
  void *function = NULL;
  WEFT_TRY_CUDA(cudaGetDriverEntryPointByVersion(name, &function, SIGNATURES_OF, cudaEnableDefault, NULL));
  WEFT_REQUIRE(function, WEFT_ERROR_DEVICE, "the NVIDIA driver lacks %s", name);
  memcpy(out_function, &function, sizeof function);
  return WEFT_OK;
}

// The driver and the runtime number their errors alike.
weft_status_t weft_primary_retain(weft_primary_t *primary, int index) {
  CUdevice device;
  __typeof__(cuDeviceGet) *get;
  __typeof__(cuDevicePrimaryCtxRetain) *retain;
  WEFT_TRY(find_in_driver("cuDeviceGet", &get));
  WEFT_TRY(find_in_driver("cuDevicePrimaryCtxRetain", &retain));
  WEFT_TRY(find_in_driver("cuCtxPushCurrent", &primary->push));
  WEFT_TRY(find_in_driver("cuCtxPopCurrent", &primary->pop));
  WEFT_TRY(find_in_driver("cuCtxGetId", &primary->identify));
  WEFT_TRY(weft_driver_status((cudaError_t)get(&device, index), "cuDeviceGet"));
  CUcontext context;
  cudaError_t result = (cudaError_t)retain(&context, device);
  WEFT_REQUIRE(result != cudaErrorDevicesUnavailable, WEFT_ERROR_NO_DEVICE, "CUDA GPU %d is busy or unavailable",
               index);
  WEFT_TRY(weft_driver_status(result, "cuDevicePrimaryCtxRetain"));
  primary->context = context;
  return WEFT_OK;
}

// In the relaxed mode, allocating and freeing do not spoil a capture that this thread or another has begun.
weft_device_scope_t weft_gpu_enter(const weft_gpu_t *gpu) {
  weft_device_scope_t previous = {.mode = cudaStreamCaptureModeRelaxed};
  previous.is_pushed = gpu->primary.context && gpu->primary.push(gpu->primary.context) == CUDA_SUCCESS;
  if (!previous.is_pushed) return previous;
  previous.unread_error = cudaPeekAtLastError();
  cudaThreadExchangeStreamCaptureMode(&previous.mode);
  return previous;
}

// CUDA keeps one error for each thread and has no call that puts one back.
void weft_gpu_leave(const weft_gpu_t *gpu, weft_device_scope_t previous) {
  if (!previous.is_pushed) return;
  cudaThreadExchangeStreamCaptureMode(&previous.mode);
  if (cudaPeekAtLastError() != previous.unread_error) {
    cudaGetLastError();
    if (previous.unread_error)
      weft_log(gpu->pool.context, WEFT_LOG_NOTICE, "a CUDA call of weft's displaced the application's unread error: %s",
               cudaGetErrorString(previous.unread_error));
  }
  gpu->primary.pop(&(CUcontext){NULL});
}
