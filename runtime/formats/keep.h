// Choosing a loaded graph's outputs, and putting other values in place of its leaves.
#pragma once

#include "runtime/ir/graph/graph.h"

// Declares outputs. A value that is listed again is passed through an identity, as it can be only one output.
weft_status_t weft_graph_declare_outputs(weft_graph_t *graph, const char *const *names, const weft_value_t *values,
                                         size_t count);

// A graph with the same inputs, the named values as its outputs, and only the nodes that those need.
weft_status_t weft_graph_keep(const weft_graph_t *graph, const char *const *names, size_t count,
                              weft_graph_t **out_graph);

// Adds to `graph` what takes the place of a value that no node gives and that is no input. WEFT_NONE leaves it.
typedef weft_value_t weft_substitute_t(void *user, weft_graph_t *graph, const weft_ir_value_t *leaf);

// A copy of the whole graph with those substitutes.
weft_status_t weft_graph_substitute(const weft_graph_t *graph, weft_substitute_t *substitute, void *user,
                                    weft_graph_t **out_graph);
