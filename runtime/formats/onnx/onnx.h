// ONNX models and tensors.
#pragma once

#include "runtime/base/text.h"
#include "runtime/formats/source.h"

// Builds into an empty graph the part of a model that its outputs need.
weft_status_t weft_onnx_read_model(const weft_source_t *source, weft_graph_t *graph);

// Reads a TensorProto, and appends its name to `name` unless that is NULL. The data comes from weft_allocate(NULL).
weft_status_t weft_onnx_read_tensor(const weft_source_t *source, weft_text_t *name, weft_tensor_t *out_tensor);
