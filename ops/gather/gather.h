// The gather ops as one access pattern: each output element is the data's at the position that the loop gives, moved
// along `depth` axes by as many indices.
#pragma once

#include "runtime/backend/lowering.h"
#include "runtime/ir/graph/builtin.h"

enum { WEFT_GATHER_OUTPUT, WEFT_GATHER_DATA, WEFT_GATHER_INDICES };

typedef struct weft_gather {
  int32_t depth;
  int64_t index_stride;                                  // From one index of a position to the next.
  int64_t sizes[WEFT_MAX_RANK], strides[WEFT_MAX_RANK];  // Of the data's indexed axes.
  weft_loop_t loop;                                      // Last, for weft_bytes_through_loop().
} weft_gather_t;

weft_gather_t weft_gather_describe(const weft_ir_node_t *node, const weft_layout_t *data, const weft_layout_t *indices,
                                   const weft_layout_t *output);

weft_status_t weft_gather_gradient(const weft_backward_t *backward);
