// Asks the dynamic loader where it found NVRTC.
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): for dlinfo().
#include "capture/driver/toolkit.h"

#include <dlfcn.h>
#include <limits.h>

const char *weft_toolkit_headers(weft_pool_t *pool) {
  char libraries[PATH_MAX] = "/usr/local/cuda/lib64";  // Stands if the application links NVRTC statically.
  void *nvrtc = dlopen("libnvrtc.so.13", RTLD_LAZY | RTLD_NOLOAD);
  if (nvrtc) {
    dlinfo(nvrtc, RTLD_DI_ORIGIN, libraries);
    dlclose(nvrtc);
  }
  return weft_pool_format(pool, "%s/../include", libraries);
}
