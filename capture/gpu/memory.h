// A GPU's memory and pinned host memory, from the context's allocators or else from CUDA. `device` is a weft_gpu_t.
#pragma once

#include "capture/driver/status.h"

// NULL on failure.
weft_status_t weft_gpu_allocate(void *device, size_t bytes, void **out_memory);
weft_status_t weft_gpu_pin(void *device, size_t bytes, void **out_memory);

// These accept NULL. The application's allocator does not wait, so no work that uses the memory may be in flight.
void weft_gpu_release(void *device, void *memory);
void weft_gpu_unpin(void *device, void *memory);

// Waits for a stream, and gives `status` unless that is WEFT_OK and the wait fails. Whatever it gives, the stream's
// work has ended.
weft_status_t weft_gpu_finish(cudaStream_t stream, weft_status_t status);
