// Writing a file as a stream, whole or not at all: it takes its name only once all of it is on the disk. It
// keeps the mode of the file that it replaces, and goes where a symbolic link leads.
#pragma once

#include <limits.h>
#include <stdio.h>

#include "runtime/base/error.h"

typedef struct weft_writer {
  const char *path;       // Borrowed.
  char target[PATH_MAX];  // Empty for a device or a pipe, which is written as it is.
  char temporary[PATH_MAX + 16];
  bool is_named;  // The temporary name exists.
  FILE *file;
  int error;  // The errno of the first failed write.
} weft_writer_t;

// After success, end with weft_writer_close().
weft_status_t weft_writer_open(const char *path, weft_writer_t *out_writer);

// A failure is reported by weft_writer_close().
void weft_writer_write(weft_writer_t *writer, const void *bytes, size_t count);

// Puts the file in place if `status` is WEFT_OK and every write succeeded; otherwise leaves nothing behind.
weft_status_t weft_writer_close(weft_writer_t *writer, weft_status_t status);
