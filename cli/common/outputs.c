// Telling files apart by their identity, whatever their spelling.
#include "common/outputs.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common/tensors/data_set.h"
#include "common/tensors/given.h"

// Only a regular file can be lost.
static bool is_same_file(const char *a, const char *b) {
  struct stat first;
  struct stat second;
  return a && b && stat(a, &first) == 0 && S_ISREG(first.st_mode) && stat(b, &second) == 0 &&
         first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

static bool spares(const char *option, const char *path, const char *role, const char *read) {
  return !is_same_file(path, read) || fail("%s would replace %s, %s; give another file", option, role, read);
}

// `text` is FILE, FILE:KEY or a folder, of which one side's files are read.
static bool spares_tensors(const char *option, const char *path, const char *role, const char *text, side_t side) {
  char *read = text ? existing_path(text) : NULL;
  if (!read) return true;
  size_t count;
  data_file_t *files = list_data_files(read, side, &count);
  bool is_free = spares(option, path, role, read);
  for (size_t i = 0; is_free && i < count; i++) is_free = spares(option, path, role, files[i].path);
  free(files);
  free(read);
  return is_free;
}

// The file of an argument is all of its text, or follows any "=" in it.
static bool spares_arguments(const char *option, const char *path, const texts_t *texts, side_t side) {
  const char *role = side == SIDE_INPUTS ? "an input" : "an expected output";
  bool is_free = true;
  for (size_t i = 0; is_free && i < texts->count; i++) {
    const char *text = texts->items[i];
    is_free = spares_tensors(option, path, role, text, side);
    while (is_free && (text = strchr(text, '='))) is_free = spares_tensors(option, path, role, ++text, side);
  }
  return is_free;
}

static bool spares_the_data(const command_t *command, const char *option, const char *path) {
  struct stat facts;
  if (!path || stat(path, &facts) != 0) return true;
  bool is_free = spares_tensors(option, path, "the targets", command->target, SIDE_OUTPUTS);
  for (size_t i = 0; is_free && i < command->weights.count; i++)
    is_free = spares(option, path, "the weights", command->weights.items[i]);
  return is_free && spares_arguments(option, path, &command->inputs, SIDE_INPUTS) &&
         spares_arguments(option, path, &command->expected, SIDE_OUTPUTS) &&
         spares_tensors(option, path, "an expected output", own_data_set(command), SIDE_OUTPUTS);
}

bool check_output(const command_t *command, const char *option, const char *path) {
  return spares(option, path, "the model", command->model) && spares_the_data(command, option, path);
}

bool holds_something_else(const char *path, const char *start) {
  FILE *file = is_same_file(path, path) ? fopen(path, "rbe") : NULL;
  if (!file) return false;
  size_t matched = 0;
  int byte;
  while ((byte = fgetc(file)) != EOF && start[matched] && byte == start[matched]) matched++;
  fclose(file);
  return start[matched] && (matched || byte != EOF);
}

// Other outputs are known by their extensions, but a trace could be given the name of a model's external data.
static bool check_trace(const command_t *command) {
  const char *path = command->trace;
  if (!check_output(command, "--trace", path)) return false;
  if (path && command->destination &&
      (strcmp(path, command->destination) == 0 || is_same_file(path, command->destination)))
    return fail("--trace and --save-costs both name %s", path);
  return !holds_something_else(path, "{\"displayTimeUnit\"") ||
         fail("--trace would replace %s, which is no trace; give another file", path);
}

// Converting a model, or adding costs to it, may write it over itself, unless --keep would lose a part of it.
bool check_outputs(const command_t *command) {
  bool rewrites_model = !command->for_training && !command->keep.count;
  const char *option = command->for_training ? "--output" : "the output";
  return (rewrites_model ? spares_the_data : check_output)(command, option, command->destination) &&
         check_output(command, "--record", command->record) && check_output(command, "--output", command->archive) &&
         check_trace(command);
}

bool is_checkpoint_file(const char *path) {
  weft_graph_t *graph;
  if (!is_same_file(path, path) || weft_graph_load(path, NULL, &graph) != WEFT_OK) return false;
  bool is_checkpoint = weft_graph_metadata(graph, CHECKPOINT_LOSS_SUM);
  weft_graph_destroy(graph);
  return is_checkpoint;
}
