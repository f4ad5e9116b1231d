// Each part is looked for by itself, so that one that is missing hides no other.
#include "capture/driver/survey.h"

#include <stdio.h>

#include "capture/driver/loader.h"
#include "capture/driver/status.h"

typedef void function_t(void);

// The driver's own calls, which answer where the runtime is missing or finds the driver too old. 0 is success.
typedef struct driver {
  int (*get_version)(int *out_version);
  int (*initialize)(unsigned flags);
  int (*count_devices)(int *out_count);
  int (*get_device)(int *out_device, int index);
  int (*get_name)(char *out_name, int bytes, int device);
} driver_t;

static bool load_driver(driver_t *out_driver) {
  const weft_import_t imports[] = {{"cuDriverGetVersion", &out_driver->get_version},
                                   {"cuInit", &out_driver->initialize},
                                   {"cuDeviceGetCount", &out_driver->count_devices},
                                   {"cuDeviceGet", &out_driver->get_device},
                                   {"cuDeviceGetName", &out_driver->get_name}};
  weft_shared_library_t library = {"libcuda.so.1", "install NVIDIA's driver, release 580 or later", imports,
                                   WEFT_COUNT(imports)};
  return weft_shared_library_load(&library, (const char *[]){NULL}, &(void *){NULL}) == WEFT_OK;
}

// `driver` is NULL if there is none. The runtime may answer for it even so, where something stands in for both.
static void report_driver(const weft_surveyor_t *surveyor, const driver_t *driver, bool has_runtime) {
  int version = 0;
  function_t *function = driver ? (function_t *)driver->get_version : NULL;
  if (driver) driver->get_version(&version);
  if (!driver && has_runtime && cudaDriverGetVersion(&version) == cudaSuccess && version)
    function = (function_t *)cudaDriverGetVersion;
  char details[64] = "";
  if (version) snprintf(details, sizeof details, "for CUDA %d.%d", version / 1000, version % 1000 / 10);
  weft_survey_item_t finding = {.kind = "driver", .name = "NVIDIA driver", .details = details};
  if (version / 1000 < CUDART_VERSION / 1000)
    finding.problem = version ? "it is too old for CUDA 13: install release 580 or later"
                              : "it does not answer: install NVIDIA's driver, release 580 or later";
  weft_surveyor_report_library(surveyor, finding, function);
}

// Gives one of a loaded library's functions.
static function_t *read_version(weft_cuda_library_t library, weft_label_t *out_version) {
  int major = 0;
  int minor = 0;
  if (library == WEFT_LIBRARY_CUDART) {
    if (cudaRuntimeGetVersion(&major) == cudaSuccess)
      snprintf(out_version->text, sizeof out_version->text, "%d.%d", major / 1000, major % 1000 / 10);
    return (function_t *)cudaRuntimeGetVersion;
  }
  if (library == WEFT_LIBRARY_NVRTC) {
    if (nvrtcVersion(&major, &minor) == NVRTC_SUCCESS)
      snprintf(out_version->text, sizeof out_version->text, "%d.%d", major, minor);
    return (function_t *)nvrtcVersion;
  }
  size_t (*get_version)(void) = library == WEFT_LIBRARY_CUDNN ? cudnnGetVersion : cublasLtGetVersion;
  size_t number = get_version();
  snprintf(out_version->text, sizeof out_version->text, "%zu.%zu.%zu", number / 10000, number / 100 % 100,
           number % 100);
  return (function_t *)get_version;
}

static void report_libraries(const weft_surveyor_t *surveyor) {
  static const char *const names[WEFT_CUDA_LIBRARIES] = {"CUDA runtime", "NVRTC", "cuDNN", "cuBLASLt"};
  for (weft_cuda_library_t library = 0; library < WEFT_CUDA_LIBRARIES; library++) {
    weft_label_t version = {""};
    function_t *function = weft_load_cuda_library(library) == WEFT_OK ? read_version(library, &version) : NULL;
    weft_surveyor_report_library(surveyor, (weft_survey_item_t){.name = names[library], .details = version.text},
                                 function);
  }
}

static void report_cupti(const weft_surveyor_t *surveyor) {
  int (*get_version)(uint32_t *) = NULL;
  uint32_t version = 0;
  char details[64] = "only for profiling";
  if (weft_load_cupti(&(weft_import_t){"cuptiGetVersion", &get_version}, 1) == WEFT_OK && !get_version(&version))
    snprintf(details, sizeof details, "API %u, only for profiling", version);
  weft_surveyor_report_library(surveyor, (weft_survey_item_t){.name = "CUPTI", .details = details},
                               (function_t *)get_version);
}

static void report_gpu(const weft_surveyor_t *surveyor, int index) {
  struct cudaDeviceProp properties;
  char details[128];
  weft_survey_item_t finding = {.kind = "gpu", .name = "GPU", .details = details};
  int length = snprintf(details, sizeof details, "cuda:%d", index);
  if (WEFT_CUDA(cudaGetDeviceProperties(&properties, index)) == WEFT_OK) {
    int capability = 10 * properties.major + properties.minor;
    finding.name = properties.name;
    snprintf(details + length, sizeof details - length, ", sm_%d, %d multiprocessors, %zu MiB", capability,
             properties.multiProcessorCount, properties.totalGlobalMem >> 20);
    if (capability < WEFT_OLDEST_CAPABILITY) finding.problem = "it is too old: weft needs sm_75 or later";
  } else {
    finding.problem = weft_last_error();
  }
  weft_surveyor_report(surveyor, finding);
}

// Gives how many there are.
static int report_unusable_gpus(const weft_surveyor_t *surveyor, const driver_t *driver, const char *problem) {
  int count = 0;
  if (driver->initialize(0) || driver->count_devices(&count)) return 0;
  for (int index = 0, device = 0; index < count; index++) {
    char name[256] = "GPU";
    if (!driver->get_device(&device, index)) driver->get_name(name, sizeof name, device);
    weft_surveyor_report(surveyor, (weft_survey_item_t){.kind = "gpu", .name = name, .problem = problem});
  }
  return count;
}

void weft_cuda_survey(const weft_surveyor_t *surveyor) {
  bool has_runtime = weft_load_cuda_runtime() == WEFT_OK;
  driver_t driver;
  bool has_driver = load_driver(&driver);
  report_driver(surveyor, has_driver ? &driver : NULL, has_runtime);
  report_libraries(surveyor);
  report_cupti(surveyor);
  int count = 0;
  cudaError_t result = has_runtime ? cudaGetDeviceCount(&count) : cudaErrorInitializationError;
  for (int index = 0; result == cudaSuccess && index < count; index++) report_gpu(surveyor, index);
  if (result == cudaSuccess) return;
  const char *problem = has_runtime ? cudaGetErrorString(result) : "it needs the CUDA runtime";
  if (has_driver && report_unusable_gpus(surveyor, &driver, problem)) return;
  // A driver that fails to start, as after an upgrade with no reboot, hides its GPUs from both.
  bool has_none =
      result == cudaErrorNoDevice || result == cudaErrorInsufficientDriver || result == cudaErrorStubLibrary;
  if (has_runtime && !has_none)
    weft_surveyor_report(surveyor, (weft_survey_item_t){.kind = "gpu", .name = "unknown", .problem = problem});
}
