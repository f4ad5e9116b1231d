// The CUDA back end: opening a GPU, and its memory.
#include "capture/backend.h"

#include <stdio.h>

#include "capture/driver/loader.h"
#include "capture/gpu/gpu.h"
#include "capture/launch/queue.h"
#include "runtime/base/context.h"

// Someone who asks for CUDA learns of any library that is missing, with or without a GPU. Anyone else needs only the
// runtime to look for a GPU, and on a machine with no driver has no use for advice on installing it.
static weft_status_t load_first(weft_device_t wanted) {
  weft_status_t status = weft_load_cuda_runtime();
  if (status == WEFT_OK && wanted == WEFT_DEVICE_CUDA) status = weft_load_cuda_libraries();
  if (status == WEFT_OK) return WEFT_OK;
  bool has_driver = weft_driver_is_installed();
  WEFT_REQUIRE(has_driver || wanted == WEFT_DEVICE_CUDA, status, "no CUDA GPU is usable: the NVIDIA driver is missing");
  return weft_fail(status, "no CUDA GPU is usable: %s%s", weft_last_error(),
                   has_driver ? "" : "; the NVIDIA driver is missing too");
}

static weft_status_t find_gpu(uint32_t index) {
  int count = 0;
  cudaError_t result = cudaGetDeviceCount(&count);
  weft_status_t status = weft_cuda_status(result, "cudaGetDeviceCount");
  if (status == WEFT_ERROR_DEVICE_LOST) return status;
  WEFT_REQUIRE(result != cudaErrorInsufficientDriver, WEFT_ERROR_NO_DEVICE,
               "no CUDA GPU is usable: the NVIDIA driver is missing, or too old for CUDA 13; "
               "libcuda.so.1 comes with it, in release 580 or later");
  WEFT_REQUIRE(result == cudaSuccess && count, WEFT_ERROR_NO_DEVICE, "no CUDA GPU is usable: %s",
               cudaGetErrorString(result == cudaSuccess ? cudaErrorNoDevice : result));
  WEFT_REQUIRE(index < (uint32_t)count, WEFT_ERROR_NO_DEVICE, "there is no CUDA GPU %u; this machine has %d", index,
               count);
  return WEFT_OK;
}

static weft_status_t open_libraries(weft_gpu_t *gpu) {
  WEFT_TRY(weft_handles_take(&gpu->primary, &gpu->handles));
  gpu->libraries.cublaslt = gpu->handles->cublaslt;
  gpu->capturing = gpu->libraries;
  weft_libraries_t *both[] = {&gpu->libraries, &gpu->capturing};
  for (size_t i = 0; i < WEFT_COUNT(both); i++) {
    both[i]->stream = gpu->handles->streams[i];
    both[i]->cudnn = gpu->handles->cudnn[i];
  }
  return WEFT_OK;
}

static weft_status_t set_up_gpu(weft_gpu_t *gpu, weft_device_info_t *out_info) {
  struct cudaDeviceProp properties;
  int driver = 0;
  int runtime = 0;
  WEFT_TRY_CUDA(cudaGetDeviceProperties(&properties, gpu->index));
  WEFT_TRY_CUDA(cudaDriverGetVersion(&driver));
  WEFT_TRY_CUDA(cudaRuntimeGetVersion(&runtime));
  snprintf(gpu->name, sizeof gpu->name, "%s", properties.name);
  uint32_t capability = gpu->programs.compute_capability = (uint32_t)(10 * properties.major + properties.minor);
  WEFT_REQUIRE(capability >= WEFT_OLDEST_CAPABILITY, WEFT_ERROR_NO_DEVICE,
               "no CUDA GPU is usable: %s is sm_%u, older than sm_%d", gpu->name, capability, WEFT_OLDEST_CAPABILITY);
  gpu->l2_bytes = (size_t)properties.l2CacheSize;
  gpu->multiprocessors = (uint32_t)properties.multiProcessorCount;
  gpu->shared_bytes = (uint32_t)properties.sharedMemPerMultiprocessor;
  WEFT_TRY(weft_programs_identify(&gpu->programs));
  WEFT_TRY(open_libraries(gpu));
  *out_info = (weft_device_info_t){.name = gpu->name,
                                   .compute_capability = capability,
                                   .driver_version = (uint32_t)driver,
                                   .runtime_version = (uint32_t)runtime,
                                   .cublaslt_version = (uint32_t)cublasLtGetVersion(),
                                   .cudnn_version = (uint32_t)cudnnGetVersion()};
  return WEFT_OK;
}

static void initialize_nvtx(void) {
  nvtxInitialize(NULL);
}

// NVTX fills in its table of functions on the first call, while other threads read that table with no lock.
static nvtxDomainHandle_t create_domain(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, initialize_nvtx);
  return nvtxDomainCreateA("weft");
}

