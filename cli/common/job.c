// Loading and compiling.
#include "common/job.h"

#include <time.h>

double seconds_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static bool load_weights(weft_graph_t *graph, const char *path) {
  progress("reading %s", path);
  char *misfits;
  weft_status_t status = weft_graph_load_weights(graph, path, &misfits);
  if (!misfits) return succeeded(status);
  print_long_failure(path, misfits);
  weft_string_free(misfits);
  return false;
}

bool load_model(job_t *job, const command_t *command) {
  weft_load_options_t options = WEFT_LOAD_OPTIONS_INIT;
  options.context = command->context;
  options.keep = command->keep;
  options.keep_count = command->keep_count;
  options.allow_device_code = command->allow_device_code;
  options.for_training = command->for_training;
  options.seed = (uint64_t)command->seed;
  progress("reading %s", command->model);
  bool loaded = succeeded(weft_graph_load(command->model, &options, &job->loaded));
  job->graph = job->loaded;
  for (size_t i = 0; loaded && i < command->weights_count; i++) loaded = load_weights(job->loaded, command->weights[i]);
  return loaded;
}

weft_status_t set_inputs(const job_t *job, weft_session_t *session) {
  weft_status_t status = WEFT_OK;
  for (size_t i = 0; status == WEFT_OK && i < job->inputs.count; i++) {
    status = weft_session_set_input(session, weft_graph_input_name(job->graph, i), &job->inputs.tensors[i]);
  }
  return status;
}

// Unless the loaded graph is to be saved, it goes, so that the weights are not held twice.
static bool create_engine(job_t *job, const command_t *command) {
  if (!succeeded(weft_engine_create(job->graph, &command->engine, &job->engine))) return false;
  if (command->destination) return true;
  weft_graph_destroy(job->loaded);
  job->loaded = NULL;
  job->graph = weft_engine_graph(job->engine);
  return true;
}

bool compile_job(job_t *job, const command_t *command) {
  progress("compiling");
  double start = seconds_now();
  bool compiled = create_engine(job, command) && succeeded(weft_session_create(job->engine, &job->session)) &&
                  succeeded(set_inputs(job, job->session)) && succeeded(weft_session_prepare(job->session));
  job->compile_seconds = seconds_now() - start;
  if (compiled) release_notices();
  return compiled;
}

bool launch(weft_session_t *session, const command_t *command, bool records, weft_cid_t *out_root) {
  return succeeded(records ? weft_session_record(session, command->record, &command->recording, out_root)
                           : weft_session_run(session));
}

void print_root(const command_t *command, const weft_cid_t *root) {
  if (command->record) print_line("recorded %s  %s", command->record, weft_cid_label(root).text);
}

void end_job(job_t *job) {
  weft_session_destroy(job->session);
  weft_engine_destroy(job->engine);
  free_inputs(&job->inputs);
  weft_graph_destroy(job->loaded);
}
