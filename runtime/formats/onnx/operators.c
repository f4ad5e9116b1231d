// Looking operators up.
#include "runtime/formats/onnx/operators.h"

static const struct {
  const char *domain;
  const weft_onnx_operator_t *operators;
} families[] = {
    {"", weft_onnx_attention_operators},
    {"", weft_onnx_microsoft_unprefixed_operators},
    {"com.microsoft", weft_onnx_microsoft_operators},
    {"com.microsoft", weft_onnx_block_operators},
    {"com.microsoft", weft_onnx_decoder_operators},
    {"", weft_onnx_control_operators},
    {"", weft_onnx_elementwise_operators},
    {"", weft_onnx_recurrent_operators},
    {"com.microsoft", weft_onnx_microsoft_recurrent_operators},
    {"", weft_onnx_scan_operators},
    {"", weft_onnx_sequence_operators},
    {"", weft_onnx_statistics_operators},
    {"", weft_onnx_tensor_operators},
    {"", weft_onnx_indexing_operators},
    {"", weft_onnx_selection_operators},
    {"", weft_onnx_quantized_operators},
    {"com.microsoft", weft_onnx_microsoft_quantized_operators},
    {"", weft_onnx_resize_operators},
    {"", weft_onnx_random_operators},
    {"", weft_onnx_signal_operators},
    {"", weft_onnx_sampling_operators},
    {"", weft_onnx_rare_layer_operators},
    {"", weft_onnx_rare_tensor_operators},
    {"", weft_onnx_mixer_operators},
    {"ai.onnx.ml", weft_onnx_feature_operators},
    {"ai.onnx.ml", weft_onnx_linear_model_operators},
    {"ai.onnx.ml", weft_onnx_tree_operators},
    {"ai.onnx.preview", weft_onnx_preview_operators},
    {"ai.onnx.preview.training", weft_onnx_optimizer_operators},
    {"", weft_onnx_network_operators},
};

const weft_onnx_operator_t *weft_onnx_family_at(size_t index, const char **out_domain) {
  if (index >= WEFT_COUNT(families)) return NULL;
  *out_domain = families[index].domain;
  return families[index].operators;
}

const weft_onnx_operator_t *weft_onnx_find_entry(weft_onnx_reader_t *reader, const weft_onnx_node_t *node) {
  if (weft_onnx_custom_op(reader, node)) return &weft_onnx_custom_operator;
  for (size_t i = 0; i < WEFT_COUNT(families); i++) {
    if (strcmp(families[i].domain, weft_onnx_domain(node->domain)) != 0) continue;
    for (const weft_onnx_operator_t *entry = families[i].operators; entry->name; entry++) {
      if (strcmp(entry->name, node->op_type) == 0) return entry;
    }
  }
  return NULL;
}
