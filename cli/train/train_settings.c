// Settling how to train. Options are written over the model's metadata, and all is then read from there.
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "train/train.h"

enum { DEFAULT_EPOCHS = 10, DEFAULT_BATCH_SIZE = 32 };

// --learning-rate is "training.learning_rate".
static void apply_setting(weft_graph_t *graph, setting_t setting) {
  weft_label_t key;
  snprintf(key.text, sizeof key.text, "training.%s", setting.option);
  for (char *dash; (dash = strchr(key.text, '-'));) *dash = '_';
  weft_graph_set_metadata(graph, key.text, setting.text);
}

// Leaves the number as it is if there is no such entry.
static bool read_count(const weft_graph_t *graph, const char *key, int64_t *number) {
  const char *text = weft_graph_metadata(graph, key);
  return !text || parse_number(text, 1, INT32_MAX, number) ||
         fail("the model's %s is \"%s\", not a whole number from 1 to %d", key, text, INT32_MAX);
}

static void settle_precision(training_t *training) {
  static const char *const other_names[] = {"f32", "fp32", "f16", NULL};
  static const weft_precision_t others[] = {WEFT_PRECISION_MODEL, WEFT_PRECISION_MODEL, WEFT_PRECISION_FP16};
  const char *text = weft_graph_metadata(training->settings, "training.precision");
  training->engine = training->command->engine;
  if (!text || was_given(training->command, "precision")) return;
  int precision = find_word(precision_names, text);
  int other = find_word(other_names, text);
  if (precision >= 0 || other >= 0) {
    training->engine.precision = precision >= 0 ? (weft_precision_t)precision : others[other];
  } else {
    notice("the model asks for the unknown precision \"%s\", so it trains in its own types", text);
  }
}

// Rows that only fill up a batch can be kept out of the loss, unless the model itself mixes them with the others.
static bool can_leave_out_rows(const training_t *training) {
  for (weft_node_t node = 1; node <= weft_graph_node_count(training->settings); node++) {
    if (strcmp(weft_node_op(training->settings, node), "batch_norm") == 0) return false;
  }
  return training->options.loss != WEFT_LOSS_OUTPUT ||
         (training->output.rank > 0 && training->output.dims[0] == training->dataset.fixed_batch_size);
}

static bool settle_batches(training_t *training) {
  int64_t rows = training->dataset.rows;
  int64_t fixed = training->dataset.fixed_batch_size;
  int64_t size = fixed ? fixed : DEFAULT_BATCH_SIZE;
  if (!read_count(training->settings, "training.batch_size", &size)) return false;
  if (fixed && size != fixed) {
    if (was_given(training->command, "batch-size"))
      return fail("the model's inputs fix the batch size at %" PRId64 ", so it cannot be %" PRId64, fixed, size);
    notice("the model's inputs fix the batch size at %" PRId64 ", so its batch_size is passed over", fixed);
  }
  if (size > rows) size = rows;
  training->batch_size = fixed ? fixed : size;
  training->epoch_rows = rows;
  bool is_ragged = fixed && rows % fixed;
  training->options.counts_rows = is_ragged && can_leave_out_rows(training);
  if (is_ragged && !training->options.counts_rows) {
    if (rows < fixed)
      return fail("the model needs whole batches of %" PRId64 " rows, and there are only %" PRId64, fixed, rows);
    notice("the model needs whole batches of %" PRId64 " rows, so each epoch leaves out another %" PRId64, fixed,
           rows % fixed);
    training->epoch_rows -= rows % fixed;
  }
  training->batches = (training->epoch_rows + training->batch_size - 1) / training->batch_size;
  return true;
}

static weft_value_t trained_output(const weft_graph_t *graph, const char *name) {
  size_t index = 0;
  while (name && index < weft_graph_output_count(graph) && strcmp(weft_graph_output_name(graph, index), name) != 0)
    index++;
  return weft_graph_output_at(graph, index);
}

// Cross-entropy has a softmax of its own, and a model learns slowly through two.
static void note_softmax(const weft_graph_t *graph, weft_value_t output) {
  weft_node_t node = weft_value_producer(graph, output);
  const char *op = weft_node_op(graph, node);
  if (!op || strcmp(op, "softmax") != 0) return;
  const char *scores = weft_value_name(graph, weft_node_input(graph, node, 0));
  notice("the model ends in a softmax, but cross-entropy takes the scores before it: see --keep %s",
         scores ? scores : "VALUE");
}

static bool check_settings_act(const command_t *command, const weft_training_options_t *options) {
  bool is_sgd = options->optimizer == WEFT_OPTIMIZER_SGD;
  return (is_sgd || refuse_options(command, "momentum", "--optimizer sgd")) &&
         (!is_sgd || refuse_options(command, "beta1 beta2 epsilon", "--optimizer adam or adamw")) &&
         (options->schedule == WEFT_SCHEDULE_COSINE ||
          refuse_options(command, "min-learning-rate", "--schedule cosine"));
}

// The model itself is left alone, so the order and spelling of the options leave no trace in the output.
static bool read_options(training_t *training) {
  const command_t *command = training->command;
  if (!succeeded(weft_graph_clone(training->job->graph, &training->settings))) return false;
  for (size_t i = 0; i < command->setting_count; i++) apply_setting(training->settings, command->settings[i]);
  weft_training_options_t options = WEFT_TRAINING_OPTIONS_INIT;
  options.optimizer = WEFT_OPTIMIZER_ADAM;
  if (!succeeded(weft_training_options_read(training->settings, &options))) return false;

  if (command->keep.count) options.output = NULL;
  training->options = options;
  return check_settings_act(command, &options);
}

bool settle_training(training_t *training) {
  if (!read_options(training)) return false;
  const command_t *command = training->command;
  const weft_graph_t *graph = training->settings;
  weft_training_options_t *options = &training->options;

  // A model that computes its own loss may name that loss's kind too.
  weft_value_t output = trained_output(graph, options->output);
  training->output = weft_value_type(graph, output);
  if (training->output.rank == 0 && training->output.dtype && !was_given(command, "loss"))
    options->loss = WEFT_LOSS_OUTPUT;
  if (!read_dataset(training->job, command, options->loss == WEFT_LOSS_OUTPUT, &training->dataset)) return false;
  if (options->loss != WEFT_LOSS_OUTPUT && !weft_graph_metadata(graph, "training.loss"))
    options->loss =
        weft_dtype_is_float(training->dataset.targets.tensor.type.dtype) ? WEFT_LOSS_MSE : WEFT_LOSS_CROSS_ENTROPY;
  if (options->loss == WEFT_LOSS_CROSS_ENTROPY) note_softmax(graph, output);

  settle_precision(training);
  training->epochs = DEFAULT_EPOCHS;
  if (!read_count(graph, "training.epochs", &training->epochs) || !settle_batches(training)) return false;
  if (options->schedule == WEFT_SCHEDULE_COSINE && options->accumulation_steps) {
    uint64_t steps = (uint64_t)training->epochs * (uint64_t)training->batches;
    options->total_steps = (steps + options->accumulation_steps - 1) / options->accumulation_steps;
  }
  return true;
}
