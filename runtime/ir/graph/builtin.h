// The built-in ops, as weft_op_NAME. They are defined in ops/.
#pragma once

#include "runtime/ir/graph/op.h"

// clang-format off
#define WEFT_BUILTIN_OPS(OP) \
  /* elementwise */ \
  OP(add) OP(sub) OP(mul) OP(div) OP(pow) OP(max) OP(min) OP(clip) OP(neg) OP(abs) OP(floor) OP(ceil) \
  OP(sqrt) OP(reciprocal) OP(exp) OP(log) OP(erf) OP(sin) OP(cos) OP(tanh) OP(sigmoid) OP(relu) OP(gelu) \
  OP(gelu_tanh) OP(silu) OP(equal) OP(less) OP(less_equal) OP(greater) OP(greater_equal) OP(and) OP(or) OP(xor) \
  OP(not) OP(is_nan) OP(where) OP(saturate) OP(copy) OP(cast) OP(cast_like) OP(chain) \
  OP(tan) OP(asin) OP(acos) OP(atan) OP(sinh) OP(cosh) OP(asinh) OP(acosh) OP(atanh) OP(round) OP(sign) OP(is_inf) \
  OP(mod) OP(fmod) OP(mixed_pow) OP(shift_left) OP(shift_right) OP(bitwise_and) OP(bitwise_or) OP(bitwise_xor) \
  OP(bitwise_not) OP(leaky_relu) OP(elu) OP(celu) OP(selu) OP(hard_sigmoid) OP(hard_swish) OP(softplus) \
  OP(softsign) OP(mish) \
  /* view */ \
  OP(identity) OP(reshape) OP(squeeze) OP(unsqueeze) OP(flatten) OP(transpose) OP(expand) OP(slice) OP(split) \
  /* shape */ \
  OP(shape) OP(size) OP(range) OP(constant_of_shape) OP(assert) OP(positions) \
  /* concat, gather */ \
  OP(concat) OP(gather) OP(gather_elements) OP(gather_nd) \
  /* arrange */ \
  OP(pad) OP(tile) OP(flip) OP(depth_to_space) OP(space_to_depth) OP(trilu) OP(eye_like) OP(one_hot) \
  /* scan, sort, scatter */ \
  OP(cumulative_sum) OP(cumulative_product) OP(sort) OP(top_k) OP(merge) \
  OP(scatter) OP(scatter_elements) OP(scatter_nd) \
  /* select */ \
  OP(true_positions) OP(non_zero) OP(masked_scatter) OP(unique) OP(non_max_suppression) OP(suppress) \
  /* reduce */ \
  OP(reduce_sum) OP(reduce_mean) OP(reduce_prod) OP(reduce_max) OP(reduce_min) OP(arg_max) OP(arg_min) \
  /* statistics, loss, random */ \
  OP(reduce_l1) OP(reduce_l2) OP(reduce_sum_square) OP(reduce_log_sum) OP(reduce_log_sum_exp) OP(variance) \
  OP(any) OP(all) OP(log_softmax) OP(group_norm) OP(instance_norm) OP(lp_norm) OP(local_response_norm) \
  OP(nll_loss) OP(scramble) OP(random_uniform) OP(random_normal) OP(dropout) \
  /* softmax, norm, attention */ \
  OP(softmax) OP(norm) OP(layer_norm) OP(rms_norm) OP(batch_norm) OP(attention) \
  OP(multi_head_attention) OP(packed_attention) OP(rotary_embedding) OP(rotate) \
  OP(group_query_attention) OP(padded_attention) \
  /* product, conv, pool */ \
  OP(product) OP(matmul) OP(linear) OP(gemm) OP(conv) \
  OP(max_pool) OP(average_pool) OP(global_max_pool) OP(global_average_pool) \
  /* resize, and more of product, conv and pool */ \
  OP(resize) OP(resample) OP(einsum) OP(conv_transpose) OP(conv_weight_gradient) OP(max_pool_indices) \
  /* blocks */ \
  OP(unpack_blocks) OP(gather_blocks) OP(block_product) \
  /* recurrent, sequence */ \
  OP(rnn) OP(gru) OP(lstm) OP(recurrence) OP(sequence_construct) OP(sequence_length) OP(sequence_at) \
  OP(sequence_insert) OP(sequence_erase) OP(split_to_sequence) OP(concat_from_sequence) OP(optional_has_element) \
  OP(optional_get_element) \
  /* signal */ \
  OP(dft) OP(stft) \
  /* quantize */ \
  OP(quantize) OP(dequantize) OP(dynamic_quantize) OP(integer_matmul) OP(integer_conv) \
  /* sample, and rare ops of other families */ \
  OP(grid_sample) OP(affine_grid) OP(deform_conv) OP(roi_align) \
  OP(bit_cast) OP(columns_to_image) OP(determinant) OP(linear_attention) \
  /* gradient */ \
  OP(gradient) \
  /* native, region */ \
  OP(init) OP(drop) OP(anchor) OP(barrier) OP(memcpy) OP(memset) OP(event_record) OP(event_wait) OP(host_call) \
  OP(kernel) OP(child) OP(if) OP(while) OP(loop) OP(unroll) OP(update_state)
// clang-format on

#define WEFT_DECLARE_OP(name) extern const weft_op_def_t weft_op_##name;
WEFT_BUILTIN_OPS(WEFT_DECLARE_OP)

