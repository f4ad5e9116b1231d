// Putting blocks in a folder. Each is renamed into place whole, and rivals write the same bytes, so there is no lock.
#include "runtime/provenance/store/folder.h"

#include <string.h>

#include "runtime/base/atomic_file.h"
#include "runtime/base/file.h"

weft_status_t weft_folder_block_path(const char *folder, const weft_cid_t *cid, char out_path[PATH_MAX]) {
  WEFT_REQUIRE(snprintf(out_path, PATH_MAX, "%s/%s", folder, weft_cid_label(cid).text) < PATH_MAX, WEFT_ERROR_IO,
               "the block folder's name is too long: %s", folder);
  return WEFT_OK;
}

static bool holds(const char *path, const char *data, size_t bytes) {
  weft_file_t file;
  bool is_same = weft_file_open(path, &file) == WEFT_OK && file.size == bytes;
  char piece[1 << 15];
  for (size_t offset = 0; is_same && offset < bytes; offset += sizeof piece) {
    size_t count = WEFT_MIN(sizeof piece, bytes - offset);
    is_same = weft_file_read_at(&file, offset, count, piece) == WEFT_OK && memcmp(piece, data + offset, count) == 0;
  }
  weft_file_close(&file);
  return is_same;
}

weft_status_t weft_folder_put(const char *folder, const weft_cid_t *cid, const void *data, size_t bytes) {
  char path[PATH_MAX];
  WEFT_TRY(weft_folder_block_path(folder, cid, path));
  if (holds(path, data, bytes)) return WEFT_OK;
  weft_writer_t writer;
  WEFT_TRY(weft_writer_open(path, &writer));
  weft_writer_write(&writer, data, bytes);
  return weft_writer_close(&writer, WEFT_OK);
}
