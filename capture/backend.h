// The CUDA back end.
#pragma once

#include "runtime/backend/backend.h"

extern const weft_backend_t weft_cuda_backend;
