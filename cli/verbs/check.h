// weft run --check: judging a run's outputs, and explaining a mismatch.
#pragma once

#include "common/job.h"

// Starts zeroed, and is ended whatever became of it.
typedef struct check {
  tensors_t expected;  // With none given, the reference back end is the standard.
  bool has_expected;
  double *tolerances;  // By output.
  job_t reference;     // Has run once it has a session.
} check_t;

// Reads the expected outputs, so that a mistake in them shows before anything is compiled.
bool start_check(const job_t *job, const command_t *command, check_t *check);

// Prints each output's error. A mismatch is explained, and is a failure.
bool check_run(const job_t *job, const command_t *command, check_t *check);
void end_check(check_t *check);

// Runs the job again with every node recorded, on its own engine and on `reference`, and prints the node where the two
// part on the way to `output`. `out_node` gets its label, which is empty if there is none.
bool find_parting(const job_t *job, const command_t *command, weft_engine_t *reference, size_t output, double tolerance,
                  weft_label_t *out_node);
