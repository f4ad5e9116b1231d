// A parsed command line, and the verbs that act on one.
#pragma once

#include "common/console.h"
#include "weft/recorder.h"

// Each option belongs to one group, and each verb takes some groups.
typedef enum option_group {
  OPTIONS_ENGINE = 1 << 0,
  OPTIONS_MODEL = 1 << 1,  // With the argument MODEL.
  OPTIONS_JSON = 1 << 2,
  OPTIONS_RUN = 1 << 3,
  OPTIONS_BENCH = 1 << 4,
  OPTIONS_INSPECT = 1 << 5,
  OPTIONS_CONVERT = 1 << 6,  // With the argument OUT.weft.
  OPTIONS_PROFILE = 1 << 7,
  OPTIONS_TRAIN = 1 << 8,
  OPTIONS_SETTING = 1 << 9,  // Each stands in for an entry of the model's metadata.
  OPTIONS_AUDIT = 1 << 10,   // With the arguments A.car and B.car,
  OPTIONS_VERIFY = 1 << 11,  // or with this as well, RUN.car alone.
  OPTIONS_RECORD = 1 << 12,
  OPTIONS_DOCTOR = 1 << 13,
} option_group_t;

// The arguments of an option that may be repeated.
typedef struct texts {
  const char **items;
  size_t count;
} texts_t;

// The argument of --dim, --shape or --node-precision.
typedef struct assignment {
  char *name;
  const char *word;   // Of --node-precision.
  weft_type_t shape;  // Of --shape, and of --dim as one dimension.
} assignment_t;

typedef struct assignments {
  assignment_t *items;
  size_t count;
} assignments_t;

// An option of OPTIONS_SETTING, and its argument.
typedef struct setting {
  const char *option, *text;
} setting_t;

enum { NOT_GIVEN = -1, MAX_OPTIONS = 96 };

typedef struct command {
  const weft_context_t *context;
  const char *model, *destination;
  weft_engine_options_t engine;
  assignments_t dims, shapes, precisions;
  texts_t inputs, expected;  // As typed, since only the model can tell where a name ends.
  texts_t keep, weights;
  setting_t *settings;
  size_t setting_count;
  const char *output_directory, *archive, *trace, *target;
  const char *report, *check;
  int64_t time_limit;  // In seconds.
  const char *record;
  weft_record_options_t recording;
  const char *runs[2];
  size_t run_count;
  double tolerance;
  int64_t iterations, warmup;  // May be NOT_GIVEN.
  int64_t sessions, seed;
  uint32_t weight_bits;  // Of --quantize; 0 without it.
  int64_t kv_cache;      // Its capacity, or 0.
  bool transfers, json, dot, plan, unoptimized, tune, allow_device_code, resume, overwrite, for_training, verbose;
  bool checks_run;
  bool only_shows;          // Nothing is compiled, so the model may be one that cannot run.
  bool given[MAX_OPTIONS];  // By place in the table.
} command_t;

struct job;

typedef struct verb {
  const char *name;
  const char *summary;
  const char *example;
  unsigned options;                                        // Of option_group_t.
  bool (*act)(struct job *job, const command_t *command);  // The job starts empty.
} verb_t;

extern const verb_t run_verb, bench_verb, profile_verb, inspect_verb, convert_verb, train_verb, verify_verb, diff_verb,
    demo_verb, doctor_verb;

// As --precision spells them.
extern const char *const precision_names[];

// Digits alone, within the bounds.
bool parse_number(const char *text, int64_t least, int64_t most, int64_t *out_number);

// The place of `word` in a list that ends with NULL, or -1.
int find_word(const char *const *words, const char *word);

// In either case. `wanted` has its dot.
bool has_extension(const char *path, const char *wanted);

bool was_given(const command_t *command, const char *option);

// Fails if one of some options, with spaces between them, was given: it would not act without what it `needs`.
bool refuse_options(const command_t *command, const char *names, const char *needs);

typedef enum parse_result { PARSED, HELP_SHOWN, WRONG_USAGE } parse_result_t;

// argv[0] is the verb. Free the command whatever the result.
parse_result_t parse_command(const verb_t *verb, int argc, char **argv, command_t *out_command);
void free_command(command_t *command);
