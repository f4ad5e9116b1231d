// Short spellings for expansions that mostly move axes about.
#pragma once

#include "ops/arrange/arrange.h"

#define WEFT_RESHAPE(graph, x, ...) weft_build_reshape(graph, x, &WEFT_TYPE(WEFT_I64, __VA_ARGS__))
#define WEFT_BROADCAST(graph, x, ...) weft_build_broadcast(graph, x, &WEFT_TYPE(WEFT_I64, __VA_ARGS__))
#define WEFT_PERMUTE(graph, x, ...) weft_build_permute(graph, x, &WEFT_TYPE(WEFT_I64, __VA_ARGS__))

// WEFT_WITH_NUMBER(graph, add, x, 1) is x + 1.
#define WEFT_WITH_NUMBER(graph, op, x, number) weft_build_with_number(graph, &weft_op_##op, x, (double)(number))

// The dimensions of `order` list the axes.
static inline weft_ir_value_t *weft_build_permute(weft_graph_t *graph, weft_ir_value_t *x, const weft_type_t *order) {
  return WEFT_BUILD_WITH(graph, transpose, WEFT_ATTRIBUTES(WEFT_INTS("perm", order->dims, order->rank)), x);
}

// One position of an axis, which keeps the size 1.
static inline weft_ir_value_t *weft_build_pick(weft_graph_t *graph, weft_ir_value_t *x, int64_t axis, int64_t at) {
  return weft_build_slice(graph, x, axis, at, at + 1);
}

// Cuts an axis to `length`, or extends it with zeros.
static inline weft_ir_value_t *weft_build_with_length(weft_graph_t *graph, weft_ir_value_t *x, int64_t axis,
                                                      int64_t length) {
  int64_t pads[] = {0, length - x->type.dims[axis]};
  if (!pads[1]) return x;
  return WEFT_BUILD(graph, pad, x, weft_build_integers(graph, pads, 2), NULL, weft_build_integers(graph, &axis, 1));
}
