// Softmax through cuDNN, and it or its logarithm as generated kernels.
#include "capture/cudnn/cudnn_graph.h"
#include "capture/kernels/kernel.h"
#include "ops/cuda.h"
#include "ops/reduce/rows.h"
#include "ops/softmax/softmax.h"

static weft_fit_t cudnn_fit(const weft_ir_node_t *node, const weft_target_t *target) {
  (void)target;
  bool keeps_type = weft_output_type(node)->dtype == node->inputs[0]->type.dtype;
  return weft_cudnn_fits(node) && keeps_type ? WEFT_FIT_CANDIDATE : WEFT_FIT_NONE;
}

// Both operands are row-major, so they are [before, width, after] with the softmax along the middle.
typedef struct extents {
  int64_t before, width, after;
} extents_t;

static extents_t extents_of(const weft_ir_node_t *node) {
  const weft_type_t *type = weft_output_type(node);
  int32_t axis = 0;
  (void)weft_node_axis(node, -1, &axis);  // Inference has checked it.
  int32_t end = weft_attribute_int(node->attributes, "flatten", 0) ? type->rank : axis + 1;
  return (extents_t){weft_shape_product(type, 0, axis), weft_shape_product(type, axis, end),
                     weft_shape_product(type, end, type->rank)};
}

static weft_status_t cudnn_plan(const weft_libraries_t *libraries, const weft_ir_node_t *node,
                                weft_variants_t *out_variants) {
  (void)libraries;
  extents_t extents = extents_of(node);
  cudnnTensorDescriptor_t rows;
  WEFT_TRY_CUDNN(cudnnCreateTensorDescriptor(&rows));
  *out_variants = (weft_variants_t){.state = rows, .count = 1};
  WEFT_TRY_CUDNN(cudnnSetTensor4dDescriptor(rows, CUDNN_TENSOR_NCHW, weft_cudnn_dtype(weft_output_type(node)->dtype),
                                            (int)extents.before, (int)extents.width, (int)extents.after, 1));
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

static bool masked_rows_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  extents_t extents = extents_of(node);
  weft_kernel_input(kernel, 0);
  weft_kernel_output(kernel, 0);
  weft_kernel_integers(kernel, (int64_t[]){extents.before * extents.after, extents.width, extents.after}, 3);
  weft_kernel_spread(kernel, extents.before * extents.after, 32);
  return weft_kernel_instantiate(kernel, "ops/softmax/softmax.cuh", "masked_rows<%s>", weft_operand_dtype(node, 0));
}

static const weft_library_call_t cudnn_call = {cudnn_plan, cudnn_enqueue, cudnn_release};
const weft_lowering_t weft_softmax_with_cudnn = {
    WEFT_CUDA_LIBRARY("cudnn", .call = &cudnn_call, .kernel = masked_rows_kernel), .fit = cudnn_fit};

static weft_rows_t rows_of(const weft_ir_node_t *node, uint32_t variant) {
  const weft_layout_t *input = weft_operand_layout(node, 0);
  const weft_layout_t *output = weft_output_layout(node);
  weft_rows_t rows = {.offsets = {input->offset, output->offset}, .items = 16, .state_bytes = 2 * sizeof(double)};
  weft_softmax_loops(node, input, output, &rows.starts, &rows.row);
  weft_rows_share(&rows, node, variant);
  return rows;
}

static void describe_softmax(weft_kernel_t *kernel) {
  const weft_ir_node_t *node = kernel->node;
  weft_kernel_input(kernel, 0);
  weft_kernel_output(kernel, 0);
  weft_kernel_alarm(kernel);
  weft_kernel_instantiate(kernel, "ops/softmax/softmax.cuh", "softmax<rows, %s, %s, %d>", weft_operand_dtype(node, 0),
                          weft_operand_dtype(node, 1), node->op == &weft_op_log_softmax);
}

static bool softmax_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  weft_rows_t rows = rows_of(node, kernel->variant);
  return weft_rows_describe(&rows, kernel, describe_softmax);
}

static uint32_t softmax_variants(const weft_ir_node_t *node) {
  return rows_of(node, 0).variants;
}

// cuDNN gives each row one block. So rows that are to be cut have a lowering of their own, which is listed before it.
static weft_fit_t stretches_fit(const weft_ir_node_t *node, const weft_target_t *target) {
  (void)target;
  return rows_of(node, 0).parts > 1 ? WEFT_FIT_CANDIDATE : WEFT_FIT_NONE;
}

static weft_fit_t whole_rows_fit(const weft_ir_node_t *node, const weft_target_t *target) {
  return stretches_fit(node, target) == WEFT_FIT_NONE ? WEFT_FIT_CANDIDATE : WEFT_FIT_NONE;
}

const weft_lowering_t weft_softmax_by_stretches = {WEFT_CUDA_KERNEL(softmax_kernel), .name = "stretches",
                                                   .fit = stretches_fit, .variants = softmax_variants};
const weft_lowering_t weft_softmax_generated = {WEFT_CUDA_KERNEL(softmax_kernel), .fit = whole_rows_fit};
