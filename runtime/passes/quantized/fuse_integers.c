// Turns products and convolutions of bytes into `integer_product`: those of dequantised factors, with their epilogue
// and the `quantize` that follows, and those that give their sums as they are. A convolution is a product of its
// patches.
#include <math.h>

#include "runtime/ir/graph/integer_product.h"
#include "runtime/ir/tensor/number.h"
#include "runtime/passes/quantized/quantized.h"

// A longer sum could overflow where the model's floats do not. Rows of patches are padded to a whole load.
enum { MOST_DEPTH = 1 << 15, PATCH_MULTIPLE = 16 };

#define NOT_OF_EPILOGUE \
  "to:int output_scale:float group:int kernel_shape:ints strides:ints pads:ints dilations:ints auto_pad:string"

typedef struct factor {
  const weft_ir_value_t *bytes, *zero, *scale;
} factor_t;

typedef struct pattern {
  const weft_ir_node_t *core;
  factor_t a, b;
  bool is_conv, is_b_transposed;
} pattern_t;

static bool is_single(const weft_ir_value_t *value) {
  return !value || weft_type_count(&value->type) == 1;
}

// Its scale is one number, or lies along `axis`.
static bool match_dequantized(const weft_rewrite_t *rewrite, const weft_ir_value_t *value, int32_t axis,
                              factor_t *out_factor) {
  const weft_ir_node_t *node = weft_match(rewrite, value, &weft_op_dequantize);
  if (!node || !weft_dtype_is_byte_integer(node->inputs[WEFT_CODED_X]->type.dtype)) return false;
  *out_factor =
      (factor_t){node->inputs[WEFT_CODED_X], weft_input(node, WEFT_CODED_ZERO), node->inputs[WEFT_CODED_SCALE]};
  int32_t own;
  return is_single(out_factor->scale) || (!weft_attribute_int(node->attributes, "block_size", 0) &&
                                          weft_node_axis(node, 1, &own) == WEFT_OK && own == axis);
}

static bool match_floats(const weft_rewrite_t *rewrite, pattern_t *pattern) {
  const weft_ir_node_t *core = pattern->core;
  const weft_ir_value_t *b = core->inputs[1];
  const weft_ir_node_t *transpose = pattern->is_conv ? NULL : weft_match(rewrite, b, &weft_op_transpose);
  pattern->is_b_transposed = transpose && weft_transpose_order(transpose).axes[0] == 1;
  int64_t depth = pattern->is_conv ? weft_shape_product(&b->type, 1, b->type.rank) : b->type.dims[0];
  if (pattern->is_b_transposed) b = transpose->inputs[0];
  return weft_output_type(core)->dtype == WEFT_F32 && depth <= MOST_DEPTH &&
         match_dequantized(rewrite, weft_before_reshape(rewrite, core->inputs[0]), -1, &pattern->a) &&
         match_dequantized(rewrite, b, pattern->is_conv || pattern->is_b_transposed ? 0 : 1, &pattern->b);
}

static bool match_core(const weft_rewrite_t *rewrite, const weft_ir_node_t *core, pattern_t *out_pattern) {
  if (!core) return false;
  *out_pattern = (pattern_t){core, .is_conv = core->op == &weft_op_conv || core->op == &weft_op_integer_conv};
  if (!out_pattern->is_conv && core->op != &weft_op_product && core->op != &weft_op_integer_matmul) return false;
  const weft_type_t *b = &core->inputs[1]->type;
  bool fits = out_pattern->is_conv ? weft_attribute_int(core->attributes, "group", 1) == 1 : b->rank == 2;
  if (!fits || !weft_type_count(b) || !weft_type_count(&core->inputs[0]->type) ||
      !weft_type_count(weft_output_type(core)))
    return false;
  if (!(core->op->traits & WEFT_OP_QUANTIZED)) return match_floats(rewrite, out_pattern);
  out_pattern->a = (factor_t){core->inputs[0], weft_input(core, 2), NULL};
  out_pattern->b = (factor_t){core->inputs[1], weft_input(core, 3), NULL};
  return is_single(out_pattern->a.zero) && (is_single(out_pattern->b.zero) || out_pattern->b.zero->type.rank == 1);
}

static weft_ir_value_t *reordered(weft_graph_t *graph, weft_ir_value_t *x, bool puts_channels_last) {
  if (!x) return NULL;
  weft_order_t order = weft_order_channels_last(x->type.rank);
  int64_t axes[WEFT_MAX_RANK];
  for (int32_t i = 0; i < x->type.rank; i++)
    axes[puts_channels_last ? i : order.axes[i]] = puts_channels_last ? order.axes[i] : i;
  return WEFT_BUILD_WITH(graph, transpose, WEFT_ATTRIBUTES(WEFT_INTS("perm", axes, x->type.rank)), x);
}

