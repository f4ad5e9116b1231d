// Loading NVIDIA's libraries when they are first needed. Any thread may call these, and a library is never unloaded.
#pragma once

#include "runtime/base/shared_library.h"

WEFT_BEGIN_DECLS

// Where the build found CUDA. It ends with NULL.
extern const char *const weft_cuda_folders[];

enum { WEFT_OLDEST_CAPABILITY = 75 };  // That these libraries have code for.

typedef enum weft_cuda_library {
  WEFT_LIBRARY_CUDART,
  WEFT_LIBRARY_NVRTC,
  WEFT_LIBRARY_CUDNN,
  WEFT_LIBRARY_CUBLASLT,
  WEFT_CUDA_LIBRARIES
} weft_cuda_library_t;

// Fills in a library's pointers of imports.h, once.
weft_status_t weft_load_cuda_library(weft_cuda_library_t library);

// The runtime, which is small and is all that it takes to look for a GPU; and the other three.
weft_status_t weft_load_cuda_runtime(void);
weft_status_t weft_load_cuda_libraries(void);

// Only profiling needs CUPTI, so its users keep their own imports.
weft_status_t weft_load_cupti(const weft_import_t *imports, size_t count);

bool weft_driver_is_installed(void);

// The folder that holds NVRTC, once weft_load_cuda_libraries() has succeeded.
const char *weft_nvrtc_folder(void);

WEFT_END_DECLS
