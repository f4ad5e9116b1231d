// weft verify and weft diff: checking a recorded run, and finding where two part.
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/job.h"

static bool open_run(const command_t *command, size_t index, weft_audit_t **out_audit) {
  weft_audit_options_t options = WEFT_AUDIT_OPTIONS_INIT;
  options.context = command->context;
  options.block_folder = command->recording.block_folder;
  options.allow_device_code = command->allow_device_code;
  const char *path = command->runs[index];
  progress("reading %s", path);
  if (weft_audit_open(path, &options, out_audit) == WEFT_OK) return true;
  return strstr(weft_last_error(), path) ? fail("%s", weft_last_error()) : fail("%s: %s", path, weft_last_error());
}

static bool verify_run(weft_audit_t *audit, const command_t *command) {
  weft_verify_options_t options = WEFT_VERIFY_OPTIONS_INIT;
  options.device = command->engine.device;
  options.device_index = command->engine.device_index;
  options.cache_directory = command->engine.cache_directory;
  options.tolerance = command->tolerance;
  weft_verify_report_t report = WEFT_VERIFY_REPORT_INIT;
  if (!succeeded(weft_audit_verify(audit, &options, &report))) return false;
  release_notices();
  print_line("verified %s", weft_cid_label(weft_audit_root(audit)).text);
  print_line("%" PRIu64 " nodes recomputed %s on the %s; the largest error is %.3g", report.verified_nodes,
             weft_audit_level(audit) == WEFT_RECORD_NODES ? "from their recorded inputs" : "as a whole",
             report.device == WEFT_DEVICE_CUDA ? "GPU" : "CPU", report.largest_error);
  return true;
}

static bool verify_job(job_t *job, const command_t *command) {
  (void)job;
  weft_audit_t *audit;
  bool verified = open_run(command, 0, &audit) && verify_run(audit, command);
  weft_audit_close(audit);
  return verified;
}

static void show_first(const char *what, uint64_t count, const weft_finding_t *first) {
  if (!count) return;
  print_line("%s that differ: %" PRIu64 ". The first:", what, count);
  print_line("  %s", first->text);
}

static bool diff_runs(weft_audit_t *a, weft_audit_t *b, const command_t *command) {
  weft_diff_report_t report = WEFT_DIFF_REPORT_INIT;
  if (!succeeded(weft_audit_diff(a, b, command->tolerance, &report))) return false;
  if (!report.differing_sources) print_line("the inputs, weights and states agree");
  show_first("inputs, weights and states", report.differing_sources, &report.source);
  if (weft_audit_level(a) != WEFT_RECORD_NODES || weft_audit_level(b) != WEFT_RECORD_NODES)
    print_line("the nodes are not compared, as a run has only its boundary recorded");
  show_first("nodes", report.differing_nodes, &report.node);
  show_first("results", report.differing_results, &report.result);
  if (report.tolerated) print_line("tensors that differ within the tolerance: %" PRIu64, report.tolerated);
  if (report.differing_sources || report.differing_nodes || report.differing_results) {
    fflush(stdout);
    return fail("the runs differ");
  }
  print_line("the runs agree");
  return true;
}

static bool diff_job(job_t *job, const command_t *command) {
  (void)job;
  weft_audit_t *a = NULL, *b = NULL;
  bool agree = open_run(command, 0, &a) && open_run(command, 1, &b) && diff_runs(a, b, command);
  weft_audit_close(b);
  weft_audit_close(a);
  return agree;
}

const verb_t verify_verb = {
    .name = "verify",
    .summary = "Check a recorded run's hashes and links, and recompute each node.",
    .example = "weft verify run.car --device cpu",
    .options = OPTIONS_AUDIT | OPTIONS_VERIFY,
    .act = verify_job,
};

const verb_t diff_verb = {
    .name = "diff",
    .summary = "Find the first node where two recorded runs part.",
    .example = "weft diff fp32.car fp16.car --tolerance 0.02",
    .options = OPTIONS_AUDIT,
    .act = diff_job,
};
