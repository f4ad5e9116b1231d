// A preloaded library that makes one call of cuDNN's and one of oneDNN's go wrong, as $PLANTED_FAULT says: "wrong"
// computes nothing, "crash" and "hang" do so, and "lose" leaves the simulated GPU with a sticky error.
#define _GNU_SOURCE  // For RTLD_DEFAULT.
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Neither reads its arguments, so neither needs its library's header. 0 is success.
int cudnnSoftmaxForward(void);  // NOLINT(readability-identifier-naming): it is NVIDIA's.
int dnnl_primitive_execute(void);

static int go_wrong(void) {
  enum { ILLEGAL_ADDRESS = 700 };
  const char *fault = getenv("PLANTED_FAULT");
  if (!fault) return 0;
  if (strcmp(fault, "crash") == 0) abort();
  while (strcmp(fault, "hang") == 0) pause();
  void (*set_fault)(int);
  *(void **)&set_fault = dlsym(RTLD_DEFAULT, "weft_simulator_set_fault");
  if (strcmp(fault, "lose") == 0 && set_fault) set_fault(ILLEGAL_ADDRESS);
  return 0;
}

int cudnnSoftmaxForward(void) {
  return go_wrong();
}

int dnnl_primitive_execute(void) {
  return go_wrong();
}
