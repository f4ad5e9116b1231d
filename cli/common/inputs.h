// A tensor for each input of a graph: read from the file that --input names, or else generated.
#pragma once

#include "common/options.h"

typedef struct inputs {
  weft_tensor_t *tensors;  // In the graph's order.
  size_t count;
  bool *from_library;  // Whether weft_tensor_load() owns the data.
} inputs_t;

typedef enum input_use {
  INPUTS_FOR_RESULTS,  // Once one input is given, all must be.
  INPUTS_FOR_TIMING,
  INPUTS_UNANNOUNCED,   // Their values are of no concern to the user.
  INPUTS_FOR_PLANNING,  // Nor is there data for any that decides no shape.
} input_use_t;

// Free the inputs whatever the result.
bool gather_inputs(const command_t *command, const weft_graph_t *graph, input_use_t use, inputs_t *out_inputs);
void free_inputs(inputs_t *inputs);

// Floats are uniform within ±`scale`, the same for the same `seed`; all else is 1. Free the data with free().
weft_tensor_t generate_tensor(weft_type_t type, double scale, unsigned seed);
