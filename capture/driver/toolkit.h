// Finds the CUDA toolkit that this process runs with, which need not be the one that built weft.
#ifndef WEFT_CAPTURE_TOOLKIT_H
#define WEFT_CAPTURE_TOOLKIT_H

#include "runtime/base/memory.h"

// The folder `include` beside the one that holds NVRTC, as in a toolkit and in NVIDIA's wheels. It may not exist.
// NULL if memory ran out.
const char *weft_toolkit_headers(weft_pool_t *pool);

#endif
