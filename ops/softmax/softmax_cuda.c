// Softmax through cuDNN, or as a generated kernel.
#include "capture/cudnn/cudnn_graph.h"
#include "capture/kernels/kernel.h"
#include "ops/cuda.h"
#include "ops/softmax/softmax.h"

static weft_fit_t cudnn_fit(const weft_ir_node_t *node, const weft_target_t *target) {
  (void)target;
  bool keeps_type = weft_output_type(node)->dtype == node->inputs[0]->type.dtype;
  return weft_cudnn_fits(node) && keeps_type ? WEFT_FIT_CANDIDATE : WEFT_FIT_NONE;
}

// Both operands are row-major, so they are [before, width, after, 1] with the softmax along the channels.
static weft_status_t cudnn_plan(const weft_libraries_t *libraries, const weft_ir_node_t *node,
                                weft_variants_t *out_variants) {
  (void)libraries;
  const weft_type_t *type = weft_output_type(node);
  int32_t axis = 0;
  WEFT_TRY(weft_node_axis(node, -1, &axis));
  int32_t end = weft_attribute_int(node->attributes, "flatten", 0) ? type->rank : axis + 1;
  cudnnTensorDescriptor_t rows;
  WEFT_TRY_CUDNN(cudnnCreateTensorDescriptor(&rows));
  *out_variants = (weft_variants_t){.state = rows, .count = 1};
  WEFT_TRY_CUDNN(cudnnSetTensor4dDescriptor(
      rows, CUDNN_TENSOR_NCHW, weft_cudnn_dtype(type->dtype), (int)weft_shape_product(type, 0, axis),
      (int)weft_shape_product(type, axis, end), (int)weft_shape_product(type, end, type->rank), 1));
  return WEFT_OK;
}

static weft_status_t cudnn_enqueue(const weft_invocation_t *invocation) {
  cudnnTensorDescriptor_t rows = invocation->variants->state;
  WEFT_TRY_CUDNN(cudnnSoftmaxForward(invocation->libraries->cudnn, CUDNN_SOFTMAX_ACCURATE, CUDNN_SOFTMAX_MODE_CHANNEL,
                                     &(float){1}, rows, weft_invocation_address(invocation, 0, 0), &(float){0}, rows,
                                     weft_invocation_address(invocation, 1, 0)));
  return WEFT_OK;
}

static void cudnn_release(const weft_context_t *context, void *state) {
  (void)context;
  cudnnDestroyTensorDescriptor(state);
}

static const weft_library_call_t cudnn_call = {cudnn_plan, cudnn_enqueue, cudnn_release};
const weft_lowering_t weft_softmax_with_cudnn = {WEFT_CUDA_LIBRARY("cudnn", .call = &cudnn_call), .fit = cudnn_fit};

static bool softmax_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  weft_loop_t rows;
  weft_loop_t row;
  weft_softmax_loops(node, weft_operand_layout(node, 0), weft_output_layout(node), &rows, &row);
  weft_kernel_input(kernel, 0);
  weft_kernel_output(kernel, 0);
  int32_t rows_rank = weft_kernel_loop(kernel, &rows, 1);
  int32_t row_rank = weft_kernel_loop(kernel, &row, 1);
  weft_kernel_alarm(kernel);
  uint32_t team = weft_loop_size(&row) > 512 ? 512 : 32;
  weft_kernel_spread(kernel, weft_loop_size(&rows), team);
  return weft_kernel_instantiate(kernel, "ops/softmax/softmax.cuh", "softmax<%s, %s, %d, %d, %u>",
                                 weft_operand_dtype(node, 0), weft_operand_dtype(node, 1), rows_rank, row_rank, team);
}

const weft_lowering_t weft_softmax_generated = {WEFT_CUDA_KERNEL(softmax_kernel)};
