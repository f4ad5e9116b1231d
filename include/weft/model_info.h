/** What a model file says about itself, and its inputs and outputs as a user would read them. */
#ifndef WEFT_MODEL_INFO_H
#define WEFT_MODEL_INFO_H

#include "weft/graph.h"

WEFT_BEGIN_DECLS

/** Belongs to the graph. Grows only at the end. No string is NULL. */
typedef struct weft_model_info {
  const char *producer, *domain, *description;
  const char *graph_name, *graph_description;
  int64_t version;
} weft_model_info_t;

/** It is empty unless the graph was loaded from ONNX. A copy of the graph, an engine's included, does not keep it. */
WEFT_API const weft_model_info_t *weft_graph_model_info(const weft_graph_t *graph);

/** A type that needs no graph to be read. */
typedef struct weft_port_type {
  weft_type_t type;                   /**< Each dimension is a size or WEFT_DIM_UNKNOWN. */
  const char *symbols[WEFT_MAX_RANK]; /**< The name of an unknown one, or NULL. They belong to the graph. */
} weft_port_type_t;

/** An index out of range gives an unknown type. */
WEFT_API weft_port_type_t weft_graph_input_type(const weft_graph_t *graph, size_t index);

/**
 * What weft can infer before the dimensions are bound. In a graph that was loaded from ONNX, the file's declaration
 * fills in the rest; that is only a claim, which no launch checks.
 */
WEFT_API weft_port_type_t weft_graph_output_type(const weft_graph_t *graph, size_t index);

WEFT_END_DECLS
#endif
