// The tables of built-in ops and of back ends.
#include "capture/backend.h"
#include "ops/cuda.h"
#include "runtime/ir/graph/builtin.h"
#include "runtime/reference/backend.h"

#define ADDRESS(name) &weft_op_##name,
static const weft_op_def_t *const ops[] = {WEFT_BUILTIN_OPS(ADDRESS) NULL};

const weft_op_def_t *weft_op_at(size_t index) {
  return index < WEFT_COUNT(ops) ? ops[index] : NULL;
}

const weft_op_def_t *weft_op_find(const char *name) {
  for (const weft_op_def_t *const *op = ops; *op; op++) {
    if (!((*op)->traits & WEFT_OP_INTERNAL) && strcmp((*op)->name, name) == 0) return *op;
  }
  return NULL;
}

// The reference runs the plans that a GPU would, so that it is the oracle for them.
static const weft_device_kind_t kinds[] = {
    {WEFT_DEVICE_CUDA, "cuda", &weft_cuda_backend, &weft_cuda_target},
    {WEFT_DEVICE_CPU, "cpu", &weft_reference_backend, &weft_cuda_target},
    {WEFT_DEVICE_REFERENCE, "reference", &weft_reference_backend, &weft_cuda_target},
};

const weft_device_kind_t *weft_device_kind_at(size_t index) {
  return index < WEFT_COUNT(kinds) ? &kinds[index] : NULL;
}
