// Turns pairs by angles: (a, b) becomes (a, b) cosines + (-b, a) sines. The pairs lie along the attribute "axis", which
// counts from the end, and the tables broadcast. An optional second tensor turns by the same angles.
#pragma once

#include "runtime/backend/lowering.h"
#include "runtime/ir/graph/builtin.h"

// The input that becomes an output.
static inline weft_ir_value_t *weft_rotated_input(const weft_ir_node_t *node, uint32_t output) {
  return node->inputs[output ? WEFT_ROTATE_SECOND : WEFT_ROTATE_FIRST];
}

enum { WEFT_ROTATION_OUTPUT, WEFT_ROTATION_X, WEFT_ROTATION_COSINES, WEFT_ROTATION_SINES, WEFT_ROTATION_OPERANDS };

// How a kernel makes one output of a laid-out node.
typedef struct weft_rotation {
  uint32_t operands[WEFT_ROTATION_OPERANDS];  // The node's numbers for them.
  weft_loop_t pairs;
  int64_t apart[WEFT_ROTATION_OPERANDS];  // From a pair's first element to its second.
} weft_rotation_t;

weft_rotation_t weft_rotation_describe(const weft_ir_node_t *node, uint32_t output);

static inline int32_t weft_rotated_axis(const weft_ir_node_t *node, const weft_type_t *type) {
  return type->rank + (int32_t)weft_attribute_int(node->attributes, "axis", -1);
}
