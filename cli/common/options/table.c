// The options, and how each one's argument is read.
#include "common/options/table.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MAX_SESSIONS = 256, MAX_ITERATIONS = 100000000 };

const char *const precision_names[] = {"model", "tf32", "fp16", "bf16", NULL};

// Reads digits, and moves past them.
static bool take_number(const char **text, int64_t *out_number) {
  size_t digits = strspn(*text, "0123456789");
  *out_number = strtoll(*text, NULL, 10);
  *text += digits;
  return digits > 0 && *out_number < INT64_MAX;
}

bool parse_number(const char *text, int64_t least, int64_t most, int64_t *out_number) {
  return take_number(&text, out_number) && !*text && *out_number >= least && *out_number <= most;
}

int find_word(const char *const *words, const char *word) {
  for (int i = 0; words[i]; i++) {
    if (strcmp(words[i], word) == 0) return i;
  }
  return -1;
}

static bool parse_device(command_t *command, const char *text) {
  int64_t index = 0;
  bool numbered = strncmp(text, "cuda:", 5) == 0 && parse_number(text + 5, 0, INT32_MAX, &index);
  int device =
      numbered ? WEFT_DEVICE_CUDA : find_word((const char *[]){"auto", "cuda", "cpu", "reference", NULL}, text);
  if (device < 0) return false;
  command->engine.device = (weft_device_t)device;
  command->engine.device_index = (uint32_t)index;
  return true;
}

static bool parse_precision(command_t *command, const char *text) {
  int precision = find_word(precision_names, text);
  if (precision >= 0) command->engine.precision = (weft_precision_t)precision;

  return precision >= 0;
}

static bool parse_kernels(command_t *command, const char *text) {
  int kernels = find_word((const char *[]){"auto", "library", NULL}, text);
  if (kernels >= 0) command->engine.kernels = (weft_kernels_t)kernels;
  return kernels >= 0;
}

static bool parse_threads(command_t *command, const char *text) {
  int64_t threads;
  if (!parse_number(text, 1, WEFT_MAX_THREADS, &threads)) return false;
  command->engine.threads = (uint64_t)threads;
  return true;
}

static bool parse_lanes(command_t *command, const char *text) {
  int64_t lanes;
  if (!parse_number(text, 1, WEFT_MAX_LANES, &lanes)) return false;
  command->engine.max_lanes = (uint32_t)lanes;
  return true;
}

static bool add_text(texts_t *list, const char *text) {
  list->items[list->count++] = text;
  return *text != 0;
}

static bool add_tensor_argument(texts_t *list, const char *text) {
  return add_text(list, text) && *text != '=' && text[strlen(text) - 1] != '=';
}

static bool parse_input(command_t *command, const char *text) {
  return add_tensor_argument(&command->inputs, text);
}

static bool parse_expected(command_t *command, const char *text) {
  command->checks_run = true;
  return add_tensor_argument(&command->expected, text);
}

static bool parse_quantize(command_t *command, const char *text) {
  int word = find_word((const char *const[]){"int4", "int8", NULL}, text);
  if (word >= 0) command->weight_bits = word ? 8 : 4;
  return word >= 0;
}

static bool parse_node_precision(command_t *command, const char *text) {
  const char *equals = strrchr(text, '=');
  if (!equals || equals == text || find_word((const char *[]){"fp32", "fp16", "bf16", "model", NULL}, equals + 1) < 0)
    return false;
  command->precisions.items[command->precisions.count++] =
      (assignment_t){.name = copy_text(text, equals - text), .word = equals + 1};
  return true;
}

// NAME=2x128. Nothing after the sign is a scalar.
static bool parse_sizes(assignments_t *list, const char *text, int least_rank, int most_rank) {
  const char *equals = strrchr(text, '=');
  if (!equals || equals == text) return false;
  weft_type_t shape = {0};
  for (const char *rest = equals + 1; *rest; shape.rank++) {
    if (shape.rank == most_rank || (shape.rank && *rest++ != 'x')) return false;
    if (!take_number(&rest, &shape.dims[shape.rank])) return false;
  }
  if (shape.rank < least_rank) return false;
  list->items[list->count++] = (assignment_t){.name = copy_text(text, equals - text), .shape = shape};
  return true;
}

