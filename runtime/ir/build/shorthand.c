// The literals and small compositions that expansions and passes keep needing.
#include "runtime/ir/build/build.h"

weft_ir_value_t *weft_build_literal(weft_graph_t *graph, const weft_type_t *type, const void *data) {
  size_t bytes = weft_type_bytes(type);
  weft_blob_t *blob = weft_blob_create(graph->pool.context, bytes);
  if (blob && bytes) memcpy(blob->data, data, bytes);
  return weft_build_constant(graph, WEFT_VALUE_LITERAL, type, blob);
}

weft_ir_value_t *weft_build_scalar(weft_graph_t *graph, weft_dtype_t dtype, double number) {
  uint64_t element = 0;
  weft_tensor_t tensor = {{.dtype = dtype}, &element};
  weft_tensor_set(&tensor, 0, number);
  return weft_build_literal(graph, &tensor.type, &element);
}

weft_ir_value_t *weft_build_integers(weft_graph_t *graph, const int64_t *integers, size_t count) {
  return weft_build_literal(graph, &WEFT_TYPE(WEFT_I64, (int64_t)count), integers);
}

weft_ir_value_t *weft_build_cast(weft_graph_t *graph, weft_ir_value_t *x, weft_dtype_t dtype) {
  if (!x || x->type.dtype == dtype) return x;
  return WEFT_BUILD_WITH(graph, cast, WEFT_ATTRIBUTES(WEFT_INT("to", dtype)), x);
}

weft_ir_value_t *weft_build_reshape(weft_graph_t *graph, weft_ir_value_t *x, const weft_type_t *shape) {
  if (!x || weft_shapes_equal(&x->type, shape)) return x;
  weft_ir_value_t *dims = weft_build_integers(graph, shape->dims, shape->rank);
  return WEFT_BUILD_WITH(graph, reshape, WEFT_ATTRIBUTES(WEFT_INT("allowzero", 1)), x, dims);
}

weft_ir_value_t *weft_build_broadcast(weft_graph_t *graph, weft_ir_value_t *x, const weft_type_t *shape) {
  if (!x || weft_shapes_equal(&x->type, shape)) return x;
  return WEFT_BUILD(graph, expand, x, weft_build_integers(graph, shape->dims, shape->rank));
}

weft_ir_value_t *weft_build_swap_axes(weft_graph_t *graph, weft_ir_value_t *x, int32_t a, int32_t b) {
  int32_t rank = x->type.rank;
  int64_t order[WEFT_MAX_RANK];
  if (a < 0) a += rank;
  if (b < 0) b += rank;
  for (int32_t i = 0; i < rank; i++) order[i] = i == a || i == b ? a + b - i : i;
  return WEFT_BUILD_WITH(graph, transpose, WEFT_ATTRIBUTES(WEFT_INTS("perm", order, rank)), x);
}

weft_ir_value_t *weft_build_slice(weft_graph_t *graph, weft_ir_value_t *x, int64_t axis, int64_t start, int64_t end) {
  weft_ir_value_t *starts = weft_build_integers(graph, &start, 1);
  weft_ir_value_t *ends = weft_build_integers(graph, &end, 1);
  return WEFT_BUILD(graph, slice, x, starts, ends, weft_build_integers(graph, &axis, 1));
}

weft_ir_value_t *weft_build_concat(weft_graph_t *graph, weft_ir_value_t **values, size_t count, int64_t axis) {
  return weft_build(graph, &weft_op_concat, WEFT_ATTRIBUTES(WEFT_INT("axis", axis)), values, count);
}

weft_ir_value_t *weft_build_reduce(weft_graph_t *graph, const weft_op_def_t *op, weft_ir_value_t *x, uint32_t axes) {
  int64_t listed[WEFT_MAX_RANK];
  size_t count = 0;
  for (int32_t axis = 0; axis < x->type.rank; axis++) {
    if (axes & WEFT_BIT(axis)) listed[count++] = axis;
  }
  return count ? WEFT_BUILD_OP(graph, op, NULL, x, weft_build_integers(graph, listed, count)) : x;
}

weft_ir_value_t *weft_build_with_number(weft_graph_t *graph, const weft_op_def_t *op, weft_ir_value_t *x,
                                        double number) {
  return WEFT_BUILD_OP(graph, op, NULL, x, weft_build_scalar(graph, x->type.dtype, number));
}
