// One way for a back end to run an op. The nodes that it sees are laid out, so every operand has a view.
#pragma once

#include "runtime/ir/graph/op.h"

typedef struct weft_target weft_target_t;

typedef enum weft_fit {
  WEFT_FIT_NONE,
  WEFT_FIT_LAST_RESORT,  // Right but slow: used only if no candidate works.
  WEFT_FIT_CANDIDATE,
} weft_fit_t;

typedef enum weft_lowering_kind {
  WEFT_LOWERING_KERNEL,   // A kernel of weft's own.
  WEFT_LOWERING_LIBRARY,  // A library's call, which a kernel may follow.
  WEFT_LOWERING_NATIVE,   // Something that the device does by nature, or the application's code. It is never timed.
} weft_lowering_kind_t;

typedef struct weft_lowering {
  const char *library;
  const char *name;  // In tuning results, so it never changes, and no other of its op has it. NULL: its library's.
  weft_lowering_kind_t kind;
  weft_fit_t (*fit)(const weft_ir_node_t *node, const weft_target_t *target);  // NULL: always a candidate.
  // How many forms its kernel has for the tuner to time, the likeliest first. NULL: one. Not for a library's call.
  uint32_t (*variants)(const weft_ir_node_t *node);
  const void *implementation;  // Of a type that only its back end knows.
} weft_lowering_t;

static inline const char *weft_lowering_name(const weft_lowering_t *lowering) {
  return lowering->name ? lowering->name : lowering->library;
}

// Only a kernel of our own can be pointed at other memory, or wait for its producer by itself and so start early.
static inline bool weft_lowering_is_kernel(const weft_lowering_t *lowering) {
  return lowering && lowering->kind == WEFT_LOWERING_KERNEL;
}

static inline bool weft_lowering_is_library(const weft_lowering_t *lowering) {
  return lowering && lowering->kind == WEFT_LOWERING_LIBRARY;
}

static inline weft_fit_t weft_lowering_fit(const weft_lowering_t *lowering, const weft_ir_node_t *node,
                                           const weft_target_t *target) {
  if (!lowering) return WEFT_FIT_NONE;
  return lowering->fit ? lowering->fit(node, target) : WEFT_FIT_CANDIDATE;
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
