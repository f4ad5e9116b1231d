// Joining tensors along an axis.
#pragma once

#include "runtime/backend/lowering.h"
#include "runtime/ir/graph/builtin.h"

// The expansion joins this many at a time, which is what one GPU kernel's arguments can describe.
enum { WEFT_CONCAT_MOST_PARTS = 16 };

// The part of `output` that an input of type `part` fills. Moves `position`, which starts at 0, past it.
weft_layout_t weft_concat_part(const weft_ir_node_t *node, const weft_layout_t *output, const weft_type_t *part,
                               int64_t *position);
