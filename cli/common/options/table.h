// One table of options, which the parser, the rules and --help all read.
#pragma once

#include "common/options/options.h"

typedef struct option_entry {
  const char *name;
  unsigned group;  // Of option_group_t; any one will do.
  const char *help;
  const char *argument;  // NULL for a flag.
  bool (*parse)(command_t *command, const char *text);
  size_t flag;  // The offset of a flag's bool.
} option_entry_t;

extern const option_entry_t option_table[];
extern const size_t option_count;

// Of OUT.weft, as an option or as an argument.
bool parse_destination(command_t *command, const char *text);

// Every option acts, or is refused.
bool check_options_act(const verb_t *verb, const command_t *command);
