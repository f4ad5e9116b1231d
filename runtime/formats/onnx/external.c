// Tensor data in files beside the model. The model chooses the path, so it may reach nothing else.
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "runtime/formats/onnx/reader.h"
#include "runtime/formats/signature.h"

// Tied weights share a range, but each tensor may be copied, so a small file must not stand for many.
enum { ALLOWED_SHARING = 4 };

// NULL if absent.
static const char *entry(const weft_onnx_tensor_t *message, const char *key) {
  for (size_t i = 0; i < message->n_external_data; i++) {
    if (strcmp(message->external_data[i]->key, key) == 0) return message->external_data[i]->value;
  }
  return NULL;
}

// Leaves `size` as it is if the entry is absent.
static weft_status_t read_size(const weft_onnx_tensor_t *message, const char *key, size_t *size) {
  const char *text = entry(message, key);
  if (!text) return WEFT_OK;
  WEFT_REQUIRE(*text && !text[strspn(text, "0123456789")], WEFT_ERROR_FORMAT, "the %s \"%s\" is not a number", key,
               text);
  *size = strtoull(text, NULL, 10);  // Saturates, and then fails the check of the range.
  return WEFT_OK;
}

static bool leaves_folder(const char *location) {
  if (*location == '/') return true;
  for (const char *part = location; *part; part += strspn(part, "/")) {
    size_t length = strcspn(part, "/");
    if (length == 2 && strncmp(part, "..", 2) == 0) return true;
    part += length;
  }
  return false;
}

static bool lies_in(const char *real_path, const char *real_folder) {
  size_t length = strlen(real_folder);
  return strncmp(real_path, real_folder, length) == 0 && (real_path[length] == '/' || length == 1);
}

// A symbolic link may lead into the model's folder, or to where the model itself really lies: the Hugging Face cache
// links both into one folder of blobs.
static weft_status_t check_links(const char *path, const char *folder, const char *model) {
  char target[PATH_MAX];
  char home[PATH_MAX];
  WEFT_REQUIRE(realpath(path, target), WEFT_ERROR_IO, "%s", strerror(errno));
  if (realpath(folder, home) && lies_in(target, home)) return WEFT_OK;
  if (realpath(model, home) && lies_in(target, dirname(home))) return WEFT_OK;
  return weft_fail(WEFT_ERROR_FORMAT, "it links to %s, which is outside the model's folder", target);
}

static weft_status_t map_once(weft_onnx_reader_t *reader, const char *path, weft_mapping_t **out_file) {
  struct stat facts;
  WEFT_REQUIRE(stat(path, &facts) == 0, WEFT_ERROR_IO, "%s", strerror(errno));
  const uint64_t identity[] = {facts.st_dev, facts.st_ino};
  *out_file = weft_table_get(&reader->files_by_identity, identity, sizeof identity);
  if (*out_file) return WEFT_OK;
  WEFT_TRY(weft_mapping_open(reader->pool.context, path, out_file));
  WEFT_TRY(weft_onnx_hold(reader, (*out_file)->blob));
  reader->external_allowance += ALLOWED_SHARING * (*out_file)->bytes.size;
  WEFT_CHECK_MEMORY(weft_table_put(&reader->files_by_identity, identity, sizeof identity, *out_file));
  return WEFT_OK;
}

static weft_status_t open_file(weft_onnx_reader_t *reader, const char *location, weft_mapping_t **out_file) {
  *out_file = weft_table_get_string(&reader->files_by_location, location);
  if (*out_file) return WEFT_OK;
  WEFT_REQUIRE(!leaves_folder(location), WEFT_ERROR_FORMAT, "the path leaves the model's folder");
  const char *given = reader->source->options.base_directory;
  const char *model = reader->source->path;
  WEFT_REQUIRE(given || model, WEFT_ERROR_ARGUMENT, "a model in memory needs base_directory to find it");
  char *copy = weft_pool_string(&reader->pool, given ? given : model);
  WEFT_CHECK_MEMORY(copy);
  const char *folder = given ? copy : dirname(copy);
  const char *path = weft_pool_format(&reader->pool, "%s/%s", *folder ? folder : ".", location);
  WEFT_CHECK_MEMORY(path);
  // A caller who names the folder vouches for the links in it.
  if (!given) WEFT_TRY(check_links(path, folder, model));
  WEFT_TRY(map_once(reader, path, out_file));
  return weft_table_put_string(&reader->files_by_location, location, *out_file) ? WEFT_OK : WEFT_ERROR_MEMORY;
}

static weft_status_t copy_once(weft_onnx_reader_t *reader, const weft_mapping_t *file, weft_bytes_t range,
                               void **out_data) {
  if ((*out_data = weft_table_get(&reader->copies_by_range, &range, sizeof range))) return WEFT_OK;
  WEFT_CHECK_MEMORY(*out_data = weft_onnx_allocate(reader, range.size));
  weft_mapping_copy(file, *out_data, range);
  return weft_table_put(&reader->copies_by_range, &range, sizeof range, *out_data) ? WEFT_OK : WEFT_ERROR_MEMORY;
}

static weft_status_t find_range(weft_onnx_reader_t *reader, const weft_onnx_tensor_t *message, const char *location,
                                weft_onnx_contents_t *contents) {
  size_t needed = weft_type_bytes(&contents->tensor.type);
  size_t offset = 0;
  size_t length = needed;
  WEFT_TRY(read_size(message, "offset", &offset));
  WEFT_TRY(read_size(message, "length", &length));
  WEFT_REQUIRE(length == needed, WEFT_ERROR_FORMAT, "%s needs %zu bytes, and the length is %zu",
               weft_type_label(NULL, &contents->tensor.type).text, needed, length);
  weft_mapping_t *file;
  WEFT_TRY(open_file(reader, location, &file));
  if (offset > file->bytes.size || length > file->bytes.size - offset) {
    weft_set_error("the file is cut short: it has %zu bytes, and %zu are needed at offset %zu", file->bytes.size,
                   length, offset);
    return weft_refuse_file(file->bytes, weft_last_error());
  }
  WEFT_REQUIRE(length <= reader->external_allowance, WEFT_ERROR_FORMAT,
               "the tensors overlap: together they are over %d times the size of their files", ALLOWED_SHARING);
  reader->external_allowance -= length;
  return copy_once(reader, file, (weft_bytes_t){file->bytes.data + offset, length}, &contents->tensor.data);
}

weft_status_t weft_onnx_find_external(weft_onnx_reader_t *reader, const weft_onnx_tensor_t *message,
                                      weft_onnx_contents_t *contents) {
  const char *location = entry(message, "location");
  WEFT_REQUIRE(location && *location, WEFT_ERROR_FORMAT, "its external data has no location");
  weft_status_t status = find_range(reader, message, location, contents);
  return status == WEFT_OK ? WEFT_OK : weft_fail(status, "external data \"%s\": %s", location, weft_last_error());
}
