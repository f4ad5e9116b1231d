// Whichever allocation or call fails, the caller gets a status and a message or the right answer. Nothing leaks, other
// objects still work, and so does a second try. Tuning repeats its calls, so only the first from each place fails
// unless WEFT_EVERY_FAULT is set.
#include <glob.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/capture/service.h"
#include "tests/simulator/simulator.h"
#include "tests/support/files.h"

typedef enum fault { HOST_MEMORY, DEVICE_MEMORY, CALL, STICKY_CALL } fault_t;

static bool has_struck(const service_t *service) {
  return service->calls.failed || service->host.requests >= service->host.failing_request ||
         service->device.requests >= service->device.failing_request;
}

static bool is_well_reported(const service_t *service, fault_t fault, weft_status_t status) {
  if (!has_struck(service)) return EXPECT_OK(status);
  const char *failed = service->calls.failed;
  switch (fault) {
    case HOST_MEMORY: return EXPECT_FAILS(status, WEFT_ERROR_MEMORY, "out of host memory");
    case DEVICE_MEMORY: return EXPECT_FAILS(status, WEFT_ERROR_MEMORY, "bytes were needed from the context's");
    case STICKY_CALL: return EXPECT_FAILS(status, WEFT_ERROR_DEVICE_LOST, "the process must restart");
    default: break;
  }
  if (strcmp(failed, "cudaGetDeviceCount") == 0) return EXPECT_FAILS(status, WEFT_ERROR_NO_DEVICE, "no CUDA GPU");
  return EXPECT_FAILS(status, WEFT_ERROR_DEVICE, strncmp(failed, "nvrtc", 5) ? failed : "NVRTC failed");
}

// Stops after the stage that the fault strikes, or the one that meets it if it is sticky.
static bool survives(service_t *service, service_stage_t *const *stages, fault_t fault) {
  bool is_right = true;
  for (; *stages && is_right && (fault == STICKY_CALL || !has_struck(service)); stages++) {
    weft_status_t status = (*stages)(service);
    if (service->stream && fault != STICKY_CALL) is_right &= EXPECT_EQ(cudaPeekAtLastError(), cudaSuccess);
    if (status == WEFT_OK) continue;
    bool is_compiler = service->calls.failed && strncmp(service->calls.failed, "nvrtc", 5) == 0;
    if (fault == STICKY_CALL) return is_compiler || is_well_reported(service, fault, status);
    is_right &= is_well_reported(service, fault, status);
    is_right &= EXPECT_OK((*stages)(service));
  }
  if (!has_struck(service) || !service->bystander || fault == STICKY_CALL) return is_right;
  return is_right && EXPECT_OK(service_ask(service->session, 1)) && EXPECT_OK(service_ask(service->bystander, 1));
}

static void empty_cache(void) {
  glob_t found = {0};
  glob(test_path("cache/*").text, 0, NULL, &found);
  for (size_t i = 0; i < found.gl_pathc; i++) unlink(found.gl_pathv[i]);
  globfree(&found);
}

static size_t live_objects(void) {
  return test_gpu_is_simulated() ? SIMULATOR(weft_simulator_live_objects)() : 0;
}

static service_t service_failing(fault_t fault, size_t turn, bool is_thorough) {
  return (service_t){.host.failing_request = fault == HOST_MEMORY ? turn : SIZE_MAX,
                     .device.failing_request = fault == DEVICE_MEMORY ? turn : SIZE_MAX,
                     .calls = {.failing_call = fault >= CALL ? turn : SIZE_MAX,
                               .most_repeats = is_thorough ? 0 : 1,
                               .is_sticky = fault == STICKY_CALL}};
}

