// The rows that weft train learns from, and how they are dealt into batches.
#pragma once

#include "common/job.h"

// What one input of a training step is fed from.
typedef struct column {
  const char *name;
  weft_tensor_t all;  // Borrowed.
  bool has_rows;      // Otherwise every step gets the whole of it.
  void *batch;
} column_t;

// Starts zeroed, and is freed whatever became of it.
typedef struct dataset {
  column_t *columns;
  size_t column_count;
  int64_t rows;
  int64_t fixed_batch_size;  // The only one that the model takes; 0 if it takes any.
  int64_t *order;
  held_tensor_t targets;  // As read. Zeroed if there are none, or they are an input of the model.
  void *converted_targets;
} dataset_t;

// Reads the job's inputs and the targets. If `target_is_input`, those go to the one input that has no file.
bool read_dataset(job_t *job, const command_t *command, bool target_is_input, dataset_t *dataset);

// Checks the targets against the output that the loss takes, and makes them a column of the type that `step` declares.
bool add_targets(dataset_t *dataset, const weft_graph_t *step, const weft_type_t *output, weft_loss_t loss);

// The order depends on nothing else, so a run can start at any epoch.
void shuffle_dataset(dataset_t *dataset, uint64_t seed, int64_t epoch);

// Sets the session's inputs to `count` rows of that order, which wraps round. `batch_size` never changes.
bool set_batch(dataset_t *dataset, int64_t first, int64_t count, int64_t batch_size, weft_session_t *session);

void free_dataset(dataset_t *dataset);
