// The short spellings of weft/ops.h.
#include "runtime/ir/api/edit.h"
#include "weft/ops.h"

static weft_value_t apply(weft_graph_t *graph, const weft_op_def_t *op, const weft_attribute_t *attributes,
                          const weft_value_t *inputs, size_t count) {
  weft_ir_node_t model = {
      .op = op, .attributes = attributes, .input_count = (uint32_t)WEFT_MIN(count, UINT32_MAX), .output_count = 1};
  weft_value_t output;
  weft_edit_add(graph, model, inputs, &output);
  return output;
}

#define APPLY(op, attributes, ...)                                       \
  apply(graph, &weft_op_##op, attributes, (weft_value_t[]){__VA_ARGS__}, \
        sizeof(__typeof__((weft_value_t[]){__VA_ARGS__})) / sizeof(weft_value_t))

weft_value_t weft_scalar(weft_graph_t *graph, weft_dtype_t dtype, double value) {
  uint64_t element = 0;
  weft_tensor_t tensor = {{.dtype = dtype}, &element};
  weft_tensor_set(&tensor, 0, value);
  return weft_graph_literal(graph, &tensor);
}

weft_value_t weft_integers(weft_graph_t *graph, const int64_t *values, size_t count) {
  return weft_graph_literal(graph, &(weft_tensor_t){WEFT_TYPE(WEFT_I64, (int64_t)count), (void *)values});
}

weft_value_t weft_unary(weft_graph_t *graph, const char *op, weft_value_t x) {
  return weft_edit_apply(graph, op, NULL, &x, 1);
}

weft_value_t weft_binary(weft_graph_t *graph, const char *op, weft_value_t a, weft_value_t b) {
  return weft_edit_apply(graph, op, NULL, (weft_value_t[]){a, b}, 2);
}

#define UNARY(op)                                               \
  weft_value_t weft_##op(weft_graph_t *graph, weft_value_t x) { \
    return APPLY(op, NULL, x);                                  \
  }
#define BINARY(op)                                                              \
  weft_value_t weft_##op(weft_graph_t *graph, weft_value_t a, weft_value_t b) { \
    return APPLY(op, NULL, a, b);                                               \
  }

UNARY(relu)
UNARY(sigmoid)
UNARY(tanh)
UNARY(gelu)
BINARY(add)
BINARY(sub)
BINARY(mul)
BINARY(div)
BINARY(matmul)

weft_value_t weft_clip(weft_graph_t *graph, weft_value_t x, weft_value_t low, weft_value_t high) {
  return APPLY(clip, NULL, x, low, high);
}

weft_value_t weft_where(weft_graph_t *graph, weft_value_t condition, weft_value_t a, weft_value_t b) {
  return APPLY(where, NULL, condition, a, b);
}

weft_value_t weft_cast(weft_graph_t *graph, weft_value_t x, weft_dtype_t dtype) {
  return APPLY(cast, WEFT_ATTRIBUTES(WEFT_INT("to", dtype)), x);
}

weft_value_t weft_linear(weft_graph_t *graph, weft_value_t x, weft_value_t weight, weft_value_t bias) {
  return APPLY(linear, NULL, x, weight, bias);
}

weft_value_t weft_conv2d(weft_graph_t *graph, weft_value_t x, weft_value_t weight, weft_value_t bias, int64_t stride,
                         int64_t padding, int64_t groups) {
  const int64_t strides[] = {stride, stride};
  const int64_t pads[] = {padding, padding, padding, padding};
  return APPLY(conv,
               WEFT_ATTRIBUTES(WEFT_INTS("strides", strides, 2), WEFT_INTS("pads", pads, 4), WEFT_INT("group", groups)),
               x, weight, bias);
}

weft_value_t weft_max_pool2d(weft_graph_t *graph, weft_value_t x, int64_t window, int64_t stride, int64_t padding) {
  const int64_t kernel[] = {window, window};
  const int64_t strides[] = {stride, stride};
  const int64_t pads[] = {padding, padding, padding, padding};
  return APPLY(max_pool,
               WEFT_ATTRIBUTES(WEFT_INTS("kernel_shape", kernel, 2), WEFT_INTS("strides", strides, 2),
                               WEFT_INTS("pads", pads, 4)),
               x);
}

weft_value_t weft_softmax(weft_graph_t *graph, weft_value_t x, int64_t axis) {
  return APPLY(softmax, WEFT_ATTRIBUTES(WEFT_INT("axis", axis)), x);
}

weft_value_t weft_layer_norm(weft_graph_t *graph, weft_value_t x, weft_value_t scale, weft_value_t bias,
                             double epsilon) {
  return APPLY(layer_norm, WEFT_ATTRIBUTES(WEFT_FLOAT("epsilon", epsilon)), x, scale, bias);
}

