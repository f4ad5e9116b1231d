// Loading a library when it is first needed. Any thread may call these, and a library is never unloaded.
#pragma once

#include <stddef.h>

#include "weft/status.h"

WEFT_BEGIN_DECLS

typedef struct weft_import {
  const char *name;
  void *pointer;  // The address of a pointer to that function.
} weft_import_t;

typedef struct weft_shared_library {
  const char *file;    // Its soname.
  const char *remedy;  // What a user who lacks it should do.
  const weft_import_t *imports;
  size_t import_count;
} weft_shared_library_t;

// Takes the copy that the process already has, or else one in `folders`, which ends with NULL, or else the one that the
// dynamic loader finds. A folder may start with $ORIGIN, as in an RPATH. Fails with WEFT_ERROR_NO_DEVICE.
weft_status_t weft_shared_file_open(const char *file, const char *const *folders, const char *remedy,
                                    void **out_handle);

// The same, and then it fills in the imports.
weft_status_t weft_shared_library_load(const weft_shared_library_t *library, const char *const *folders,
                                       void **out_handle);

WEFT_END_DECLS
