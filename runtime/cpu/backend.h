// The tuned CPU back end.
#pragma once

#include "runtime/backend/backend.h"

extern const weft_backend_t weft_cpu_backend;

// With no device at hand, it plans for one thread and the instructions that every CPU has.
extern const weft_target_t weft_cpu_target;

// How each instruction set runs each op. ops/cpu_simd.c defines them.
extern const weft_support_t weft_cpu_supports_baseline[], weft_cpu_supports_avx2[], weft_cpu_supports_avx512[];
