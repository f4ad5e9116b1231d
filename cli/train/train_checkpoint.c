// The output of weft train: guarding it, writing it, and going on from it.
#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/outputs.h"
#include "train/fingerprint.h"
#include "train/train.h"

// What the command adds to a trainer's checkpoint, as metadata.
static const char MODEL_HASH[] = "run.model", DATA_HASH[] = "run.data";
static const char EPOCHS[] = "training.epochs", BATCH_SIZE[] = "training.batch_size";
static const char PRECISION[] = "training.precision";

static weft_label_t number_label(int64_t number) {
  weft_label_t label;
  snprintf(label.text, sizeof label.text, "%" PRId64, number);
  return label;
}

static weft_label_t hash_label(uint64_t hash) {
  weft_label_t label;
  snprintf(label.text, sizeof label.text, "%016" PRIx64, hash);
  return label;
}

// Guarding

static bool has_writable_folder(const char *file) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s", file);
  return access(dirname(path), W_OK | X_OK) == 0 || fail("cannot write %s: %s", file, strerror(errno));
}

bool check_destination(const command_t *command) {
  if (!has_writable_folder(command->destination) || (command->record && !has_writable_folder(command->record)))
    return false;
  struct stat output;
  if (stat(command->destination, &output) != 0)
    return errno == ENOENT || fail("cannot write %s: %s", command->destination, strerror(errno));
  if (S_ISDIR(output.st_mode)) return fail("cannot write %s: %s", command->destination, strerror(EISDIR));
  return command->resume || command->overwrite ||
         fail("%s exists: --resume goes on from it, and --overwrite replaces it", command->destination);
}

// Resuming

static bool has_entry(const weft_graph_t *checkpoint, const char *key, const char *value) {
  const char *found = weft_graph_metadata(checkpoint, key);
  return found && strcmp(found, value) == 0;
}

static bool has_usual_decay(const weft_training_options_t *options) {
  return options->weight_decay == (options->optimizer == WEFT_OPTIMIZER_ADAMW ? WEFT_ADAMW_DECAY : 0);
}

// The option in which a checkpoint's run and this one differ, or NULL.
static const char *other_option(const weft_training_options_t *a, const weft_training_options_t *b) {
  const struct {
    const char *name;
    bool is_same;
  } options[] = {
      {"--seed", a->seed == b->seed},
      {"--loss", a->loss == b->loss},
      {"--optimizer", a->optimizer == b->optimizer},
      {"--learning-rate", a->learning_rate == b->learning_rate},
      {"--momentum", a->momentum == b->momentum},
      {"--beta1", a->beta1 == b->beta1},
      {"--beta2", a->beta2 == b->beta2},
      {"--epsilon", a->epsilon == b->epsilon},
      {"--weight-decay",
       a->weight_decay == b->weight_decay || (b->weight_decay == WEFT_USUAL_DECAY && has_usual_decay(a))},
      {"--max-gradient-norm", a->max_gradient_norm == b->max_gradient_norm},
      {"--accumulation-steps", a->accumulation_steps == b->accumulation_steps},
      {"--schedule", a->schedule == b->schedule},
      {"--warmup-steps", a->warmup_steps == b->warmup_steps},
      {"--min-learning-rate", a->min_learning_rate == b->min_learning_rate},
  };
  for (size_t i = 0; i < COUNT(options); i++) {
    if (!options[i].is_same) return options[i].name;
  }
  return NULL;
}

static bool check_same_run(const training_t *training, const weft_graph_t *checkpoint) {
  const char *path = training->command->destination;
  if (!weft_graph_metadata(checkpoint, CHECKPOINT_LOSS_SUM))
    return fail("cannot resume: weft train did not write %s", path);
  weft_training_options_t before = WEFT_TRAINING_OPTIONS_INIT;
  if (!succeeded(weft_training_options_read(checkpoint, &before))) return false;
  if (!has_entry(checkpoint, DATA_HASH, training->data_hash.text))
    return fail("cannot resume: %s was trained on other data; --overwrite replaces it", path);
  const char *other = other_option(&before, &training->options);
  if (!other && !has_entry(checkpoint, BATCH_SIZE, number_label(training->batch_size).text)) other = "--batch-size";
  if (!other && !has_entry(checkpoint, PRECISION, precision_names[training->engine.precision])) other = "--precision";
  if (!other && !has_entry(checkpoint, MODEL_HASH, training->model_hash.text)) other = "model";
  if (other) return fail("cannot resume: %s was trained with another %s; --overwrite replaces it", path, other);
  if (before.schedule == WEFT_SCHEDULE_COSINE && before.total_steps != training->options.total_steps)
    notice("the cosine schedule still ends after %" PRIu64 " updates, as when the run began", before.total_steps);
  return true;
}

