// Finding NVIDIA's libraries, and their functions, as linking against them would.
#define _GNU_SOURCE  // For dlinfo().
#include "capture/driver/loader.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>

#include "capture/driver/imports.h"
#include "runtime/base/error.h"

#define DEFINE_POINTER(name) __typeof__(weft_import_##name) weft_import_##name;
WEFT_IMPORTS(DEFINE_POINTER)

#define IMPORT(name) {#name, &weft_import_##name},
#define LIBRARY(file, package, wheel, IMPORTS)                                                               \
  {                                                                                                          \
    file, "install NVIDIA's package " package ", or the wheel " wheel " with its folder in LD_LIBRARY_PATH", \
        (const weft_import_t[]){IMPORTS(IMPORT)}, WEFT_COUNT(((const weft_import_t[]){IMPORTS(IMPORT)}))     \
  }

static const weft_shared_library_t cudart =
    LIBRARY("libcudart.so.13", "cuda-cudart-13-0", "nvidia-cuda-runtime", WEFT_CUDART_IMPORTS);
static const weft_shared_library_t nvrtc =
    LIBRARY("libnvrtc.so.13", "cuda-nvrtc-13-0", "nvidia-cuda-nvrtc", WEFT_NVRTC_IMPORTS);
static const weft_shared_library_t cudnn =
    LIBRARY("libcudnn.so.9", "libcudnn9-cuda-13", "nvidia-cudnn-cu13", WEFT_CUDNN_IMPORTS);
static const weft_shared_library_t cublaslt =
    LIBRARY("libcublasLt.so.13", "libcublas-13-0", "nvidia-cublas", WEFT_CUBLASLT_IMPORTS);

const char *const weft_cuda_folders[] = {WEFT_CUDA_FOLDERS NULL};

// The lock guards these and the imports, none of which changes once its flag is set.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool is_loaded[WEFT_CUDA_LIBRARIES];
static char nvrtc_folder[PATH_MAX];

// Opens a file that a library opens by itself, preferring the one in that library's folder, which it also gives.
static weft_status_t open_part(const weft_shared_library_t *library, void *handle, const char *file,
                               char out_folder[PATH_MAX]) {
  WEFT_REQUIRE(dlinfo(handle, RTLD_DI_ORIGIN, out_folder) == 0, WEFT_ERROR_NO_DEVICE, "%s has no folder: %s",
               library->file, dlerror());
  return weft_shared_file_open(file, (const char *[]){out_folder, NULL}, library->remedy, &handle);
}

// NVRTC opens its builtins by name alone, and does not look beside itself. It does find them if they are loaded.
static weft_status_t load_nvrtc(void) {
  void *handle;
  WEFT_TRY(weft_shared_library_load(&nvrtc, weft_cuda_folders, &handle));
  int major = 0;
  int minor = 0;
  WEFT_REQUIRE(nvrtcVersion(&major, &minor) == NVRTC_SUCCESS, WEFT_ERROR_NO_DEVICE, "%s does not work: %s", nvrtc.file,
               nvrtc.remedy);
  char builtins[64];
  snprintf(builtins, sizeof builtins, "libnvrtc-builtins.so.%d.%d", major, minor);
  return open_part(&nvrtc, handle, builtins, nvrtc_folder);
}

// libcudnn only passes calls on, and its first call aborts the process if the graph library or its zlib is missing.
static weft_status_t load_cudnn(void) {
  void *handle;
  WEFT_TRY(weft_shared_library_load(&cudnn, weft_cuda_folders, &handle));
  char folder[PATH_MAX];
  return open_part(&cudnn, handle, "libcudnn_graph.so.9", folder);
}

static weft_status_t load(weft_cuda_library_t library) {
  if (library == WEFT_LIBRARY_NVRTC) return load_nvrtc();
  if (library == WEFT_LIBRARY_CUDNN) return load_cudnn();
  return weft_shared_library_load(library == WEFT_LIBRARY_CUDART ? &cudart : &cublaslt, weft_cuda_folders,
                                  &(void *){NULL});
}

// A failure is not remembered, as the application may yet load the library itself.
weft_status_t weft_load_cuda_library(weft_cuda_library_t library) {
  pthread_mutex_lock(&lock);
  weft_status_t status = is_loaded[library] ? WEFT_OK : load(library);
  is_loaded[library] = status == WEFT_OK;
  pthread_mutex_unlock(&lock);
  return status;
}

weft_status_t weft_load_cuda_runtime(void) {
  return weft_load_cuda_library(WEFT_LIBRARY_CUDART);
}

// cuBLASLt is by far the slowest to load, so a lack of the others shows first.
weft_status_t weft_load_cuda_libraries(void) {
  WEFT_TRY(weft_load_cuda_library(WEFT_LIBRARY_NVRTC));
  WEFT_TRY(weft_load_cuda_library(WEFT_LIBRARY_CUDNN));
  return weft_load_cuda_library(WEFT_LIBRARY_CUBLASLT);
}

weft_status_t weft_load_cupti(const weft_import_t *imports, size_t count) {
  weft_shared_library_t cupti = {"libcupti.so.13",
                                 "install NVIDIA's package cuda-cupti-13-0 or the wheel nvidia-cuda-cupti, "
                                 "and add its folder to LD_LIBRARY_PATH",
                                 imports, count};
  return weft_shared_library_load(&cupti, weft_cuda_folders, &(void *){NULL});
}

bool weft_driver_is_installed(void) {
  return dlopen("libcuda.so.1", RTLD_LAZY) != NULL;
}

const char *weft_nvrtc_folder(void) {
  return nvrtc_folder;
}
