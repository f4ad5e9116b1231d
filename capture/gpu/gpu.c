// Timing a launch.
#include "capture/gpu/gpu.h"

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
