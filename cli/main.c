// The weft command: finds the verb, and turns its result into an exit code.
#include <errno.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/job.h"
#include "common/outputs.h"

enum { EXIT_USAGE = 2 };

static const verb_t *const verbs[] = {&run_verb,   &bench_verb,  &profile_verb, &inspect_verb, &convert_verb,
                                      &train_verb, &verify_verb, &diff_verb,    &demo_verb,    &doctor_verb};

static void show_overview(FILE *stream) {
  fputs("weft runs a model as one native CUDA graph.\n\nusage: weft VERB [MODEL] [options]\n\nverbs:\n", stream);
  for (size_t i = 0; i < COUNT(verbs); i++) fprintf(stream, "  %-9s %s\n", verbs[i]->name, verbs[i]->summary);
  fprintf(stream,
          "\nweft VERB --help lists a verb's options, and weft --version gives the version.\n\nexample:\n  %s\n",
          run_verb.example);
}

static bool act(const verb_t *verb, command_t *command) {
  weft_context_options_t options = WEFT_CONTEXT_OPTIONS_INIT;
  options.log = log_to_console;
  options.user = &command->verbose;
  weft_context_t *context;
  if (!succeeded(weft_context_create(&options, &context))) return false;
  command->context = context;
  job_t job = {0};
  bool done = check_outputs(command) && verb->act(&job, command);
  end_job(&job);
  weft_context_destroy(context);
  release_notices();
  return done;
}

static int run(const verb_t *verb, int argc, char **argv) {
  command_t command;
  parse_result_t result = parse_command(verb, argc, argv, &command);
  int code = result == WRONG_USAGE ? EXIT_USAGE : EXIT_SUCCESS;
  if (result == PARSED && !act(verb, &command)) code = EXIT_FAILURE;
  free_command(&command);
  return code;
}

static int dispatch(int argc, char **argv) {
  if (argc < 2) {
    show_overview(stderr);
    return EXIT_USAGE;
  }
  const char *word = argv[1];
  for (size_t i = 0; i < COUNT(verbs); i++) {
    if (strcmp(word, verbs[i]->name) == 0) return run(verbs[i], argc - 1, argv + 1);
  }
  if (strcmp(word, "--version") == 0) {
    printf("weft %s\n", weft_version());
  } else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0) {
    show_overview(stdout);
  } else {
    print_failure("unknown verb \"%s\"; see weft --help", word);
    return EXIT_USAGE;
  }
  return EXIT_SUCCESS;
}

int main(int argc, char **argv) {
  setlocale(LC_CTYPE, "C.UTF-8");  // Names are UTF-8, whatever the user's locale.
  int code = dispatch(argc, argv);
  if (code == EXIT_SUCCESS && (fflush(stdout) != 0 || ferror(stdout))) {
    print_failure("cannot write the results: %s", strerror(errno));
    return EXIT_FAILURE;
  }
  return code;
}
