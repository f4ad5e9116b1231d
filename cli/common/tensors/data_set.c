// Finding and reading the tensors of a folder.
#include "common/tensors/data_set.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_DIGITS = 9 };

size_t number_after(const char *text, const char *prefix, const char **out_rest) {
  size_t length = strlen(prefix);
  *out_rest = text;
  if (strncmp(text, prefix, length) != 0 || text[length] != '_') return NOWHERE;
  const char *number = text + length + 1;
  size_t digits = strspn(number, "0123456789");
  *out_rest = number + digits;
  return digits && digits <= MOST_DIGITS ? strtoul(number, NULL, 10) : NOWHERE;
}

static bool describe_file(const char *folder, const char *name, side_t side, data_file_t *out_file) {
  const char *extension;
  out_file->position = number_after(name, side_noun(side), &extension);
  out_file->is_onnx = strcmp(extension, ".pb") == 0;
  snprintf(out_file->path, sizeof out_file->path, "%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/", name);
  return out_file->position != NOWHERE && (out_file->is_onnx || strcmp(extension, ".npy") == 0);
}

static int compare_files(const void *first, const void *second) {
  const data_file_t *a = first;
  const data_file_t *b = second;
  if (a->position != b->position) return a->position < b->position ? -1 : 1;
  return b->is_onnx - a->is_onnx;
}

data_file_t *list_data_files(const char *folder, side_t side, size_t *out_count) {
  *out_count = 0;
  struct dirent **names;
  int name_count = scandir(folder, &names, NULL, NULL);
  if (name_count < 0) return NULL;
  size_t count = 0;
  data_file_t file;
  for (int i = 0; i < name_count; i++) count += describe_file(folder, names[i]->d_name, side, &file);
  data_file_t *files = allocate(count, sizeof *files);
  count = 0;
  for (int i = 0; i < name_count; i++) {
    if (describe_file(folder, names[i]->d_name, side, &file)) files[count++] = file;
    free(names[i]);
  }
  free((void *)names);
  qsort(files, count, sizeof *files, compare_files);
  for (size_t i = 0; i < count; i++) {
    if (!*out_count || files[*out_count - 1].position != files[i].position) files[(*out_count)++] = files[i];
  }
  return files;
}

static bool read_file(const data_file_t *file, entry_t *out_entry) {
  *out_entry = (entry_t){.position = file->position, .is_onnx = file->is_onnx, .held.from_library = true};
  char *name;
  if (!succeeded(weft_tensor_load_named(file->path, &out_entry->held.tensor, &name))) return false;
  out_entry->is_nameless = !*name;
  const char *key = *name ? name : strrchr(file->path, '/') + 1;
  out_entry->key = copy_text(key, strlen(key));
  weft_string_free(name);
  return true;
}

bool open_data_set(container_t *container, side_t side) {
  size_t count;
  data_file_t *files = list_data_files(container->path, side, &count);
  if (!files) return fail("cannot read %s: %s", container->path, strerror(errno));
  container->entries = allocate(count, sizeof(entry_t));
  while (container->count < count && read_file(&files[container->count], &container->entries[container->count]))
    container->count++;
  free(files);
  return container->count == count;
}
