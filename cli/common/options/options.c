// Parsing a command line, and --help, from the table of options.
#include "common/options/options.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/options/table.h"

enum { FIRST_OPTION = 256, HELP_COLUMN = 36 };

static size_t runs_wanted(const verb_t *verb) {
  if (verb->options & OPTIONS_VERIFY) return 1;
  return verb->options & OPTIONS_AUDIT ? 2 : 0;
}

static void show_help(const verb_t *verb) {
  const char *runs = (const char *[]){"", " RUN.car", " A.car B.car"}[runs_wanted(verb)];
  printf("usage: weft %s%s%s [options]\n\n%s\n\noptions:\n", verb->name,
         verb->options & OPTIONS_MODEL ? " MODEL" : runs, verb->options & OPTIONS_CONVERT ? " OUT.weft" : "",
         verb->summary);
  for (const option_entry_t *option = option_table; option < option_table + option_count; option++) {
    if (!(option->group & verb->options)) continue;
    int width = printf("  --%s %s", option->name, option->argument ? option->argument : "");
    printf("%*s%s\n", HELP_COLUMN - width, "", option->help);
  }
  printf("\nexample:\n  %s\n", verb->example);
}

static bool apply_option(command_t *command, const option_entry_t *option) {
  command->given[option - option_table] = true;
  if (!option->argument) {
    *(bool *)((char *)command + option->flag) = true;
    return true;
  }
  if (option->group == OPTIONS_SETTING) command->settings[command->setting_count++] = (setting_t){option->name, optarg};
  return option->parse(command, optarg) ||
         fail("\"%s\" is not valid for --%s %s (%s)", optarg, option->name, option->argument, option->help);
}

static bool add_argument(const verb_t *verb, command_t *command, const char *text) {
  if (command->run_count < runs_wanted(verb)) {
    command->runs[command->run_count++] = text;
    return true;
  }
  if (verb->options & OPTIONS_CONVERT && command->model && !command->destination) {
    return parse_destination(command, text) || fail("the file to write must end in .weft, and \"%s\" does not", text);
  }
  if (command->model || !(verb->options & OPTIONS_MODEL)) {
    return fail("unexpected argument \"%s\"; see weft %s --help", text, verb->name);
  }
  command->model = text;
  return true;
}

static parse_result_t parse_options(const verb_t *verb, int argc, char **argv, command_t *command) {
  struct option known[MAX_OPTIONS + 2] = {{"help", no_argument, NULL, 'h'}};
  for (size_t i = 0, count = 1; i < option_count; i++) {
    if (!(option_table[i].group & verb->options)) continue;
    int takes = option_table[i].argument ? required_argument : no_argument;
    known[count++] = (struct option){option_table[i].name, takes, NULL, FIRST_OPTION + (int)i};
  }
  for (int code; (code = getopt_long(argc, argv, ":h", known, NULL)) != -1;) {
    if (code == 'h') {
      show_help(verb);
      return HELP_SHOWN;
    }
    if (code < FIRST_OPTION) {
      bool is_letter = optopt > 0 && optopt < FIRST_OPTION;
      print_failure("%s %s; see weft %s --help", code == ':' ? "a value must follow" : "unknown option",
                    is_letter ? (char[]){'-', (char)optopt, 0} : argv[optind - 1], verb->name);
      return WRONG_USAGE;
    }
    if (!apply_option(command, &option_table[code - FIRST_OPTION])) return WRONG_USAGE;
  }
  return PARSED;
}

parse_result_t parse_command(const verb_t *verb, int argc, char **argv, command_t *out_command) {
  *out_command = (command_t){
      .engine = WEFT_ENGINE_OPTIONS_INIT,
      .recording = WEFT_RECORD_OPTIONS_INIT,
      .inputs.items = (const char **)allocate(argc, sizeof(char *)),
      .expected.items = (const char **)allocate(argc, sizeof(char *)),
      .dims.items = allocate(argc, sizeof(assignment_t)),
      .shapes.items = allocate(argc, sizeof(assignment_t)),
      .precisions.items = allocate(argc, sizeof(assignment_t)),
      .keep.items = (const char **)allocate(argc, sizeof(char *)),
      .weights.items = (const char **)allocate(argc, sizeof(char *)),
      .settings = allocate(argc, sizeof(setting_t)),
      .iterations = NOT_GIVEN,
      .warmup = NOT_GIVEN,
      .sessions = 1,
      .time_limit = 60,
      .for_training = verb->options & OPTIONS_TRAIN,
  };
  parse_result_t result = parse_options(verb, argc, argv, out_command);
  if (result != PARSED) return result;
  if (!check_options_act(verb, out_command)) return WRONG_USAGE;
  out_command->only_shows = (verb->options & OPTIONS_INSPECT) && !out_command->plan;
  out_command->engine.unoptimized = out_command->unoptimized;
  for (int i = optind; i < argc; i++) {
    if (!add_argument(verb, out_command, argv[i])) return WRONG_USAGE;
  }
  if (out_command->run_count < runs_wanted(verb)) {
    print_failure("%s needs %s, as in: %s", verb->name, runs_wanted(verb) == 1 ? "a recorded run" : "two recorded runs",
                  verb->example);
    return WRONG_USAGE;
  }
  if (verb->options & OPTIONS_MODEL && !out_command->model) {
    print_failure("%s needs a model, as in: %s", verb->name, verb->example);
    return WRONG_USAGE;
  }
  if (verb->options & (OPTIONS_CONVERT | OPTIONS_TRAIN) && !out_command->destination) {
    print_failure("%s needs a file to write, as in: %s", verb->name, verb->example);
    return WRONG_USAGE;
  }
  if (verb->options & OPTIONS_TRAIN && !out_command->inputs.count) {
    print_failure("%s needs --input, as in: %s", verb->name, verb->example);
    return WRONG_USAGE;
  }
  return PARSED;
}

static void free_assignments(assignments_t *list) {
  for (size_t i = 0; i < list->count; i++) free(list->items[i].name);
  free(list->items);
}

void free_command(command_t *command) {
  free_assignments(&command->dims);
  free_assignments(&command->shapes);
  free_assignments(&command->precisions);
  free((void *)command->inputs.items);
  free((void *)command->expected.items);
  free((void *)command->keep.items);
  free((void *)command->weights.items);
  free(command->settings);
}
