// What the models of ai.onnx.ml share: reading tables from attributes, and turning scores into outputs.
#pragma once

#include "runtime/formats/onnx/compose.h"

// In the order of TreeEnsemble's codes.
typedef enum weft_onnx_transform {
  WEFT_ONNX_TRANSFORM_NONE,
  WEFT_ONNX_TRANSFORM_SOFTMAX,
  WEFT_ONNX_TRANSFORM_LOGISTIC,
  WEFT_ONNX_TRANSFORM_SOFTMAX_ZERO,
  WEFT_ONNX_TRANSFORM_PROBIT,
} weft_onnx_transform_t;

// Reads an attribute of floats, integers or a tensor, or else the tensor in `name`_as_tensor, as one list. It is empty
// if there is neither. The data is the reader's.
weft_status_t weft_onnx_table(weft_onnx_call_t *call, const char *name, weft_tensor_t *out_table);

// The same as a literal, or WEFT_NONE.
weft_status_t weft_onnx_table_literal(weft_onnx_call_t *call, const char *name, weft_value_t *out_value);

// Input 0 as [rows, features]. A list is one row.
weft_status_t weft_onnx_features(weft_onnx_call_t *call, weft_dtype_t dtype, weft_value_t *out_features);

// Reads the attribute "post_transform" as a word.
weft_status_t weft_onnx_read_transform(weft_onnx_call_t *call, weft_onnx_transform_t *out_transform);
weft_value_t weft_onnx_transform_scores(weft_onnx_call_t *call, weft_value_t scores, weft_onnx_transform_t transform);

// A classifier's labels. Strings give WEFT_NONE, and are refused only if its first output is needed.
weft_status_t weft_onnx_read_labels(weft_onnx_call_t *call, const char *name, weft_value_t *out_labels,
                                    int64_t *out_count);

// Sets a classifier's outputs: the label of each row's best score, and the transformed scores.
void weft_onnx_give_classes(weft_onnx_call_t *call, weft_value_t labels, weft_value_t scores,
                            weft_onnx_transform_t transform);
