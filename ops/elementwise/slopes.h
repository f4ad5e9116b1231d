// What other families' gradient rules use of the element-wise ones.
#pragma once

#include "runtime/ir/build/backward.h"

// a * b, but 0 where either is 0, even if the other is not finite. So a NaN that the graph discards stays out of its
// gradients.
weft_ir_value_t *weft_build_times_slope(weft_graph_t *graph, weft_ir_value_t *a, weft_ir_value_t *b);

// 1 where a equals b and 0 elsewhere, in the type of a.
weft_ir_value_t *weft_build_indicator(weft_graph_t *graph, weft_ir_value_t *a, weft_ir_value_t *b);

static inline weft_ir_value_t *weft_build_zero_indicator(weft_graph_t *graph, weft_ir_value_t *x) {
  return weft_build_indicator(graph, x, weft_build_scalar(graph, x->type.dtype, 0));
}
