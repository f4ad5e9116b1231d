// The operators that weft imports, by domain. Each family is a table in operators/, ended by a zeroed entry.
#pragma once

#include "runtime/formats/onnx/call.h"

extern const weft_onnx_operator_t weft_onnx_attention_operators[];
extern const weft_onnx_operator_t weft_onnx_microsoft_operators[], weft_onnx_microsoft_unprefixed_operators[];
extern const weft_onnx_operator_t weft_onnx_block_operators[];
extern const weft_onnx_operator_t weft_onnx_control_operators[];
extern const weft_onnx_operator_t weft_onnx_decoder_operators[];
extern const weft_onnx_operator_t weft_onnx_elementwise_operators[];
extern const weft_onnx_operator_t weft_onnx_indexing_operators[];
extern const weft_onnx_operator_t weft_onnx_network_operators[];
extern const weft_onnx_operator_t weft_onnx_recurrent_operators[], weft_onnx_microsoft_recurrent_operators[];
extern const weft_onnx_operator_t weft_onnx_scan_operators[], weft_onnx_sequence_operators[];
extern const weft_onnx_operator_t weft_onnx_quantized_operators[], weft_onnx_microsoft_quantized_operators[];
extern const weft_onnx_operator_t weft_onnx_statistics_operators[];
extern const weft_onnx_operator_t weft_onnx_resize_operators[];
extern const weft_onnx_operator_t weft_onnx_random_operators[];
extern const weft_onnx_operator_t weft_onnx_signal_operators[];
extern const weft_onnx_operator_t weft_onnx_sampling_operators[];
extern const weft_onnx_operator_t weft_onnx_rare_layer_operators[];
extern const weft_onnx_operator_t weft_onnx_rare_tensor_operators[];
extern const weft_onnx_operator_t weft_onnx_mixer_operators[];
extern const weft_onnx_operator_t weft_onnx_feature_operators[];
extern const weft_onnx_operator_t weft_onnx_linear_model_operators[];
extern const weft_onnx_operator_t weft_onnx_tree_operators[];
extern const weft_onnx_operator_t weft_onnx_preview_operators[];
extern const weft_onnx_operator_t weft_onnx_optimizer_operators[];
extern const weft_onnx_operator_t weft_onnx_tensor_operators[];
extern const weft_onnx_operator_t weft_onnx_selection_operators[];

// The one entry for all custom ops.
extern const weft_onnx_operator_t weft_onnx_custom_operator;

// The tables in turn; NULL past the last.
const weft_onnx_operator_t *weft_onnx_family_at(size_t index, const char **out_domain);

// NULL if there is none. A custom op comes first.
const weft_onnx_operator_t *weft_onnx_find_entry(weft_onnx_reader_t *reader, const weft_onnx_node_t *node);
