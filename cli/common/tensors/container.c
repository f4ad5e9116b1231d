// Telling the kinds of container apart, and reading safetensors files.
#include "common/tensors/container.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common/options/options.h"
#include "common/tensors/data_set.h"
#include "common/tensors/npz.h"

typedef enum kind { KIND_NONE, KIND_FOLDER, KIND_NPZ, KIND_SAFETENSORS } kind_t;

void free_held_tensor(held_tensor_t *held) {
  if (held->from_library) {
    weft_tensor_free(&held->tensor);
  } else {
    free(held->tensor.data);
  }
  *held = (held_tensor_t){0};
}

bool is_folder(const char *path) {
  struct stat facts;
  return stat(path, &facts) == 0 && S_ISDIR(facts.st_mode);
}

// A safetensors file has no magic number, only the length of its JSON header. One that is cut within that header is
// known by its name.
static kind_t kind_of(const char *path) {
  struct stat facts;
  if (is_folder(path)) return KIND_FOLDER;
  FILE *file = stat(path, &facts) == 0 && S_ISREG(facts.st_mode) ? fopen(path, "rbe") : NULL;
  if (!file) return KIND_NONE;
  uint64_t length;
  char start[sizeof length + 1] = {0};
  size_t count = fread(start, 1, sizeof start, file);
  fclose(file);
  if (memcmp(start, "PK\3\4", 4) == 0 || memcmp(start, "PK\5\6", 4) == 0) return KIND_NPZ;
  memcpy(&length, start, sizeof length);
  bool has_header = count == sizeof start && start[sizeof length] == '{';
  return has_header && (length < (uint64_t)facts.st_size || has_extension(path, ".safetensors")) ? KIND_SAFETENSORS
                                                                                                 : KIND_NONE;
}

bool is_container(const char *path) {
  return kind_of(path) != KIND_NONE;
}

static bool open_safetensors(container_t *container) {
  if (!succeeded(weft_safetensors_open(NULL, container->path, &container->safetensors))) return false;
  container->count = weft_safetensors_count(container->safetensors);
  container->entries = allocate(container->count, sizeof(entry_t));
  for (size_t i = 0; i < container->count; i++) {
    const char *name = weft_safetensors_name(container->safetensors, i);
    container->entries[i].key = copy_text(name, strlen(name));
  }
  return container->count || fail("%s holds no tensors", container->path);
}

static bool read_safetensor(const container_t *container, const entry_t *entry, held_tensor_t *out_held) {
  weft_tensor_t found;
  if (weft_safetensors_find(container->safetensors, entry->key, &found) != WEFT_OK)
    return fail("%s: %s", container->path, weft_last_error());
  size_t bytes = weft_type_bytes(&found.type);
  out_held->tensor = (weft_tensor_t){found.type, allocate(bytes, 1)};
  if (bytes) memcpy(out_held->tensor.data, found.data, bytes);
  return true;
}

// numpy.savez gives an array with no name the key arr_N. --output gives it output_N, and "_" if that is taken.
static void read_position(entry_t *entry, side_t side) {
  const char *rest;
  entry->position = number_after(entry->key, "arr", &rest);
  if (entry->position == NOWHERE) entry->position = number_after(entry->key, side_noun(side), &rest);
  if (entry->position != NOWHERE && rest[strspn(rest, "_")]) entry->position = NOWHERE;
  entry->is_nameless = entry->position != NOWHERE;
}

bool open_container(const char *path, side_t side, container_t *out_container) {
  *out_container = (container_t){.path = path};
  kind_t kind = kind_of(path);
  if (kind == KIND_FOLDER) return open_data_set(out_container, side);
  if (!(kind == KIND_NPZ ? open_npz : open_safetensors)(out_container)) return false;
  for (size_t i = 0; i < out_container->count; i++) read_position(&out_container->entries[i], side);
  return true;
}

void close_container(container_t *container) {
  for (size_t i = 0; i < container->count; i++) {
    free(container->entries[i].key);
    free_held_tensor(&container->entries[i].held);
  }
  free(container->entries);
  close_npz(container);
  weft_safetensors_close(container->safetensors);
}

bool read_entry(container_t *container, entry_t *entry, held_tensor_t *out_held) {
  *out_held = entry->held;
  entry->held = (held_tensor_t){0};
  if (container->archive) return read_npz_entry(container, entry, out_held);
  return !container->safetensors || read_safetensor(container, entry, out_held);
}

list_t list_keys(const container_t *container) {
  list_t keys = {0};
  for (size_t i = 0; i < container->count; i++) append_to_list(&keys, container->entries[i].key);
  return keys;
}
