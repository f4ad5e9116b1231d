// scatter(data, indices, updates): each update goes to its own position in the data, but for the axis, where its index
// says. With a reduction, equal indices of a line must be neighbours. They are combined in order by one thread, so a
// result needs no atomics and is the same at every launch.
#pragma once

#include "runtime/backend/lowering.h"
#include "runtime/ir/graph/builtin.h"

enum { WEFT_SCATTER_DATA, WEFT_SCATTER_INDICES, WEFT_SCATTER_UPDATES, WEFT_SCATTER_OPERANDS };

typedef struct weft_scatter {
  weft_loop_t updates;                     // Over the three operands and, as a fourth, the position along the axis.
  int64_t strides[WEFT_SCATTER_OPERANDS];  // Along the axis.
  int64_t size, length;                    // Of the axis in the data, and in the updates.
  const weft_op_def_t *combine;            // NULL: an update replaces the element.
} weft_scatter_t;

// `layouts` has the output's in place of the data's.
weft_scatter_t weft_scatter_describe(const weft_ir_node_t *node, const weft_layout_t *layouts);

weft_status_t weft_scatter_gradient(const weft_backward_t *backward);
