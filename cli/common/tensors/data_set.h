// Folders of input_N and output_N files: .pb as in ONNX's test_data_set_N, or .npy as --output-dir writes them.
#pragma once

#include <limits.h>

#include "common/tensors/container.h"

typedef struct data_file {
  char path[PATH_MAX + NAME_MAX + 2];
  size_t position;
  bool is_onnx;
} data_file_t;

// One side's files by position, for free(). Where a position has both kinds, the .pb counts. NULL, with errno set, if
// the folder cannot be read.
data_file_t *list_data_files(const char *folder, side_t side, size_t *out_count);

// Reads them all into a container that has only its path.
bool open_data_set(container_t *container, side_t side);

// The N of a text that starts with "<prefix>_N", else NOWHERE. `out_rest` gets what follows it.
size_t number_after(const char *text, const char *prefix, const char **out_rest);
