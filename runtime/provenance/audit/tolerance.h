// How much error rounding explains.
#pragma once

#include "weft/audit.h"

// Of a run's precision and those of the graph's nodes.
weft_precision_t weft_coarsest_precision(const weft_graph_t *graph, weft_precision_t precision);

// For the result of one node, or of a whole graph. 0 for a type that is no float.
double weft_rounding_tolerance(weft_dtype_t dtype, weft_precision_t coarsest, bool is_whole_graph);
