// Loading and compiling.
#include "common/job.h"
#include "common/outputs.h"

#include <string.h>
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

static bool check_unset(const weft_graph_t *graph, const command_t *command) {
  list_t names = {0};
  for (weft_value_t value = 1; value <= weft_graph_value_count(graph); value++) {
    const char *name = weft_value_name(graph, value);
    if (weft_value_is_unset(graph, value)) append_to_list(&names, name ? name : "?");
  }
  if (!*names.text) return true;
  if (command->weights.count) return fail("--weights leaves out parameters that have no initialiser: %s", names.text);
  if (!command->for_training)
    notice("with no initialiser and no --weights, these parameters are zeros: %s", names.text);
  return true;
}

// A node's own precision overrides --precision, and weft convert gives one to every node that could follow it.
static bool check_precision_acts(const weft_graph_t *graph, const command_t *command) {
  if (!was_given(command, "precision")) return true;
  weft_precision_t stored = WEFT_PRECISION_MODEL;
  for (weft_node_t node = 1; node <= weft_graph_node_count(graph); node++) {
    weft_precision_t own = weft_node_precision(graph, node);
    if (own == WEFT_PRECISION_FP16 || own == WEFT_PRECISION_BF16) stored = own;
    if (stored && stored == command->engine.precision) return true;
  }
  if (!stored) return true;
  weft_graph_t *narrowed;
  if (!succeeded(weft_graph_clone(graph, &narrowed))) return false;
  weft_graph_set_precision(narrowed, stored);
  bool acts = false;
  for (weft_node_t node = 1; node <= weft_graph_node_count(graph); node++)
    acts |= weft_node_precision(narrowed, node) != weft_node_precision(graph, node);
  weft_graph_destroy(narrowed);
  return acts || fail("--precision %s has no effect, as %s is stored in %s: use the model that it was converted from",
                      precision_names[command->engine.precision], command->model, precision_names[stored]);
}

// A node with no name goes by its id, as "#7".
static bool set_node_precision(weft_graph_t *graph, const assignment_t *given) {
  bool is_found = false;
  for (weft_node_t node = 1; node <= weft_graph_node_count(graph); node++) {
    const char *name = weft_node_name(graph, node);
    if (strcmp(name ? name : weft_node_display_name(graph, node).text, given->name) != 0) continue;
    weft_node_set_metadata(graph, node, WEFT_PRECISION_KEY, given->word);
    is_found = true;
  }
  return is_found || fail("the model has no node \"%s\"; weft inspect lists them", given->name);
}

// The cache has the type in which attention reads it.
static bool tie_kv_cache(job_t *job, const command_t *command) {
  weft_kv_cache_options_t options = WEFT_KV_CACHE_OPTIONS_INIT;
  options.capacity = command->kv_cache;
  if (command->engine.precision == WEFT_PRECISION_FP16) options.dtype = WEFT_F16;
  if (command->engine.precision == WEFT_PRECISION_BF16) options.dtype = WEFT_BF16;
  weft_graph_t *tied;
  if (!succeeded(weft_graph_tie_kv_cache(job->loaded, &options, &tied))) return false;
  weft_graph_destroy(job->loaded);
  job->graph = job->loaded = tied;
  return true;
}

bool load_model(job_t *job, const command_t *command) {
  weft_load_options_t options = WEFT_LOAD_OPTIONS_INIT;
  options.context = command->context;
  options.keep = command->keep.items;
  options.keep_count = command->keep.count;
  options.allow_device_code = command->allow_device_code;
  options.for_training = command->for_training;
  options.seed = (uint64_t)command->seed;
  options.allow_unsupported = command->only_shows;
  bool replaces_checkpoint = !command->for_training && is_checkpoint_file(command->destination);
  progress("reading %s", command->model);
  bool loaded = succeeded(weft_graph_load(command->model, &options, &job->loaded));
  job->graph = job->loaded;
  const char *refusal = loaded ? weft_graph_metadata(job->graph, WEFT_REFUSAL) : NULL;
  if (refusal) notice("this model cannot run: %s", refusal);
  if (loaded && replaces_checkpoint && !weft_graph_metadata(job->graph, CHECKPOINT_LOSS_SUM))
    return fail("%s holds trained weights: give another file, or remove it first", command->destination);
  loaded = loaded && check_precision_acts(job->graph, command);
  for (size_t i = 0; loaded && i < command->weights.count; i++)
    loaded = load_weights(job->loaded, command->weights.items[i]);
  for (size_t i = 0; loaded && i < command->precisions.count; i++)
    loaded = set_node_precision(job->loaded, &command->precisions.items[i]);
  if (loaded && command->kv_cache) loaded = tie_kv_cache(job, command);
  return loaded && check_unset(job->graph, command);
}

weft_status_t set_inputs(const job_t *job, weft_session_t *session) {
  weft_status_t status = WEFT_OK;
  for (size_t i = 0; status == WEFT_OK && i < job->inputs.count; i++) {
    status = weft_session_set_input(session, weft_graph_input_name(job->graph, i), &job->inputs.tensors[i]);
  }
  return status;
}

bool run_sample(const job_t *job, const weft_graph_t *graph, const weft_engine_options_t *options, job_t *out_run) {
  return succeeded(weft_engine_create(graph, options, &out_run->engine)) &&
         succeeded(weft_session_create(out_run->engine, &out_run->session)) &&
         succeeded(set_inputs(job, out_run->session)) && succeeded(weft_session_run(out_run->session));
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
  free_tensors(&job->inputs);
  weft_graph_destroy(job->loaded);
}
