// weft doctor: what the machine has, whether each route on it gives right results, and a report of both.
#include "doctor/doctor.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/json.h"
#include "common/outputs.h"

static void print_finding(const finding_t *finding) {
  print("%-8s %s%s%s", finding->kind, finding->name, *finding->details ? ": " : "", finding->details);
  print_line("%s%s", *finding->file ? ", from " : "", finding->file);
  if (*finding->problem) print_line("%-8s   cannot be used: %s", "", finding->problem);
}

static bool has_found_gpu(const examination_t *examination) {
  bool has_found = false;
  for (size_t i = 0; i < examination->finding_count; i++)
    has_found |= strcmp(examination->findings[i].kind, "gpu") == 0;
  return has_found;
}

static void print_survey(const examination_t *examination) {
  for (size_t i = 0; i < examination->finding_count; i++) print_finding(&examination->findings[i]);
  if (*examination->survey_failure) {
    print_line("%s", examination->survey_failure);
  } else if (!has_found_gpu(examination)) {
    print_line("%-8s none found", "gpu");
  }
  fflush(stdout);
}

static const char *subject_of(const result_t *result) {
  if (*result->route) return result->route;
  return result->check ? result->check : "opening it";
}

// A line for a check's results, and one more for each that did not pass.
static void print_check(const examination_t *examination, const result_t *first, const result_t *end) {
  size_t counts[OUTCOMES] = {0};
  for (const result_t *result = first; result < end; result++) counts[result->outcome]++;
  const char *verdict = counts[SKIPPED] ? "skipped" : "ok";
  print("%-8s %-7s %-12s", counts[FAILED] ? "FAILED" : verdict, device_label(examination, first->device).text,
        first->check ? first->check : "");
  const char *separator = " ";
  for (outcome_t outcome = PASSED; outcome < SKIPPED; outcome++) {
    if (!counts[outcome]) continue;
    print("%s%zu %s", separator, counts[outcome], outcome_names[outcome]);
    separator = ", ";
  }
  if (counts[SKIPPED]) print("%s%s", separator, end - first > 1 ? "and then the time ran out" : first->reason);
  end_line();
  for (const result_t *result = first; result < end; result++) {
    if (result->outcome != PASSED && (result->outcome != SKIPPED || *result->route))
      print_line("%-8s   %s: %s: %s", "", outcome_names[result->outcome], subject_of(result), result->reason);
  }
}

static void examine(examination_t *examination, weft_device_t device) {
  size_t first = examination->result_count;
  check_device(examination, device);
  if (examination->command->json) return;
  end_line();
  const result_t *results = examination->results;
  for (size_t end = first; first < examination->result_count; first = end) {
    while (end < examination->result_count && results[end].check == results[first].check) end++;
    print_check(examination, results + first, results + end);
  }
  fflush(stdout);
}

// Leaves the text empty if all is well. A check that was not made might have failed, so that is not well either.
static void find_problem(const examination_t *examination, char *text, size_t bytes) {
  size_t counts[OUTCOMES] = {0};
  const result_t *firsts[OUTCOMES] = {0};
  for (size_t i = 0; i < examination->result_count; i++) {
    const result_t *result = &examination->results[i];
    if (!counts[result->outcome]++) firsts[result->outcome] = result;
  }
  const result_t *failure = firsts[FAILED];
  *text = 0;
  if (failure) {
    char others[48] = "";
    if (counts[FAILED] > 1) snprintf(others, sizeof others, " (and %zu more failed)", counts[FAILED] - 1);
    snprintf(text, bytes, "%s: %s failed: %s%s", device_label(examination, failure->device).text, subject_of(failure),
             failure->reason, others);
  } else if (*examination->survey_failure) {
    snprintf(text, bytes, "%s", examination->survey_failure);
  } else if (firsts[SKIPPED]) {
    snprintf(text, bytes, "nothing failed, but the time ran out before the check %s on %s ended; raise --time-limit",
             firsts[SKIPPED]->check, device_label(examination, firsts[SKIPPED]->device).text);
  }
}

static bool save_report(const json_t *report, const char *path) {
  char *text = report ? json_dumps(report, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(3)) : NULL;
  if (!text) return weft_report_failure(WEFT_ERROR_MEMORY, "out of host memory") == WEFT_OK;
  size_t length = strlen(text);
  text[length] = '\n';
  weft_status_t status = weft_bytes_save(path, text, length + 1);
  free(text);
  return status == WEFT_OK;
}

static bool conclude(const examination_t *examination, const char *path) {
  char problem[2 * TEXT_BYTES];
  find_problem(examination, problem, sizeof problem);
  json_t *report = report_as_json(examination, problem);
  bool is_saved = save_report(report, path);
  if (!examination->command->json) {
    json_decref(report);
    end_line();
    if (!*problem) print_line("All is well, after %.1f s.", seconds_now() - examination->start);
    if (is_saved) print_line("The report is in %s.", path);
    fflush(stdout);
  } else if (!print_json(report)) {
    return false;
  }
  if (!is_saved) return fail("%s%sthe report was not saved: %s", problem, *problem ? "; " : "", weft_last_error());
  return !*problem || fail("%s", problem);
}

// The CPU comes first, as it is quick and a GPU may use up the time.
static bool doctor(job_t *job, const command_t *command) {
  (void)job;
  const char *path = command->report ? command->report : "weft-doctor.json";
  if (holds_something_else(path, REPORT_START))
    return fail("the report would replace %s, which is no report; give another file with --output", path);
  examination_t examination = {.command = command, .start = seconds_now()};
  examination.deadline = examination.start + (double)command->time_limit;
  survey_machine(&examination);
  if (!command->json) print_survey(&examination);
  weft_device_t wanted = command->engine.device;
  if (wanted != WEFT_DEVICE_CUDA) examine(&examination, WEFT_DEVICE_CPU);
  if (wanted == WEFT_DEVICE_CUDA || (wanted == WEFT_DEVICE_AUTO && has_found_gpu(&examination)))
    examine(&examination, WEFT_DEVICE_CUDA);
  bool is_well = conclude(&examination, path);
  free(examination.findings);
  free(examination.results);
  return is_well;
}

const verb_t doctor_verb = {
    .name = "doctor",
    .summary = "List the libraries and GPUs, check every kernel and library route, and write a report.",
    .example = "weft doctor --device cuda --output report.json",
    .options = OPTIONS_DOCTOR | OPTIONS_JSON,
    .act = doctor,
};
