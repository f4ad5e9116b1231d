// Loading NVIDIA's libraries when they are first needed. Any thread may call these, and a library is never unloaded.
#pragma once

#include <stddef.h>

#include "weft/status.h"

WEFT_BEGIN_DECLS

typedef struct weft_import {
  const char *name;
  void *pointer;  // The address of a pointer to that function.
} weft_import_t;

typedef struct weft_shared_library {
  const char *file;    // Its soname.
  const char *remedy;  // What a user who lacks it should do.
  const weft_import_t *imports;
  size_t import_count;
} weft_shared_library_t;

// Takes the copy that the process already has, or else one where the build found CUDA, or else the one that the dynamic
// loader finds. Then it fills in the imports. Fails with WEFT_ERROR_NO_DEVICE.
weft_status_t weft_shared_library_load(const weft_shared_library_t *library);

// These two fill in the pointers of imports.h, once. The runtime is small, and is all that it takes to look for a GPU.
weft_status_t weft_load_cuda_runtime(void);
weft_status_t weft_load_cuda_libraries(void);

bool weft_driver_is_installed(void);

// The folder that holds NVRTC, once weft_load_cuda_libraries() has succeeded.
const char *weft_nvrtc_folder(void);

WEFT_END_DECLS
