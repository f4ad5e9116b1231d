// Building the nodes of an open scope into a graph.
#pragma once

#include "runtime/formats/onnx/scope.h"

// Imports the needed initialisers and nodes. The caller has bound the scope's inputs and captures. What is refused
// is only noted: see refusal.h.
weft_status_t weft_onnx_import(weft_onnx_scope_t *scope, weft_graph_t *graph);

// WEFT_OK, or the graph's first error.
weft_status_t weft_onnx_check_builder(const weft_graph_t *graph);
