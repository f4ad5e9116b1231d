// The application's own ops, for the nodes whose domain and name they have.
#include "runtime/formats/onnx/operators.h"

static weft_status_t translate(weft_onnx_call_t *call) {
  const weft_onnx_node_t *node = call->node;
  call->op = weft_onnx_custom_op(call->reader, node);
  for (size_t i = 0; i < node->n_attribute; i++) call->read[i] = weft_onnx_pass_attribute(call, node->attribute[i]);
  for (size_t i = 0; i < call->inputs.count; i++) {
    WEFT_REQUIRE(call->inputs.items[i], WEFT_ERROR_UNSUPPORTED,
                 "it leaves out input %zu, and a custom op can do without only its last inputs", i);
  }
  call->forwarded_outputs = node->n_output;
  return weft_onnx_forward(call);
}

const weft_onnx_operator_t weft_onnx_custom_operator = {.translate = translate};
