// Finding a library, and its functions, as linking against it would.
#define _GNU_SOURCE  // For dladdr() and RTLD_DEFAULT.
#include "runtime/base/shared_library.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "runtime/base/error.h"

weft_status_t weft_shared_file_open(const char *file, const char *const *folders, const char *remedy,
                                    void **out_handle) {
  if ((*out_handle = dlopen(file, RTLD_LAZY | RTLD_NOLOAD))) return WEFT_OK;
  char path[PATH_MAX];
  for (; *folders; folders++) {
    if (snprintf(path, sizeof path, "%s/%s", *folders, file) >= (int)sizeof path) continue;
    if (*path == '$' && (*out_handle = dlopen(path, RTLD_LAZY))) return WEFT_OK;
    if (access(path, F_OK) == 0) break;
  }
  *out_handle = dlopen(*folders ? path : file, RTLD_LAZY);
  WEFT_REQUIRE(*out_handle, WEFT_ERROR_NO_DEVICE, "%s is needed: %s (%s)", file, remedy, dlerror());
  return WEFT_OK;
}

// A definition that the whole process sees comes first, so that a preloaded library can stand in for the real one. One
// in a file of the library's own family does not count: it may be of another major release, with other signatures.
static void *find_function(void *handle, const char *file, const char *name) {
  void *global = dlsym(RTLD_DEFAULT, name);
  Dl_info owner;
  if (!global || !dladdr(global, &owner)) return dlsym(handle, name);
  const char *slash = strrchr(owner.dli_fname, '/');
  bool is_of_family = strncmp(slash ? slash + 1 : owner.dli_fname, file, strcspn(file, ".")) == 0;
  return is_of_family ? dlsym(handle, name) : global;
}

weft_status_t weft_shared_library_load(const weft_shared_library_t *library, const char *const *folders,
                                       void **out_handle) {
  WEFT_TRY(weft_shared_file_open(library->file, folders, library->remedy, out_handle));
  for (const weft_import_t *import = library->imports; import < library->imports + library->import_count; import++) {
    void *function = find_function(*out_handle, library->file, import->name);
    WEFT_REQUIRE(function, WEFT_ERROR_NO_DEVICE, "%s lacks %s: %s", library->file, import->name, library->remedy);
    memcpy(import->pointer, &function, sizeof function);
  }
  return WEFT_OK;
}
