// Asking the CUDA runtime for a GPU.
#include "tests/support/device.h"

#include <dlfcn.h>
#include <stdlib.h>

#include "tests/support/test.h"

#if WEFT_HAS_CUDA
#include <cuda_runtime_api.h>
#endif

bool test_gpu_present(void) {
#if WEFT_HAS_CUDA
  int count = 0;
  if (cudaGetDeviceCount(&count) == cudaSuccess && count > 0) return true;
#endif
  const char *required = getenv("WEFT_REQUIRE_GPU");
  if (required && strcmp(required, "1") == 0) return EXPECT_THAT(false, "WEFT_REQUIRE_GPU is set, and there is no GPU");
  test_skip("no GPU");
  return false;
}

void (*test_simulator_function(const char *name))(void) {
  void *process = dlopen(NULL, RTLD_LAZY);
  union {
    void *address;
    void (*function)(void);
  } found = {dlsym(process, name)};
  dlclose(process);
  return found.function;
}
