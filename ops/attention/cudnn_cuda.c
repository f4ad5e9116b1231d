// Attention through cuDNN.
#include <math.h>

#include "capture/cudnn/cudnn_graph.h"
#include "ops/attention/attention.h"
#include "ops/cuda.h"

static int64_t key_count(const weft_ir_node_t *node) {
  return node->inputs[WEFT_ATTENTION_KEY]->type.dims[2];
}

// cuDNN checks even the strides of axes of size 1.
static weft_cudnn_t heads(weft_cudnn_graph_t *graph, const weft_ir_node_t *node, uint32_t operand, bool is_transposed) {
  weft_layout_t layout = *weft_operand_layout(node, operand);
  int64_t span = 1;
  for (int32_t i = 0; i < 4; i++)
    span = WEFT_MAX(span, layout.type.dims[i] > 1 ? layout.type.dims[i] * layout.strides[i] : 0);
  for (int32_t i = 0; i < 3; i++) layout.strides[i] = layout.type.dims[i] > 1 ? layout.strides[i] : span;
  if (is_transposed) {
    layout.type = WEFT_TYPE(layout.type.dtype, layout.type.dims[0], layout.type.dims[1], layout.type.dims[3],
                            layout.type.dims[2]);
    layout.strides[3] = layout.strides[2];
    layout.strides[2] = 1;
  }
  return weft_cudnn_operand(graph, operand, &layout);
}

static weft_cudnn_t scores(weft_cudnn_graph_t *graph, const weft_ir_node_t *node, weft_dtype_t dtype, int64_t keys) {
  weft_type_t type = weft_attention_scores(node);
  type.dtype = dtype;
  type.dims[3] = keys;
  return weft_cudnn_virtual(graph, &type, WEFT_ROW_MAJOR);
}

static weft_cudnn_t multiply(weft_cudnn_graph_t *graph, weft_cudnn_t a, weft_cudnn_t b, weft_cudnn_t result) {
  weft_cudnn_t how = weft_cudnn_create(graph, CUDNN_BACKEND_MATMUL_DESCRIPTOR);
  WEFT_CUDNN_SET(graph, how, MATMUL_COMP_TYPE, DATA_TYPE, 1, &(cudnnDataType_t){CUDNN_DATA_FLOAT});
  weft_cudnn_t operation = weft_cudnn_create(graph, CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR);
  WEFT_CUDNN_LINK(graph, operation, OPERATION_MATMUL_ADESC, a);
  WEFT_CUDNN_LINK(graph, operation, OPERATION_MATMUL_BDESC, b);
  WEFT_CUDNN_LINK(graph, operation, OPERATION_MATMUL_CDESC, result);
  WEFT_CUDNN_LINK(graph, operation, OPERATION_MATMUL_DESC, weft_cudnn_finish(graph, how));
  weft_cudnn_add(graph, operation);
  return result;
}

static weft_cudnn_t fold_keys(weft_cudnn_graph_t *graph, const weft_ir_node_t *node, cudnnReduceTensorOp_t mode,
                              weft_cudnn_t x) {
  weft_cudnn_t result = scores(graph, node, WEFT_F32, 1);
  weft_cudnn_t how = weft_cudnn_create(graph, CUDNN_BACKEND_REDUCTION_DESCRIPTOR);
  WEFT_CUDNN_SET(graph, how, REDUCTION_OPERATOR, REDUCTION_OPERATOR_TYPE, 1, &mode);
  WEFT_CUDNN_SET(graph, how, REDUCTION_COMP_TYPE, DATA_TYPE, 1, &(cudnnDataType_t){CUDNN_DATA_FLOAT});
  weft_cudnn_t operation = weft_cudnn_create(graph, CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR);
  WEFT_CUDNN_LINK(graph, operation, OPERATION_REDUCTION_XDESC, x);
  WEFT_CUDNN_LINK(graph, operation, OPERATION_REDUCTION_YDESC, result);
  WEFT_CUDNN_LINK(graph, operation, OPERATION_REDUCTION_DESC, weft_cudnn_finish(graph, how));
  weft_cudnn_add(graph, operation);
  return result;
}

static weft_cudnn_t each_score(weft_cudnn_graph_t *graph, const weft_ir_node_t *node, cudnnPointwiseMode_t mode,
                               weft_cudnn_t x, weft_cudnn_t b) {
  weft_dtype_t dtype = mode == CUDNN_POINTWISE_DIV ? weft_output_type(node)->dtype : WEFT_F32;
  weft_cudnn_t result = scores(graph, node, dtype, key_count(node));
  weft_cudnn_pointwise(graph, mode, x, b, result);
  return result;
}

