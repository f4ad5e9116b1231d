// Asking for memory, checking what the application's allocator gives, and saying what was short.
#include "capture/gpu/gpu.h"
#include "runtime/base/context.h"

typedef enum kind { ON_GPU, PINNED } kind_t;

// NULL if CUDA is to allocate.
static const weft_gpu_allocator_t *allocator_of(const weft_gpu_t *gpu, kind_t kind) {
  const weft_context_t *context = gpu->pool.context;
  if (!context) return NULL;
  const weft_gpu_allocator_t *allocator = kind == PINNED ? &context->options.pinned : &context->options.device;
  return allocator->allocate ? allocator : NULL;
}

static void release(const weft_gpu_t *gpu, kind_t kind, void *memory) {
  if (!memory) return;
  const weft_gpu_allocator_t *allocator = allocator_of(gpu, kind);
  weft_device_scope_t previous = weft_gpu_enter(gpu);
  if (allocator) {
    allocator->release(allocator->user, (uint32_t)gpu->index, memory);
  } else {
    (kind == PINNED ? cudaFreeHost : cudaFree)(memory);
  }
  weft_gpu_leave(gpu, previous);
}

static weft_status_t check_given(const weft_gpu_t *gpu, kind_t kind, void *memory) {
  const char *name = kind == PINNED ? "pinned" : "device";
  WEFT_REQUIRE((uintptr_t)memory % WEFT_GPU_ALIGNMENT == 0, WEFT_ERROR_ARGUMENT,
               "the context's %s allocator gave %p, which is not aligned to %d bytes", name, memory,
               WEFT_GPU_ALIGNMENT);
  struct cudaPointerAttributes found;
  WEFT_TRY_CUDA(cudaPointerGetAttributes(&found, memory));
  bool is_right = kind == PINNED ? found.type == cudaMemoryTypeHost && found.devicePointer == memory
                                 : found.type == cudaMemoryTypeDevice && found.device == gpu->index;
  WEFT_REQUIRE(is_right || found.type == cudaMemoryTypeManaged, WEFT_ERROR_ARGUMENT,
               "the context's %s allocator gave %p, which is not %s GPU %d", name, memory,
               kind == PINNED ? "pinned and mapped for" : "on", gpu->index);
  return WEFT_OK;
}

// An allocator that gives NULL may have met a sticky error, which asking what is free brings out.
static weft_status_t report_shortage(const weft_gpu_t *gpu, kind_t kind, size_t bytes) {
  size_t unused = 0;
  size_t total = 0;
  weft_status_t status = WEFT_CUDA(cudaMemGetInfo(&unused, &total));
  if (status == WEFT_ERROR_DEVICE_LOST) return status;
  const char *source = allocator_of(gpu, kind) ? " from the context's allocator" : "";
  WEFT_REQUIRE(kind == ON_GPU, WEFT_ERROR_MEMORY, "out of pinned memory: %zu bytes were needed%s", bytes, source);
  WEFT_REQUIRE(status == WEFT_OK, WEFT_ERROR_MEMORY, "out of GPU memory: %zu bytes were needed%s", bytes, source);
  return weft_fail(WEFT_ERROR_MEMORY, "out of GPU memory: %zu bytes were needed%s, and GPU %d has %zu of %zu free",
                   bytes, source, gpu->index, unused, total);
}

static weft_status_t obtain(const weft_gpu_t *gpu, kind_t kind, size_t bytes, void **out_memory) {
  const weft_gpu_allocator_t *allocator = allocator_of(gpu, kind);
  void *memory = NULL;
  weft_status_t status;
  if (allocator) {
    memory = allocator->allocate(allocator->user, (uint32_t)gpu->index, bytes);
    if (!memory) return report_shortage(gpu, kind, bytes);
    status = check_given(gpu, kind, memory);
    if (status != WEFT_OK) release(gpu, kind, memory);
  } else {
    status = kind == PINNED ? WEFT_CUDA(cudaHostAlloc(&memory, bytes, cudaHostAllocMapped))
                            : WEFT_CUDA(cudaMalloc(&memory, bytes));
  }
  *out_memory = status == WEFT_OK ? memory : NULL;
  return status == WEFT_ERROR_MEMORY ? report_shortage(gpu, kind, bytes) : status;
}

static weft_status_t allocate(const weft_gpu_t *gpu, kind_t kind, size_t bytes, void **out_memory) {
  *out_memory = NULL;
  weft_status_t status;
  WEFT_ON_GPU(gpu, status = obtain(gpu, kind, WEFT_MAX(bytes, 1), out_memory));
  return status;
}

weft_status_t weft_gpu_allocate(void *device, size_t bytes, void **out_memory) {
  return allocate(device, ON_GPU, bytes, out_memory);
}

weft_status_t weft_gpu_pin(void *device, size_t bytes, void **out_memory) {
  return allocate(device, PINNED, bytes, out_memory);
}

void weft_gpu_release(void *device, void *memory) {
  release(device, ON_GPU, memory);
}

void weft_gpu_unpin(void *device, void *memory) {
  release(device, PINNED, memory);
}

// A stream that cannot be waited for may still be running, so the whole device is waited for instead.
weft_status_t weft_gpu_finish(cudaStream_t stream, weft_status_t status) {
  cudaError_t result = cudaStreamSynchronize(stream);
  if (result == cudaSuccess) return status;
  bool is_lost = weft_error_is_sticky(result);
  if (!is_lost) cudaDeviceSynchronize();
  return status == WEFT_OK || is_lost ? weft_cuda_status(result, "cudaStreamSynchronize") : status;
}
