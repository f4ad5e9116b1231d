// The way from a command line to a finished launch, which the verbs share.
#pragma once

#include "common/inputs.h"

// Starts zeroed, and is ended whatever became of it.
typedef struct job {
  weft_graph_t *loaded;
  const weft_graph_t *graph;  // The loaded one, or once that has gone, the engine's.
  tensors_t inputs;
  weft_engine_t *engine;
  weft_session_t *session;
  double compile_seconds;
} job_t;

bool load_model(job_t *job, const command_t *command);

// Compiles the job's graph for its inputs, into a session that is ready to launch.
bool compile_job(job_t *job, const command_t *command);

// Runs a graph once on the job's inputs. `out_run` starts zeroed and gets the engine and the session.
bool run_sample(const job_t *job, const weft_graph_t *graph, const weft_engine_options_t *options, job_t *out_run);

weft_status_t set_inputs(const job_t *job, weft_session_t *session);
void end_job(job_t *job);

// On a monotonic clock.
double seconds_now(void);

// Runs the session once. If it `records`, that is to the file of --record, whose root print_root() then shows.
bool launch(weft_session_t *session, const command_t *command, bool records, weft_cid_t *out_root);
void print_root(const command_t *command, const weft_cid_t *root);
