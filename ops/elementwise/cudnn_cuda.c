// A lone ReLU through cuDNN.
#include "capture/cudnn/cudnn_graph.h"
#include "ops/cuda.h"

static weft_fit_t relu_fit(const weft_ir_node_t *node, const weft_target_t *target) {
  (void)target;
  weft_order_t order = weft_order_of(weft_output_layout(node));
  bool lie_alike = weft_layout_is_dense(weft_operand_layout(node, 0), order) &&
                   weft_layout_is_dense(weft_output_layout(node), order);
  return weft_cudnn_fits(node) && lie_alike ? WEFT_FIT_CANDIDATE : WEFT_FIT_NONE;
}

static void describe_relu(weft_cudnn_graph_t *graph, const weft_ir_node_t *node) {
  const weft_type_t *type = weft_output_type(node);
  int64_t count = weft_type_count(type);
  int64_t width = WEFT_MIN(count & -count, 1024);
  weft_layout_t rows =
      weft_layout_dense(&WEFT_TYPE(type->dtype, count / width, width, 1, 1), weft_order_channels_last(4));
  weft_cudnn_t x = weft_cudnn_operand(graph, 0, &rows);
  weft_cudnn_pointwise(graph, CUDNN_POINTWISE_RELU_FWD, x, NULL, weft_cudnn_operand(graph, 1, &rows));
}

WEFT_CUDNN_CALL(relu_call, describe_relu, 1);
const weft_lowering_t weft_relu_with_cudnn = {WEFT_CUDA_LIBRARY("cudnn", .call = &relu_call), .fit = relu_fit};
