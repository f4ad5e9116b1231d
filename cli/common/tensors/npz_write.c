// Writing an .npz file through libzip. It is made in memory, so that the library can put it in place as it does any
// file.
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>
#include <zip.h>

#include "common/options/options.h"
#include "common/tensors/npz.h"

// The first of January 1980, so that the same outputs give the same bytes.
enum { DOS_EPOCH = 1 << 5 | 1 };

static bool is_plain_text(const char *text) {
  for (size_t left = strlen(text), length; left; text += length, left -= length) {
    wchar_t character;
    length = mbrtowc(&character, text, left, &(mbstate_t){0});
    if (length > MB_LEN_MAX || character > 0x10ffff || iswcntrl(character)) return false;
  }
  return true;
}

// Whatever unpacks the archive, on any system, must put the file inside its folder. And NumPy would take the key
// "a.npy" for the file of the key "a".
static bool is_fit_for_a_key(const char *name) {
  if (strlen(name) + strlen(".npy") > NAME_MAX || !is_plain_text(name) || strchr(name, '\\') ||
      (*name && name[1] == ':') || has_extension(name, ".npy"))
    return false;
  for (const char *part = name;; part++) {
    size_t length = strcspn(part, "/");
    if (length <= 2 && strspn(part, ".") == length) return false;
    part += length;
    if (!*part) return true;
  }
}

// For free().
static char *file_name(const char *path, const boundary_t *outputs, size_t place) {
  const char *name = name_at(outputs, place);
  size_t room = NAME_MAX + 1 + outputs->count;
  char *key = allocate(room, 1);
  bool keeps_name = is_fit_for_a_key(name) && place_named(outputs, name) == place;
  size_t length = keeps_name ? snprintf(key, room, "%s", name) : snprintf(key, room, "output_%zu", place);
  while (!keeps_name && place_named(outputs, key) != NOWHERE) key[length++] = '_';
  if (!keeps_name) notice("in %s, output \"%.200s\" has the key %s, as its name is unfit for a file", path, name, key);
  snprintf(key + length, room - length, ".npy");
  return key;
}

static bool add_array(zip_t *archive, const char *path, const char *name, const weft_tensor_t *tensor) {
  size_t size;
  if (!succeeded(weft_tensor_save_memory(tensor, 0, NULL, &size))) return false;
  void *bytes = allocate(size, 1);
  weft_tensor_save_memory(tensor, size, bytes, &size);
  zip_source_t *source = zip_source_buffer(archive, bytes, size, true);
  if (!source) free(bytes);
  zip_int64_t index = source ? zip_file_add(archive, name, source, ZIP_FL_ENC_UTF_8) : -1;
  if (index < 0) zip_source_free(source);
  return (index >= 0 && zip_set_file_compression(archive, index, ZIP_CM_STORE, 0) == 0 &&
          zip_file_set_dostime(archive, index, 0, DOS_EPOCH, 0) == 0) ||
         fail("cannot write %s: %s", path, zip_strerror(archive));
}

// Ends the archive whatever the result.
static bool fill_archive(zip_t *archive, const char *path, const weft_graph_t *graph, const weft_tensor_t *tensors) {
  boundary_t outputs = boundary_of(graph, SIDE_OUTPUTS);
  bool is_filled = outputs.count || fail("cannot write %s: the model has no outputs", path);
  for (size_t i = 0; is_filled && i < outputs.count; i++) {
    char *name = file_name(path, &outputs, i);
    is_filled = add_array(archive, path, name, &tensors[i]);
    free(name);
  }
  free_boundary(&outputs);
  is_filled = is_filled && (zip_close(archive) == 0 || fail("cannot write %s: %s", path, zip_strerror(archive)));
  if (!is_filled) zip_discard(archive);
  return is_filled;
}

static bool save_source(zip_source_t *source, const char *path) {
  zip_stat_t facts;
  if (zip_source_stat(source, &facts) != 0 || zip_source_open(source) != 0)
    return fail("cannot write %s: %s", path, zip_error_strerror(zip_source_error(source)));
  void *bytes = allocate(facts.size, 1);
  bool is_saved = (zip_source_read(source, bytes, facts.size) == (zip_int64_t)facts.size ||
                   fail("cannot write %s: %s", path, zip_error_strerror(zip_source_error(source)))) &&
                  succeeded(weft_bytes_save(path, bytes, facts.size));
  zip_source_close(source);
  free(bytes);
  return is_saved;
}

bool write_npz(const char *path, const weft_graph_t *graph, const weft_tensor_t *outputs) {
  zip_source_t *source = zip_source_buffer_create(NULL, 0, false, NULL);
  zip_t *archive = source ? zip_open_from_source(source, ZIP_TRUNCATE, NULL) : NULL;
  if (archive) zip_source_keep(source);
  bool is_written = (archive || fail("cannot write %s: out of memory", path)) &&
                    fill_archive(archive, path, graph, outputs) && save_source(source, path);
  zip_source_free(source);
  return is_written;
}
