// The survey: this build and the system, and then what each back end depends on.
#include <stdio.h>
#include <sys/utsname.h>

#include "runtime/backend/backend.h"
#include "runtime/backend/diagnostics.h"

#ifdef __clang__
#define COMPILER __VERSION__
#else
#define COMPILER "GCC " __VERSION__
#endif

#ifdef __OPTIMIZE__
#define OPTIMISED "optimised"
#else
#define OPTIMISED "not optimised"
#endif

void weft_survey(weft_survey_callback_t *callback, void *user) {
  if (!callback) return;
  weft_surveyor_t surveyor = {callback, user};
  const weft_device_kind_t *kind;
  bool has_cuda = weft_device_kind_find(WEFT_DEVICE_CUDA, &kind) == WEFT_OK;
  char details[256];
  snprintf(details, sizeof details, "%s, %s CUDA, " COMPILER ", " OPTIMISED, weft_version(),
           has_cuda ? "with" : "without");
  weft_surveyor_report(&surveyor, (weft_survey_item_t){.kind = "build", .name = "weft", .details = details});
  struct utsname system;
  if (uname(&system) == 0) {
    snprintf(details, sizeof details, "%s, %s", system.release, system.machine);
    weft_surveyor_report(&surveyor, (weft_survey_item_t){.kind = "system", .name = system.sysname, .details = details});
  }
  static const weft_device_t devices[] = {WEFT_DEVICE_CPU, WEFT_DEVICE_CUDA};
  for (size_t i = 0; i < WEFT_COUNT(devices); i++) {
    if (weft_device_kind_find(devices[i], &kind) != WEFT_OK) {
      weft_surveyor_report_library(&surveyor, (weft_survey_item_t){.kind = "build", .name = "CUDA back end"}, NULL);
    } else if (kind->diagnostics) {
      kind->diagnostics->survey(&surveyor);
    }
  }
}
