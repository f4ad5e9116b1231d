// Building the formulas that cases.h describes.
#pragma once

#include "runtime/ir/build/build.h"

typedef struct formula_graph {
  weft_graph_t *graph;
  WEFT_LIST(weft_tensor_t) inputs;  // One for each of the graph's, in the graph's pool.
} formula_graph_t;

// Adds a formula's nodes, which are named `name`, and makes its results outputs. `type` is what T stands for.
void formula_add(formula_graph_t *target, const char *formula, weft_dtype_t type, const char *name);

// Reads the tensor at `*text` and moves past it. It has no data unless the text lists its elements.
weft_tensor_t formula_read_tensor(weft_pool_t *pool, const char **text, weft_dtype_t type);

// Reads the element type at `*text` and moves past it. WEFT_DTYPE_UNKNOWN if there is none.
weft_dtype_t formula_read_dtype(const char **text);
