// Writing to a temporary file beside the destination, then renaming it.
#include "runtime/base/atomic_file.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

static weft_status_t cannot_write(const char *path, int error) {
  return weft_fail(WEFT_ERROR_IO, "cannot write %s: %s", path, strerror(error));
}

weft_status_t weft_writer_open(const char *path, weft_writer_t *out_writer) {
  *out_writer = (weft_writer_t){.path = path};
  // mkstemp would ignore the umask and make the file private.
  uint32_t suffix;
  if (getentropy(&suffix, sizeof suffix) != 0) return cannot_write(path, errno);
  int length = snprintf(out_writer->temporary, PATH_MAX, "%s.%08" PRIx32, path, suffix);
  if (length >= PATH_MAX) return cannot_write(path, ENAMETOOLONG);
  out_writer->file = fopen(out_writer->temporary, "wbxe");
  return out_writer->file ? WEFT_OK : cannot_write(path, errno);
}

static void note_result(weft_writer_t *writer, bool succeeded) {
  if (!succeeded && !writer->error) writer->error = errno;
}

void weft_writer_write(weft_writer_t *writer, const void *bytes, size_t count) {
  if (count && !writer->error) note_result(writer, fwrite(bytes, 1, count, writer->file) == count);
}

weft_status_t weft_writer_close(weft_writer_t *writer, weft_status_t status) {
  note_result(writer, fflush(writer->file) == 0 && fsync(fileno(writer->file)) == 0);
  note_result(writer, fclose(writer->file) == 0);
  if (status == WEFT_OK && !writer->error) note_result(writer, rename(writer->temporary, writer->path) == 0);
  if (status == WEFT_OK && writer->error) status = cannot_write(writer->path, writer->error);
  if (status != WEFT_OK) unlink(writer->temporary);
  return status;
}
