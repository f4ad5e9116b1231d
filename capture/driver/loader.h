// Loading NVIDIA's libraries when they are first needed. Any thread may call these, and a library is never unloaded.
#pragma once

#include "runtime/base/shared_library.h"

WEFT_BEGIN_DECLS

// Where the build found CUDA. It ends with NULL.
extern const char *const weft_cuda_folders[];

// These two fill in the pointers of imports.h, once. The runtime is small, and is all that it takes to look for a GPU.
weft_status_t weft_load_cuda_runtime(void);
weft_status_t weft_load_cuda_libraries(void);

bool weft_driver_is_installed(void);

// The folder that holds NVRTC, once weft_load_cuda_libraries() has succeeded.
const char *weft_nvrtc_folder(void);

WEFT_END_DECLS
