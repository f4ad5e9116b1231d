// ONNX's recurrent layers.
#include "runtime/base/text.h"
#include "runtime/formats/onnx/operators.h"

static weft_status_t layer(weft_onnx_call_t *call) {
  const weft_onnx_attribute_t *given = weft_onnx_attribute(call, "activations", WEFT_ONNX_KIND(STRINGS));
  if (given && given->n_strings) {
    weft_text_t names = {.pool = &call->reader->pool};
    for (size_t i = 0; i < given->n_strings; i++) weft_text_append(&names, "%s%s", i ? " " : "", given->strings[i]);
    weft_onnx_set_attribute(
        call, (weft_attribute_t){
                  .name = "activations", .kind = WEFT_ATTRIBUTE_STRING, .as.string = weft_text_string(&names)});
  }
  call->forwarded_outputs = call->node->n_output;
  return weft_onnx_forward(call);
}

// Its weights have their gates last.
static weft_status_t quantized_layer(weft_onnx_call_t *call) {
  weft_attribute_t swap = {"perm", WEFT_ATTRIBUTE_INTS, 3, {.integers = (const int64_t[]){0, 2, 1}}};
  for (size_t i = 1; i <= 2; i++)
    weft_onnx_set_input(call, i,
                        weft_onnx_apply(call, "transpose", &swap, (weft_value_t[]){weft_onnx_input(call, i)}, 1));
  return layer(call);
}

#define LAYER "hidden_size direction layout clip activation_alpha activation_beta"

const weft_onnx_operator_t weft_onnx_recurrent_operators[] = {
    {"GRU", .op = "gru", .passed = LAYER " linear_before_reset", .ignored = "output_sequence", .translate = layer},
    {"LSTM", .op = "lstm", .passed = LAYER " input_forget", .ignored = "output_sequence", .translate = layer},
    {"RNN", .op = "rnn", .passed = LAYER, .ignored = "output_sequence", .translate = layer},
    {0},
};

const weft_onnx_operator_t weft_onnx_microsoft_recurrent_operators[] = {
    {"DynamicQuantizeLSTM", .op = "lstm", .passed = LAYER " input_forget", .translate = quantized_layer},
    {0},
};
