// Checking given inputs against those that a graph declares, and the sizes that they give its symbols.
#pragma once

#include "runtime/ir/graph/op.h"

// A graph with this metadata may use one symbol for different sizes, as ONNX exporters do. Binding takes each size from
// the input that has it, so the nodes still check all that they need.
#define WEFT_LOOSE_SYMBOLS "loose-symbols"

// Fails for a name that no input has, and lists those that they do.
weft_status_t weft_signature_refuse_name(const weft_graph_t *graph, const char *name);

// One input, by itself.
weft_status_t weft_signature_check_input(const weft_graph_t *graph, size_t index, const weft_type_t *given);

// The same for a type of the graph `owner`, whose unknown parts fit anything.
weft_status_t weft_signature_check_open(const weft_graph_t *graph, size_t index, const weft_graph_t *owner,
                                        const weft_type_t *given);

// All of them, and that each symbol gets one size unless they are loose.
weft_status_t weft_signature_check(const weft_graph_t *graph, const weft_tensor_t *inputs);

// The size of each symbol, by its index, for inputs that have passed that check. One that no input has, or that has
// two sizes, is unknown. NULL
// when out of memory.
int64_t *weft_signature_sizes(const weft_graph_t *graph, const weft_tensor_t *inputs, weft_pool_t *pool);

// Replaces each symbol among `dims` by its entry in `symbols`.
void weft_dims_resolve(const int64_t *symbols, int64_t *dims, size_t count);

// The node's attributes with the same done to them: see WEFT_OP_SYMBOLIC. NULL when out of memory.
const weft_attribute_t *weft_attributes_resolve(const weft_ir_node_t *node, const int64_t *symbols, weft_pool_t *pool);
