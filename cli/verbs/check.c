// Comparing a run's outputs with the expected ones, or with the reference back end's.
#include "verbs/check.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

bool start_check(const job_t *job, const command_t *command, check_t *check) {
  boundary_t outputs = boundary_of(job->graph, SIDE_OUTPUTS);
  check->expected = no_tensors(outputs.count);
  check->tolerances = allocate(outputs.count, sizeof(double));
  bool is_read = read_given(command, &outputs, &check->expected);
  for (size_t i = 0; i < outputs.count; i++) check->has_expected |= check->expected.tensors[i].data != NULL;
  free_boundary(&outputs);
  if (command->record && command->recording.level == WEFT_RECORD_NODES)
    notice("--record runs every node alone, so the fused plan is not what is checked (see --record-level)");
  return is_read && (check->expected.count || fail("the model has no outputs to check"));
}

void end_check(check_t *check) {
  end_job(&check->reference);
  free_tensors(&check->expected);
  free(check->tolerances);
}

static bool reference_output(const job_t *job, check_t *check, size_t output, weft_tensor_t *out_tensor) {
  if (!check->reference.session) {
    progress("running the reference back end");
    weft_engine_options_t options = WEFT_ENGINE_OPTIONS_INIT;
    options.device = WEFT_DEVICE_REFERENCE;
    options.unoptimized = true;
    if (!run_sample(job, job->graph, &options, &check->reference)) return false;
  }
  return succeeded(weft_session_output(check->reference.session, output, out_tensor));
}

// Expected values that were saved with fewer digits than the output has are no closer than those allow.
static bool settle_tolerances(const job_t *job, const command_t *command, check_t *check) {
  weft_precision_t precision = command->engine.precision;
  double of_graph = weft_graph_tolerance(job->graph, precision, WEFT_DTYPE_UNKNOWN);
  for (size_t i = 0; i < check->expected.count; i++) {
    weft_tensor_t got;
    if (!succeeded(weft_session_output(job->session, i, &got))) return false;
    weft_dtype_t saved = check->expected.tensors[i].type.dtype;
    double of_types =
        fmax(weft_graph_tolerance(NULL, precision, got.type.dtype), weft_graph_tolerance(NULL, precision, saved));
    check->tolerances[i] = command->tolerance > 0 ? command->tolerance : fmax(of_graph, of_types);
    if (!saved || saved == got.type.dtype) continue;
    weft_label_t subject;
    snprintf(subject.text, sizeof subject.text, "the expected \"%.200s\"", weft_graph_output_name(job->graph, i));
    if (!convert_tensor(&check->expected, i, got.type.dtype, subject.text)) return false;
  }
  return true;
}

static bool measure_output(const job_t *job, size_t output, const weft_tensor_t *standard,
                           weft_finding_t *out_finding) {
  weft_tensor_t got;
  return succeeded(weft_session_output(job->session, output, &got)) &&
         succeeded(weft_tensor_compare(&got, standard, weft_graph_output_name(job->graph, output), out_finding));
}

static bool judge_output(const job_t *job, check_t *check, size_t output, bool *out_differs) {
  const char *name = weft_graph_output_name(job->graph, output);
  weft_tensor_t standard = check->expected.tensors[output];
  if (!check->has_expected && !reference_output(job, check, output, &standard)) return false;
  if (!standard.type.dtype) {
    print_line("  skipped  %s: nothing is expected of it", name);
    return true;
  }
  weft_finding_t finding;
  if (!measure_output(job, output, &standard, &finding)) return false;
  *out_differs = finding.difference.error > check->tolerances[output];
  if (*out_differs) {
    print("  DIFFERS  %s", finding.text);
  } else {
    print("  agrees   %s: error %.3g, relative %.3g, largest %.3g", name, finding.difference.error,
          finding.difference.relative, finding.difference.largest);
  }
  if (weft_dtype_is_float(standard.type.dtype)) print("; the tolerance is %g", check->tolerances[output]);
  end_line();
  return true;
}

// The first of the outputs that differ for which the reference back end also disagrees with the run, else NOWHERE.
static bool find_disputed(const job_t *job, check_t *check, const bool *differs, size_t *out_output) {
  *out_output = NOWHERE;
  for (size_t i = 0; *out_output == NOWHERE && i < check->expected.count; i++) {
    if (!differs[i]) continue;
    weft_tensor_t reference;
    weft_finding_t finding;
    if (!reference_output(job, check, i, &reference) || !measure_output(job, i, &reference, &finding)) return false;
    if (finding.difference.error > check->tolerances[i]) *out_output = i;
  }
  return true;
}

// `out_cause` gets a few words for the failure's line.
static bool explain(const job_t *job, const command_t *command, check_t *check, const bool *differs,
                    list_t *out_cause) {
  size_t output;
  if (!find_disputed(job, check, differs, &output)) return false;
  if (output == NOWHERE) {
    print_line("This run agrees with weft's reference back end, so no node can be named.");
    print_line("Either the expected outputs are of other inputs, weights or precision, or weft misreads the model.");
    append_to_list(out_cause, "weft agrees with its own reference back end");
    return true;
  }
  const char *name = weft_graph_output_name(job->graph, output);
  if (check->has_expected) print_line("This run also differs from weft's reference back end, in %s.", name);
  weft_label_t node;
  if (!find_parting(job, command, check->reference.engine, output, check->tolerances[output], &node)) return false;
  if (*node.text) {
    snprintf(out_cause->text, sizeof out_cause->text, "the run parts from the reference back end at %s", node.text);
  } else if (command->unoptimized) {
    print_line("When the run is repeated with every node recorded, %s agrees, so no node can be named.", name);
    append_to_list(out_cause, "the mismatch goes away when the nodes are recorded");
  } else {
    print_line("When every node runs alone, %s agrees with the reference back end, so no node can be named.", name);
    print_line("weft inspect --plan lists the fused steps, and --no-optimize runs without them.");
    append_to_list(out_cause, "the mismatch appears only in the fused plan");
  }
  return true;
}

bool check_run(const job_t *job, const command_t *command, check_t *check) {
  if (!settle_tolerances(job, command, check)) return false;
  const char *standard = check->has_expected ? "the expected outputs" : "the reference back end";
  print_line("compared with %s:", standard);
  size_t count = check->expected.count;
  bool *differs = allocate(count, sizeof(bool));
  size_t mismatches = 0;
  bool is_judged = true;
  for (size_t i = 0; is_judged && i < count; i++) {
    is_judged = judge_output(job, check, i, &differs[i]);
    mismatches += differs[i];
  }
  fflush(stdout);
  list_t cause = {0};
  is_judged = is_judged && (!mismatches || explain(job, command, check, differs, &cause));
  free(differs);
  if (!is_judged || !mismatches) return is_judged;
  fflush(stdout);
  return fail("%zu of %zu outputs %s from %s; %s", mismatches, count, mismatches == 1 ? "differs" : "differ", standard,
              cause.text);
}