static bool resume(training_t *training) {
  weft_load_options_t options = WEFT_LOAD_OPTIONS_INIT;
  options.context = training->command->context;
  options.allow_device_code = training->command->allow_device_code;
  weft_graph_t *checkpoint;
  if (weft_graph_load(training->command->destination, &options, &checkpoint) != WEFT_OK)
    return fail("cannot resume: %s", weft_last_error());
  weft_graph_set_metadata(checkpoint, "training.counts_rows", training->options.counts_rows ? "1" : "0");
  uint64_t steps = 0;
  bool resumed = check_same_run(training, checkpoint) &&
                 succeeded(weft_trainer_resume(checkpoint, &training->engine, &training->trainer)) &&
                 succeeded(weft_trainer_steps(training->trainer, &steps)) &&
                 (steps <= INT64_MAX || fail("cannot resume: the count of steps is out of range"));
  if (resumed) training->loss_sum = strtod(weft_graph_metadata(checkpoint, CHECKPOINT_LOSS_SUM), NULL);
  training->steps = training->saved_steps = (int64_t)steps;
  weft_graph_destroy(checkpoint);
  return resumed;
}

bool start_trainer(training_t *training) {
  const job_t *job = training->job;
  uint64_t hash = stir_tensor(0, &training->dataset.targets.tensor);
  for (size_t i = 0; i < job->inputs.count; i++) hash = stir_tensor(hash, &job->inputs.tensors[i]);
  training->data_hash = hash_label(hash);
  training->model_hash = hash_label(stir_graph(0, job->graph));
  progress("compiling");
  const command_t *command = training->command;
  if (command->resume && access(command->destination, F_OK) == 0) return resume(training);
  if (command->resume) notice("there is no %s yet, so training starts afresh", command->destination);
  return succeeded(weft_trainer_create(job->graph, &training->options, &training->engine, &training->trainer));
}

// Saving

bool fail_diverged(const training_t *training, const char *what) {
  weft_label_t kept = {"was not written"};
  if (training->saved_steps) snprintf(kept.text, sizeof kept.text, "is kept from step %" PRId64, training->saved_steps);
  return fail(
      "%s is not finite at step %" PRId64 ", in epoch %" PRId64 ": check the data, or lower --learning-rate; %s %s",
      what, training->steps, (training->steps - 1) / training->batches + 1, training->command->destination, kept.text);
}

// An element may be as the model gave it, like the -inf of a mask.
static bool stays_finite(const weft_graph_t *checkpoint, const weft_graph_t *model, weft_value_t value) {
  weft_tensor_t now = {weft_value_type(checkpoint, value), (void *)weft_value_data(checkpoint, value)};
  weft_tensor_t given = {weft_value_type(model, value), (void *)weft_value_data(model, value)};
  if (!now.data || now.data == given.data || !weft_dtype_is_float(now.type.dtype)) return true;
  int64_t count = weft_type_count(&now.type);
  bool was_given = given.data && weft_type_count(&given.type) == count;
  for (int64_t i = 0; i < count; i++) {
    double element = weft_tensor_get(&now, i);
    if (!isfinite(element) && !(was_given && element == weft_tensor_get(&given, i))) return false;
  }
  return true;
}

static bool check_weights(const training_t *training, const weft_graph_t *checkpoint) {
  for (weft_value_t value = 1; value <= weft_graph_value_count(checkpoint); value++) {
    if (stays_finite(checkpoint, training->job->graph, value)) continue;
    const char *name = weft_value_name(checkpoint, value);
    weft_label_t what = {"a weight"};
    if (name) snprintf(what.text, sizeof what.text, "weight \"%s\"", name);
    return fail_diverged(training, what.text);
  }
  return true;
}

bool save_checkpoint(training_t *training) {
  double start = seconds_now();
  weft_graph_t *checkpoint;
  if (!succeeded(weft_trainer_checkpoint(training->trainer, &checkpoint))) return false;
  weft_label_t loss_sum;
  snprintf(loss_sum.text, sizeof loss_sum.text, "%a", training->loss_sum);
  weft_graph_set_metadata(checkpoint, EPOCHS, number_label(training->epochs).text);
  weft_graph_set_metadata(checkpoint, BATCH_SIZE, number_label(training->batch_size).text);
  weft_graph_set_metadata(checkpoint, PRECISION, precision_names[training->engine.precision]);
  weft_graph_set_metadata(checkpoint, MODEL_HASH, training->model_hash.text);
  weft_graph_set_metadata(checkpoint, DATA_HASH, training->data_hash.text);
  weft_graph_set_metadata(checkpoint, CHECKPOINT_LOSS_SUM, loss_sum.text);
  bool saved =
      check_weights(training, checkpoint) && succeeded(weft_graph_save(checkpoint, training->command->destination));
  weft_graph_destroy(checkpoint);
  training->saved_at = seconds_now();
  training->saving_seconds = training->saved_at - start;
  if (saved) training->saved_steps = training->steps;
  return saved;
}
