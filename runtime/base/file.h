// Reading parts of a regular file, with no mapping and no buffer.
#pragma once

#include "runtime/base/error.h"

typedef struct weft_file {
  const char *path;  // Borrowed.
  int descriptor;    // Negative if it is not open.
  uint64_t size;
} weft_file_t;

weft_status_t weft_file_open(const char *path, weft_file_t *out_file);

// Accepts one that failed to open.
void weft_file_close(weft_file_t *file);

weft_status_t weft_file_read_at(const weft_file_t *file, uint64_t offset, size_t bytes, void *out_data);