static weft_status_t cuda_open(const weft_context_t *context, const weft_engine_options_t *options,
                               weft_device_info_t *out_info, void **out_device) {
  WEFT_TRY(load_first(options->device));
  WEFT_TRY(find_gpu(options->device_index));
  // This comes before the primary context, whose memory on the GPU would outlast a fall back to the CPU.
  WEFT_REQUIRE(weft_load_cuda_libraries() == WEFT_OK, WEFT_ERROR_NO_DEVICE, "CUDA GPU %u cannot be used: %s",
               options->device_index, weft_last_error());
  weft_gpu_t *gpu = *out_device = weft_allocate(context, 1, sizeof *gpu);
  WEFT_CHECK_MEMORY(gpu);
  pthread_mutex_init(&gpu->capture_lock, NULL);
  pthread_mutex_init(&gpu->programs.lock, NULL);
  pthread_mutex_init(&gpu->refusals.lock, NULL);
  weft_choices_open(&gpu->choices, context);
  gpu->index = (int)options->device_index;
  gpu->domain = create_domain();
  gpu->pool.context = gpu->programs.pool.context = gpu->refusals.pool.context = gpu->libraries.context = context;
  gpu->libraries.allows_tf32 = options->precision == WEFT_PRECISION_TF32;
  WEFT_TRY(weft_primary_retain(&gpu->primary, gpu->index));
  weft_status_t status;
  WEFT_ON_GPU(gpu, status = set_up_gpu(gpu, out_info));
  return status;
}

static void cuda_close(void *device) {
  weft_gpu_t *gpu = device;
  weft_device_scope_t previous = weft_gpu_enter(gpu);
  weft_shared_table_close(&gpu->choices);
  weft_programs_clear(&gpu->programs);
  weft_handles_give_back(gpu->handles);
  weft_gpu_leave(gpu, previous);
  weft_pool_clear(&gpu->pool);
  weft_pool_clear(&gpu->refusals.pool);
  pthread_mutex_destroy(&gpu->refusals.lock);
  pthread_mutex_destroy(&gpu->capture_lock);
  pthread_mutex_destroy(&gpu->programs.lock);
  weft_release(gpu->pool.context, gpu);
}

// A result names a variant by its position, which holds for one release of weft's kernels and of each library.
static const char *cuda_use_tuner(void *device, const weft_device_info_t *info, weft_tuner_t *tuner) {
  weft_gpu_t *gpu = device;
  gpu->tuner = gpu->programs.tuner = tuner;
  snprintf(gpu->target, sizeof gpu->target, "%s, sm_%u, cuBLASLt %u, cuDNN %u, weft %s, kernels %.16s", info->name,
           info->compute_capability, info->cublaslt_version, info->cudnn_version, weft_version(),
           weft_digest_name(&gpu->programs.toolchain).text);
  return gpu->target;
}

static weft_status_t cuda_select(void *device, weft_plan_t *plan) {
  weft_gpu_t *gpu = device;
  weft_status_t status;
  WEFT_ON_GPU(gpu, status = weft_gpu_select(gpu, plan));
  return status;
}

static void report_no_bf16(void *device) {
  weft_gpu_t *gpu = device;
  if (atomic_exchange(&gpu->has_reported_no_bf16, true)) return;
  weft_log(gpu->pool.context, WEFT_LOG_NOTICE,
           "%s cannot multiply bf16, so products, convolutions and attention run in float32, with weights of twice the "
           "size; fp16 would use its tensor cores",
           gpu->name);
}

static void cuda_adapt(void *device, weft_target_t *target) {
  target->compute_capability = ((weft_gpu_t *)device)->programs.compute_capability;
  target->has_programmatic_edges = weft_capability_starts_early(target->compute_capability);
  if (target->compute_capability < 80) target->report_no_bf16 = report_no_bf16;
  target->select = cuda_select;
}

const weft_backend_t weft_cuda_backend = {
    .alignment = 64,
    .open = cuda_open,
    .close = cuda_close,
    .use_tuner = cuda_use_tuner,
    .adapt = cuda_adapt,
    .allocate = weft_gpu_allocate,
    .release = weft_gpu_release,
    .pin = weft_gpu_pin,
    .unpin = weft_gpu_unpin,
    .open_queue = weft_queue_open,
    .close_queue = weft_queue_close,
    .copy = weft_queue_copy,
    .locate = weft_queue_locate,
    .build = weft_queue_build,
    .route = weft_queue_route,
    .refresh = weft_queue_refresh,
    .destroy = weft_queue_destroy,
    .launch = weft_queue_launch,
    .is_capturing = weft_queue_is_capturing,
    .join = weft_queue_join,
    .time = weft_queue_time,
    .profile = weft_queue_profile,
    .wait = weft_queue_wait,
    .take_fault = weft_queue_take_fault,
    .drain = weft_queue_drain,
    .await_stream = weft_queue_await_stream,
};
