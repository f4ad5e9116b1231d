// Files that hold several tensors: an .npz archive, a safetensors file, or a folder such as ONNX's test_data_set_0.
#pragma once

#include "common/tensors/boundary.h"

// A tensor that owns its data. Zeroed, it holds none.
typedef struct held_tensor {
  weft_tensor_t tensor;
  bool from_library;  // Otherwise the data is for free().
} held_tensor_t;

void free_held_tensor(held_tensor_t *held);

typedef struct entry {
  char *key;           // For free().
  size_t position;     // What a key or a file such as arr_2 or input_2.pb says, else NOWHERE.
  bool is_nameless;    // The key says no more than that.
  bool is_onnx;        // It is a .pb file.
  uint64_t index;      // Of an archive's entry.
  held_tensor_t held;  // Of a folder's entry, as only reading that tells its name.
} entry_t;

typedef struct container {
  const char *path;  // Borrowed.
  entry_t *entries;
  size_t count;
  struct zip *archive;
  uint64_t unpacking_budget;  // Of an archive, in bytes.
  weft_safetensors_t *safetensors;
} container_t;

bool is_folder(const char *path);

// By its contents. False for a file that cannot be read, which is for the reader of single tensors to report.
bool is_container(const char *path);

// Of a folder it lists one side's files, which may be none. Close the container whatever the result.
bool open_container(const char *path, side_t side, container_t *out_container);
void close_container(container_t *container);

// At most once for an entry.
bool read_entry(container_t *container, entry_t *entry, held_tensor_t *out_held);

// All the keys.
list_t list_keys(const container_t *container);
