// Building a cuDNN operation graph for a node, and planning and running it.
// The first failure sticks and later calls do nothing, so a description reads straight through.
#pragma once

#include "capture/driver/library.h"

typedef cudnnBackendDescriptor_t weft_cudnn_t;
typedef struct weft_cudnn_graph weft_cudnn_graph_t;

typedef void weft_cudnn_describe_t(weft_cudnn_graph_t *graph, const weft_ir_node_t *node);

// The three functions of a library call. `most_compiled` bounds the engines tried that compile at run time, which takes
// most of a second each; 0 allows one only where nothing else will do. With no cuDNN handle the graph is only
// finalised, which needs no GPU.
weft_status_t weft_cudnn_plan(const weft_libraries_t *libraries, const weft_ir_node_t *node,
                              weft_cudnn_describe_t *describe, int most_compiled, weft_variants_t *out_variants);
weft_status_t weft_cudnn_enqueue(const weft_invocation_t *invocation);
void weft_cudnn_release(const weft_context_t *context, void *state);

// Defines a library call from a description.
#define WEFT_CUDNN_CALL(name, describe, most_compiled)                                            \
  static weft_status_t name##_plan(const weft_libraries_t *libraries, const weft_ir_node_t *node, \
                                   weft_variants_t *out_variants) {                               \
    return weft_cudnn_plan(libraries, node, describe, most_compiled, out_variants);               \
  }                                                                                               \
  static const weft_library_call_t name = {name##_plan, weft_cudnn_enqueue, weft_cudnn_release}

// CUDNN_PROPAGATE_NAN, whose name is deprecated. Without it, ReLU and max pooling drop a NaN.
enum { WEFT_CUDNN_KEEP_NAN = 1 };

// cuDNN takes the node's type, and 32 bits can index each of its operands, none of which is empty.
bool weft_cudnn_fits(const weft_ir_node_t *node);
cudnnDataType_t weft_cudnn_dtype(weft_dtype_t dtype);

// Descriptors belong to the graph. Create one, set its attributes, and finish it.
weft_cudnn_t weft_cudnn_create(weft_cudnn_graph_t *graph, cudnnBackendDescriptorType_t type);
void weft_cudnn_set(weft_cudnn_graph_t *graph, weft_cudnn_t descriptor, cudnnBackendAttributeName_t name,
                    cudnnBackendAttributeType_t type, int64_t count, const void *values);
weft_cudnn_t weft_cudnn_finish(weft_cudnn_graph_t *graph, weft_cudnn_t descriptor);

// Finishes an operation and appends it to the graph.
void weft_cudnn_add(weft_cudnn_graph_t *graph, weft_cudnn_t operation);

#define WEFT_CUDNN_SET(graph, descriptor, name, type, count, values) \
  weft_cudnn_set(graph, descriptor, CUDNN_ATTR_##name, CUDNN_TYPE_##type, count, values)
#define WEFT_CUDNN_LINK(graph, descriptor, name, other) \
  WEFT_CUDNN_SET(graph, descriptor, name, BACKEND_DESCRIPTOR, 1, &(weft_cudnn_t){other})

// An operand of the node, seen with the dimensions and strides of `layout`.
weft_cudnn_t weft_cudnn_operand(weft_cudnn_graph_t *graph, uint32_t operand, const weft_layout_t *layout);

// An intermediate that is never stored.
weft_cudnn_t weft_cudnn_virtual(weft_cudnn_graph_t *graph, const weft_type_t *type, weft_order_t order);

// A float scalar of rank 4. A graph has at most two.
weft_cudnn_t weft_cudnn_scalar(weft_cudnn_graph_t *graph, float value);

// y = mode(x, b) in float32. `b` is NULL for a unary mode.
void weft_cudnn_pointwise(weft_cudnn_graph_t *graph, cudnnPointwiseMode_t mode, weft_cudnn_t x, weft_cudnn_t b,
                          weft_cudnn_t y);
