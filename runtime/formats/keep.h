// Choosing a loaded graph's outputs.
#pragma once

#include "runtime/ir/graph/graph.h"

// Declares outputs. A value that is listed again is passed through an identity, as it can be only one output.
weft_status_t weft_graph_declare_outputs(weft_graph_t *graph, const char *const *names, const weft_value_t *values,
                                         size_t count);

// A graph with the same inputs, the named values as its outputs, and only the nodes that those need.
weft_status_t weft_graph_keep(const weft_graph_t *graph, const char *const *names, size_t count,
                              weft_graph_t **out_graph);