// Nothing reads max + log(sum), but cuDNN offers no engine for a composition that lacks it.
static void add_statistic(weft_cudnn_graph_t *graph, const weft_ir_node_t *node, weft_cudnn_t largest,
                          weft_cudnn_t sum) {
  weft_cudnn_t logarithm = scores(graph, node, WEFT_F32, 1);
  weft_cudnn_pointwise(graph, CUDNN_POINTWISE_LOG, sum, NULL, logarithm);
  weft_cudnn_pointwise(graph, CUDNN_POINTWISE_ADD, largest, logarithm, scores(graph, node, WEFT_F32, 1));
}

static weft_cudnn_t add_mask(weft_cudnn_graph_t *graph, const weft_ir_node_t *node, weft_cudnn_t x) {
  weft_type_t shape = WEFT_TYPE(weft_output_type(node)->dtype, 1, 1, 1, 1);
  weft_shape_broadcast(&shape, &node->inputs[WEFT_ATTENTION_MASK]->type);
  weft_layout_t mask = weft_layout_dense(&shape, WEFT_ROW_MAJOR);
  return each_score(graph, node, CUDNN_POINTWISE_ADD, x, weft_cudnn_operand(graph, WEFT_ATTENTION_MASK, &mask));
}

// A pointwise operation whose result has the type in which it computes.
typedef struct selection_step {
  cudnnPointwiseMode_t mode;
  weft_dtype_t dtype;
  weft_cudnn_t x, b, test;
  int64_t axis;
} selection_step_t;

