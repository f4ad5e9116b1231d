// Computing nodes and graphs of static types on the CPU.
#pragma once

#include "runtime/ir/graph/op.h"

// The message of a failure does not name the node.
weft_status_t weft_evaluate_node(const weft_ir_node_t *node, const weft_array_t *inputs, const weft_array_t *outputs);

// Runs the nodes in order, in memory of its own.
weft_status_t weft_evaluate_graph(const weft_graph_t *graph, const weft_array_t *inputs, const weft_array_t *outputs);
