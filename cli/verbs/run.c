// weft run: one launch, a summary of each output, the outputs as files, and a check of them.
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common/job.h"
#include "common/outputs.h"
#include "common/tensors/npz.h"
#include "verbs/check.h"

enum { SHOWN_ELEMENTS = 8 };

// With its parents.
static bool make_directory(const char *path) {
  char prefix[PATH_MAX];
  for (size_t end = 1, length = strlen(path); end <= length; end++) {
    if (end < length && path[end] != '/') continue;
    snprintf(prefix, sizeof prefix, "%.*s", (int)end, path);
    if (mkdir(prefix, 0777) != 0 && errno != EEXIST) return fail("cannot create %s: %s", prefix, strerror(errno));
  }
  return true;
}

typedef struct output_path {
  char text[PATH_MAX + 32];
} output_path_t;

static output_path_t output_path(const command_t *command, size_t index) {
  output_path_t path;
  snprintf(path.text, sizeof path.text, "%s/output_%zu.npy", command->output_directory, index);
  return path;
}

static bool prepare_directory(const job_t *job, const command_t *command) {
  for (size_t i = 0; i < weft_graph_output_count(job->graph); i++) {
    if (!check_output(command, "--output-dir", output_path(command, i).text)) return false;
  }
  return make_directory(command->output_directory);
}

static void print_statistics(const weft_tensor_t *tensor, int64_t count) {
  double least = INFINITY;
  double most = -INFINITY;
  double sum = 0;
  int64_t finite = 0;
  for (int64_t i = 0; i < count; i++) {
    double element = weft_tensor_get(tensor, i);
    if (!isfinite(element)) continue;
    least = fmin(least, element);
    most = fmax(most, element);
    sum += element;
    finite++;
  }
  if (finite) print("  min %.6g  max %.6g  mean %.6g", least, most, sum / (double)finite);
  if (finite < count) print("  not finite: %" PRId64, count - finite);
}

static void print_element(const weft_tensor_t *tensor, int64_t index) {
  if (tensor->type.dtype == WEFT_I64) {
    print(" %" PRId64, ((const int64_t *)tensor->data)[index]);
  } else if (tensor->type.dtype == WEFT_U64) {
    print(" %" PRIu64, ((const uint64_t *)tensor->data)[index]);
  } else {
    print(" %.*g", weft_dtype_is_float(tensor->type.dtype) ? 6 : 10, weft_tensor_get(tensor, index));
  }
}

static void print_summary(size_t index, const char *name, const weft_tensor_t *tensor) {
  int64_t count = weft_type_count(&tensor->type);
  print("output_%zu  %s  %s", index, name, weft_type_label(NULL, &tensor->type).text);
  print_statistics(tensor, count);
  end_line();
  if (!count) return;
  print(" ");
  for (int64_t i = 0; i < count && i < SHOWN_ELEMENTS; i++) print_element(tensor, i);
  if (count > SHOWN_ELEMENTS) print(" ...");
  end_line();
}

static bool report_outputs(const job_t *job, const command_t *command) {
  size_t count = weft_graph_output_count(job->graph);
  weft_tensor_t *outputs = allocate(count, sizeof *outputs);
  bool is_done = true;
  for (size_t i = 0; is_done && i < count; i++) {
    is_done = succeeded(weft_session_output(job->session, i, &outputs[i])) &&
              (!command->output_directory || succeeded(weft_tensor_save(output_path(command, i).text, &outputs[i])));
  }
  is_done = is_done && (!command->archive || write_npz(command->archive, job->graph, outputs));
  for (size_t i = 0; is_done && i < count; i++) print_summary(i, weft_graph_output_name(job->graph, i), &outputs[i]);
  free(outputs);
  return is_done;
}

static bool run_and_check(job_t *job, const command_t *command, check_t *check) {
  if (!load_model(job, command) || !gather_inputs(command, job->graph, INPUTS_FOR_RESULTS, &job->inputs) ||
      (command->checks_run && !start_check(job, command, check)) ||
      (command->output_directory && !prepare_directory(job, command)) || !compile_job(job, command)) {
    return false;
  }
  progress("running");
  weft_cid_t root;
  if (!launch(job->session, command, command->record, &root) || !report_outputs(job, command)) return false;
  print_root(command, &root);
  return !command->checks_run || check_run(job, command, check);
}

static bool run_job(job_t *job, const command_t *command) {
  check_t check = {0};
  bool is_done = run_and_check(job, command, &check);
  end_check(&check);
  return is_done;
}

const verb_t run_verb = {
    .name = "run",
    .summary = "Run a model once, and print a summary of each output.",
    .example = "weft run model.onnx --input inputs.npz --output outputs.npz --check",
    .options = OPTIONS_ENGINE | OPTIONS_MODEL | OPTIONS_RUN | OPTIONS_RECORD,
    .act = run_job,
};
