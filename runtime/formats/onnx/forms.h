// Which of a model's values are sequences or optionals. The graph holds them as tensors, so only the importer can keep
// one from being taken for that.
#pragma once

#include "runtime/formats/onnx/scope.h"

// Before a node is imported: checks the forms of its inputs, and passes them to its inner scopes.
weft_status_t weft_onnx_forms_enter(const weft_onnx_scope_t *scope, const weft_onnx_vertex_t *vertex);

// Afterwards: sets those of its outputs.
void weft_onnx_forms_leave(const weft_onnx_scope_t *scope, const weft_onnx_vertex_t *vertex);

// A tensor's for a name that is left out.
static inline unsigned weft_onnx_form_of(const weft_onnx_scope_t *scope, const char *name) {
  const weft_onnx_binding_t *binding = weft_onnx_lookup(scope, name);
  return binding ? binding->form : WEFT_ONNX_TENSOR;
}
