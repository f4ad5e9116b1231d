// Locking a GPU for a capture, and timing a launch.
#include "capture/gpu/gpu.h"

// Destroying a library's handle synchronises the device, which would spoil a capture by any engine of the process.
static pthread_rwlock_t captures = PTHREAD_RWLOCK_INITIALIZER;

void weft_gpu_lock_capture(weft_gpu_t *gpu) {
  pthread_mutex_lock(&gpu->capture_lock);
  pthread_rwlock_rdlock(&captures);
}

void weft_gpu_unlock_capture(weft_gpu_t *gpu) {
  pthread_rwlock_unlock(&captures);
  pthread_mutex_unlock(&gpu->capture_lock);
}

void weft_gpu_exclude_captures(void) {
  pthread_rwlock_wrlock(&captures);
}

void weft_gpu_allow_captures(void) {
  pthread_rwlock_unlock(&captures);
}

weft_status_t weft_gpu_finish_timing(cudaStream_t stream, const cudaEvent_t *events, double *out_microseconds) {
  float milliseconds = 0;
  WEFT_TRY(weft_gpu_finish(stream, WEFT_CUDA(cudaEventRecord(events[1], stream))));
  WEFT_TRY_CUDA(cudaEventElapsedTime(&milliseconds, events[0], events[1]));
  *out_microseconds = 1e3 * milliseconds;
  return WEFT_OK;
}

weft_status_t weft_gpu_time(cudaGraphExec_t executable, cudaStream_t stream, const cudaEvent_t *events,
                            double *out_microseconds) {
  WEFT_TRY_CUDA(cudaEventRecord(events[0], stream));
  WEFT_TRY_CUDA(cudaGraphLaunch(executable, stream));
  return weft_gpu_finish_timing(stream, events, out_microseconds);
}