// It, or what it expands to or holds, may run in a reduced precision.
static inline bool weft_op_may_multiply(const weft_op_def_t *op) {
  static const weft_op_def_t *const holders[] = {&weft_op_matmul,
                                                 &weft_op_linear,
                                                 &weft_op_gemm,
                                                 &weft_op_einsum,
                                                 &weft_op_deform_conv,
                                                 &weft_op_dft,
                                                 &weft_op_stft,
                                                 &weft_op_multi_head_attention,
                                                 &weft_op_packed_attention,
                                                 &weft_op_rnn,
                                                 &weft_op_gru,
                                                 &weft_op_lstm,
                                                 &weft_op_padded_attention,
                                                 &weft_op_group_query_attention,
                                                 &weft_op_gradient,
                                                 &weft_op_child,
                                                 &weft_op_if,
                                                 &weft_op_while,
                                                 &weft_op_unroll};
  bool holds = op->traits & WEFT_OP_TENSOR_CORE;
  for (size_t i = 0; i < WEFT_COUNT(holders); i++) holds |= op == holders[i];
  return holds;
}

// What a `concat` of a laid-out graph becomes when its inputs already lie in its output. It is no step.
extern const weft_op_def_t weft_op_joined;

// "count" instances of one element-wise formula, each with a shape of its own, in a laid-out graph. They divide its
// outputs, which are row-major, and its region's nodes evenly and in order. "reads" lists each one's inputs in turn,
// and the first has the first inputs. Where one of those is watched, so is its like in every instance.
extern const weft_op_def_t weft_op_bundle;

// Hands its input to the host. The address in its payload is of a weft_probe_t.
extern const weft_op_def_t weft_op_probe;

typedef struct weft_probe {
  // Takes the next piece of the value: `most` bytes or all that is left, which is nothing of an empty one.
  void (*take)(struct weft_probe *probe, const void *data, size_t most);
  void *window;  // Host memory through which a device's pieces pass.
  size_t window_bytes;
  weft_type_t type;  // Of the value, with its dimensions bound. The back end sets it.
} weft_probe_t;

// The last inputs of `product` and `conv`, which both compute activation(result + bias + residual), and how many
// element-wise ops an activation can hold. ops/epilogue/epilogue.h describes their attributes.
enum { WEFT_INPUT_BIAS = 2, WEFT_INPUT_RESIDUAL = 3 };
enum { WEFT_MAX_STAGES = 4 };

// A product of up to this many rows is one of a matrix with vectors.
enum { WEFT_FEW_ROWS = 8 };

// The inputs of `norm` and of `attention`.
enum { WEFT_NORM_X, WEFT_NORM_SCALE, WEFT_NORM_BIAS, WEFT_NORM_RESIDUAL, WEFT_NORM_SHIFT, WEFT_NORM_INPUTS };
enum {
  WEFT_ATTENTION_QUERY,
  WEFT_ATTENTION_KEY,
  WEFT_ATTENTION_VALUE,
  WEFT_ATTENTION_MASK,
  WEFT_ATTENTION_ENDS,
  WEFT_ATTENTION_INPUTS
};

// The inputs of the layers of attention that take a cache: `multi_head_attention`, `padded_attention` and
// `group_query_attention`. Each starts with the query, key and value, and gives the result and the next cache.
enum { WEFT_MULTI_HEAD_PAST = 4, WEFT_MULTI_HEAD_KEY_COUNTS = 6, WEFT_MULTI_HEAD_PAST_LENGTHS, WEFT_MULTI_HEAD_SINKS };
enum { WEFT_PADDED_PAST = 6, WEFT_PADDED_PAST_LENGTHS = 8 };
enum { WEFT_GROUP_QUERY_PAST = 3, WEFT_GROUP_QUERY_LAST_KEYS = 5, WEFT_GROUP_QUERY_TOTAL };

#define WEFT_CACHE_IS_FULL "the key-value cache is full: it has no room for these tokens"

// The inputs of `update_state`.
enum { WEFT_UPDATE_STATE, WEFT_UPDATE_NEXT };

// The inputs of `rotate`.
enum { WEFT_ROTATE_FIRST, WEFT_ROTATE_COSINES, WEFT_ROTATE_SINES, WEFT_ROTATE_SECOND };

// The input axis behind each output axis of a `transpose` node.
weft_order_t weft_transpose_order(const weft_ir_node_t *node);

// How many of its last axes make one row of a `norm`.
static inline int32_t weft_norm_row_rank(const weft_ir_node_t *node) {
  return weft_attribute_int(node->attributes, "planes", 0) ? 2 : 1;
}

// A bit for each axis that a reduction folds.
weft_status_t weft_reduce_axes(const weft_ir_node_t *node, uint32_t *out_axes);

// A `kernel` node's attribute "dims" is a run of extents: the grid's three, then those of its arguments. Its attribute
// "arguments" has each argument's weft_argument_kind_t; those that are not extents are its inputs, in order.
enum { WEFT_EXTENT_FACTORS = 4, WEFT_EXTENT_WORDS = WEFT_EXTENT_FACTORS + 1, WEFT_GRID_EXTENTS = 3 };

// CUDA's 4 KiB of kernel parameters hold this many pointers.
enum { WEFT_MAX_ARGUMENTS = 512 };

// Extent `index` of a kernel node whose dimensions are bound.
int64_t weft_kernel_extent(const weft_ir_node_t *node, size_t index);

// The bytes that a `memcpy` or `memset` node of static types writes in input 0, and those that a copy reads in input 1.
typedef struct weft_byte_range {
  size_t offset, source_offset, bytes;
} weft_byte_range_t;

weft_byte_range_t weft_byte_range_of(const weft_ir_node_t *node);
