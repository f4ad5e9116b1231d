// Passing on what a back end's survey finds.
#define _GNU_SOURCE  // For dladdr().
#include "runtime/backend/diagnostics.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>

void weft_surveyor_report(const weft_surveyor_t *surveyor, weft_survey_item_t finding) {
  const char **texts[] = {&finding.details, &finding.file, &finding.problem};
  for (size_t i = 0; i < WEFT_COUNT(texts); i++) {
    if (!*texts[i]) *texts[i] = "";
  }
  surveyor->callback(surveyor->user, &finding);
}

// The file is the one that the calls go to, which may be a preloaded stand-in. Its real name often has the release.
void weft_surveyor_report_library(const weft_surveyor_t *surveyor, weft_survey_item_t finding, void (*function)(void)) {
  void *address;
  memcpy(&address, &function, sizeof address);
  Dl_info owner;
  char path[PATH_MAX];
  if (!function) finding.problem = weft_last_error();
  if (function && dladdr(address, &owner)) finding.file = realpath(owner.dli_fname, path) ? path : owner.dli_fname;
  if (!finding.kind) finding.kind = "library";
  weft_surveyor_report(surveyor, finding);
}