weft_value_t weft_attention(weft_graph_t *graph, weft_value_t query, weft_value_t key, weft_value_t value,
                            weft_value_t mask) {
  return APPLY(attention, NULL, query, key, value, mask);
}

weft_value_t weft_multi_head_attention(weft_graph_t *graph, weft_value_t query, weft_value_t key, weft_value_t value,
                                       weft_value_t mask, int64_t heads, bool causal) {
  return APPLY(multi_head_attention, WEFT_ATTRIBUTES(WEFT_INT("q_num_heads", heads), WEFT_INT("is_causal", causal)),
               query, key, value, mask);
}

#define REDUCTION(name, op)                                                                                \
  weft_value_t weft_##name(weft_graph_t *graph, weft_value_t x, int64_t axis, bool keep_dims) {            \
    return APPLY(op, WEFT_ATTRIBUTES(WEFT_INT("keepdims", keep_dims)), x, weft_integers(graph, &axis, 1)); \
  }

REDUCTION(sum, reduce_sum)
REDUCTION(mean, reduce_mean)
REDUCTION(any, any)
REDUCTION(all, all)

weft_value_t weft_variance(weft_graph_t *graph, weft_value_t x, int64_t axis, int64_t correction, bool keep_dims) {
  return APPLY(variance, WEFT_ATTRIBUTES(WEFT_INT("keepdims", keep_dims), WEFT_INT("correction", correction)), x,
               weft_integers(graph, &axis, 1));
}

weft_value_t weft_random_uniform(weft_graph_t *graph, weft_dtype_t dtype, weft_value_t shape, weft_value_t seed) {
  return APPLY(random_uniform, WEFT_ATTRIBUTES(WEFT_INT("to", dtype)), shape, seed);
}

weft_value_t weft_random_normal(weft_graph_t *graph, weft_dtype_t dtype, weft_value_t shape, weft_value_t seed) {
  return APPLY(random_normal, WEFT_ATTRIBUTES(WEFT_INT("to", dtype)), shape, seed);
}

weft_value_t weft_reshape(weft_graph_t *graph, weft_value_t x, const int64_t *dims, size_t rank) {
  return APPLY(reshape, NULL, x, weft_integers(graph, dims, rank));
}

weft_value_t weft_transpose(weft_graph_t *graph, weft_value_t x, const int64_t *order, size_t rank) {
  return weft_edit_apply(graph, "transpose", WEFT_ATTRIBUTES(WEFT_INTS("perm", order, rank)), &x, 1);
}

weft_value_t weft_slice(weft_graph_t *graph, weft_value_t x, int64_t axis, int64_t start, int64_t end) {
  weft_value_t starts = weft_integers(graph, &start, 1);
  weft_value_t ends = weft_integers(graph, &end, 1);
  return APPLY(slice, NULL, x, starts, ends, weft_integers(graph, &axis, 1));
}

weft_value_t weft_concat(weft_graph_t *graph, const weft_value_t *values, size_t count, int64_t axis) {
  return weft_edit_apply(graph, "concat", WEFT_ATTRIBUTES(WEFT_INT("axis", axis)), values, count);
}

void weft_split(weft_graph_t *graph, weft_value_t x, int64_t axis, size_t count, weft_value_t *out_values) {
  weft_node_spec_t spec = {.struct_size = sizeof spec,
                           .op = "split",
                           .inputs = &x,
                           .input_count = 1,
                           .attributes = &WEFT_INT("axis", axis),
                           .attribute_count = 1,
                           .output_count = count};
  weft_graph_add_node(graph, &spec, out_values);
}

weft_value_t weft_gather(weft_graph_t *graph, weft_value_t x, weft_value_t indices, int64_t axis) {
  return APPLY(gather, WEFT_ATTRIBUTES(WEFT_INT("axis", axis)), x, indices);
}

weft_value_t weft_embedding(weft_graph_t *graph, weft_value_t table, weft_value_t ids) {
  return weft_gather(graph, table, ids, 0);
}

#define ALONG_AXIS(op)                                                        \
  weft_value_t weft_##op(weft_graph_t *graph, weft_value_t x, int64_t axis) { \
    return APPLY(op, NULL, x, weft_integers(graph, &axis, 1));                \
  }

ALONG_AXIS(flip)
ALONG_AXIS(cumulative_sum)
ALONG_AXIS(cumulative_product)

weft_value_t weft_sort(weft_graph_t *graph, weft_value_t x, int64_t axis, bool descending, weft_value_t *out_indices) {
  weft_ir_node_t model = {.op = &weft_op_sort,
                          .attributes = WEFT_ATTRIBUTES(WEFT_INT("axis", axis), WEFT_INT("descending", descending)),
                          .input_count = 1,
                          .output_count = 2};
  weft_value_t outputs[2];
  weft_edit_add(graph, model, &x, outputs);
  if (out_indices) *out_indices = outputs[1];
  return outputs[0];
}