static bool parse_dim(command_t *command, const char *text) {
  return parse_sizes(&command->dims, text, 1, 1);
}

static bool parse_shape(command_t *command, const char *text) {
  return parse_sizes(&command->shapes, text, 0, WEFT_MAX_RANK);
}

static bool parse_keep(command_t *command, const char *text) {
  return add_text(&command->keep, text);
}

static bool parse_weights(command_t *command, const char *text) {
  return add_text(&command->weights, text);
}

static bool parse_output_directory(command_t *command, const char *text) {
  command->output_directory = text;
  return *text != 0;
}

static bool parse_cache(command_t *command, const char *text) {
  command->engine.cache_directory = text;
  return *text != 0;
}

static bool parse_iterations(command_t *command, const char *text) {
  return parse_number(text, 1, MAX_ITERATIONS, &command->iterations);
}

static bool parse_replays(command_t *command, const char *text) {
  return parse_number(text, 1, WEFT_MAX_PROFILE_ITERATIONS, &command->iterations);
}

static bool parse_trace(command_t *command, const char *text) {
  command->trace = text;
  return *text != 0;
}

bool has_extension(const char *path, const char *wanted) {
  const char *extension = strrchr(path, '.');
  return extension && strcasecmp(extension, wanted) == 0;
}

static bool parse_archive(command_t *command, const char *text) {
  command->archive = text;
  return has_extension(text, ".npz");
}

// The extension guards against arguments in the wrong order, which would replace the model.
bool parse_destination(command_t *command, const char *text) {
  command->destination = text;
  return has_extension(text, ".weft");
}

static bool parse_warmup(command_t *command, const char *text) {
  return parse_number(text, 0, MAX_ITERATIONS, &command->warmup);
}

static bool parse_sessions(command_t *command, const char *text) {
  return parse_number(text, 1, MAX_SESSIONS, &command->sessions);
}

static bool parse_kv_cache(command_t *command, const char *text) {
  return parse_number(text, 1, INT32_MAX, &command->kv_cache);
}

static bool parse_target(command_t *command, const char *text) {
  command->target = text;
  return *text != 0;
}

static bool parse_record(command_t *command, const char *text) {
  command->record = text;
  return has_extension(text, ".car");
}

static bool parse_record_level(command_t *command, const char *text) {
  int level = find_word((const char *[]){"nodes", "boundary", NULL}, text);
  if (level >= 0) command->recording.level = (weft_record_level_t)level;
  return level >= 0;
}

static bool parse_block_folder(command_t *command, const char *text) {
  command->recording.block_folder = text;
  return *text != 0;
}

static bool parse_seed(command_t *command, const char *text) {
  return parse_number(text, 0, INT64_MAX, &command->seed);
}

static bool parse_checked_device(command_t *command, const char *text) {
  return parse_device(command, text) && command->engine.device != WEFT_DEVICE_REFERENCE;
}

static bool parse_report(command_t *command, const char *text) {
  command->report = text;
  return *text != 0;
}

static bool parse_check(command_t *command, const char *text) {
  size_t check = 0;
  while ((command->check = weft_doctor_check_name(check)) && strcmp(command->check, text) != 0) check++;
  return command->check;
}

static bool parse_time_limit(command_t *command, const char *text) {
  return parse_number(text, 1, 86400, &command->time_limit);
}

// Settings are kept as text, so these only check.

static bool is_count(command_t *command, const char *text) {
  (void)command;
  return parse_number(text, 1, INT32_MAX, &(int64_t){0});
}

static bool is_count_or_zero(command_t *command, const char *text) {
  return strcmp(text, "0") == 0 || is_count(command, text);
}

static bool is_amount(command_t *command, const char *text) {
  (void)command;
  char *end;
  double amount = strtod(text, &end);
  return end != text && !*end && isfinite(amount) && amount >= 0;
}

static bool parse_tolerance(command_t *command, const char *text) {
  command->tolerance = strtod(text, NULL);
  return is_amount(command, text) && command->tolerance > 0;
}

static bool is_loss(command_t *command, const char *text) {
  (void)command;
  return find_word((const char *[]){"cross_entropy", "mse", "output", NULL}, text) >= 0;
}

static bool is_optimizer(command_t *command, const char *text) {
  (void)command;
  return find_word((const char *[]){"sgd", "adam", "adamw", NULL}, text) >= 0;
}