// A start has an empty cache each time, and must time all that it would have with no fault. A life has a full one.
static void sweep_with(weft_engine_options_t options, service_stage_t *const *stages, fault_t fault,
                       bool has_allocators) {
  (stages == service_upkeep ? service_set_up_upkeep : service_set_up)();
  test_path_t cache = test_path("cache");
  options.cache_directory = cache.text;
  size_t objects = live_objects();
  size_t candidates = 0;
  bool is_thorough = stages != service_start || getenv("WEFT_EVERY_FAULT");
  for (size_t turn = 0;; turn++) {
    service_t service = service_failing(fault, turn ? turn : SIZE_MAX, is_thorough);
    service.has_allocators = has_allocators;
    service.options = options;
    if (stages == service_start) empty_cache();
    service_open(&service);
    test_calls_watch(&service.calls);
    bool is_right = survives(&service, stages, fault);
    if (!turn) candidates = service.candidate_count;
    if (stages == service_start && service.bystander && fault != STICKY_CALL)
      is_right &= EXPECT_EQ(service.candidate_count, candidates);
    service_close(&service);
    if (fault == STICKY_CALL) SIMULATOR(weft_simulator_clear_fault)();
    if (service.stream) is_right &= EXPECT_EQ(cudaGetLastError(), cudaSuccess);
    is_right &= EXPECT_EQ(live_objects(), objects) && !service.host.live && !service.device.live;
    if (!EXPECT_THAT(is_right, "in turn %zu %s", turn, service.calls.failed ? service.calls.failed : "")) return;
    if (turn && !has_struck(&service)) {
      EXPECT(turn > 5);
      return;
    }
  }
}

static void sweep(weft_device_t device, service_stage_t *const *stages, fault_t fault, bool has_allocators) {
  sweep_with(*TEST_OPTIONS(.device = device, .kernels = WEFT_KERNELS_LIBRARY), stages, fault, has_allocators);
}

TEST(faults, of_host_memory) {
  sweep(WEFT_DEVICE_REFERENCE, service_life, HOST_MEMORY, false);
  sweep(WEFT_DEVICE_REFERENCE, service_upkeep, HOST_MEMORY, false);
}

TEST(faults, of_host_memory_on_the_cpu) {
  sweep_with(*TEST_OPTIONS(.device = WEFT_DEVICE_CPU, .threads = 2), service_life, HOST_MEMORY, false);
  sweep_with(*TEST_OPTIONS(.device = WEFT_DEVICE_CPU, .threads = 2), service_upkeep, HOST_MEMORY, false);
  if (WEFT_HAS_ONEDNN) sweep(WEFT_DEVICE_CPU, service_life, HOST_MEMORY, false);
}

GPU_TEST(gpu_faults, of_memory_with_state_native_nodes_and_new_weights) {
  sweep(WEFT_DEVICE_CUDA, service_upkeep, HOST_MEMORY, true);
  sweep(WEFT_DEVICE_CUDA, service_upkeep, DEVICE_MEMORY, true);
}

GPU_TEST(gpu_faults, of_calls_with_state_native_nodes_and_new_weights) {
  sweep(WEFT_DEVICE_CUDA, service_upkeep, CALL, true);
}

GPU_TEST(gpu_faults, of_host_memory_while_tuning) {
  sweep(WEFT_DEVICE_CUDA, service_start, HOST_MEMORY, true);
}

GPU_TEST(gpu_faults, of_host_memory_while_serving) {
  sweep(WEFT_DEVICE_CUDA, service_life, HOST_MEMORY, true);
}

GPU_TEST(gpu_faults, of_device_memory) {
  sweep(WEFT_DEVICE_CUDA, service_start, DEVICE_MEMORY, true);
  sweep(WEFT_DEVICE_CUDA, service_life, DEVICE_MEMORY, true);
}

GPU_TEST(gpu_faults, of_calls_while_tuning) {
  sweep(WEFT_DEVICE_CUDA, service_start, CALL, true);
}

GPU_TEST(gpu_faults, of_calls_while_serving) {
  sweep(WEFT_DEVICE_CUDA, service_life, CALL, true);
  sweep(WEFT_DEVICE_CUDA, service_life, CALL, false);
}

TEST(simulator_faults, that_are_sticky) {
  if (!test_gpu_is_simulated()) SKIP("a GPU would not recover");
  sweep(WEFT_DEVICE_CUDA, service_start, STICKY_CALL, false);
  sweep(WEFT_DEVICE_CUDA, service_life, STICKY_CALL, false);
  sweep(WEFT_DEVICE_CUDA, service_upkeep, STICKY_CALL, false);
}
