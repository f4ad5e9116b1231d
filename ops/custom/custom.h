// The application's own ops. Each is a record like any other, whose row is its weft_custom_op_t.
#pragma once

#include "runtime/backend/lowering.h"
#include "weft/custom.h"

// Calls one of the op's callbacks on a node. `addresses` has one for each operand, or is NULL for the shape rule.
typedef const char *weft_custom_invoke_t(const weft_custom_op_t *op, const weft_custom_call_t *call,
                                         weft_stream_t stream);
weft_status_t weft_custom_call(const weft_ir_node_t *node, void *const *addresses, weft_custom_invoke_t *invoke,
                               weft_stream_t stream);
