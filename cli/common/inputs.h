// A tensor for each input of a graph: read from the file that --input names, or else generated.
#pragma once

#include "common/tensors/given.h"

typedef enum input_use {
  INPUTS_WITH_TARGET,  // As the next, and --target gives the first input that --input does not.
  INPUTS_FOR_RESULTS,  // Once one input is given, all must be.
  INPUTS_FOR_TIMING,
  INPUTS_UNANNOUNCED,   // Their values are of no concern to the user.
  INPUTS_FOR_PLANNING,  // Nor is there data for any that decides no shape.
} input_use_t;

// Free the inputs whatever the result.
bool gather_inputs(const command_t *command, const weft_graph_t *graph, input_use_t use, tensors_t *out_inputs);

// Floats are uniform within ±`scale`, the same for the same `seed`; all else is 1. Free the data with free().
weft_tensor_t generate_tensor(weft_type_t type, double scale, unsigned seed);
