// Reading what a model file says about itself and its ports.
#include "runtime/ir/graph/graph.h"

const weft_model_info_t *weft_graph_model_info(const weft_graph_t *graph) {
  static const weft_model_info_t empty = {"", "", "", "", "", 0};
  return graph && graph->model_info ? graph->model_info : &empty;
}

weft_port_type_t weft_port_type_of(const weft_graph_t *graph, weft_type_t type) {
  weft_port_type_t port = {.type = type};
  for (int32_t axis = 0; axis < type.rank; axis++) {
    port.symbols[axis] = weft_graph_symbol_name(graph, type.dims[axis]);
    port.type.dims[axis] = WEFT_MAX(type.dims[axis], WEFT_DIM_UNKNOWN);
  }
  return port;
}

weft_port_type_t weft_graph_input_type(const weft_graph_t *graph, size_t index) {
  return weft_port_type_of(graph, weft_value_type(graph, weft_graph_input_at(graph, index)));
}

weft_port_type_t weft_graph_output_type(const weft_graph_t *graph, size_t index) {
  weft_port_type_t inferred = weft_port_type_of(graph, weft_value_type(graph, weft_graph_output_at(graph, index)));
  const weft_port_type_t *claim = index < weft_graph_output_count(graph) ? graph->outputs.items[index].claim : NULL;
  if (!claim) return inferred;
  bool is_contradicted = inferred.type.rank != WEFT_RANK_UNKNOWN && inferred.type.rank != claim->type.rank;
  weft_port_type_t port = is_contradicted ? inferred : *claim;
  port.type.dtype = inferred.type.dtype ? inferred.type.dtype : claim->type.dtype;
  for (int32_t axis = 0; axis < inferred.type.rank; axis++) {
    bool is_claimed = port.type.dims[axis] >= 0 || port.symbols[axis];
    if (is_claimed && inferred.type.dims[axis] < 0) continue;
    port.type.dims[axis] = inferred.type.dims[axis];
    port.symbols[axis] = inferred.symbols[axis];
  }
  return port;
}
