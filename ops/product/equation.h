// The equation of an Einstein summation, such as "...ij,...jk->...ik".
#pragma once

#include "runtime/ir/graph/op.h"

// The axes of an ellipsis have the first labels, counted so that they end together. The letters follow.
enum { WEFT_LABELS = WEFT_MAX_RANK + 2 * 26, WEFT_EQUATION_OPERANDS = 64 };

typedef struct weft_labels {
  int32_t count;
  int8_t items[WEFT_LABELS];
} weft_labels_t;

typedef struct weft_equation {
  weft_labels_t operands[WEFT_EQUATION_OPERANDS], output;  // A label for each axis.
  int64_t sizes[WEFT_LABELS];                              // An axis has its label's size, or 1.
} weft_equation_t;

// Reads the attribute "equation" and checks it against the node's inputs.
weft_status_t weft_equation_read(const weft_ir_node_t *node, weft_equation_t *out_equation);

static inline uint64_t weft_label_bit(int label) {
  return (uint64_t)1 << label;
}

uint64_t weft_labels_set(const weft_labels_t *labels);

// The first place of a label, or -1.
int32_t weft_labels_find(const weft_labels_t *labels, int label);
