// Transposed convolution and the weight's gradient, as cuDNN's backward operations or as generated kernels.
#include "ops/conv/backward.h"

#include "capture/cudnn/cudnn_graph.h"
#include "capture/kernels/kernel.h"
#include "ops/cuda.h"

// The weight's gradient is summed in enough parts to give about this many threads work.
enum { BUSY_THREADS = 1 << 18 };

static weft_window_t window_of(const weft_ir_node_t *node) {
  return node->op == &weft_op_conv_transpose ? weft_conv_transpose_window(node)
                                             : weft_conv_weight_gradient_window(node);
}

// cuDNN takes no doubles here, and both lowerings count elements in 32 bits.
bool weft_conv_backward_cuda_decomposes(const weft_ir_node_t *node) {
  weft_window_t window = window_of(node);
  bool fits = weft_dtype_widened(weft_output_type(node)->dtype) == WEFT_F32 && weft_window_has_short_reach(&window);
  for (uint32_t i = 0; i < weft_operand_count(node); i++) {
    int64_t count = weft_operand(node, i) ? weft_type_count(&weft_operand(node, i)->type) : 1;
    fits &= count && count <= INT32_MAX;
  }
  return !fits;
}

// With a fixed weight whose size the strides divide, the expansion is one convolution, which takes an epilogue and has
// its filters arranged ahead. And an output that goes a stride past the last window is no convolution's input.
bool weft_conv_transpose_cuda_decomposes(const weft_ir_node_t *node) {
  weft_window_t window = window_of(node);
  bool is_one_convolution = node->inputs[1]->constant;
  for (const weft_window_axis_t *axis = window.axes; axis < window.axes + WEFT_WINDOW_AXES; axis++) {
    if (axis->input - weft_window_axis_reach(axis) >= axis->stride) return true;
    is_one_convolution &= axis->stride == 1 || (axis->taps % axis->stride == 0 && axis->dilation == 1);
  }
  return is_one_convolution || weft_conv_backward_cuda_decomposes(node);
}

// More engines take the same padding at both ends, so the end gets that of the start wherever that adds no window.
static weft_cudnn_t describe_window(weft_cudnn_graph_t *graph, const weft_ir_node_t *node) {
  weft_window_t window = window_of(node);
  for (weft_window_axis_t *axis = window.axes; axis < window.axes + WEFT_WINDOW_AXES; axis++) {
    int64_t spare = axis->input + axis->before - weft_window_axis_reach(axis);
    if (spare >= 0 && spare < axis->stride) axis->after = axis->before;
  }
  return weft_conv_cudnn_window(graph, &window, weft_output_type(node)->rank);
}

static weft_cudnn_t operand(weft_cudnn_graph_t *graph, const weft_ir_node_t *node, uint32_t index) {
  weft_layout_t layout = weft_window_cudnn_layout(&weft_operand(node, index)->type);
  return weft_cudnn_operand(graph, index, &layout);
}

static void describe_data(weft_cudnn_graph_t *graph, const weft_ir_node_t *node) {
  weft_cudnn_t operation = weft_cudnn_create(graph, CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR);
  WEFT_CUDNN_LINK(graph, operation, OPERATION_CONVOLUTION_BWD_DATA_DY, operand(graph, node, 0));
  WEFT_CUDNN_LINK(graph, operation, OPERATION_CONVOLUTION_BWD_DATA_W, operand(graph, node, 1));
  WEFT_CUDNN_LINK(graph, operation, OPERATION_CONVOLUTION_BWD_DATA_DX, operand(graph, node, node->input_count));
  WEFT_CUDNN_LINK(graph, operation, OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC, describe_window(graph, node));
  WEFT_CUDNN_SET(graph, operation, OPERATION_CONVOLUTION_BWD_DATA_ALPHA, FLOAT, 1, &(float){1});
  WEFT_CUDNN_SET(graph, operation, OPERATION_CONVOLUTION_BWD_DATA_BETA, FLOAT, 1, &(float){0});
  weft_cudnn_add(graph, operation);
}

static void describe_filter(weft_cudnn_graph_t *graph, const weft_ir_node_t *node) {
  weft_cudnn_t operation = weft_cudnn_create(graph, CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR);
  WEFT_CUDNN_LINK(graph, operation, OPERATION_CONVOLUTION_BWD_FILTER_X, operand(graph, node, 0));
  WEFT_CUDNN_LINK(graph, operation, OPERATION_CONVOLUTION_BWD_FILTER_DY, operand(graph, node, 1));
  WEFT_CUDNN_LINK(graph, operation, OPERATION_CONVOLUTION_BWD_FILTER_DW, operand(graph, node, node->input_count));
  WEFT_CUDNN_LINK(graph, operation, OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC, describe_window(graph, node));
  WEFT_CUDNN_SET(graph, operation, OPERATION_CONVOLUTION_BWD_FILTER_ALPHA, FLOAT, 1, &(float){1});
  WEFT_CUDNN_SET(graph, operation, OPERATION_CONVOLUTION_BWD_FILTER_BETA, FLOAT, 1, &(float){0});
  weft_cudnn_add(graph, operation);
}

