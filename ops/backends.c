// The back ends that this build has.
#include "ops/diagnostics_cpu.h"
#include "ops/plain.h"
#include "runtime/cpu/backend.h"
#include "runtime/reference/backend.h"

// Wherever it can, the reference runs the plans that a GPU would, so that it is the oracle for them.
#if WEFT_CUDA
#include "capture/backend.h"
#include "capture/diagnostics.h"
#include "ops/cuda.h"
#define REFERENCE_TARGET weft_cuda_target
#else
#define REFERENCE_TARGET weft_plain_target
#endif

static const weft_device_kind_t kinds[] = {
#if WEFT_CUDA
    {WEFT_DEVICE_CUDA, "cuda", &weft_cuda_backend, &weft_cuda_target, &weft_cuda_diagnostics},
#endif
    {WEFT_DEVICE_CPU, "cpu", &weft_cpu_backend, &weft_cpu_target, &weft_cpu_diagnostics},
    {WEFT_DEVICE_REFERENCE, "reference", &weft_reference_backend, &REFERENCE_TARGET, NULL},
};

const weft_device_kind_t *weft_device_kind_at(size_t index) {
  return index < WEFT_COUNT(kinds) ? &kinds[index] : NULL;
}
