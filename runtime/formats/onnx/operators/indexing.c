// ONNX's operators that pad, tile, mask, rank and scatter.
#include "runtime/formats/onnx/operators.h"

// Before opset 11 the value is an attribute.
static weft_status_t pad(weft_onnx_call_t *call) {
  const weft_onnx_attribute_t *value =
      call->opset < 11 ? weft_onnx_attribute(call, "value", WEFT_ONNX_KIND(FLOAT)) : NULL;
  if (value) weft_onnx_set_input(call, 2, weft_onnx_number(call, value->f, weft_onnx_input(call, 0)));
  return weft_onnx_forward(call);
}

static weft_status_t eye_like(weft_onnx_call_t *call) {
  const weft_onnx_attribute_t *code = weft_onnx_attribute(call, "dtype", WEFT_ONNX_KIND(INT));
  if (code) {
    weft_dtype_t dtype;
    WEFT_TRY(weft_onnx_dtype(code->i, &dtype));
    weft_onnx_set_attribute(call, weft_onnx_integer_attribute("to", dtype));
  }
  return weft_onnx_forward(call);
}

// Before opset 11 a negative index is out of range.
static weft_status_t one_hot(weft_onnx_call_t *call) {
  if (call->opset < 11) weft_onnx_set_attribute(call, weft_onnx_integer_attribute("wraps", 0));
  return weft_onnx_forward(call);
}

// Before opset 10, k is an attribute.
static weft_status_t top_k(weft_onnx_call_t *call) {
  const weft_onnx_attribute_t *k = call->opset < 10 ? weft_onnx_attribute(call, "k", WEFT_ONNX_KIND(INT)) : NULL;
  if (k) weft_onnx_set_input(call, 1, weft_integers(call->graph, &k->i, 1));
  call->forwarded_outputs = call->node->n_output;
  return weft_onnx_forward(call);
}

const weft_onnx_operator_t weft_onnx_indexing_operators[] = {
    {"ArgMax", .op = "arg_max", .passed = "axis keepdims select_last_index"},
    {"ArgMin", .op = "arg_min", .passed = "axis keepdims select_last_index"},
    {"CumProd", .op = "cumulative_product", .passed = "exclusive reverse"},
    {"CumSum", .op = "cumulative_sum", .passed = "exclusive reverse"},
    {"DepthToSpace", .op = "depth_to_space", .passed = "blocksize mode"},
    {"EyeLike", .op = "eye_like", .passed = "k", .translate = eye_like},
    {"OneHot", .op = "one_hot", .passed = "axis", .translate = one_hot},
    {"Pad", .op = "pad", .passed = "mode", .lifted = "pads", .translate = pad},
    {"Scatter", .op = "scatter_elements", .passed = "axis"},
    {"ScatterElements", .op = "scatter_elements", .passed = "axis reduction"},
    {"SpaceToDepth", .op = "space_to_depth", .passed = "blocksize"},
    {"Tile", .op = "tile"},
    {"TopK", .op = "top_k", .passed = "axis largest", .ignored = "sorted", .translate = top_k},
    {"Trilu", .op = "trilu", .passed = "upper"},
    {0},
};
