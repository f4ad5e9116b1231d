// One way to run an op on a GPU: a library call, a generated kernel, the first followed by the second, or a native
// node. The nodes that it sees are laid out, so every operand has a view. capture/ defines the opaque types.
#pragma once

#include "runtime/ir/graph/op.h"

typedef struct weft_kernel weft_kernel_t;
typedef struct weft_library_call weft_library_call_t;
typedef struct weft_native_node weft_native_node_t;

typedef enum weft_fit {
  WEFT_FIT_NONE,
  WEFT_FIT_LAST_RESORT,  // Right but slow: used only if no candidate works.
  WEFT_FIT_CANDIDATE,
} weft_fit_t;

struct weft_lowering {
  const char *library;
  const char *name;  // In tuning results, so it never changes, and no other of its op has it. NULL: its library's.
  weft_fit_t (*fit)(const weft_ir_node_t *node);  // NULL: always a candidate.
  uint32_t least_capability;                      // Of the GPUs that can run it: 80 for sm_80.
  // How many forms its kernel has for the tuner to time, the likeliest first. NULL: one. Not with a call.
  uint32_t (*variants)(const weft_ir_node_t *node);
  const weft_library_call_t *call;
  // Describes the kernel. False if this node needs none.
  bool (*kernel)(const weft_ir_node_t *node, weft_kernel_t *kernel);
  const weft_native_node_t *native;
};

static inline const char *weft_lowering_name(const weft_lowering_t *lowering) {
  return lowering->name ? lowering->name : lowering->library;
}

// Only a generated kernel waits for its producer by itself, and so may start before that ends.
static inline bool weft_lowering_waits(const weft_lowering_t *lowering) {
  return lowering && lowering->kernel && !lowering->call;
}

static inline weft_fit_t weft_lowering_fit(const weft_lowering_t *lowering, const weft_ir_node_t *node,
                                           uint32_t compute_capability) {
  if (!lowering || compute_capability < lowering->least_capability) return WEFT_FIT_NONE;
  return lowering->fit ? lowering->fit(node) : WEFT_FIT_CANDIDATE;
}

static inline uint32_t weft_lowering_variants(const weft_lowering_t *lowering, const weft_ir_node_t *node) {
  return lowering->variants ? lowering->variants(node) : 1;
}

// The layout of an operand, which must not be left out.
static inline const weft_layout_t *weft_operand_layout(const weft_ir_node_t *node, uint32_t operand) {
  return &weft_operand(node, operand)->view->layout;
}

static inline const weft_layout_t *weft_output_layout(const weft_ir_node_t *node) {
  return &node->outputs[0]->view->layout;
}
