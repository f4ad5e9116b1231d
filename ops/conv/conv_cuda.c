// Convolution through cuDNN, with its epilogue fused there or in a kernel after it; or as a generated kernel.
#include "capture/cudnn/cudnn_graph.h"
#include "capture/kernels/kernel.h"
#include "ops/conv/conv.h"
#include "ops/cuda.h"

static int stage_count(const weft_ir_node_t *node) {
  return !!weft_input(node, WEFT_INPUT_RESIDUAL) + !!weft_input(node, WEFT_INPUT_BIAS) +
         !!weft_activation_of(node).count;
}

static weft_cudnn_t channels_last(weft_cudnn_graph_t *graph, const weft_ir_node_t *node, uint32_t operand) {
  const weft_type_t *type = &weft_operand(node, operand)->type;
  weft_type_t bias = {type->dtype, weft_output_type(node)->rank, {1, type->dims[0], 1, 1, 1}};
  weft_layout_t layout = type->rank == 1 ? weft_window_cudnn_layout(&bias) : weft_window_cudnn_operand(node, operand);
  return weft_cudnn_operand(graph, operand, &layout);
}

// The output if no stage is left, else an intermediate like it.
static weft_cudnn_t result_tensor(weft_cudnn_graph_t *graph, const weft_ir_node_t *node, int stages_left) {
  if (!stages_left) return channels_last(graph, node, node->input_count);
  weft_type_t type = weft_window_cudnn_layout(weft_output_type(node)).type;
  type.dtype = WEFT_F32;
  return weft_cudnn_virtual(graph, &type, weft_order_channels_last(type.rank));
}

weft_cudnn_t weft_conv_cudnn_window(weft_cudnn_graph_t *graph, const weft_window_t *window, int32_t rank) {
  weft_window_lists_t lists = weft_window_lists(window, rank);
  weft_cudnn_t how = weft_cudnn_create(graph, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
  WEFT_CUDNN_SET(graph, how, CONVOLUTION_COMP_TYPE, DATA_TYPE, 1, &(cudnnDataType_t){CUDNN_DATA_FLOAT});
  WEFT_CUDNN_SET(graph, how, CONVOLUTION_CONV_MODE, CONVOLUTION_MODE, 1,
                 &(cudnnConvolutionMode_t){CUDNN_CROSS_CORRELATION});
  WEFT_CUDNN_SET(graph, how, CONVOLUTION_SPATIAL_DIMS, INT64, 1, &lists.count);
  WEFT_CUDNN_SET(graph, how, CONVOLUTION_PRE_PADDINGS, INT64, lists.count, lists.before);
  WEFT_CUDNN_SET(graph, how, CONVOLUTION_POST_PADDINGS, INT64, lists.count, lists.after);
  WEFT_CUDNN_SET(graph, how, CONVOLUTION_DILATIONS, INT64, lists.count, lists.dilations);
  WEFT_CUDNN_SET(graph, how, CONVOLUTION_FILTER_STRIDES, INT64, lists.count, lists.strides);
  return weft_cudnn_finish(graph, how);
}

static void describe_convolution(weft_cudnn_graph_t *graph, const weft_ir_node_t *node, weft_cudnn_t result) {
  weft_window_t window = weft_conv_window(node);
  weft_cudnn_t how = weft_conv_cudnn_window(graph, &window, weft_output_type(node)->rank);
  weft_cudnn_t operation = weft_cudnn_create(graph, CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR);
  WEFT_CUDNN_LINK(graph, operation, OPERATION_CONVOLUTION_FORWARD_X, channels_last(graph, node, 0));
  WEFT_CUDNN_LINK(graph, operation, OPERATION_CONVOLUTION_FORWARD_W, channels_last(graph, node, 1));
  WEFT_CUDNN_LINK(graph, operation, OPERATION_CONVOLUTION_FORWARD_Y, result);
  WEFT_CUDNN_LINK(graph, operation, OPERATION_CONVOLUTION_FORWARD_CONV_DESC, how);
  WEFT_CUDNN_SET(graph, operation, OPERATION_CONVOLUTION_FORWARD_ALPHA, FLOAT, 1, &(float){1});
  WEFT_CUDNN_SET(graph, operation, OPERATION_CONVOLUTION_FORWARD_BETA, FLOAT, 1, &(float){0});
  weft_cudnn_add(graph, operation);
}

// The residual comes before the bias: only in that order does cuDNN have precompiled engines.
static void describe_fused(weft_cudnn_graph_t *graph, const weft_ir_node_t *node) {
  int stages = stage_count(node);
  weft_cudnn_t value = result_tensor(graph, node, stages);
  describe_convolution(graph, node, value);
  for (uint32_t term = WEFT_INPUT_RESIDUAL; term >= WEFT_INPUT_BIAS; term--) {
    if (!weft_input(node, term)) continue;
    weft_cudnn_t sum = result_tensor(graph, node, --stages);
    weft_cudnn_pointwise(graph, CUDNN_POINTWISE_ADD, value, channels_last(graph, node, term), sum);
    value = sum;
  }
  if (stages) weft_cudnn_pointwise(graph, CUDNN_POINTWISE_RELU_FWD, value, NULL, result_tensor(graph, node, 0));
}

// cuDNN has tuned precompiled engines for no other activation.
static weft_fit_t fused_fit(const weft_ir_node_t *node, const weft_target_t *target) {
  (void)target;
  bool applies = weft_activation_is(node, NULL) || weft_activation_is(node, &weft_op_relu);
  return weft_cudnn_fits(node) && applies ? WEFT_FIT_CANDIDATE : WEFT_FIT_NONE;
}

WEFT_CUDNN_CALL(fused_call, describe_fused, 1);
const weft_lowering_t weft_conv_with_cudnn = {WEFT_CUDA_LIBRARY("cudnn", .call = &fused_call), .fit = fused_fit};

static void describe_bare(weft_cudnn_graph_t *graph, const weft_ir_node_t *node) {
  describe_convolution(graph, node, result_tensor(graph, node, 0));
}

static weft_fit_t bare_fit(const weft_ir_node_t *node, const weft_target_t *target) {
  (void)target;
  return weft_cudnn_fits(node) && stage_count(node) ? WEFT_FIT_CANDIDATE : WEFT_FIT_NONE;
}

static bool epilogue_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  (void)node;
  return weft_epilogue_kernel(kernel, 1);
}

