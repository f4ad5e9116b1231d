// Writing to a file with no name in the destination's folder, then putting it in place.
#define _GNU_SOURCE  // For O_TMPFILE.
#include "runtime/base/atomic_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

static weft_status_t cannot_write(const char *path, int error) {
  return weft_fail(WEFT_ERROR_IO, "cannot write %s: %s", path, strerror(error));
}

// With its slash.
static int folder_length(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? (int)(slash - path) + 1 : 0;
}

// Follows symbolic links, even to a file that does not exist yet. Gives an errno.
static int find_target(const char *path, char out_target[PATH_MAX]) {
  enum { MOST_LINKS = 40 };
  if (snprintf(out_target, PATH_MAX, "%s", path) >= PATH_MAX) return ENAMETOOLONG;
  for (int i = 0; i < MOST_LINKS; i++) {
    char link[PATH_MAX];
    ssize_t length = readlink(out_target, link, sizeof link);
    if (length < 0) return 0;
    int kept = *link == '/' ? 0 : folder_length(out_target);
    if (kept + length >= PATH_MAX) return ENAMETOOLONG;
    snprintf(out_target + kept, PATH_MAX - kept, "%.*s", (int)length, link);
  }
  return ELOOP;
}

// A file with no name vanishes if the process is killed. Where there is no such thing, as on NFS, it has its temporary
// name from the start.
static int create(weft_writer_t *writer, mode_t mode) {
  uint32_t suffix;
  if (getentropy(&suffix, sizeof suffix) != 0) return -1;
  int length = folder_length(writer->target);
  snprintf(writer->temporary, sizeof writer->temporary, "%.*s.", length, writer->target);
  int descriptor =
      access("/proc/self/fd", X_OK) == 0 ? open(writer->temporary, O_TMPFILE | O_WRONLY | O_CLOEXEC, mode) : -1;
  snprintf(writer->temporary + length, sizeof writer->temporary - length, ".weft-%08" PRIx32, suffix);
  writer->is_named = descriptor < 0;
  return writer->is_named ? open(writer->temporary, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode) : descriptor;
}

// What was private stays so: where the group cannot be kept, its rights go with it.
static void inherit(int descriptor, const struct stat *old) {
  bool keeps_group =
      fchown(descriptor, old->st_uid, old->st_gid) == 0 || fchown(descriptor, (uid_t)-1, old->st_gid) == 0;
  fchmod(descriptor, old->st_mode & (keeps_group ? 0777 : 0707));  // Some file systems have no modes.
}

weft_status_t weft_writer_open(const char *path, weft_writer_t *out_writer) {
  *out_writer = (weft_writer_t){.path = path};
  struct stat old;
  bool exists = stat(path, &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) {
    out_writer->file = fopen(path, "wbe");
    return out_writer->file ? WEFT_OK : cannot_write(path, errno);
  }
  int error = find_target(path, out_writer->target);
  int descriptor = error ? -1 : create(out_writer, exists ? 0600 : 0666);
  if (descriptor < 0) return cannot_write(path, error ? error : errno);
  if (exists) inherit(descriptor, &old);
  if ((out_writer->file = fdopen(descriptor, "wb"))) return WEFT_OK;
  close(descriptor);
  if (out_writer->is_named) unlink(out_writer->temporary);
  return cannot_write(path, ENOMEM);
}

static void note_result(weft_writer_t *writer, bool succeeded) {
  if (!succeeded && !writer->error) writer->error = errno;
}

void weft_writer_write(weft_writer_t *writer, const void *bytes, size_t count) {
  if (count && !writer->error) note_result(writer, fwrite(bytes, 1, count, writer->file) == count);
}

// A link cannot replace a file, so the file takes its temporary name first.
static bool put_in_place(weft_writer_t *writer) {
  char own[32];
  snprintf(own, sizeof own, "/proc/self/fd/%d", fileno(writer->file));
  if (fsync(fileno(writer->file)) != 0) return false;
  writer->is_named = writer->is_named || linkat(AT_FDCWD, own, AT_FDCWD, writer->temporary, AT_SYMLINK_FOLLOW) == 0;
  return writer->is_named && rename(writer->temporary, writer->target) == 0;
}

weft_status_t weft_writer_close(weft_writer_t *writer, weft_status_t status) {
  note_result(writer, fflush(writer->file) == 0);
  if (status == WEFT_OK && !writer->error && *writer->target) note_result(writer, put_in_place(writer));
  fclose(writer->file);
  if (status == WEFT_OK && writer->error) status = cannot_write(writer->path, writer->error);
  if (status != WEFT_OK && writer->is_named) unlink(writer->temporary);
  return status;
}
