// What a CUDA lowering is made of: a library call, a generated kernel, the first followed by the second, or a native
// node.
#pragma once

#include "runtime/backend/target.h"

typedef struct weft_kernel weft_kernel_t;
typedef struct weft_library_call weft_library_call_t;
typedef struct weft_native_node weft_native_node_t;

typedef struct weft_cuda_lowering {
  const weft_library_call_t *call;
  // Describes the kernel. False if this node needs none.
  bool (*kernel)(const weft_ir_node_t *node, weft_kernel_t *kernel);
  const weft_native_node_t *native;
} weft_cuda_lowering_t;

static inline const weft_cuda_lowering_t *weft_cuda_of(const weft_lowering_t *lowering) {
  return lowering->implementation;
}

// Each of these is the start of a weft_lowering_t's initialiser.
#define WEFT_CUDA_LOWERING(library_name, lowering_kind, ...) \
  .library = (library_name), .kind = (lowering_kind), .implementation = (&(const weft_cuda_lowering_t){__VA_ARGS__})
#define WEFT_CUDA_KERNEL(describe) WEFT_CUDA_LOWERING("nvrtc", WEFT_LOWERING_KERNEL, .kernel = (describe))
#define WEFT_CUDA_LIBRARY(name, ...) WEFT_CUDA_LOWERING(name, WEFT_LOWERING_LIBRARY, __VA_ARGS__)
#define WEFT_CUDA_NATIVE(...) \
  WEFT_CUDA_LOWERING("cuda", WEFT_LOWERING_NATIVE, .native = &(const weft_native_node_t){__VA_ARGS__})

// Such a GPU has programmatic edges.
static inline bool weft_capability_starts_early(uint32_t compute_capability) {
  return compute_capability >= 90;
}