static bool is_schedule(command_t *command, const char *text) {
  (void)command;
  return find_word((const char *[]){"constant", "cosine", NULL}, text) >= 0;
}

const option_entry_t option_table[] = {
#define FLAG(field) NULL, NULL, offsetof(command_t, field)
    {"input", OPTIONS_MODEL, "one input, or all in .npz, safetensors or a data set; repeatable", "[NAME=]FILE",
     parse_input, 0},
    {"output", OPTIONS_RUN, "write the outputs here, under their own names", "FILE.npz", parse_archive, 0},
    {"output-dir", OPTIONS_RUN, "write output_0.npy, output_1.npy and so on here", "DIR", parse_output_directory, 0},
    {"check", OPTIONS_RUN, "compare with a data set's outputs, or the reference back end's", FLAG(checks_run)},
    {"expect", OPTIONS_RUN, "check against these outputs, given as for --input; repeatable", "[NAME=]FILE",
     parse_expected, 0},
    {"target", OPTIONS_TRAIN, "what each row should give: classes or values", "FILE", parse_target, 0},
    {"output", OPTIONS_TRAIN, "the trained model, which is also the checkpoint", "OUT.weft", parse_destination, 0},
    {"resume", OPTIONS_TRAIN, "go on from OUT.weft if it exists", FLAG(resume)},
    {"overwrite", OPTIONS_TRAIN, "start afresh, and replace OUT.weft if it exists", FLAG(overwrite)},
    {"epochs", OPTIONS_SETTING, "passes over the data, in all (default: 10)", "N", is_count, 0},
    {"batch-size", OPTIONS_SETTING, "rows a step (default: 32)", "N", is_count, 0},
    {"seed", OPTIONS_SETTING, "for initialisers, shuffling and dropout (default: 0)", "N", parse_seed, 0},
    {"loss", OPTIONS_SETTING, "by default the targets' type decides", "cross_entropy|mse|output", is_loss, 0},
    {"optimizer", OPTIONS_SETTING, "as in PyTorch (default: adam)", "sgd|adam|adamw", is_optimizer, 0},
    {"learning-rate", OPTIONS_SETTING, "at least 0 (default: 0.001)", "X", is_amount, 0},
    {"momentum", OPTIONS_SETTING, "of sgd (default: 0)", "X", is_amount, 0},
    {"beta1", OPTIONS_SETTING, "of adam and adamw (default: 0.9)", "X", is_amount, 0},
    {"beta2", OPTIONS_SETTING, "of adam and adamw (default: 0.999)", "X", is_amount, 0},
    {"epsilon", OPTIONS_SETTING, "of adam and adamw (default: 1e-8)", "X", is_amount, 0},
    {"weight-decay", OPTIONS_SETTING, "at least 0 (default: 0, or 0.01 for adamw)", "X", is_amount, 0},
    {"max-gradient-norm", OPTIONS_SETTING, "clip the gradients to this (default: 0, never)", "X", is_amount, 0},
    {"accumulation-steps", OPTIONS_SETTING, "batches an update (default: 1)", "N", is_count, 0},
    {"schedule", OPTIONS_SETTING, "of the learning rate (default: constant)", "constant|cosine", is_schedule, 0},
    {"warmup-steps", OPTIONS_SETTING, "updates over which the rate rises (default: 0)", "N", is_count_or_zero, 0},
    {"min-learning-rate", OPTIONS_SETTING, "where the cosine ends (default: 0)", "X", is_amount, 0},
    {"record", OPTIONS_RECORD, "record the run, or training's last step", "FILE.car", parse_record, 0},
    {"record-level", OPTIONS_RECORD, "every node (default), or the fused plan's ends", "nodes|boundary",
     parse_record_level, 0},
    {"blocks", OPTIONS_RECORD, "keep the record's blocks here, shared between runs", "DIR", parse_block_folder, 0},
    {"blocks", OPTIONS_AUDIT, "the folder that holds the blocks", "DIR", parse_block_folder, 0},
    {"tolerance", OPTIONS_AUDIT | OPTIONS_RUN, "the error that an element may have, above 0", "X", parse_tolerance, 0},
    {"iterations", OPTIONS_BENCH, "timed runs of each session (default: up to 1000, or 3 s)", "N", parse_iterations, 0},
    {"warmup", OPTIONS_BENCH, "untimed runs first (default: up to 50, or 1 s)", "N", parse_warmup, 0},
    {"sessions", OPTIONS_BENCH, "requests in flight, a thread each: 1 to 256", "N", parse_sessions, 0},
    {"transfers", OPTIONS_BENCH, "count the copies from and to the host", FLAG(transfers)},
    {"iterations", OPTIONS_PROFILE, "replays: 1 to 10000 (default: 100, or 20 on the CPU)", "N", parse_replays, 0},
    {"trace", OPTIONS_PROFILE, "write a timeline that Perfetto opens", "FILE", parse_trace, 0},
    {"save-costs", OPTIONS_PROFILE, "save the model with the times as cost hints", "OUT.weft", parse_destination, 0},
    {"plan", OPTIONS_INSPECT, "show steps, lanes, critical path and memory; needs no GPU", FLAG(plan)},
    {"dot", OPTIONS_INSPECT, "print a picture in Graphviz's DOT language", FLAG(dot)},
    {"device", OPTIONS_DOCTOR, "auto checks the CPU, and the GPU if there is one", "auto|cuda[:N]|cpu",
     parse_checked_device, 0},
    {"check", OPTIONS_DOCTOR, "only this one of the checks that weft doctor lists", "NAME", parse_check, 0},
    {"time-limit", OPTIONS_DOCTOR, "skip what is left after this long (default: 60)", "SECONDS", parse_time_limit, 0},
    {"output", OPTIONS_DOCTOR, "where the report goes (default: weft-doctor.json)", "FILE", parse_report, 0},
    {"json", OPTIONS_JSON, "print one JSON object", FLAG(json)},
    {"tune", OPTIONS_CONVERT, "time the steps on the GPU, and save the results too", FLAG(tune)},
    {"quantize", OPTIONS_CONVERT, "store the weights of products and lookups as integers", "int8|int4", parse_quantize,
     0},
    {"kv-cache", OPTIONS_MODEL, "keep a decoder's cache as state, with room for N tokens", "N", parse_kv_cache, 0},
    {"dim", OPTIONS_MODEL, "the size of a symbolic dimension; repeatable", "NAME=N", parse_dim, 0},
    {"shape", OPTIONS_MODEL, "the shape of a generated input; repeatable", "INPUT=2x128", parse_shape, 0},
    {"keep", OPTIONS_MODEL, "make this an output and cut what follows; repeatable", "VALUE", parse_keep, 0},
    {"weights", OPTIONS_MODEL, "replace weights from a safetensors file; repeatable", "FILE", parse_weights, 0},
    {"node-precision", OPTIONS_MODEL, "fp32, fp16, bf16 or model for one node; repeatable", "NODE=PRECISION",
     parse_node_precision, 0},
    {"allow-device-code", OPTIONS_MODEL | OPTIONS_VERIFY, "let the kernels in the file run", FLAG(allow_device_code)},
    {"device", OPTIONS_ENGINE | OPTIONS_VERIFY, "auto takes the GPU if there is one", "auto|cuda[:N]|cpu|reference",
     parse_device, 0},
    {"precision", OPTIONS_ENGINE, "how float32 work is done", "model|tf32|fp16|bf16", parse_precision, 0},
    {"kernels", OPTIONS_ENGINE, "library: never replace a library call", "auto|library", parse_kernels, 0},
    {"lanes", OPTIONS_ENGINE, "the most branches that overlap: 1 to 32", "N", parse_lanes, 0},
    {"threads", OPTIONS_ENGINE, "the most threads on the CPU: 1 to 256; by default one for each core", "N",
     parse_threads, 0},
    {"cache", OPTIONS_ENGINE | OPTIONS_VERIFY, "where kernels and tuning results are kept", "DIR|off", parse_cache, 0},
    {"no-optimize", OPTIONS_ENGINE, "no fusion or simplification", FLAG(unoptimized)},
    {"verbose", OPTIONS_ENGINE, "report each candidate that is timed or refused", FLAG(verbose)},
};

const size_t option_count = COUNT(option_table);
_Static_assert(COUNT(option_table) <= MAX_OPTIONS, "`given` has a flag for each");