WEFT_CUDNN_CALL(bare_call, describe_bare, 0);
const weft_lowering_t weft_conv_with_cudnn_then_epilogue = {
    WEFT_CUDA_LIBRARY("cudnn", .call = &bare_call, .kernel = epilogue_kernel), .name = "cudnn then epilogue",
    .fit = bare_fit};

static weft_fit_t direct_fit(const weft_ir_node_t *node, const weft_target_t *target) {
  return node->inputs[1]->type.dims[1] == 1 && weft_conv_depthwise.fit(node, target) == WEFT_FIT_NONE
             ? WEFT_FIT_CANDIDATE
             : WEFT_FIT_LAST_RESORT;
}

static bool direct_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  weft_window_t window = weft_conv_window(node);
  weft_layout_t weight = weft_window_layout(weft_operand_layout(node, 1));
  weft_layout_t residual = weft_window_layout(weft_residual_layout(node));
  weft_kernel_input(kernel, 0);
  weft_kernel_input(kernel, 1);
  weft_kernel_output(kernel, 0);
  weft_epilogue_add_arguments(kernel);
  const char *index = weft_window_add_arguments(kernel, &window, 1);
  weft_kernel_integers(kernel, weight.strides, weight.type.rank);
  weft_kernel_integers(kernel, residual.strides, residual.type.rank);
  weft_kernel_integer(kernel, weight.type.dims[1]);
  weft_kernel_divisor(kernel, weight.type.dims[0] / weft_attribute_int(node->attributes, "group", 1));
  return weft_kernel_instantiate(kernel, "ops/conv/conv.cuh", "conv<%s, activation, %s>", weft_operand_dtype(node, 0),
                                 index);
}

const weft_lowering_t weft_conv_generated = {WEFT_CUDA_KERNEL(direct_kernel), .fit = direct_fit};
