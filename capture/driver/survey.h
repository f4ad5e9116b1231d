// Listing NVIDIA's driver, libraries and GPUs.
#pragma once

#include "runtime/backend/diagnostics.h"

void weft_cuda_survey(const weft_surveyor_t *surveyor);
