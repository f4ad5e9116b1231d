// The tensors that --input, --expect and --target name, each matched to its place in the model.
#pragma once

#include "common/options/options.h"
#include "common/tensors/container.h"

// A tensor for each input or each output of a graph, in its order. One that is not given is zeroed.
typedef struct tensors {
  weft_tensor_t *tensors;
  size_t count;
  bool *from_library;  // As in held_tensor_t.
} tensors_t;

tensors_t no_tensors(size_t count);
void free_tensors(tensors_t *tensors);

// Moves a tensor into a place, and frees what was there.
void put_tensor(tensors_t *tensors, size_t place, held_tensor_t held);

// Converts one to another element type, by the rule of convert_elements().
bool convert_tensor(tensors_t *tensors, size_t place, weft_dtype_t dtype, const char *subject);

// The folder of --input, if --check takes the expected outputs from it too. Else NULL.
const char *own_data_set(const command_t *command);

// Reads the inputs or the expected outputs, as the side says, into tensors that start with none given.
bool read_given(const command_t *command, const boundary_t *boundary, tensors_t *tensors);

// Reads FILE or FILE:KEY. A container with no key gives the tensor called `name`, else its only one, else the only one
// that is not named after one of the `inputs`. Either may be NULL.
bool read_one_tensor(const char *text, side_t side, const char *name, const boundary_t *inputs,
                     held_tensor_t *out_held);

// The file or folder of FILE or FILE:KEY, for free(). NULL if there is none.
char *existing_path(const char *text);