// Each output pixel reads just the input pixel in its place.
static bool is_pointwise(const weft_ir_node_t *conv) {
  const weft_type_t *w = &conv->inputs[1]->type;
  weft_type_t same = conv->inputs[0]->type;
  same.dims[1] = w->dims[0];
  const weft_attribute_t *pads = weft_attributes_find(conv->attributes, "pads");
  bool is_padded = false;
  for (size_t i = 0; pads && i < pads->count; i++) is_padded |= pads->as.integers[i] != 0;
  return !is_padded && weft_shape_product(w, 2, w->rank) == 1 && weft_shapes_equal(&same, weft_output_type(conv));
}

// Makes the first two inputs those of a product, with a row for each output pixel.
static void unfold_conv(weft_rewrite_t *rewrite, const weft_ir_node_t *conv, weft_ir_value_t **inputs) {
  weft_graph_t *graph = rewrite->graph;
  const weft_type_t *w = &conv->inputs[1]->type;
  int64_t depth = weft_shape_product(w, 1, w->rank);
  weft_ir_value_t *filters =
      weft_build_reshape(graph, reordered(graph, inputs[1], true), &WEFT_TYPE(w->dtype, w->dims[0], depth));
  if (is_pointwise(conv)) {
    inputs[0] = reordered(graph, inputs[0], true);
  } else {
    int64_t padding = -depth & (PATCH_MULTIPLE - 1);
    const weft_attribute_t *shape =
        WEFT_ATTRIBUTES(WEFT_INT("depth", depth + padding), WEFT_INTS("kernel_shape", &w->dims[2], w->rank - 2));
    inputs[0] = WEFT_BUILD_WITH(graph, patches, weft_attributes_merge(&rewrite->pool, conv->attributes, shape),
                                inputs[0], inputs[WEFT_INTEGER_A_ZERO]);
    if (padding) {
      weft_ir_value_t *zeros = weft_build_scalar(graph, filters->type.dtype, 0);
      zeros = weft_build_broadcast(graph, zeros, &WEFT_TYPE(w->dtype, w->dims[0], padding));
      filters = weft_build_concat(graph, (weft_ir_value_t *[]){filters, zeros}, 2, 1);
    }
  }
  inputs[1] = weft_build_swap_axes(graph, filters, 0, 1);
  inputs[WEFT_INPUT_RESIDUAL] = reordered(graph, inputs[WEFT_INPUT_RESIDUAL], true);
}

// It is a literal of bytes, or a broadcast one, whose every element is `number`.
static bool is_all(const weft_ir_value_t *value, double number) {
  while (value->producer && value->producer->op->view) value = value->producer->inputs[0];
  size_t count = weft_type_bytes(&value->type);
  if (value->kind != WEFT_VALUE_LITERAL || !weft_dtype_is_byte_integer(value->type.dtype) || !count) return false;
  const char *bytes = value->blob->data;
  return weft_number_at(value->type.dtype, bytes, 0, WEFT_F64).real == number &&
         memcmp(bytes, bytes + 1, count - 1) == 0;
}

static weft_ir_value_t *for_each_column(weft_rewrite_t *rewrite, weft_ir_value_t *x, weft_dtype_t dtype,
                                        int64_t columns) {
  x = weft_build_reshape(rewrite->graph, x, &WEFT_TYPE(dtype, weft_type_count(&x->type)));
  return weft_build_broadcast(rewrite->graph, weft_build_cast(rewrite->graph, x, dtype), &WEFT_TYPE(dtype, columns));
}

static weft_ir_value_t *as_scalar(weft_rewrite_t *rewrite, const weft_ir_value_t *value) {
  return weft_build_reshape(rewrite->graph, weft_replacement_of(rewrite, value), &(weft_type_t){0});
}

// NULL if they are all 0, once b counts as signed.
static weft_ir_value_t *zeros_of_b(weft_rewrite_t *rewrite, const factor_t *b, int64_t columns) {
  weft_dtype_t own = b->bytes->type.dtype;
  if (b->zero ? is_all(b->zero, own == WEFT_U8 ? 128 : 0) : own == WEFT_I8) return NULL;
  weft_ir_value_t *zero = weft_build_zero_point(rewrite->graph, weft_replacement_of(rewrite, b->zero), own, WEFT_I8);
  return for_each_column(rewrite, zero, WEFT_I32, columns);
}

// A library multiplies signed bytes alone, and knows no zero point. The CPU sees to both as it packs.
static void prepare_for_library(weft_graph_t *graph, weft_ir_value_t **inputs, int64_t columns) {
  inputs[1] = weft_build_bytes(graph, inputs[1], WEFT_I8);
  if (!inputs[WEFT_INTEGER_A_ZERO]) return;
  weft_ir_value_t *sums =
      weft_build_reduce(graph, &weft_op_reduce_sum, weft_build_cast(graph, inputs[1], WEFT_I32), WEFT_BIT(0));
  inputs[WEFT_INTEGER_COLUMN_SUMS] = weft_build_reshape(graph, sums, &WEFT_TYPE(WEFT_I32, columns));
}

