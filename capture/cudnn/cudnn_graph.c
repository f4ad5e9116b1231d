// Descriptors, tensors and pointwise operations of a cuDNN graph.
#include "capture/cudnn/cudnn_state.h"

bool weft_cudnn_fits(const weft_ir_node_t *node) {
  for (uint32_t i = 0; i < weft_operand_count(node); i++) {
    const weft_ir_value_t *value = weft_operand(node, i);
    if (value && (!weft_type_count(&value->type) || weft_type_count(&value->view->base->type) > INT32_MAX))
      return false;
  }
  return weft_dtype_widened(weft_output_type(node)->dtype) == WEFT_F32;
}

cudnnDataType_t weft_cudnn_dtype(weft_dtype_t dtype) {
  if (dtype == WEFT_I32) return CUDNN_DATA_INT32;
  if (dtype == WEFT_BOOL) return CUDNN_DATA_BOOLEAN;
  if (dtype == WEFT_BF16) return CUDNN_DATA_BFLOAT16;
  return dtype == WEFT_F16 ? CUDNN_DATA_HALF : CUDNN_DATA_FLOAT;
}

weft_cudnn_t weft_cudnn_create(weft_cudnn_graph_t *graph, cudnnBackendDescriptorType_t type) {
  if (graph->status != WEFT_OK) return NULL;
  if (!WEFT_PUSH(&graph->pool, graph->descriptors, NULL)) {
    graph->status = WEFT_ERROR_MEMORY;
    return NULL;
  }
  weft_cudnn_t *descriptor = &graph->descriptors.items[graph->descriptors.count - 1];
  graph->status = weft_cudnn_status(cudnnBackendCreateDescriptor(type, descriptor), "cudnnBackendCreateDescriptor");
  return *descriptor;
}

void weft_cudnn_set(weft_cudnn_graph_t *graph, weft_cudnn_t descriptor, cudnnBackendAttributeName_t name,
                    cudnnBackendAttributeType_t type, int64_t count, const void *values) {
  if (graph->status != WEFT_OK) return;
  graph->status =
      weft_cudnn_status(cudnnBackendSetAttribute(descriptor, name, type, count, values), "cudnnBackendSetAttribute");
}

weft_cudnn_t weft_cudnn_finish(weft_cudnn_graph_t *graph, weft_cudnn_t descriptor) {
  if (graph->status == WEFT_OK)
    graph->status = weft_cudnn_status(cudnnBackendFinalize(descriptor), "cudnnBackendFinalize");
  return descriptor;
}

void weft_cudnn_add(weft_cudnn_graph_t *graph, weft_cudnn_t operation) {
  weft_cudnn_finish(graph, operation);
  if (graph->status == WEFT_OK && !WEFT_PUSH(&graph->pool, graph->operations, operation))
    graph->status = WEFT_ERROR_MEMORY;
}

static weft_cudnn_t tensor(weft_cudnn_graph_t *graph, int64_t id, const weft_layout_t *layout, int64_t alignment) {
  bool is_virtual = id >= WEFT_CUDNN_FIRST_VIRTUAL_ID;
  if (!is_virtual) graph->bound_ids[graph->bound_count++] = id;
  weft_cudnn_t descriptor = weft_cudnn_create(graph, CUDNN_BACKEND_TENSOR_DESCRIPTOR);
  WEFT_CUDNN_SET(graph, descriptor, TENSOR_DATA_TYPE, DATA_TYPE, 1,
                 &(cudnnDataType_t){weft_cudnn_dtype(layout->type.dtype)});
  WEFT_CUDNN_SET(graph, descriptor, TENSOR_DIMENSIONS, INT64, layout->type.rank, layout->type.dims);
  WEFT_CUDNN_SET(graph, descriptor, TENSOR_STRIDES, INT64, layout->type.rank, layout->strides);
  WEFT_CUDNN_SET(graph, descriptor, TENSOR_UNIQUE_ID, INT64, 1, &id);
  WEFT_CUDNN_SET(graph, descriptor, TENSOR_BYTE_ALIGNMENT, INT64, 1, &alignment);
  WEFT_CUDNN_SET(graph, descriptor, TENSOR_IS_VIRTUAL, BOOLEAN, 1, &is_virtual);
  WEFT_CUDNN_SET(graph, descriptor, TENSOR_IS_BY_VALUE, BOOLEAN, 1,
                 &(bool){!is_virtual && id >= WEFT_CUDNN_FIRST_SCALAR_ID});
  return weft_cudnn_finish(graph, descriptor);
}

weft_cudnn_t weft_cudnn_operand(weft_cudnn_graph_t *graph, uint32_t operand, const weft_layout_t *layout) {
  weft_layout_t start = *weft_operand_layout(graph->node, operand);
  start.type.rank = 0;
  return tensor(graph, operand + 1, layout, WEFT_MIN(weft_layout_alignment(&start), 16));
}

weft_cudnn_t weft_cudnn_virtual(weft_cudnn_graph_t *graph, const weft_type_t *type, weft_order_t order) {
  weft_layout_t layout = weft_layout_dense(type, order);
  return tensor(graph, WEFT_CUDNN_FIRST_VIRTUAL_ID + graph->virtual_count++, &layout, 16);
}

weft_cudnn_t weft_cudnn_scalar(weft_cudnn_graph_t *graph, float value) {
  weft_layout_t layout = weft_layout_dense(&WEFT_TYPE(WEFT_F32, 1, 1, 1, 1), WEFT_ROW_MAJOR);
  graph->scalars[graph->scalar_count] = value;
  return tensor(graph, WEFT_CUDNN_FIRST_SCALAR_ID + graph->scalar_count++, &layout, 16);
}

void weft_cudnn_pointwise(weft_cudnn_graph_t *graph, cudnnPointwiseMode_t mode, weft_cudnn_t x, weft_cudnn_t b,
                          weft_cudnn_t y) {
  weft_cudnn_t how = weft_cudnn_create(graph, CUDNN_BACKEND_POINTWISE_DESCRIPTOR);
  WEFT_CUDNN_SET(graph, how, POINTWISE_MODE, POINTWISE_MODE, 1, &mode);
  WEFT_CUDNN_SET(graph, how, POINTWISE_MATH_PREC, DATA_TYPE, 1, &(cudnnDataType_t){CUDNN_DATA_FLOAT});
  if (mode == CUDNN_POINTWISE_RELU_FWD)
    WEFT_CUDNN_SET(graph, how, POINTWISE_NAN_PROPAGATION, NAN_PROPOGATION, 1, &(int){WEFT_CUDNN_KEEP_NAN});
  weft_cudnn_t operation = weft_cudnn_create(graph, CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
  WEFT_CUDNN_LINK(graph, operation, OPERATION_POINTWISE_PW_DESCRIPTOR, weft_cudnn_finish(graph, how));
  WEFT_CUDNN_LINK(graph, operation, OPERATION_POINTWISE_XDESC, x);
  if (b) WEFT_CUDNN_LINK(graph, operation, OPERATION_POINTWISE_BDESC, b);
  WEFT_CUDNN_LINK(graph, operation, OPERATION_POINTWISE_YDESC, y);
  weft_cudnn_add(graph, operation);
}
