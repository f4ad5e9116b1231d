// A run of weft train, which train.c drives, train_settings.c sets up and train_checkpoint.c saves and resumes.
#pragma once

#include "train/dataset.h"

// Starts zeroed but for the first two.
typedef struct training {
  const command_t *command;
  job_t *job;  // Its graph is the model as it was before any training.
  dataset_t dataset;

  weft_graph_t *settings;  // A copy of the model, with the command's options in its metadata.
  weft_training_options_t options;
  weft_engine_options_t engine;
  weft_type_t output;                   // Of the value that the loss takes.
  int64_t epochs, batch_size, batches;  // The last is for each epoch.
  int64_t epoch_rows;

  weft_trainer_t *trainer;
  int64_t steps;    // So far, over all epochs.
  double loss_sum;  // Over this epoch's rows so far.

  weft_label_t model_hash, data_hash;
  double saved_at, saving_seconds;  // Of this process's last checkpoint.
  int64_t saved_steps;              // 0: the output holds nothing of this run.
  weft_cid_t root;                  // Of the last step's record.
} training_t;

// Reads the data, and settles everything from `options` to `batches`: by the command, else the model, else a default.
bool settle_training(training_t *training);

// Fails if the output cannot be written, or exists and is neither to be resumed nor overwritten.
bool check_destination(const command_t *command);

// Makes the trainer: from the output, if the command resumes and there is one, and else afresh.
bool start_trainer(training_t *training);

// Fails, leaving the file as it was, if training has made a weight that is not finite.
bool save_checkpoint(training_t *training);

// Fails with what has stopped being finite, and with what the output holds.
bool fail_diverged(const training_t *training, const char *what);
