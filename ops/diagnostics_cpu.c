// Describing the CPU, and running a plan on it by the lowerings that the doctor gave its steps.
#include "ops/diagnostics_cpu.h"

#include <inttypes.h>
#include <stdio.h>

#include "ops/conv/onednn.h"
#include "runtime/cpu/backend.h"
#include "runtime/plan/plan.h"

static weft_label_t model_name(void) {
  weft_label_t name = {"CPU"};
  FILE *file = fopen("/proc/cpuinfo", "re");
  char line[sizeof name.text];
  while (file && fgets(line, sizeof line, file) && sscanf(line, "model name : %255[^\n]", name.text) != 1) continue;
  if (file) fclose(file);
  return name;
}

static void survey(const weft_surveyor_t *surveyor) {
  weft_label_t name = model_name();
  char details[64] = "";
  weft_survey_item_t finding = {.kind = "cpu", .name = name.text, .details = details};
  weft_device_info_t info;
  void *device = NULL;
  if (weft_cpu_backend.open(NULL, &(weft_engine_options_t){0}, &info, &device) == WEFT_OK) {
    snprintf(details, sizeof details, "%s, %" PRIu64 " thread%s", info.instruction_set, info.threads,
             info.threads == 1 ? "" : "s");
  } else {
    finding.problem = weft_last_error();
  }
  weft_surveyor_report(surveyor, finding);
  if (device) weft_cpu_backend.close(device);
  weft_onednn_survey(surveyor);
}

// A step that seems costly is cut up for every thread, however small it is.
static weft_status_t force(void *device, weft_plan_t *plan, weft_forcing_t *forcing) {
  (void)forcing;
  for (size_t i = 0; i < plan->info.step_count; i++) plan->steps[i].info.cost_ns = 1e9;
  return weft_cpu_target.select(device, plan);
}

const weft_diagnostics_t weft_cpu_diagnostics = {.survey = survey, .force = force};
