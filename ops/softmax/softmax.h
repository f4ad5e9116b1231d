// Softmax along one axis, or with the attribute "flatten" along all axes from that one on.
#pragma once

#include "runtime/backend/lowering.h"
#include "runtime/ir/graph/builtin.h"

// Loops over the input and output together: from row to row, and along a row.
void weft_softmax_loops(const weft_ir_node_t *node, const weft_layout_t *input, const weft_layout_t *output,
                        weft_loop_t *out_rows, weft_loop_t *out_row);