static weft_cudnn_t add_step(weft_cudnn_graph_t *graph, const weft_ir_node_t *node, selection_step_t step) {
  weft_cudnn_t result = scores(graph, node, step.dtype, key_count(node));
  weft_cudnn_t how = weft_cudnn_create(graph, CUDNN_BACKEND_POINTWISE_DESCRIPTOR);
  WEFT_CUDNN_SET(graph, how, POINTWISE_MODE, POINTWISE_MODE, 1, &step.mode);
  WEFT_CUDNN_SET(graph, how, POINTWISE_MATH_PREC, DATA_TYPE, 1, &(cudnnDataType_t){weft_cudnn_dtype(step.dtype)});
  if (step.mode == CUDNN_POINTWISE_GEN_INDEX) WEFT_CUDNN_SET(graph, how, POINTWISE_AXIS, INT64, 1, &step.axis);
  weft_cudnn_t operation = weft_cudnn_create(graph, CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
  WEFT_CUDNN_LINK(graph, operation, OPERATION_POINTWISE_PW_DESCRIPTOR, weft_cudnn_finish(graph, how));
  WEFT_CUDNN_LINK(graph, operation, OPERATION_POINTWISE_XDESC, step.x);
  if (step.b) WEFT_CUDNN_LINK(graph, operation, OPERATION_POINTWISE_BDESC, step.b);
  if (step.test) WEFT_CUDNN_LINK(graph, operation, OPERATION_POINTWISE_TDESC, step.test);
  WEFT_CUDNN_LINK(graph, operation, OPERATION_POINTWISE_YDESC, result);
  weft_cudnn_add(graph, operation);
  return result;
}

// row >= column ? x : -inf.
static weft_cudnn_t hide_later_keys(weft_cudnn_graph_t *graph, const weft_ir_node_t *node, weft_cudnn_t x) {
  weft_cudnn_t row = add_step(graph, node, (selection_step_t){CUDNN_POINTWISE_GEN_INDEX, WEFT_I32, x, .axis = 2});
  weft_cudnn_t column = add_step(graph, node, (selection_step_t){CUDNN_POINTWISE_GEN_INDEX, WEFT_I32, x, .axis = 3});
  weft_cudnn_t is_seen = add_step(graph, node, (selection_step_t){CUDNN_POINTWISE_CMP_GE, WEFT_BOOL, row, .b = column});
  weft_cudnn_t hidden = weft_cudnn_scalar(graph, -INFINITY);
  return add_step(graph, node, (selection_step_t){CUDNN_POINTWISE_BINARY_SELECT, WEFT_F32, x, hidden, .test = is_seen});
}

// cuDNN's attention operation takes no mask, but it recognises this composition and runs it as one kernel.
static void describe_masked(weft_cudnn_graph_t *graph, const weft_ir_node_t *node) {
  weft_cudnn_t query = heads(graph, node, WEFT_ATTENTION_QUERY, false);
  weft_cudnn_t key = heads(graph, node, WEFT_ATTENTION_KEY, true);
  weft_cudnn_t value = heads(graph, node, WEFT_ATTENTION_VALUE, false);
  weft_cudnn_t x = multiply(graph, query, key, scores(graph, node, WEFT_F32, key_count(node)));
  x = each_score(graph, node, CUDNN_POINTWISE_MUL, x, weft_cudnn_scalar(graph, (float)weft_attention_scale(node)));
  if (weft_input(node, WEFT_ATTENTION_MASK)) x = add_mask(graph, node, x);
  if (weft_attention_is_causal(node)) x = hide_later_keys(graph, node, x);
  weft_cudnn_t largest = fold_keys(graph, node, CUDNN_REDUCE_TENSOR_MAX, x);
  x = each_score(graph, node, CUDNN_POINTWISE_SUB, x, largest);
  x = each_score(graph, node, CUDNN_POINTWISE_EXP, x, NULL);
  weft_cudnn_t sum = fold_keys(graph, node, CUDNN_REDUCE_TENSOR_ADD, x);
  add_statistic(graph, node, largest, sum);
  x = each_score(graph, node, CUDNN_POINTWISE_DIV, x, sum);
  multiply(graph, x, value, heads(graph, node, node->input_count, false));
}

static void describe_attention(weft_cudnn_graph_t *graph, const weft_ir_node_t *node) {
  if (weft_input(node, WEFT_ATTENTION_MASK) || weft_attention_is_causal(node)) {
    describe_masked(graph, node);
    return;
  }
  weft_cudnn_t operation = weft_cudnn_create(graph, CUDNN_BACKEND_OPERATION_SDPA_FWD_DESCRIPTOR);
  WEFT_CUDNN_LINK(graph, operation, OPERATION_SDPA_FWD_QDESC, heads(graph, node, WEFT_ATTENTION_QUERY, false));
  WEFT_CUDNN_LINK(graph, operation, OPERATION_SDPA_FWD_KDESC, heads(graph, node, WEFT_ATTENTION_KEY, false));
  WEFT_CUDNN_LINK(graph, operation, OPERATION_SDPA_FWD_VDESC, heads(graph, node, WEFT_ATTENTION_VALUE, false));
  WEFT_CUDNN_LINK(graph, operation, OPERATION_SDPA_FWD_ODESC, heads(graph, node, node->input_count, false));
  WEFT_CUDNN_LINK(graph, operation, OPERATION_SDPA_FWD_SCALEDESC,
                  weft_cudnn_scalar(graph, (float)weft_attention_scale(node)));
  weft_cudnn_add(graph, operation);
}

// cuDNN has a known fault with these, and a query that sees one key has no need of it.
static bool is_sole_causal_grouped_query(const weft_ir_node_t *node) {
  const int64_t *dims = weft_output_type(node)->dims;
  return weft_attention_is_causal(node) && dims[2] == 1 && dims[1] != node->inputs[WEFT_ATTENTION_KEY]->type.dims[1];
}

static weft_fit_t cudnn_fit(const weft_ir_node_t *node, const weft_target_t *target) {
  if (target->compute_capability < 80 || is_sole_causal_grouped_query(node)) return WEFT_FIT_NONE;
  if (weft_input(node, WEFT_ATTENTION_ENDS)) return WEFT_FIT_NONE;
  const weft_ir_value_t *mask = weft_input(node, WEFT_ATTENTION_MASK);
  bool covers_keys = !mask || (mask->type.rank && weft_dim_from_end(&mask->type, 1) == key_count(node));
  bool is_half = weft_dtype_is_half(weft_output_type(node)->dtype);
  return is_half && weft_cudnn_fits(node) && covers_keys && key_count(node) > 1 ? WEFT_FIT_CANDIDATE : WEFT_FIT_NONE;
}

WEFT_CUDNN_CALL(cudnn_call, describe_attention, 2);
const weft_lowering_t weft_attention_with_cudnn = {
    WEFT_CUDA_LIBRARY("cudnn", .call = &cudnn_call, .kernel = weft_attention_guard_kernel), .fit = cudnn_fit};
