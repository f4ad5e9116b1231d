// Sequences and optionals.
#include "runtime/formats/onnx/operators.h"
#include "runtime/ir/tensor/optional.h"

static weft_status_t optional(weft_onnx_call_t *call) {
  (void)weft_onnx_attribute(call, "type", WEFT_ONNX_KIND(TYPE_PROTO));
  if (weft_onnx_input(call, 0)) return weft_onnx_forward(call);
  call->outputs[0] = weft_graph_literal(call->graph, &(weft_tensor_t){.type = WEFT_NO_ELEMENT});
  return WEFT_OK;
}

static weft_status_t has_element(weft_onnx_call_t *call) {
  if (weft_onnx_input(call, 0)) return weft_onnx_forward(call);
  call->outputs[0] = weft_scalar(call->graph, WEFT_BOOL, 0);
  return WEFT_OK;
}

const weft_onnx_operator_t weft_onnx_sequence_operators[] = {
    {"ConcatFromSequence", .op = "concat_from_sequence", .passed = "axis new_axis"},
    {"Optional", .op = "identity", .translate = optional},
    {"OptionalGetElement", .op = "optional_get_element"},
    {"OptionalHasElement", .op = "optional_has_element", .translate = has_element},
    {"SequenceAt", .op = "sequence_at"},
    {"SequenceConstruct", .op = "sequence_construct"},
    {"SequenceEmpty", .op = "sequence_construct", .ignored = "dtype"},
    {"SequenceErase", .op = "sequence_erase"},
    {"SequenceInsert", .op = "sequence_insert"},
    {"SequenceLength", .op = "sequence_length"},
    {"SplitToSequence", .op = "split_to_sequence", .passed = "axis keepdims"},
    {0},
};
