// weft train: epochs of shuffled batches, one launch each, with checkpoints on the way.
#include "train/train.h"

#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>

// The least seconds between checkpoints, which are also this many times as far apart as one takes.
static const double between_epochs = 0.5, within_epoch = 5, saving_ratio = 20;
static const double between_reports = 0.1;

static volatile sig_atomic_t stop_signal;

static void note_signal(int number) {
  stop_signal = number;
}

// The first of each asks for a checkpoint and an end. A second ends the command at once.
static void catch_signals(void) {
  static const int numbers[] = {SIGINT, SIGTERM};
  const struct sigaction action = {.sa_handler = note_signal, .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
  for (size_t i = 0; i < COUNT(numbers); i++) {
    if (signal(numbers[i], SIG_IGN) != SIG_IGN) sigaction(numbers[i], &action, NULL);
  }
}

// Ends by the signal, so that a shell's loop ends too.
static bool stop(training_t *training) {
  if (training->steps != training->saved_steps && !save_checkpoint(training)) return false;
  if (training->steps) {
    print_failure("stopped after step %" PRId64 "; --resume goes on from %s", training->steps,
                  training->command->destination);
  }
  raise(stop_signal);
  return false;
}

static bool take_step(training_t *training) {
  weft_session_t *session = weft_trainer_session(training->trainer);
  int64_t first = training->steps % training->batches * training->batch_size;
  int64_t left = training->epoch_rows - first;
  int64_t count = left < training->batch_size ? left : training->batch_size;
  bool records = training->command->record && (training->steps + 1) / training->batches == training->epochs;
  weft_tensor_t output;
  bool counts_rows = training->options.counts_rows;
  if (counts_rows &&
      !succeeded(weft_session_set_input(session, WEFT_ROWS, &(weft_tensor_t){{.dtype = WEFT_I64}, &count})))
    return false;
  if (!set_batch(&training->dataset, first, counts_rows ? training->batch_size : count, training->batch_size,
                 session) ||
      !launch(session, training->command, records, &training->root) ||
      !succeeded(weft_session_output(session, 0, &output))) {
    return false;
  }
  double loss = weft_tensor_get(&output, 0);
  training->steps++;
  training->loss_sum += loss * (double)count;
  return isfinite(loss) || fail_diverged(training, "the loss");
}

static bool is_due(const training_t *training, double least_seconds) {
  return seconds_now() - training->saved_at >= fmax(least_seconds, saving_ratio * training->saving_seconds);
}

// Takes the steps that are left of it. `epoch` counts from 1.
static bool run_epoch(training_t *training, int64_t epoch) {
  double start = seconds_now();
  double reported_at = 0;
  shuffle_dataset(&training->dataset, training->options.seed, epoch);
  for (;;) {
    if (stop_signal) return stop(training);
    if (!take_step(training)) return false;
    int64_t done = training->steps % training->batches;
    if (!done) break;
    if (is_due(training, within_epoch) && !save_checkpoint(training)) return false;
    if (seconds_now() - reported_at < between_reports) continue;
    reported_at = seconds_now();
    release_notices();
    progress("epoch %" PRId64 "/%" PRId64 "  batch %" PRId64 "/%" PRId64 "  loss %.6g", epoch, training->epochs, done,
             training->batches, training->loss_sum / (double)(done * training->batch_size));
  }
  double loss = training->loss_sum / (double)training->epoch_rows;
  double seconds = seconds_now() - start;
  training->loss_sum = 0;
  bool must_save = epoch == training->epochs || !training->saved_steps;
  if ((must_save || is_due(training, between_epochs)) && !save_checkpoint(training)) return false;
  print_line("epoch %" PRId64 "/%" PRId64 "  loss %.6g  %.3g s", epoch, training->epochs, loss, seconds);
  fflush(stdout);
  return true;
}

static bool train(training_t *training) {
  const command_t *command = training->command;
  if (!check_destination(command) || !load_model(training->job, command) || !settle_training(training) ||
      !start_trainer(training) ||
      !add_targets(&training->dataset, weft_trainer_graph(training->trainer), &training->output,
                   training->options.loss)) {
    return false;
  }
  int64_t finished = training->steps / training->batches;
  if (finished >= training->epochs) {
    print_line("%s has already had %" PRId64 " epochs; a larger --epochs trains it further", command->destination,
               finished);
    return !command->record || fail("no step is left to record in %s", command->record);
  }
  if (training->steps) notice("resuming %s after step %" PRId64, command->destination, training->steps);
  training->saved_at = seconds_now();
  catch_signals();
  for (int64_t epoch = finished + 1; epoch <= training->epochs; epoch++) {
    if (!run_epoch(training, epoch)) return false;
  }
  print_line("wrote %s", command->destination);
  print_root(command, &training->root);
  return true;
}

static bool train_job(job_t *job, const command_t *command) {
  training_t training = {.command = command, .job = job};
  bool trained = train(&training);
  weft_trainer_destroy(training.trainer);
  weft_graph_destroy(training.settings);
  free_dataset(&training.dataset);
  return trained;
}

const verb_t train_verb = {
    .name = "train",
    .summary = "Train a model, and save it as a .weft file that runs and resumes.",
    .example = "weft train model.sw --input x=x.npy --target y.npy --output model.weft --epochs 20 --resume",
    .options = OPTIONS_ENGINE | OPTIONS_MODEL | OPTIONS_TRAIN | OPTIONS_SETTING | OPTIONS_RECORD,
    .act = train_job,
};
