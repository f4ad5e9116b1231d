// How a lowering calls cuBLASLt or cuDNN. It never sees a graph: what it enqueues is captured into one.
#pragma once

#include "capture/driver/lowering.h"
#include "capture/driver/status.h"
#include "weft/engine.h"

enum { WEFT_MAX_VARIANTS = 24, WEFT_MAX_WORKSPACE = 32 << 20 };

// One thread at a time uses these.
typedef struct weft_libraries {
  const weft_context_t *context;
  cublasLtHandle_t cublaslt;
  cudnnHandle_t cudnn;  // Bound to `stream`.
  cudaStream_t stream;
  bool allows_tf32;
} weft_libraries_t;

// Planning may take a second for each algorithm, so a caller that needs one says which. It may still be given more.
typedef enum weft_want { WEFT_WANT_ALL, WEFT_WANT_FIRST, WEFT_WANT_RANK } weft_want_t;

// The algorithms that a library offers for a node. They serve every node of the same op, attributes and layouts.
typedef struct weft_variants {
  weft_want_t wanted;  // The caller sets this and the rank.
  uint32_t wanted_rank;

  void *state;
  uint32_t count;
  size_t workspace_bytes[WEFT_MAX_VARIANTS];
  // Its place among all that the library offered. That stays the same when another is turned down, so files keep it.
  uint32_t ranks[WEFT_MAX_VARIANTS];
  bool plans_slowly[WEFT_MAX_VARIANTS];  // The library compiles it anew for each shape and process.
} weft_variants_t;

typedef struct weft_invocation {
  const weft_libraries_t *libraries;
  const weft_ir_node_t *node;
  const weft_variants_t *variants;
  uint32_t variant;
  void *const *storages;  // By operand.
  void *workspace;
} weft_invocation_t;

struct weft_library_call {
  // Any state that it leaves, on failure too, goes to `release`.
  weft_status_t (*plan)(const weft_libraries_t *libraries, const weft_ir_node_t *node, weft_variants_t *out_variants);
  weft_status_t (*enqueue)(const weft_invocation_t *invocation);
  void (*release)(const weft_context_t *context, void *state);
};

// The address of an operand's element, counted from its first.
static inline void *weft_invocation_address(const weft_invocation_t *invocation, uint32_t operand, int64_t offset) {
  const weft_layout_t *layout = weft_operand_layout(invocation->node, operand);
  return (char *)invocation->storages[operand] +
         (layout->offset + offset) * (int64_t)weft_dtype_size(layout->type.dtype);
}