// `requantizing` has the attributes that quantise the result, or is NULL.
static weft_ir_value_t *build_product(weft_rewrite_t *rewrite, const pattern_t *pattern,
                                      const weft_attribute_t *requantizing) {
  weft_graph_t *graph = rewrite->graph;
  const weft_ir_node_t *core = pattern->core;
  weft_dtype_t byte = weft_multiplied_byte(rewrite->target);
  int64_t columns = core->inputs[1]->type.dims[!pattern->is_conv];
  weft_ir_value_t *a = weft_build_bytes(graph, weft_replacement_of(rewrite, pattern->a.bytes), byte);
  weft_ir_value_t *inputs[WEFT_INTEGER_INPUTS] = {
      weft_build_reshape(graph, a, &core->inputs[0]->type),
      weft_replacement_of(rewrite, pattern->b.bytes),
      [WEFT_INTEGER_A_ZERO] =
          weft_build_zero_point(graph, as_scalar(rewrite, pattern->a.zero), pattern->a.bytes->type.dtype, byte),
      [WEFT_INTEGER_B_ZEROS] = zeros_of_b(rewrite, &pattern->b, columns),
  };
  if (pattern->b.scale) {
    inputs[WEFT_INPUT_BIAS] = weft_replacement_of(rewrite, weft_input(core, WEFT_INPUT_BIAS));
    inputs[WEFT_INPUT_RESIDUAL] = weft_replacement_of(rewrite, weft_input(core, WEFT_INPUT_RESIDUAL));
    inputs[WEFT_INTEGER_A_SCALE] = weft_build_cast(graph, as_scalar(rewrite, pattern->a.scale), WEFT_F32);
    inputs[WEFT_INTEGER_B_SCALES] =
        for_each_column(rewrite, weft_replacement_of(rewrite, pattern->b.scale), WEFT_F32, columns);
  }
  if (weft_graph_status(graph) != WEFT_OK) return &graph->invalid;
  if (pattern->is_b_transposed) inputs[1] = weft_build_swap_axes(graph, inputs[1], 0, 1);
  if (pattern->is_conv) unfold_conv(rewrite, core, inputs);
  if (is_all(inputs[WEFT_INTEGER_A_ZERO], 0)) inputs[WEFT_INTEGER_A_ZERO] = NULL;
  if (byte == WEFT_I8) prepare_for_library(graph, inputs, columns);
  const weft_attribute_t *attributes =
      pattern->b.scale ? weft_attributes_without(&rewrite->pool, core->attributes, NOT_OF_EPILOGUE) : NULL;
  if (requantizing) attributes = weft_attributes_merge(&rewrite->pool, attributes, requantizing);
  weft_ir_value_t *y = weft_build(graph, &weft_op_integer_product, attributes, inputs, WEFT_INTEGER_INPUTS);
  return pattern->is_conv ? reordered(graph, y, false) : y;
}

// The product that was made when its own node was in hand is left without a user.
static bool requantize(weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  weft_dtype_t dtype = weft_output_type(node)->dtype;
  double scale;
  double zero = 0;
  pattern_t pattern;
  if (!weft_dtype_is_byte_integer(dtype) || !weft_literal_scalar(node->inputs[WEFT_CODED_SCALE], &scale) ||
      !isnormal(1 / (float)scale) ||
      (weft_input(node, WEFT_CODED_ZERO) && !weft_literal_scalar(node->inputs[WEFT_CODED_ZERO], &zero)) ||
      !match_core(rewrite, weft_match_sole(rewrite, node->inputs[WEFT_CODED_X], NULL), &pattern) || !pattern.b.scale)
    return false;
  const weft_attribute_t *requantizing =
      WEFT_ATTRIBUTES(WEFT_INT("to", dtype), WEFT_FLOAT("output_scale", scale), WEFT_INT("output_zero", (int64_t)zero));
  return weft_replace(rewrite, node->outputs[0], build_product(rewrite, &pattern, requantizing));
}

static bool integers_rule(weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  if (node->op == &weft_op_quantize) return requantize(rewrite, node);
  pattern_t pattern;
  return match_core(rewrite, node, &pattern) &&
         weft_replace(rewrite, node->outputs[0], build_product(rewrite, &pattern, NULL));
}

static bool is_quantized(const weft_ir_node_t *node) {
  return node->op->traits & WEFT_OP_QUANTIZED;
}

static bool is_followed(const weft_ir_node_t *node) {
  return node->op->view || weft_node_may_shift_bytes(node);
}

const weft_pass_t weft_pass_fuse_integers = {.concerns = is_quantized, .rule = integers_rule, .follows = is_followed};