static weft_fit_t cudnn_fit(const weft_ir_node_t *node, const weft_target_t *target) {
  (void)target;
  return weft_cudnn_fits(node) ? WEFT_FIT_CANDIDATE : WEFT_FIT_NONE;
}

static bool bias_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  return weft_input(node, WEFT_INPUT_BIAS) && weft_epilogue_kernel(kernel, 1);
}

WEFT_CUDNN_CALL(data_call, describe_data, 0);
const weft_lowering_t weft_conv_transpose_with_cudnn = {
    WEFT_CUDA_LIBRARY("cudnn", .call = &data_call, .kernel = bias_kernel), .fit = cudnn_fit};

WEFT_CUDNN_CALL(filter_call, describe_filter, 0);
const weft_lowering_t weft_conv_weight_gradient_with_cudnn = {WEFT_CUDA_LIBRARY("cudnn", .call = &filter_call),
                                                              .fit = cudnn_fit};

static const weft_type_t *weight_of(const weft_ir_node_t *node) {
  return node->op == &weft_op_conv_transpose ? &node->inputs[1]->type : weft_output_type(node);
}

// Tensor cores have little to do where a filter reads one channel.
static weft_fit_t direct_fit(const weft_ir_node_t *node, const weft_target_t *target) {
  (void)target;
  return weight_of(node)->dims[1] == 1 ? WEFT_FIT_CANDIDATE : WEFT_FIT_LAST_RESORT;
}

// Adds the arguments of the device's `geometry`.
static void add_geometry(weft_kernel_t *kernel, const weft_window_t *window) {
  const weft_ir_node_t *node = kernel->node;
  for (const weft_window_axis_t *axis = window->axes; axis < window->axes + WEFT_WINDOW_AXES; axis++) {
    const int64_t figures[] = {axis->input, axis->output, axis->taps, axis->stride, axis->dilation, axis->before};
    weft_kernel_integers(kernel, figures, WEFT_COUNT(figures));
  }
  int64_t groups = weft_attribute_int(node->attributes, "group", 1);
  const int64_t figures[] = {node->inputs[0]->type.dims[0], groups, weight_of(node)->dims[1],
                             weight_of(node)->dims[0] / groups};
  weft_kernel_integers(kernel, figures, WEFT_COUNT(figures));
}

static bool spread_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  weft_window_t window = window_of(node);
  int64_t count = weft_type_count(weft_output_type(node));
  weft_kernel_input(kernel, 0);
  weft_kernel_input(kernel, 1);
  weft_kernel_output(kernel, 0);
  weft_epilogue_add_arguments(kernel);
  add_geometry(kernel, &window);
  weft_kernel_integer(kernel, count);
  weft_kernel_spread(kernel, count, 1);
  return weft_kernel_instantiate(kernel, "ops/conv/backward.cuh", "spread<%s, activation, %d>",
                                 weft_operand_dtype(node, 0), weft_output_type(node)->rank - 2);
}

const weft_lowering_t weft_conv_transpose_generated = {WEFT_CUDA_KERNEL(spread_kernel), .fit = direct_fit};

// One kernel sums each part of the output's rows, and another adds the parts up in a fixed order.
static bool weight_sums_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  weft_window_t window = window_of(node);
  int64_t count = weft_type_count(weft_output_type(node));
  int64_t rows = node->inputs[0]->type.dims[0] * window.axes[0].output * window.axes[1].output;
  int64_t parts = WEFT_MIN(rows, WEFT_MAX(BUSY_THREADS / count, 1));
  const int64_t sizes[] = {count, parts};
  size_t bytes = (size_t)(count * parts) * sizeof(float);
  weft_kernel_input(kernel, 0);
  weft_kernel_input(kernel, 1);
  weft_kernel_workspace(kernel, 0, bytes);
  weft_kernel_integers(kernel, sizes, WEFT_COUNT(sizes));
  add_geometry(kernel, &window);
  weft_kernel_spread(kernel, count * parts, 1);
  weft_kernel_instantiate(kernel, "ops/conv/backward.cuh", "weight_parts<%s>", weft_operand_dtype(node, 0));

  uint32_t team = parts > 16 ? 32 : 1;
  kernel = weft_kernel_then(kernel);
  weft_kernel_workspace(kernel, 0, bytes);
  weft_kernel_output(kernel, 0);
  weft_kernel_integers(kernel, sizes, WEFT_COUNT(sizes));
  weft_kernel_integer(kernel, weft_output_type(node)->dims[0]);
  weft_kernel_alarm(kernel);
  weft_kernel_spread(kernel, count, team);
  return weft_kernel_instantiate(kernel, "ops/conv/backward.cuh", "weight_sums<%s, %u>", weft_operand_dtype(node, 0),
                                 team);
}

const weft_lowering_t weft_conv_weight_gradient_generated = {WEFT_CUDA_KERNEL(weight_sums_kernel), .fit = direct_fit};
