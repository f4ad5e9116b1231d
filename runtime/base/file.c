// Reading a file by position.
#include "runtime/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static weft_status_t cannot_read(const weft_file_t *file, const char *reason) {
  return weft_fail(WEFT_ERROR_IO, "cannot read %s: %s", file->path, reason);
}

weft_status_t weft_file_open(const char *path, weft_file_t *out_file) {
  // Without O_NONBLOCK, a named pipe would wait for a writer.
  *out_file = (weft_file_t){.path = path, .descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
  if (out_file->descriptor < 0) return cannot_read(out_file, strerror(errno));
  struct stat facts;
  if (fstat(out_file->descriptor, &facts) != 0 || !S_ISREG(facts.st_mode)) {
    weft_file_close(out_file);
    return cannot_read(out_file, "it is not a regular file");
  }
  out_file->size = (uint64_t)facts.st_size;
  return WEFT_OK;
}

void weft_file_close(weft_file_t *file) {
  if (file->descriptor >= 0) close(file->descriptor);
  file->descriptor = -1;
}

weft_status_t weft_file_read_at(const weft_file_t *file, uint64_t offset, size_t bytes, void *out_data) {
  for (size_t done = 0; done < bytes;) {
    ssize_t count = pread(file->descriptor, (char *)out_data + done, bytes - done, (off_t)(offset + done));
    if (count <= 0) return cannot_read(file, count ? strerror(errno) : "it has become shorter");
    done += (size_t)count;
  }
  return WEFT_OK;
}
