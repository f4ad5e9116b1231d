// ONNX's layers of neural networks: products, convolution, pooling and softmax.
#include "runtime/formats/onnx/operators.h"

// Before opset 13 it works on all the axes from `axis` on, as if they were one.
static weft_status_t softmax(weft_onnx_call_t *call) {
  bool flattens = call->opset < 13;
  weft_onnx_set_attribute(call,
                          weft_onnx_integer_attribute("axis", weft_onnx_integer(call, "axis", flattens ? 1 : -1)));
  if (flattens) {
    weft_onnx_set_attribute(call,
                            (weft_attribute_t){.name = "flatten", .kind = WEFT_ATTRIBUTE_BOOL, .as.boolean = true});
  }
  return weft_onnx_forward(call);
}

static weft_status_t max_pool(weft_onnx_call_t *call) {
  if (weft_onnx_needs_output(call, 1)) {
    call->op = "max_pool_indices";
    WEFT_TRY(weft_onnx_forward(call));
    call->outputs[1] = call->outputs[0];
    call->op = call->entry->op;
  }
  return weft_onnx_forward(call);
}

#define WINDOW "kernel_shape strides pads dilations auto_pad"

const weft_onnx_operator_t weft_onnx_network_operators[] = {
    {"AveragePool", .op = "average_pool", .passed = WINDOW " ceil_mode count_include_pad"},
    {"Conv", .op = "conv", .passed = WINDOW " group"},
    {"ConvTranspose", .op = "conv_transpose", .passed = WINDOW " group output_padding output_shape"},
    {"Einsum", .op = "einsum", .passed = "equation"},
    {"Gemm", .op = "gemm", .passed = "alpha beta transA transB", .ignored = "broadcast"},
    {"GlobalAveragePool", .op = "global_average_pool"},
    {"GlobalMaxPool", .op = "global_max_pool"},
    {"LogSoftmax", .op = "log_softmax", .translate = softmax},
    {"MatMul", .op = "matmul"},
    {"MaxPool", .op = "max_pool", .passed = WINDOW " ceil_mode storage_order", .translate = max_pool},
    {"Softmax", .op = "softmax", .translate = softmax},
    {0},
};
