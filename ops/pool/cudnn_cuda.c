// Average pooling through cuDNN. Its maximum would turn -inf into the lowest finite number.
#include "capture/cudnn/cudnn_graph.h"
#include "ops/cuda.h"
#include "ops/pool/pool.h"

// cuDNN has no dilation, needs every window to touch the input, and would count a partial window's extra padding.
// It accepts bf16, but its results are then wrong.
static weft_fit_t cudnn_fit(const weft_ir_node_t *node, const weft_target_t *target) {
  (void)target;
  weft_window_t window = weft_pool_window(node);
  weft_window_lists_t lists = weft_window_lists(&window, 2 + WEFT_WINDOW_AXES);
  bool fits = weft_cudnn_fits(node) && weft_output_type(node)->dtype != WEFT_BF16;
  for (int i = 0; i < WEFT_WINDOW_AXES; i++) {
    fits &= lists.dilations[i] == 1 && lists.before[i] < lists.taps[i] && lists.after[i] < lists.taps[i];
    fits &= weft_pool_kind(node) != WEFT_POOLING_AVERAGE_WITH_PADDING || lists.after[i] == window.axes[i].after;
  }
  return fits ? WEFT_FIT_CANDIDATE : WEFT_FIT_NONE;
}

static void describe_pool(weft_cudnn_graph_t *graph, const weft_ir_node_t *node) {
  cudnnResampleMode_t mode = weft_pool_kind(node) == WEFT_POOLING_AVERAGE ? CUDNN_RESAMPLE_AVGPOOL_EXCLUDE_PADDING
                                                                          : CUDNN_RESAMPLE_AVGPOOL_INCLUDE_PADDING;
  weft_window_t window = weft_pool_window(node);
  weft_window_lists_t lists = weft_window_lists(&window, weft_output_type(node)->rank);
  weft_cudnn_t how = weft_cudnn_create(graph, CUDNN_BACKEND_RESAMPLE_DESCRIPTOR);
  WEFT_CUDNN_SET(graph, how, RESAMPLE_MODE, RESAMPLE_MODE, 1, &mode);
  WEFT_CUDNN_SET(graph, how, RESAMPLE_COMP_TYPE, DATA_TYPE, 1, &(cudnnDataType_t){CUDNN_DATA_FLOAT});
  WEFT_CUDNN_SET(graph, how, RESAMPLE_NAN_PROPAGATION, NAN_PROPOGATION, 1, &(int){WEFT_CUDNN_KEEP_NAN});
  WEFT_CUDNN_SET(graph, how, RESAMPLE_PADDING_MODE, PADDING_MODE, 1, &(cudnnPaddingMode_t){CUDNN_ZERO_PAD});
  WEFT_CUDNN_SET(graph, how, RESAMPLE_SPATIAL_DIMS, INT64, 1, &lists.count);
  WEFT_CUDNN_SET(graph, how, RESAMPLE_WINDOW_DIMS, INT64, lists.count, lists.taps);
  WEFT_CUDNN_SET(graph, how, RESAMPLE_STRIDES, INT64, lists.count, lists.strides);
  WEFT_CUDNN_SET(graph, how, RESAMPLE_PRE_PADDINGS, INT64, lists.count, lists.before);
  WEFT_CUDNN_SET(graph, how, RESAMPLE_POST_PADDINGS, INT64, lists.count, lists.after);
  weft_layout_t x = weft_window_cudnn_operand(node, 0);
  weft_layout_t y = weft_window_cudnn_operand(node, 1);
  weft_cudnn_t operation = weft_cudnn_create(graph, CUDNN_BACKEND_OPERATION_RESAMPLE_FWD_DESCRIPTOR);
  WEFT_CUDNN_LINK(graph, operation, OPERATION_RESAMPLE_FWD_XDESC, weft_cudnn_operand(graph, 0, &x));
  WEFT_CUDNN_LINK(graph, operation, OPERATION_RESAMPLE_FWD_YDESC, weft_cudnn_operand(graph, 1, &y));
  WEFT_CUDNN_LINK(graph, operation, OPERATION_RESAMPLE_FWD_DESC, weft_cudnn_finish(graph, how));
  weft_cudnn_add(graph, operation);
}

WEFT_CUDNN_CALL(cudnn_call, describe_pool, 1);
const weft_lowering_t weft_pool_with_cudnn = {WEFT_CUDA_LIBRARY("cudnn", .call = &cudnn_call), .fit = cudnn_fit};
