// NumPy's .npz files: zip archives with a .npy file for each key.
#pragma once

#include "common/tensors/container.h"

// Lists the arrays, into a container that has only its path. Nothing is unpacked until it is read.
bool open_npz(container_t *container);
bool read_npz_entry(container_t *container, const entry_t *entry, held_tensor_t *out_held);

// Accepts a container that is no archive.
void close_npz(container_t *container);

// Writes a tensor for each of the graph's outputs under its name, whole or not at all. One whose name is unfit for a
// file in an archive gets the key output_N, with a notice.
bool write_npz(const char *path, const weft_graph_t *graph, const weft_tensor_t *outputs);
