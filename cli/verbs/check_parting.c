// Finding the node where a run parts from the reference back end, from a record of each.
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "verbs/check.h"

typedef struct records {
  weft_audit_t *run, *reference;
  double tolerance;
} records_t;

// The session is a new one, so that the states are those of a first launch. The file is gone once it is open.
static bool record_nodes(const job_t *job, const command_t *command, weft_engine_t *engine, weft_audit_t **out_audit) {
  const char *parent = getenv("TMPDIR");
  if (!parent || !*parent) parent = "/tmp";
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/weft-check-XXXXXX", parent);
  int file = mkstemp(path);
  if (file < 0) return fail("cannot keep a record in %s: %s; TMPDIR names another folder", parent, strerror(errno));
  close(file);
  weft_audit_options_t options = WEFT_AUDIT_OPTIONS_INIT;
  options.context = command->context;
  weft_session_t *session;
  weft_status_t status = weft_session_create(engine, &session);
  if (status == WEFT_OK) status = set_inputs(job, session);
  if (status == WEFT_OK) status = weft_session_record(session, path, NULL, NULL);
  if (status == WEFT_OK) status = weft_audit_open(path, &options, out_audit);
  if (status != WEFT_OK) print_failure("the outputs differ, and the nodes cannot be recorded: %s", weft_last_error());
  weft_session_destroy(session);
  unlink(path);
  return status == WEFT_OK;
}

static weft_label_t node_label(const weft_graph_t *graph, weft_node_t node) {
  weft_label_t label;
  snprintf(label.text, sizeof label.text, "%.40s \"%.200s\"", weft_node_op(graph, node),
           weft_node_display_name(graph, node).text);
  return label;
}

// The finding stays zeroed unless the value is a node's, and is off by more than the tolerance.
static bool compare_value(const records_t *records, weft_value_t value, weft_finding_t *out_finding) {
  *out_finding = (weft_finding_t){0};
  const weft_graph_t *graph = weft_audit_graph(records->reference);
  const weft_cid_t *got_cid = weft_audit_value_cid(records->run, value);
  const weft_cid_t *wanted_cid = weft_audit_value_cid(records->reference, value);
  weft_node_t node = weft_value_producer(graph, value);
  if (node == WEFT_NONE || !got_cid || !wanted_cid || weft_cid_equal(got_cid, wanted_cid)) return true;
  weft_tensor_t got;
  weft_tensor_t wanted;
  weft_finding_t finding;
  if (!succeeded(weft_audit_tensor(records->run, got_cid, &got)) ||
      !succeeded(weft_audit_tensor(records->reference, wanted_cid, &wanted)) ||
      !succeeded(weft_tensor_compare(&got, &wanted, node_label(graph, node).text, &finding)))
    return false;
  finding.node = node;
  if (finding.difference.error > records->tolerance) *out_finding = finding;
  return true;
}

// Goes back from a value through values that differ, to the earliest. weft_audit_diff() would give the first node of
// all that differs, which may do no harm: fp16 shrinks a mask's huge values, and the softmax after it is the same.
static bool trace_back(const records_t *records, weft_value_t start, weft_finding_t *out_first) {
  const weft_graph_t *graph = weft_audit_graph(records->reference);
  size_t count = weft_graph_value_count(graph);
  bool *is_seen = allocate(count + 1, sizeof(bool));
  weft_value_t *pending = allocate(count + 1, sizeof(weft_value_t));
  size_t pending_count = 0;
  pending[pending_count++] = start;
  *out_first = (weft_finding_t){0};
  bool is_read = true;
  while (is_read && pending_count) {
    weft_finding_t finding;
    is_read = compare_value(records, pending[--pending_count], &finding);
    if (finding.node == WEFT_NONE) continue;
    if (out_first->node == WEFT_NONE || finding.node < out_first->node) *out_first = finding;
    for (size_t i = 0; i < weft_node_input_count(graph, finding.node); i++) {
      weft_value_t input = weft_node_input(graph, finding.node, i);
      if (input != WEFT_NONE && !is_seen[input]) pending[pending_count++] = input;
      is_seen[input] = true;
    }
  }
  free(pending);
  free(is_seen);
  return is_read;
}

bool find_parting(const job_t *job, const command_t *command, weft_engine_t *reference, size_t output, double tolerance,
                  weft_label_t *out_node) {
  progress("recording every node, to find where the runs part");
  *out_node = (weft_label_t){0};
  records_t records = {.tolerance = tolerance};
  weft_finding_t first;
  bool is_traced = record_nodes(job, command, job->engine, &records.run) &&
                   record_nodes(job, command, reference, &records.reference) &&
                   trace_back(&records, weft_graph_output_at(weft_audit_graph(records.reference), output), &first);
  if (is_traced && first.node != WEFT_NONE) {
    *out_node = node_label(weft_audit_graph(records.reference), first.node);
    print_line("When every node runs alone, the first that parts on the way to %s is:",
               weft_graph_output_name(job->graph, output));
    print_line("  %s", first.text);
  }
  weft_audit_close(records.reference);
  weft_audit_close(records.run);
  return is_traced;
}
