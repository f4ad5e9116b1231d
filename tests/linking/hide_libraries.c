// An LD_AUDIT library that makes the dynamic loader find no file whose name matches the pattern in $HIDDEN_LIBRARIES.
#define _GNU_SOURCE  // For the auditing interface, and FNM_EXTMATCH.
#include <fnmatch.h>
#include <link.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

unsigned la_version(unsigned version) {
  return version;
}

// NOLINTNEXTLINE(readability-non-const-parameter,readability-inconsistent-declaration-parameter-name): it is glibc's.
char *la_objsearch(const char *name, uintptr_t *cookie, unsigned flag) {
  (void)cookie, (void)flag;
  const char *pattern = getenv("HIDDEN_LIBRARIES");
  const char *slash = strrchr(name, '/');
  bool is_hidden = pattern && fnmatch(pattern, slash ? slash + 1 : name, FNM_EXTMATCH) == 0;
  return is_hidden ? "/nonexistent/hidden" : (char *)name;
}
