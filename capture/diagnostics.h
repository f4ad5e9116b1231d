// The CUDA back end's part in the doctor's checks.
#pragma once

#include "runtime/backend/diagnostics.h"

extern const weft_diagnostics_t weft_cuda_diagnostics;
