// Making a call of CUDA, cuBLASLt, cuDNN or NVRTC fail. A wrapper stands between the library and
// each of them, so it works the same on a GPU as on the simulator.
#pragma once

#include "weft/status.h"

WEFT_BEGIN_DECLS

typedef struct test_calls {
  size_t count;
  size_t failing_call;  // Counted from 1.
  size_t most_repeats;  // Later calls from the same place are not counted. 0: no limit.
  bool is_sticky;       // Only on the simulator.
  bool is_paused;
  const char *failed;  // The name of the function, once it has.
} test_calls_t;

// Counts this thread's calls from now on, until it is given NULL. Meanwhile, NVRTC compiles each source only once.
void test_calls_watch(test_calls_t *calls);

WEFT_END_DECLS
